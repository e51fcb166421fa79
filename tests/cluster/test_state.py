"""The state in PostgreSQL: all that holds for SQLite, and what several writers need."""

import inspect
import sqlite3
from contextlib import closing

import pytest
from record_fixture import KEY, unpack
from unit.store.state import test_state_tables as embedded
from unit.store.state.test_state_tables import AWKWARD, drain, frontier_of, link

from dcrawl.api.locking import locked
from dcrawl.audit.verifying.verify import verify
from dcrawl.cluster import transfer
from dcrawl.cluster.membership import Membership
from dcrawl.cluster.postgres import Lost, Postgres
from dcrawl.cluster.state import ClusterWriter
from dcrawl.errors import StoreError
from dcrawl.items import Role
from dcrawl.store.folder import Folder
from dcrawl.store.state.fingerprints import fingerprint_of
from dcrawl.store.tables.rows import encode_row
from dcrawl.tables import URLS

home = embedded.home
globals().update(
    (name, test)
    for name, test in vars(embedded).items()
    if name.startswith("test_") and "store" in inspect.signature(test).parameters
)


@pytest.fixture
def connect(home, postgres):
    """Lends the state, and gives writers of it."""
    opened = []

    def writer():
        opened.append(Postgres(postgres.url, transfer.schema_for(home)))
        if len(opened) == 1:
            transfer.lend(home, opened[0])
        return ClusterWriter(home.folder, opened[-1], home.run, None)

    yield writer
    for db in opened:
        db.close()
    postgres.query(f"DROP SCHEMA IF EXISTS {transfer.schema_for(home)} CASCADE")


@pytest.fixture
def store(connect):
    return connect()


def test_diagnostics_that_a_crash_has_written_again_are_there_once(connect):
    writer = connect()
    writer.diagnostics.add("something")
    writer.checkpoint()
    writer.diagnostics.flush()
    writer.db.close()
    connect().recover()
    assert writer.diagnostics.path.read_text().count("something") == 1


def dump(db):
    tables = ("runs", "sources", "frontier", "source_state", "staged", "counts")
    return [db.execute(f"SELECT * FROM {table}").fetchall() for table in tables]


def test_state_comes_back_from_a_cluster_as_it_went(home, connect, postgres):
    frontier_of(home).add(link(text, Role.LISTED) for text in AWKWARD)
    home.state.source_state(1).save_values({text: text for text in AWKWARD})
    home.parts.stage([encode_row(URLS, {"url": "a"})])
    home.checkpoint()
    before = dump(home.db)
    transfer.take_back(home, connect().db)
    assert dump(home.db) == before and home.loan is None and transfer.schema_for(home) not in postgres.schemas


def test_a_writer_whose_token_was_taken_cannot_commit(connect):
    driver, worker = connect(), connect()
    Membership(driver.db).open_shift("shift", "s")
    driver.checkpoint()
    assert not Membership(worker.db).join(60, "an earlier shift") and Membership(worker.db).join(60, "shift")
    frontier_of(worker).add([link("late")])
    Membership(driver.db).strike(worker.db.writer)
    with pytest.raises(Lost, match="has run out"):
        worker.checkpoint()
    assert frontier_of(driver).find("late") is None


def test_a_lost_database_costs_only_what_the_cluster_did(home, connect, postgres):
    worker = connect()
    worker.parts.stage([encode_row(URLS, {"url": "a"})])
    worker.publish_all()
    [part] = worker.folder.parts("urls", home.run.id)
    postgres.query(f"DROP SCHEMA {home.loan} CASCADE")
    with pytest.raises(StoreError, match=f"move these files away.*\n.*{part.name}"):
        transfer.take_back(home, worker.db)
    part.unlink()
    transfer.take_back(home, worker.db)
    assert home.loan is None


