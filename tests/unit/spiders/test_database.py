"""`kind: database`, on SQLite."""

import json
import re
import sqlite3
import sys
from contextlib import closing
from datetime import UTC, datetime

import pytest
import yaml
from support.databases import current, database, numbers, traces_of
from support.project import site
from support.web import as_json

from dcrawl.crawl.databases import spool

pytestmark = pytest.mark.usefixtures("sqlite_file")


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(spool, "PAGE_ROWS", 2)


def warnings(project):
    return " ".join(project.run_json["sources"]["s0"]["warnings"])


def changes(project, number):
    return {row["key"]: row["change"] for row in project.rows("records/s0") if row["pass"] == number}


def test_later_passes_give_what_is_new_changed_and_deleted(project, sqlite_file, small_pages):
    project.write(database(url="sqlite:///shop.db", fields=["name"])).run()
    for sql in (
        "DELETE FROM boats WHERE id = 1",
        "UPDATE boats SET name = 'Auk' WHERE id = 3",
        "INSERT INTO boats VALUES (4, '')",
    ):
        sqlite_file.query(sql)
    project.run()
    assert (
        changes(project, 2) == {"1": "deleted", "3": "changed", "4": "new"} and project.by_key()["3"]["name"] == "Auk"
    )
    assert project.verify() and project.run_json["counts"]["requests"] == 1
    assert {row["robots_status"] for row in project.rows("ledger")} == {"not_applicable"}


def test_an_edited_query_deletes_the_rows_that_it_no_longer_gives(project):
    project.write(database()).run()
    project.write(database("SELECT * FROM boats WHERE id > 1")).run()
    assert changes(project, 2) == {"1": "deleted"}


@pytest.mark.parametrize(
    "keys", [{"deletions": False}, {"query": "SELECT * FROM boats WHERE {{now}} > '2020-01-01 00:00'"}]
)
def test_a_query_for_only_the_newest_rows_deletes_nothing(project, sqlite_file, keys):
    project.write(database(**keys)).run()
    sqlite_file.query("DELETE FROM boats WHERE id = 1")
    project.run()
    assert list(current(project)) == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("edit", "alert"), [("DELETE FROM boats", "max_deleted"), ("ALTER TABLE boats RENAME name TO label", "drift")]
)
def test_an_emptied_table_or_a_renamed_column_is_an_alert(project, sqlite_file, edit, alert):
    sqlite_file.query(f"INSERT OR IGNORE INTO boats SELECT id, 'Boat' FROM ({numbers(30)})")
    project.write(database(fields=["name"])).run()
    sqlite_file.query(edit)
    project.run(expect=3)
    assert [each["type"] for each in project.run_json["alerts"]] == [alert] and not changes(project, 2)
    project.run("--accept")
    assert len(changes(project, 3)) == 30


def test_only_the_pages_that_changed_are_archived_again(project, sqlite_file, small_pages):
    project.write(database()).run()
    sqlite_file.query("INSERT INTO boats VALUES (4, 'Auk')")
    project.run()
    pages = [record for record in project.warc() if record["WARC-Type"] in ("resource", "revisit")]
    assert [record["WARC-Type"] for record in pages] == ["resource", "resource", "revisit", "resource"]
    assert json.loads(pages[3]["block"]) == {"columns": ["id", "name"], "rows": [[3, "Skua"], [4, "Auk"]]}
    project.verify()


def test_a_result_past_max_rows_is_truncated_and_deletes_nothing(project, sqlite_file, small_pages):
    project.write(database(max_rows=3)).run()
    sqlite_file.query("INSERT INTO boats VALUES (0, 'Auk')")
    project.run(expect=3)
    assert changes(project, 2) == {"0": "new"}
    assert project.blocker["type"] == "truncated" and "`max_rows`" in project.blocker["evidence"]
    project.verify()


@pytest.mark.parametrize(
    ("source", "kind", "evidence", "advice"),
    [
        (database("SELECT * FROM ships"), "api_error", "no such table: ships", "refused the query"),
        (database(url="sqlite:///other.db"), "not_found", "other.db", "beside the job file"),
        (database(url="sqlite:///job.yaml"), "malformed", "not a database", "sound database"),
        (database(key="ID"), "malformed", 'the column "ID", but the result has only id, name', "`key`"),
        (database("WITH a AS (SELECT 1) DELETE FROM boats RETURNING id"), "forbidden", "readonly", "may only read"),
        (
            database(f"SELECT max(id) AS id FROM ({numbers(10**15)})", timeout=0.2),
            "stalled",
            "after 0.2 s",
            "`timeout`",
        ),
        (database(numbers(10**15), max_rows=10**15), "too_large", "5,000 bytes", "fewer columns"),
    ],
)
def test_a_refusal_is_a_blocker_with_its_message_and_advice(project, sqlite_file, source, kind, evidence, advice):
    before = sqlite_file.path.read_bytes()
    project.write(source, limits={"max_body_bytes": 5000}).run(expect=1)
    blocker = project.blocker
    assert (
        (blocker["type"], blocker["attempts"]) == (kind, 1)
        and evidence in blocker["evidence"]
        and advice in blocker["advice"]
    )
    assert evidence in project.dcrawl("why", project.out, blocker["url"]).stdout
    assert sqlite_file.path.read_bytes() == before and not (project.folder / "other.db").exists() and not project.keys()
    project.verify()


