"""Reading and migrating the folders that the release of format 1 wrote, with a column that they lack declared."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import pandas as pd
import pyarrow.parquet as pq
import pytest
from record_fixture import KEPT, KEY, unpack
from support.over_time import traces
from support.shop import FIXTURES, URL, shop_for

import dcrawl
from dcrawl import tables
from dcrawl.api import reading
from dcrawl.api.keeping.redacting import redact
from dcrawl.api.locking import locked, seal_stopped_run
from dcrawl.api.research.claiming import Proposal, claim
from dcrawl.audit import facts
from dcrawl.audit.changes import differences
from dcrawl.audit.claims import read_claims
from dcrawl.audit.exports.export import export_whole
from dcrawl.audit.status import status
from dcrawl.audit.verifying.verify import verify
from dcrawl.audit.why import why
from dcrawl.enums import FieldType
from dcrawl.errors import StoreError, UsageError
from dcrawl.job.sources import base
from dcrawl.store.folder import Folder, rows_containing, rows_where
from dcrawl.store.state.runs import MIGRATION, Runs
from dcrawl.store.state.sqlite import snapshot
from dcrawl.store.tables import rows as table_rows

OLD = [name for name in KEPT if name.startswith("format-1")]
WHOLE = [name for name in OLD if "stopped" not in name]
UNSIGNED = ("format-1", "format-1-finished", "format-1-addon")
EXTRA = tables.Column("extra", FieldType.LIST, "Declared by a later change.")
LATER_RECORD_COLUMNS = (*tables.RECORD_COLUMNS, EXTRA)


@pytest.fixture(autouse=True)
def extra_column(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    # Each is imported already: one that took the name during a test would keep the extra column for later tests.
    for module in (tables, reading, facts, base, table_rows):
        monkeypatch.setattr(module, "RECORD_COLUMNS", LATER_RECORD_COLUMNS)
    for table in (tables.DOCUMENTS, tables.LEDGER):
        later = replace(table, columns=(*table.columns[:3], EXTRA, *table.columns[3:]))
        monkeypatch.setitem(vars(table), "columns", later.columns)
        monkeypatch.setitem(vars(table), "types", later.types)


@pytest.fixture
def kept(tmp_path, monkeypatch):
    def copy(name):
        monkeypatch.setenv("DCRAWL_LEDGER_KEY", "" if name in UNSIGNED else KEY)
        return Folder(unpack(name, tmp_path / "out"))

    return copy


def migrate(folder):
    with locked(folder.root):
        pass


def all_rows(folder):
    return {table: list(folder.rows(table)) for table in folder.table_names()}


def contents(folder):
    return {path: path.read_bytes() for path in folder.root.rglob("*") if path.is_file() and path != folder.lock}


def migrations(folder):
    return [each for each in folder.run_ids() if MIGRATION in (folder.run_json(each) or {}).get("job", {})]


def assert_sound(folder):
    assert verify(folder, folder.key).problems == []
    for table in folder.table_names():
        assert len({pq.read_schema(part) for part in (folder.root / table).iterdir()}) == 1
    assert pd.read_parquet(folder.root / "documents").extra.isna().all()


@pytest.mark.parametrize("name", KEPT)
def test_a_kept_folder_names_no_place_on_the_machine_that_wrote_it(kept, name):
    root = kept(name).root
    assert [place for word in ("/tmp/", "/home/", "/Users/", "site-packages") for place in traces(root, word)] == []


@pytest.mark.parametrize("name", WHOLE)
def test_readers_give_null_for_a_column_that_it_lacks_and_write_nothing(kept, name, tmp_path):
    folder = kept(name)
    before, parts = contents(folder), folder.parts("ledger")
    assert verify(folder, folder.key).problems == []
    rows = list(folder.rows("ledger"))
    assert list(rows[0]) == list(tables.LEDGER.types) and {row["extra"] for row in rows} == {None}
    assert list(folder.rows("ledger", ["extra"])) == [{"extra": None}] * len(rows)
    assert list(rows_where(parts, ["extra"], lambda row: row["extra"] is None)) == rows
    assert next(rows_containing(parts, "source_url", URL, ["extra"])) == {"extra": None}
    assert dcrawl.open(folder.root).ledger().extra.isna().all()
    assert status(folder)["tables"]["ledger"] == len(rows) and why(folder, URL + "/lamp")["outcome"] != "unknown"
    assert list(differences(folder, folder.run_ids()))
    export_whole(folder, "package", tmp_path / "package", set())
    assert all("extra" in pq.read_schema(path).names for path in tmp_path.glob("package/[dlr]*.parquet"))
    assert contents(folder) == before


@pytest.mark.parametrize("name", WHOLE)
def test_it_keeps_every_row_and_signature_and_leaves_each_table_with_one_schema(kept, name):
    folder = kept(name)
    rows, runs, claims = all_rows(folder), folder.run_ids(), read_claims(folder)
    untouched = {path: path.read_bytes() for path in [*folder.warcs(), *folder.parts("urls"), folder.ledger_csv]}
    for _ in range(2):
        migrate(folder)
    [migration] = migrations(folder)
    assert all_rows(folder) == rows and read_claims(folder) == claims
    assert folder.run_ids() == sorted([*runs, migration]) and untouched.items() <= contents(folder).items()
    manifest = json.loads(folder.manifest(migration).read_text())
    assert ("signature" in manifest) == (name not in UNSIGNED) and manifest["format_version"] == 2
    assert any(file["path"].startswith("records/") for file in manifest["files"])
    assert '"extra"' in folder.datapackage.read_text()
    assert folder.run_json(folder.run_ids()[-1])["format_version"] == 2, "by which the earlier release refuses it"
    assert_sound(folder)


def test_a_killed_run_stays_the_last_and_can_be_sealed_with_its_staged_rows(kept):
    folder = kept("format-1-killed")
    before, published = status(folder), len(list(folder.rows("ledger")))
    migrate(folder)
    assert status(folder) == before | {"runs": 3}
    with locked(folder.root) as store:
        seal_stopped_run(store)
    assert len(list(folder.rows("ledger"))) > published
    assert_sound(folder)
    assert verify(folder, folder.key).not_checked == []


def test_a_stopped_redaction_is_finished_on_the_users_word(kept, monkeypatch):
    folder = kept("format-1-stopped-redaction")
    last = folder.run_ids()[-1]
    with pytest.raises(StoreError, match=f"a redaction that was stopped.*DCRAWL_TRUST_RUN={last}"):
        migrate(folder)
    monkeypatch.setenv("DCRAWL_TRUST_RUN", last)
    migrate(folder)
    monkeypatch.delenv("DCRAWL_TRUST_RUN")
    assert URL + "/staff" not in {row["source_url"] for row in folder.rows("ledger")}
    assert traces(folder.root, "<title>Staff") == []
    assert_sound(folder)


def test_a_stopped_claim_is_finished(kept):
    folder = kept("format-1-stopped-claim")
    migrate(folder)
    assert [each.number for each in read_claims(folder)] == [1] and "It costs 5" in folder.ledger_csv.read_text()
    assert_sound(folder)


def assert_not_migrated(folder, before):
    with closing(sqlite3.connect(folder.database)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (1,)
    assert published(folder) == before


def published(folder):
    return {path: data for path, data in contents(folder).items() if path.parent != folder.state}


@pytest.mark.parametrize("key", ["", "another key"])
@pytest.mark.parametrize("name", ["format-1-signed", "format-1-stopped-claim"])
def test_a_claim_or_redaction_does_not_migrate_a_signed_folder_without_its_key(kept, monkeypatch, name, key):
    folder = kept(name)
    before = published(folder)
    monkeypatch.setenv("DCRAWL_LEDGER_KEY", key)
    with pytest.raises(UsageError, match="needs the same key"):
        claim(folder.root, Proposal("It is a lamp", lamp_of(folder), "The lamp"))
    with pytest.raises(UsageError, match="needs the same key"):
        redact(folder.root, URL + "/lamp", "asked")
    assert_not_migrated(folder, before)


def lamp_of(folder):
    return next(row["doc_id"] for row in folder.rows("documents") if row["title"] == "Lamp")


@pytest.mark.parametrize("name", ["format-1-finished", "format-1-signed", "format-1-killed"])
def test_a_command_that_is_refused_leaves_the_folder_in_its_format(kept, project, name):
    folder = kept(name)
    lamp, warc = lamp_of(folder), folder.warcs()[0]
    warc.write_bytes(warc.read_bytes() + b"x")
    before = published(folder)
    project.env["DCRAWL_LEDGER_KEY"] = KEY
    project.file.write_text((FIXTURES / "job.yaml").read_text().replace("key: id", "key: name"))
    for refusal, *command in (
        ("the quote is not in", "claim", folder.root, "x", "--doc", lamp, "--quote", "not there at all"),
        ("has no document", "claim", folder.root, "x", "--doc", "nope", "--quote", "The lamp"),
        ("has changed since", "redact", folder.root, URL + "/lamp", "--reason", "asked"),
        ("already has its rows", "run", project.file, "-o", folder.root),
    ):
        done = project.dcrawl(*command, expect=None)
        assert done.returncode and refusal in done.stderr + done.stdout
        assert_not_migrated(folder, before)


def test_an_unsigned_folder_that_is_migrated_with_a_key_verifies_with_it(kept, monkeypatch):
    folder = kept("format-1-finished")
    monkeypatch.setenv("DCRAWL_LEDGER_KEY", KEY)
    migrate(folder)
    assert verify(folder, KEY.encode()).problems == verify(folder, None).problems == []


@pytest.mark.parametrize("key", ["", "another key"])
@pytest.mark.parametrize("name", ["format-1-signed", "format-1-killed"])
def test_a_job_runs_in_a_signed_folder_without_its_key(kept, project, name, key):
    folder = kept(name)
    project.env["DCRAWL_LEDGER_KEY"] = key
    with shop_for(project, day=2):
        project.dcrawl("run", FIXTURES / "job.yaml", "-o", folder.root)
    assert len(migrations(folder)) == 1 and verify(folder, None).problems == []
    with pytest.raises(StoreError, match=f"DCRAWL_TRUST_RUN={folder.run_ids()[-1]}"):
        folder.parts("documents")


def test_it_vouches_for_no_part_that_was_changed_or_added(kept):
    folder = kept("format-1-signed")
    part = folder.parts("records/orders")[-1]
    part.write_bytes(part.read_bytes().replace(b"parquet-cpp", b"parquet-xyz"))  # Another size stops any writer.
    part.with_name("more.parquet").write_bytes(part.read_bytes())
    found = verify(folder, folder.key).problems
    migrate(folder)
    assert len(found) == 2 and verify(folder, folder.key).problems == found


def test_it_fits_between_two_runs_that_are_a_millisecond_apart(kept):
    with locked(kept("format-2").root) as store:
        runs = store.state.runs
        runs.save(replace(runs.latest(), id="20990101T000000.000Z"))
        runs.save(later := runs.new({}, []))
        assert "20990101T000000.000Z" < runs.new_before(later, {}).id < later.id == "20990101T000000.001Z"


def test_a_newer_state_is_refused(kept):
    folder = kept("format-2")
    with snapshot(folder) as db:
        assert Runs(db).latest().sealed
    with closing(sqlite3.connect(folder.database)) as db:
        db.execute(f"PRAGMA user_version = {tables.FORMAT_VERSION + 1}")
    with pytest.raises(StoreError, match="upgrade dcrawl"):
        migrate(folder)