def test_a_dead_workers_request_goes_back_to_the_queue_as_a_suspect(connect):
    driver, worker = connect(), connect()
    Membership(driver.db).open_shift("shift", "s")
    driver.checkpoint()
    Membership(worker.db).join(60, "shift")
    frontier = frontier_of(worker)
    frontier.add([link("flying"), link("waiting")])
    frontier.lease(frontier.peek("h"))
    worker.checkpoint()
    Membership(driver.db).strike(worker.db.writer, has_died=True)
    driver.journal.reload()
    assert [driver.journal.crashes(fingerprint_of("s", key)) for key in ("flying", "waiting")] == [1, 0]
    assert drain(frontier_of(driver), lambda key: []) == ["flying", "waiting"]
    assert not Membership(driver.db).is_quiet()


def test_a_clusters_parts_raise_no_alarm_and_are_served_once_the_state_is_back(tmp_path, postgres, monkeypatch):
    monkeypatch.setenv("DCRAWL_LEDGER_KEY", KEY)
    out, key = unpack("format-1-signed", tmp_path / "out"), KEY.encode()
    with locked(out) as home:
        home.take_up(home.state.runs.new({}, ["s"]))
        with closing(Postgres(postgres.url, transfer.schema_for(home))) as db:
            transfer.lend(home, db)
            worker = ClusterWriter(Folder(out), db, home.run, None)
            worker.parts.stage([encode_row(URLS, {"url": "a"})])
            worker.publish_all()
            worker.parts.stage([encode_row(URLS, {"url": "b"})])
            worker.checkpoint()
            [part] = worker.folder.parts("urls", home.run.id)
            forged = part.with_stem(f"{home.run.id}-000007")
            forged.write_bytes(part.read_bytes())
            during = verify(Folder(out), key)
            assert during.problems == [] and sum("only the cluster's" in each for each in during.not_checked) == 2
            assert Folder(out).parts("urls", home.run.id) == []
            transfer.take_back(home, db)
        home.recover()
        home.publish_all()
        home.diagnostics.add("run_ended")
        home.seal()
    assert [row["url"] for row in Folder(out).rows("urls", None, home.run.id)] == ["a", "b"]
    assert verify(Folder(out), key).problems == [f"urls/{forged.name} is in no run's manifest"]


def test_a_state_that_format_1_lent_comes_back_and_is_migrated(tmp_path, postgres, monkeypatch):
    monkeypatch.setenv("DCRAWL_LEDGER_KEY", KEY)
    out, expected = (unpack("format-1-killed", tmp_path / name) for name in ("lent", "kept"))
    for each in (out, expected):  # A state is lent only after its recovery, which leaves nothing held back.
        with closing(sqlite3.connect(each / "state/state.sqlite")) as old, old:
            old.execute("DELETE FROM backlog")
    with closing(sqlite3.connect(out / "state/state.sqlite")) as old, closing(Postgres(postgres.url, "lent")) as db:
        tables = dict(old.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'"))
        monkeypatch.setattr(transfer.database, "schema", lambda: ";\n".join(tables.values()))
        transfer.create_schema(db)
        for table in tables:
            db.copy_in(table, old.execute(f"SELECT * FROM {table}").fetchall())
        db.commit()
        old.executescript("DELETE FROM pages; DELETE FROM turns; DELETE FROM staged; INSERT INTO loans VALUES ('lent')")
        with pytest.raises(StoreError, match="still in the cluster's database"), locked(out):
            pass
        assert old.execute("PRAGMA user_version").fetchone() == (1,)
        with locked(out, reclaim=lambda home: transfer.take_back(home, db)) as back, locked(expected) as kept:
            for table in (each for each in transfer._TABLES if each != "runs"):
                rows = [sorted(each.db.execute(f"SELECT * FROM {table}"), key=str) for each in (back, kept)]
                assert rows[0] == rows[1], table
            assert back.db.value("SELECT count(*) FROM recrawl_cache") and back.db.value("SELECT count(*) FROM staged")
            assert [run.sealed for run in back.state.runs.all()] == [True, True, False]
    assert verify(Folder(out), KEY.encode()).problems == [] and "lent" not in postgres.schemas