def test_a_locked_file_deletes_nothing(project, sqlite_file):
    project.write(database(timeout=0.3)).run()
    with closing(sqlite3.connect(sqlite_file.path, isolation_level=None)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        project.run(expect=1)
    assert project.blocker["type"] == "stalled" and len(current(project)) == 3


def test_a_file_is_found_beside_the_job_from_anywhere(project, sqlite_file):
    project.write(database(url="sqlite:///shop.db"), output="../out")
    (inner := project.folder / "jobs").mkdir()
    sqlite_file.path.rename(inner / "shop.db")
    project.dcrawl("run", project.file.rename(inner / "job.yaml"))
    assert project.keys() == ["1", "2", "3"]


def test_values_keep_their_meaning(project):
    columns = "9223372036854775807 id, 0.1 + 0.2 f, 9e999 inf, NULL n, x'00ff' b, CAST(x'ff' AS TEXT) t, ' é\t' s, 2 id"
    project.write(database(f"SELECT {columns}, 3 id_2")).run()
    binary = {"b": {"base64": "AP8="}, "t": {"base64": "/w=="}}
    plain = {"id": 2**63 - 1, "f": 0.1 + 0.2, "inf": "Infinity", "n": None, "s": " é\t", "id_3": 2, "id_2": 3}
    assert current(project) == {str(2**63 - 1): plain | binary} and "called id_3" in warnings(project)


def test_the_suggested_fields_can_be_pasted(project):
    source = database('SELECT id, name AS "Boat\'s name", 1.5 AS score, NULL AS "a: b" FROM boats')
    del source["fields"]
    project.write(source).run()
    suggested = yaml.safe_load(re.search(r"`(fields: .*)`", warnings(project))[1])
    project.write(source | suggested)
    project.dcrawl("replay", project.file, "-o", "again")
    project.out = project.folder / "again"
    row = project.by_key()["1"]
    assert (row["id"], row["Boat's name"], row["item_score"], row["a: b"]) == (1, "Tern", 1.5, None)
    assert "only in `data`" not in warnings(project)


def test_fields_take_paths_and_types(project):
    query = """SELECT 1 id, '2026-01-02 03:04:05' seen, '{"a": {"b": 7}}' more"""
    fields = {"seen": {"type": "timestamp"}, "id": None, "b": {"path": "from_json(more).a.b", "type": "int"}}
    project.write(database(query, fields=fields)).run()
    row = project.by_key()["1"]
    assert (row["seen"], row["id"], row["b"]) == (datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC), "1", 7)


@pytest.mark.parametrize(
    ("rows", "key", "warning", "count"),
    [
        ("(1, 'a'), (2, 'b'), (1, 'a')", "id", "`key` (id) is not unique", 2),
        ("(1, 'a'), (1, 'b')", "id", "`key` (id) is not unique", 1),
        ("(1, 'a'), (NULL, 'b'), (NULL, 'c')", "id", "`key` (id) is null", 3),
        ("(1, 'a'), (2, 'b'), (1, 'a')", [], "equal rows", 2),
        ("(1, 'a'), (1, 'b'), (1, NULL)", ["id", "name"], None, 3),
    ],
)
def test_keys_that_are_repeated_or_null_are_told_in_every_pass(project, small_pages, rows, key, warning, count):
    project.write(database(f"WITH t(id, name) AS (VALUES {rows}) SELECT * FROM t", key=key))
    for _ in range(2):
        project.run()
        assert warning in warnings(project) if warning else not warnings(project)
        assert len(current(project)) == count


def test_a_row_that_moves_to_another_input_is_not_deleted(project, sqlite_file, small_pages):
    sqlite_file.query("INSERT INTO boats VALUES (4, 'Tern'), (5, 'Tern')")
    project.write(database("SELECT * FROM boats WHERE name = {{value}}", each=["Tern", "Gull"])).run()
    sqlite_file.query("UPDATE boats SET name = 'Gull' WHERE id = 1")
    sqlite_file.query("DELETE FROM boats WHERE id = 2")
    project.run()
    assert changes(project, 2) == {"1": "changed", "2": "deleted"} and project.by_key()["1"]["input"] == "Gull"


def test_it_feeds_and_is_fed_by_other_sources(project, serve):
    server = serve({"/ids": as_json({"items": [{"id": 1}, {"id": 3}]}), "*": as_json({})})
    listing = {"kind": "api", "url": server.url + "/ids", "records": "items", "key": "id"}
    boats = database(
        "SELECT * FROM boats WHERE id + 0 IN ({{values}})", each={"source": "s0", "batch": 5}, fields=["name"]
    )
    project.write(listing, boats, site(server.url + "/{{value}}", each={"source": "s1", "field": "name"})).run()
    assert project.keys("s1") == ["1", "3"] and sorted(server.paths) == ["/Skua", "/Tern", "/ids"]


