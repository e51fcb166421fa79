"""`dcrawl compact` changes files, and nothing that anyone reads from them."""

import json
import shutil

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st
from record_fixture import KEY, unpack
from support.long_history import History, parts_in
from support.project import api
from support.web import as_json

import dcrawl
from dcrawl.store.chain import part_lock
from dcrawl.store.folder import Folder
from dcrawl.store.layout import merged_name, superseded
from dcrawl.store.tables.merging import SMALL_BYTES, series_of

TABLES = ("documents", "urls", "blockers", "ledger", "records/s1")


@pytest.fixture
def history(project, serve):
    return History(project, serve).add_runs(3)


def answers(history, run_ids):
    project, folder = history.project, Folder(history.project.out)
    status = project.ask("status")
    return {
        "plain": {table: project.rows(table) for table in TABLES},
        "duckdb": [
            duckdb.sql(f"SELECT count(*) FROM '{project.out}/{table}/*.parquet'").fetchall() for table in TABLES
        ],
        "by run": [list(folder.rows(table, None, run_id)) for table in TABLES for run_id in run_ids],
        "why": [project.ask("why", history.url + path) for path in ("/", "/lost")],
        "diff": [project.ask("diff", *since, expect=None) for since in ([], ["--since", run_ids[0]])],
        "status": status | {"runs": None},
        "search": project.ask("search", "price"),
        "csv": [(project.out / name).read_bytes() for name in ("ledger.csv", "ledger.csv.hmac")],
        "quotes": project.verify()["checked"]["quotes"],
    }


def test_every_answer_is_the_same_after_each_of_two_compactions(history, project):
    for _ in range(2):
        history.claim()
        run_ids = Folder(project.out).run_ids()
        before, done = answers(history, run_ids), project.ask("compact")
        assert answers(history, run_ids) == before
        assert len(parts_in(project.out)) == len(TABLES) and done["run_id"] == project.last_run.name
        assert {counts["after"] for counts in done["tables"].values()} == {1}
        listed = json.loads((project.out / "datapackage.json").read_text())["resources"]
        assert sorted(path for each in listed for path in each["path"][1:]) == parts_in(project.out)
        history.add_runs(1)
        assert f"The price is {history.tick - 1} coins" in (project.out / "report.html").read_text()
        project.ask("verify", "--since", done["run_id"])


def test_with_nothing_to_merge_no_run_is_added(history, project):
    assert "urls: 3 parts are now 1" in project.dcrawl("compact", project.out).stdout
    last = project.last_run
    assert project.dcrawl("compact", project.out).stdout == "There is nothing to merge.\n" and project.last_run == last


def test_redaction_new_fields_and_replay_work_on_merged_parts(history, project):
    project.ask("compact")
    project.dcrawl("replay", project.file, "-o", project.folder / "again")
    assert len(dcrawl.open(project.folder / "again").records("s1", history=True)) == 6
    project.ask("redact", history.url + "/", "--reason", "asked")
    assert not [path for path in project.out.glob("runs/*/*") if b"coins" in path.read_bytes()]
    assert (
        project.by_path("documents").keys() == {"/fixed"} and b"coins" not in (project.out / "ledger.csv").read_bytes()
    )
    assert project.ask("why", history.url + "/fixed")["document"]["title"] == "Fixed"
    project.file.write_text(project.file.read_text() + "  fields: {price: {path: price, type: int}}\n")
    history.add_runs(1, "--source", "s1")
    project.ask("compact")
    assert [row["price"] for row in project.rows("records/s1") if row["key"] == "a"] == [1, 2, 3, 4]
    project.verify()


def test_a_later_source_takes_each_new_input_once(serve, project):
    listed = []
    server = serve({"/": lambda visit: as_json({"items": listed}), "*": as_json({"items": [{"id": 1}]})})
    project.write(api(server.url), api(server.url + "/{{value}}", each={"source": "s0"}, deletions=False))
    for name, sources in zip("abcd", ([], [], ["--source", "s0"], ["--source", "s0"]), strict=True):
        listed.append({"id": name})
        project.run(*sources)
    for _ in range(2):
        project.ask("compact")
        project.run()
    assert [path for path in server.paths if path != "/"] == ["/a", "/b", "/c", "/d"]
    assert len(list(project.out.glob("records/s0/2*"))) == 1


@pytest.mark.parametrize("harm", ["changed", "missing"])
def test_a_damaged_table_is_refused_before_anything_is_merged(history, project, harm):
    part = max(project.out.glob("records/s1/2*"))
    part.unlink() if harm == "missing" else shutil.copyfile(min(project.out.glob("records/s1/2*")), part)
    before = parts_in(project.out), project.last_run
    error = project.dcrawl("compact", project.out, expect=1).stderr
    assert part.name in error and harm in error and (parts_in(project.out), project.last_run) == before


def test_merged_parts_that_a_backup_brings_back_are_reported_and_removed(history, project):
    shutil.copytree(project.out / "urls", project.folder / "backup")
    project.ask("compact")
    rows = project.rows("urls")
    shutil.copytree(project.folder / "backup", project.out / "urls", dirs_exist_ok=True)
    assert list(Folder(project.out).rows("urls")) == rows
    assert "read its rows twice" in project.ask("verify", expect=1)["problems"][0]
    assert project.ask("compact")["leftovers"] == 3 and project.rows("urls") == rows


def test_no_part_is_taken_from_under_a_reader(history, project, monkeypatch):
    monkeypatch.setattr(part_lock, "WRITER_PATIENCE", 0)
    collection, expected = dcrawl.open(project.out), [row["doc_id"] for row in project.rows("documents")]
    chunks = collection.documents(chunksize=1, history=True, duplicates=True)
    read = [next(chunks).doc_id[0]]
    assert "still reading" in project.dcrawl("compact", project.out, expect=1).stderr
    assert read + [chunk.doc_id[0] for chunk in chunks] == expected and not list(project.out.glob("state/staging/*"))
    project.verify()
    project.ask("compact")
    assert list(collection.documents(history=True, duplicates=True).doc_id) == expected


def test_a_signed_folder_of_format_1_needs_its_key(project):
    unpack("format-1-signed", project.out)
    assert "DCRAWL_LEDGER_KEY" in project.dcrawl("compact", project.out, expect=2).stderr
    project.env["DCRAWL_LEDGER_KEY"] = KEY
    before = list(Folder(project.out).rows("ledger"))
    assert project.ask("compact")["tables"]["ledger"]["after"] == 1 and project.rows("ledger") == before
    project.verify()


@given(st.lists(st.sampled_from([1, SMALL_BYTES - 1, SMALL_BYTES]), max_size=14), st.sets(st.integers(0, 13)))
def test_a_merged_part_takes_the_place_of_just_its_series(sizes, bookmarked):
    names = [f"t/2026.{number // 2}Z-{number:06}.parquet" for number in range(14)]
    sized, marks = dict(zip(names, sizes, strict=False)), {names[number] for number in bookmarked}
    found = {merged_name(series[0], series[-1]): series for series in series_of(sized, marks)}
    merged = [name for series in found.values() for name in series]
    assert superseded([*sized, *found]) == set(merged) and all(sized[name] < SMALL_BYTES for name in merged)
    assert [name for kept in sorted({*sized, *found} - {*merged}) for name in found.get(kept, [kept])] == list(sized)
    assert not any(marks.intersection(series[:-1]) for series in found.values())
