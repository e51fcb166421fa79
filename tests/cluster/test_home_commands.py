"""Every command, on a folder whose state lives in PostgreSQL."""

import json
import os
import pkgutil
import signal
from unittest import mock

import pytest
from support import fork_server, homes
from support.damage import SECRET
from support.homes import ALL, BLOCK, REST, Chain, database_down, in_folder, without_ray
from support.listings import FIELDS, card, listing
from support.pages import page, words
from support.project import site

import dcrawl
from dcrawl.api.workspace import managing
from dcrawl.api.workspace.root import Root
from dcrawl.cluster.postgres import Postgres
from dcrawl.store.state.frontier import Frontier
from dcrawl.store.writer import Writer

project = homes.project


@pytest.fixture
def chain(serve, project):
    project.env["DCRAWL_LEDGER_KEY"] = "a key"
    return Chain(serve)


def test_readers_and_claims_need_no_database(project, chain, postgres):
    chain.begin(project).write(chain.source | {"max_pages": 1}, cluster=BLOCK).run(expect=3)
    assert project.ask("why", f"{chain.url}/5")["outcome"] == "pending"
    assert project.ask("why", f"{chain.url}/99")["meaning"].startswith("No seed")
    with database_down(project):
        assert project.ask("status")["counts"]["pending"] == 5
        for path, outcome in (("/5", "unknown"), ("/1", "fetched")):
            fate = project.ask("why", chain.url + path)
            assert fate["outcome"] == outcome and "only the cluster's database can say" in fate["meaning"]
        assert "Lamp 1" in project.ask("show", f"{chain.url}/1")["text"]
        assert project.ask("sql", "SELECT count(*) AS n FROM documents") == [{"n": 4}]
        assert project.ask("search", "Lamp 2 is lit")[0]["url"] == f"{chain.url}/2"
        assert f"{chain.url}/3" in project.dcrawl("diff", "out", expect=None).stdout
        project.dcrawl("export", "out", "--format", "jsonl", "-o", "exported")
        project.dcrawl("replay", project.file, "-o", "replayed")
        assert len(dcrawl.open(project.out).documents()) == 4
        project.dcrawl("claim", "out", "It is lit", "--doc", f"{chain.url}/1", "--quote", "Lamp 1 is lit")
        project.dcrawl("review", "out", "1", "--verdict", "supports", "--by", "a reader")
        project.dcrawl("withdraw", "out", "1", "--reason", "out of date")
        assert project.ask("compact")["tables"]["documents"] == {"before": 2, "after": 1}
        assert not project.verify()["not_checked"]
        project.write({"kind": "feed", "urls": [chain.url]})
        assert '"kind" in source "s0" has changed' in project.dcrawl("check", project.file, expect=2).stderr
    assert chain.finish(project, cluster=BLOCK) == REST[1:] and len(postgres.schemas) == 1


def test_a_fetch_leaves_the_state_where_it_is(project, chain, postgres):
    chain.begin(project).dcrawl("fetch", "out", f"{chain.url}/8", "--allow-private", chain.server.host)
    assert in_folder(project, "SELECT * FROM versions") == [] and len(postgres.schemas) == 1
    assert project.verify() and "with 6 URLs pending" in project.dcrawl("move-state", "out").stdout


def _die_after_publishing():
    """With the second page's rows in a part, and the third's only in the database."""
    without_ray().start()
    settle, settled = Frontier.settle, []
    checkpoint = Writer.publish_large
    mock.patch.object(Frontier, "settle", lambda *given: settled.append(settle(*given))).start()

    def publish(store):
        checkpoint(store)
        if len(settled) == 2:
            store.publish()
        if len(settled) == 3:
            os.kill(os.getpid(), signal.SIGKILL)

    Writer.publish_large = publish


@pytest.fixture
def killed(project, chain):
    keys = {"cluster": BLOCK, "checkpoint": {"items": 1}, "politeness": {"concurrency_per_host": 1}}
    project.write(chain.source | {"max_pages": None}, **keys)
    done = fork_server.run(["dcrawl", "run", "job.yaml"], project.folder, project.env, 120, _die_after_publishing)
    assert done.returncode == -signal.SIGKILL, done.stderr
    return project


def test_a_killed_run_is_read_as_far_as_it_was_published_and_sealed_by_a_claim(killed, chain):
    claim = ("claim", "out", "It is lit", "--doc", f"{chain.url}/1", "--quote", "Lamp 1 is lit")
    with database_down(killed):
        assert killed.verify() and killed.ask("status")["tables"]["documents"] == 2
        assert "or was dealt with in the open run" in killed.ask("why", f"{chain.url}/2")["meaning"]
        assert "has the state of" in killed.dcrawl(*claim, expect=1).stderr
    with mock.patch.dict(killed.env, DCRAWL_LEDGER_KEY=""):
        assert "needs the same key" in killed.dcrawl("move-state", "out", expect=2).stderr
    assert "was copied from" in killed.copy("copy").run(expect=1).stderr
    killed.dcrawl(*claim)
    assert chain.finish(killed, cluster=BLOCK) == REST


