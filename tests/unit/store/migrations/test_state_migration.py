"""A state of format 1 is shown to readers, and migrated, by comparing it with what is declared."""

import sqlite3
from contextlib import closing

import pytest
from record_fixture import unpack

from dcrawl.store.migrations.formats import CHANGES
from dcrawl.store.migrations.state import migrate_state, view_state
from dcrawl.store.state.database import schema
from dcrawl.tables import FORMAT_VERSION

LATER = (
    schema().replace("    rules TEXT,", "    added INTEGER NOT NULL DEFAULT 7,\n    rules TEXT,")
    + "CREATE TABLE alerts (name TEXT); CREATE INDEX by_added ON recrawl_cache (added);"
)


@pytest.fixture(params=["format-1", "format-1-killed"], ids=["without a write buffer", "with one"])
def db(request, tmp_path):
    path = unpack(request.param, tmp_path / "out") / "state/state.sqlite"
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.execute("BEGIN")
        yield connection


def rows(db, table, columns="*"):
    return db.execute(f"SELECT {columns} FROM {table}").fetchall()


def structure(db):
    names = db.execute("SELECT type, name, tbl_name FROM sqlite_master WHERE sql IS NOT NULL").fetchall()
    return {each: db.execute(f"PRAGMA {each[0]}_info({each[1]})").fetchall() for each in names}


@pytest.mark.parametrize("bring", [view_state, migrate_state])
def test_every_row_is_there_under_the_present_names(db, bring):
    renamed = {new: rows(db, old) for old, new in CHANGES[2].tables.items() if old != "backlog"}
    outlinks = rows(db, "pages", "leads")
    bring(db, 1, schema())
    for name, before in renamed.items():  # A table may have got more columns at its end.
        assert [new[: len(old)] for new, old in zip(rows(db, name), before, strict=True)] == before
    assert rows(db, "recrawl_cache", "outlinks") == outlinks != [] and rows(db, "signatures") == []


@pytest.mark.parametrize("bring", [view_state, migrate_state])
def test_a_new_table_or_column_takes_only_its_declaration(db, bring):
    before = rows(db, "pages")
    bring(db, 1, LATER)
    after = [row[: len(before[0]) + 1] for row in rows(db, "recrawl_cache")]
    assert after == [(*row[:3], 7, *row[3:]) for row in before] and rows(db, "alerts") == []


@pytest.mark.parametrize("declared", [schema(), LATER], ids=["today's", "a later one"])
def test_a_migrated_state_is_built_like_a_new_one_and_nothing_changes_before_the_commit(db, declared):
    before = structure(db)
    migrate_state(db, 1, declared)
    with closing(sqlite3.connect(":memory:")) as new:
        new.executescript(declared)
        assert structure(db) == structure(new) and rows(db, "pragma_user_version") == [(FORMAT_VERSION,)]
    db.rollback()
    assert structure(db) == before and rows(db, "pragma_user_version") == [(1,)]


def test_fingerprints_that_were_held_back_follow_their_table(tmp_path):
    with closing(sqlite3.connect(unpack("format-1-killed", tmp_path / "out") / "state/state.sqlite")) as db:
        assert ("landmarks",) in rows(db, "backlog", "table_name")
        migrate_state(db, 1, schema())
        assert set(rows(db, "write_buffer", "table_name")) == {("fingerprints",), ("versions",)}
