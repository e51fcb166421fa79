"""What commands read of a folder's history, and that what spares them from it can never change an answer."""

import json
import sqlite3
from contextlib import closing

import pyarrow.parquet as pq
import pytest
from support.long_history import KEY, History
from support.pages import page
from support.project import api, site
from support.web import as_json

from dcrawl.audit import facts
from dcrawl.audit.claims import read_claims
from dcrawl.audit.verifying.verify import verify_rows
from dcrawl.crawl.run import lifecycle
from dcrawl.store.chain.catalog import Catalog
from dcrawl.store.folder import Folder
from dcrawl.store.index import keys, refreshing
from dcrawl.store.index.lookup import rows_with
from dcrawl.store.manifests import Manifest


@pytest.fixture
def history(project, serve, monkeypatch):
    monkeypatch.setattr(refreshing, "MOST_RUNS_LACKING", 0)
    return History(project, serve).add_runs(3)


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def answers(history):
    return [history.project.ask(*each) for each in (["status"], ["why", history.url], ["show", history.url])]


def test_no_command_reads_more_after_more_runs(history, project, monkeypatch):
    read, parse, open_file = [], Manifest.parse, pq.ParquetFile
    monkeypatch.setattr(Manifest, "parse", lambda *given: read.append("manifest") or parse(*given))
    monkeypatch.setattr(pq, "ParquetFile", lambda *given, **more: read.append("part") or open_file(*given, **more))
    commands = [
        lambda: history.add_runs(1, "--source", "s1"),
        lambda: project.ask("status"),
        lambda: project.ask("why", history.url + "/fixed"),
        lambda: project.ask("show", doc_id),
    ]
    doc_id, counts = project.rows("documents")[0]["doc_id"], []
    for _ in range(2):
        history.add_runs(3, "--source", "s1")
        for command in commands:
            read.clear()
            command()
            counts.append((read.count("manifest"), read.count("part")))
    assert counts[:4] == counts[4:] and counts[1] == (1, 0)


def test_a_run_lists_only_so_many_of_the_hosts_that_it_did_not_come_to(project, serve, monkeypatch):
    monkeypatch.setattr(facts, "MOST_WAITING_HOSTS", 2)
    project.write(site(*(serve({"/": page(f"Host {n}")}).url + "/" for n in range(6)), max_pages=1)).run(expect=3)
    [source] = json.loads((project.last_run / "sources.json").read_text())
    assert [(host["fetched"], host["pending"]) for host in source["hosts"]] == [(1, 0), (0, 1), (0, 1)]
    assert source["other_hosts"] == {"hosts": 3, "pending": 3}


def test_a_pass_that_is_over_leaves_no_fingerprints_for_the_next_run_to_clear(history, project):
    with closing(sqlite3.connect(project.out / "state/state.sqlite")) as db:
        assert db.execute("SELECT count(*) FROM fingerprints").fetchone() == (0,)


def test_a_large_pass_leaves_only_what_is_to_be_asked_again(project, serve, monkeypatch):
    def left():
        with closing(sqlite3.connect(project.out / "state/state.sqlite")) as db:
            inputs = [value for (value,) in db.execute("SELECT value FROM pending_inputs")]
            return db.execute("SELECT count(*) FROM frontier").fetchone()[0], inputs

    monkeypatch.setattr(lifecycle, "MOST_ENTRIES_KEPT", 3)
    server = serve({"/all": as_json({"items": [{"id": number} for number in range(5)]}), "/4": as_json({}, 404)})
    server.routes["*"] = lambda visit: as_json({"items": [{"id": visit.path}]})
    project.write(api(server.url + "/all", deletions=False), api(server.url + "/{{value}}", each={"source": "s0"}))
    project.run(expect=None)
    assert left() == (1, ["4"]) and project.ask("why", server.url + "/2")["outcome"] == "fetched"
    del server.routes["/4"], server.visits[:]
    project.run()
    assert server.paths == ["/all", "/4"] and len(project.keys("s1")) == 5


def test_why_in_words_reads_only_the_visits_that_it_shows(history, project):
    history.add_runs(6, "--source", "s1")
    assert len(project.ask("why", history.url + "/api")["history"]) == 9
    flip(min(project.out.glob("urls/2*")))
    shown = project.dcrawl("why", project.out, history.url + "/api").stdout
    assert "s1 pass 2 " in shown and "s1 pass 1 " not in shown and "s1, pass 9" in shown
    assert "has changed" in project.dcrawl("why", project.out, history.url + "/api", "--json", expect=1).stderr