def test_a_killed_run_whose_database_is_lost_keeps_what_it_published(killed, chain, postgres):
    postgres.query(f"DROP SCHEMA {postgres.schemas[0]} CASCADE")
    killed.dcrawl("recover", killed.file, expect=None)
    assert sorted(killed.by_path("documents")) == ["/0", "/1"]
    assert chain.finish(killed, cluster=BLOCK) == ALL


def test_a_lost_batch_file_costs_the_queue_but_no_published_row(killed, chain):
    for path in (killed.out / "state/batches").iterdir():
        path.write_bytes(b"")
    assert "dcrawl recover" in killed.run(expect=1).stderr
    assert "without some of state/batches" in killed.dcrawl("recover", killed.file, expect=None).stdout
    assert sorted(killed.by_path("documents")) == ["/0", "/1"] and not (killed.out / "state/batches").exists()


def test_a_redaction_reaches_the_database(project, serve, postgres):
    long_key = f"{SECRET} {words('key', 400)}"
    server = serve({"/": listing([f"<li><b>{long_key}</b></li>", "<li><b>herring</b></li>"]), "/b": page("B")})
    server.routes["/c"] = listing(["<li><b>sprat</b></li>"])
    rows = {"rows": "li", "key": "sku", "fields": {"sku": "b"}, "max_depth": 0}
    project.write(site(server.url + "/", server.url + "/b", server.url + "/c", **rows), cluster=BLOCK).run()

    def traces():
        postgres.query("CHECKPOINT")
        tables = "SELECT pg_relation_filepath(oid) AS path FROM pg_class WHERE relnamespace::regnamespace::text"
        search = "position('{}' IN pg_read_binary_file(path)) > 0"
        sql = f"SELECT 1 FROM ({tables} LIKE 'dcrawl%') AS tables WHERE {search}"
        dump = postgres.dump(postgres.schemas[0])
        found = [word for word in (SECRET, "herring", "sprat") if postgres.query(sql.format(word))]
        return found, SECRET.encode().hex().encode() in dump

    assert traces() == ([SECRET, "herring", "sprat"], True)
    with database_down(project):
        project.dcrawl("redact", "out", server.url + "/", "--reason", "private", expect=1)
    project.dcrawl("redact", "out", server.url + "/", "--reason", "private")
    assert traces() == (["sprat"], False)
    project.run()
    assert server.paths.count("/") == 1 and project.keys() == ["sprat"] and project.verify()


def test_fields_change_and_an_alert_is_accepted(project, serve):
    server = serve({"/": listing(map(card, range(12)))})
    source = site(server.url + "/", rows=".product", fields=FIELDS, deletions=False)
    project.write(source | {"fields": dict(list(FIELDS.items())[:1])}, cluster=BLOCK).run()
    assert "Changed the fields" in project.write(source, cluster=BLOCK).run().stderr
    assert len(project.rows("records/s0")) == 12
    server.routes["/"] = listing(card(number, price="cost") for number in range(12))
    assert json.loads(project.run("--json", expect=3).stdout)["alerts"]
    project.run("--accept")
    assert len(project.rows("records/s0")) == 24 and project.verify()


def test_opening_and_closing_a_run_reads_no_queue(project, chain, postgres):
    """PostgreSQL counts the rows that each session has read."""
    chain.begin(project).write(chain.source | {"max_pages": 1}, cluster=BLOCK)
    [schema] = postgres.schemas
    postgres.query(
        f"INSERT INTO {schema}.frontier (source, key, host, role, state, rank, depth) "
        f"SELECT 1, '{chain.url}/more/' || n, host, role, 0, 99, 1 FROM generate_series(1, 5000) AS n, "
        f"(SELECT host, role FROM {schema}.frontier WHERE state = 0 LIMIT 1) AS other; ANALYZE {schema}.frontier"
    )
    reads, commit = [], Postgres.commit
    sql = "SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class WHERE starts_with(relname, 'frontier')"

    def counting(db, **options):
        reads.append(db.value(sql))
        commit(db, **options)

    with mock.patch.object(Postgres, "commit", counting):
        assert json.loads(project.run("--json", expect=3).stdout)["counts"]["pending"] == 5005
    assert 0 < max(reads) < 500


@pytest.mark.parametrize("step", ["dcrawl.api.open_run.start_run", "dcrawl.crawl.run.lifecycle.write_outputs"])
def test_a_run_outlives_a_session_that_ends_while_it_is_opened_or_closed(project, chain, postgres, step):
    plain, ended = pkgutil.resolve_name(step), []

    def cut_off(store, *arguments, **options):
        if not ended:
            ended.append(
                postgres.query(f"SELECT pg_terminate_backend({store.db.value('SELECT pg_backend_pid()')}, 9000)")
            )
        plain(store, *arguments, **options)

    with mock.patch(step, cut_off):
        assert chain.finish(project, cluster=BLOCK) == ALL
    assert ended == [[(True,)]] and len(list((project.out / "runs").iterdir())) == 1


def test_the_workspace_deletes_the_state_with_its_collection_but_not_with_a_copy(project, chain, postgres):
    copy = chain.begin(project).copy("copy")
    with mock.patch.dict(os.environ, project.env):
        for each, schemas in ((copy, 1), (project, 0)):
            managing.delete(Root(each.folder), "out")
            assert len(postgres.schemas) == schemas and not each.out.exists()