def test_a_replay_needs_neither_the_database_nor_its_secret(project, sqlite_file, small_pages):
    project.write(database()).run()
    sqlite_file.query("DELETE FROM boats WHERE id = 3")
    project.run()
    project.run()
    sqlite_file.path.unlink()
    project.run(expect=1)
    del project.env["DB"]

    def facts():
        columns = ("key", "version", "change", "data", "pass", "fetched_at", "fetched_from", "body_hash")
        return [[row[name] for name in columns] for row in project.rows("records/s0")], project.blocker["evidence"]

    recorded = facts()
    project.dcrawl("replay", project.file, "-o", "again", expect=None)
    project.out = project.folder / "again"
    assert facts() == recorded and len(recorded[0]) == 4
    project.verify()


def test_a_redacted_result_is_gone_and_is_not_read_again(project, sqlite_file, small_pages):
    project.write(database(url="sqlite:///shop.db")).run()
    project.run()
    assert traces_of("Skua", project)
    project.dcrawl("redact", project.out, "sqlite:///shop.db", "--reason", "asked")
    project.run(expect=None)
    assert traces_of("Skua", project) == [] and project.rows("urls")[-1]["reason"] == "redacted"
    project.write(database("SELECT * FROM boats WHERE id < 3", url="sqlite:///shop.db")).run()
    assert list(current(project)) == ["1", "2"] and traces_of("Skua", project) == []
    project.verify()


def test_a_redaction_must_name_one_result(project):
    project.write(database("SELECT * FROM boats WHERE id = {{value}}", url="sqlite:///shop.db", each=["1", "2"])).run()
    for url, problem in (
        ("sqlite:///shop.db", "gave 2 results"),
        ("mysql://ann:hush@127.0.0.1/a", "no result from mysql://127"),
    ):
        assert problem in project.dcrawl("redact", project.out, url, "--reason", "asked", expect=2).stderr
    project.dcrawl("redact", project.out, project.by_key()["1"]["fetched_from"], "--reason", "asked")
    assert project.keys() == ["2"]


def test_a_secret_in_the_query_is_bound_and_masked(project):
    project.env["KEY"] = "it's-a-secret"
    done = project.write(database("SELECT length('${KEY}') id, ${KEY} echo")).run()
    assert (
        current(project) == {"13": {"id": 13, "echo": "~secret.KEY~"}} and traces_of("s-a-secret", project, done) == []
    )
    project.verify()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("url: oracle://ann:hush@db/shop", 'job.yaml:5: "url" in source "a" is not the URL of a database'),
        ("url: postgres://ann:hush/shop", 'job.yaml:5: "url" in source "a" has no sound host'),
        ("url: mysql://ann:hush@db/shop?init_command=x", "has an option that is not known"),
        ("url: sqlite://shop.db", "names no file"),
        ("url: 'sqlite:///{{now}}.db'", "only `query` may have one"),
        (
            'query: "SELECT id,\\nFROM boats"',
            'job.yaml:6: "query" in source "a" does not parse: near "FROM": syntax error; line 2',
        ),
        ("query: SELECT {{value}}", "needs `each`"),
        ("fields: {price: unit-price}", """is written '"unit-price"'"""),
        ("fields: [version]", "built-in column"),
        ("timeout: 0", "greater than 0"),
    ],
)
def test_a_bad_source_is_refused_with_its_line_and_without_its_password(project, line, message):
    keys = {"url": "url: sqlite:///shop.db", "query": "query: SELECT 1", line.partition(":")[0]: line}
    project.file.write_text("name: a\nsources:\n  - name: a\n    kind: database\n    " + "\n    ".join(keys.values()))
    printed = project.run(expect=2).stderr
    assert message in printed and "hush" not in printed and not project.out.exists()


def test_a_missing_driver_names_the_extra(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "pymysql", None)
    project.write(database(url="mysql://127.0.0.1/shop"))
    assert "dcrawl[databases]" in project.dcrawl("check", project.file, expect=2).stderr


def test_an_approval_holds_for_one_host(project):
    project.write(database(), research={"question": "Which boats?", "require_approval": True})
    project.env["DB"] = "postgres://ann:hush@127.0.0.1/shop"
    assert "needs approval" in project.run(expect=None).stderr
    project.dcrawl("plan", project.file, "--approve", "Ann")

    def plan(url):
        project.env["DB"] = url
        outline = json.loads(project.dcrawl("plan", project.file, "--json", expect=None).stdout)
        return outline["hosts"], outline["status"]

    assert plan("postgres://ann:changed@127.0.0.1/shop") == (["127.0.0.1"], "approved")
    assert plan("postgres://ann:hush@127.0.0.2/shop") == (["127.0.0.2"], "void")
    assert plan("") == (["${DB}"], "void")


@pytest.mark.parametrize("form", ["csv", "jsonl", "wacz", "prov"])
def test_its_folder_can_be_exported(project, form):
    project.write(database()).run()
    project.run()
    table = ["--table", "s0"] if form in ("csv", "jsonl") else []
    project.dcrawl("export", project.out, "--format", form, "-o", "exported", *table)
    assert (project.folder / "exported").stat().st_size