@pytest.mark.parametrize("key", [KEY, ""])
def test_a_lost_damaged_or_swapped_index_or_catalog_changes_no_answer(project, serve, monkeypatch, key):
    monkeypatch.setattr(refreshing, "MOST_RUNS_LACKING", 0)
    history = History(project, serve, key).add_runs(3)
    expected = answers(history)
    for sql in (
        "UPDATE part_keys SET digests = zeroblob(length(digests))",
        "UPDATE part_keys SET size = 'x', signature = 1",
        "DELETE FROM part_keys",
    ):
        with closing(sqlite3.connect(project.out / "state/state.sqlite")) as db, db:
            assert db.execute(sql).rowcount
        assert answers(history) == expected
    flip(project.out / "state/catalog")
    assert answers(history) == expected
    history.add_runs(1)
    monkeypatch.setattr(keys.Digests, "of_part", None)  # The run has made the index again.
    assert project.ask("why", history.url)["pass"] == 4 and Catalog.read(Folder(project.out), key.encode()).manifests


def test_a_strangers_catalog_is_ignored_with_the_key_and_reported_without(history, project):
    expected, folder = answers(history), Folder(project.out, b"")
    catalog = Catalog.read(folder, None)
    next(iter(catalog.manifests.values())).files.clear()
    catalog.write(folder, b"another key")
    assert answers(history) == expected
    project.verify()
    project.env["DCRAWL_LEDGER_KEY"] = ""
    assert project.ask("verify", expect=1)["problems"] == ["state/catalog differs from the manifests; delete it"]


def test_a_catalog_that_the_next_manifest_does_not_bear_out_is_ignored(history, project):
    folder = Folder(project.out, KEY.encode())
    stale = folder.catalog.read_bytes()
    newest = json.loads((project.last_run / "manifest.json").read_text())
    (project.last_run / "manifest.json").write_text(json.dumps(newest | {"previous": {"run_id": "x", "sha256": "y"}}))
    folder.inventories.current()
    assert folder.catalog.read_bytes() == stale and not folder.inventories.catalog.manifests


def test_status_still_misses_a_part_that_is_lost_or_cut(history, project):
    part = min(project.out.glob("urls/2*"))
    part.write_bytes(part.read_bytes()[:-1])
    assert "has changed" in project.dcrawl("status", project.out, expect=1).stderr
    part.unlink()
    assert "is missing" in project.dcrawl("status", project.out, expect=1).stderr


def test_values_with_one_digest_are_told_apart(history, project, monkeypatch):
    monkeypatch.setattr(keys, "crc32", lambda data: 1)
    (project.out / "state").rename(project.folder / "state")
    rows = rows_with(Folder(project.out), "records/s1", keys.LINEAGE, ["a"], ["version"], newest_first=True)
    assert [row["version"] for row in rows] == [3, 2, 1]


@pytest.mark.parametrize("pattern", ["documents/{}-*", "warc/{}-*", "runs/{}/report.md"])
def test_verify_since_reads_that_run_and_later_ones(history, project, pattern):
    first, second, third = Folder(project.out).run_ids()
    flip(path := next(project.out.glob(pattern.format(second))))
    for since in (first[:4], second):
        assert any(path.name in problem for problem in project.ask("verify", "--since", since, expect=1)["problems"])
    result = project.ask("verify", "--since", third)
    assert result["not_checked"] == [f"the content of the files and rows of 2 runs up to {second}"]
    assert result["checked"]["runs"] == 3 and result["checked"]["signatures"] == 4


def test_verify_since_checks_the_whole_chain_and_names_the_runs_that_there_are(history, project):
    first, _, last = Folder(project.out).run_ids()
    assert last in project.dcrawl("verify", project.out, "--since", "1999", expect=2).stderr
    path = project.out / "runs" / first / "manifest.json"
    path.write_text(path.read_text() + " ")
    assert "does not follow" in str(project.ask("verify", "--since", last, expect=1)["problems"])


@pytest.mark.parametrize(
    ("pattern", "is_seen"),
    [("documents/{}-*", True), ("warc/{}-*", True), ("runs/{}/run.json", True), ("records/s1/{}-*", False)],
)
def test_verifying_claims_reads_only_what_they_rest_on(history, project, pattern, is_seen):
    history.claim()
    folder = Folder(project.out, KEY.encode())
    stated, first = read_claims(folder), folder.run_ids()[0]
    assert verify_rows(folder, folder.key, stated, [first]).as_json()["ok"]
    for path in project.out.glob(pattern.format(first)):
        path.write_bytes(bytes(path.stat().st_size))
    assert bool(verify_rows(folder, folder.key, stated, [first]).problems) is is_seen
