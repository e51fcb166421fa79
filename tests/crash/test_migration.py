"""A migration that is killed at any step is finished by the next command that writes."""

import os
import signal
from functools import partial

import pyarrow.parquet as pq
import pytest
from record_fixture import KEY, unpack
from support import crash_points, fork_server

from dcrawl import tables
from dcrawl.api.locking import locked
from dcrawl.audit.verifying.verify import verify
from dcrawl.enums import FieldType
from dcrawl.errors import StoreError
from dcrawl.store.folder import Folder
from dcrawl.store.state.runs import MIGRATION

COLUMNS = (*tables.DOCUMENTS.columns, tables.Column("extra", FieldType.STRING, "Declared by a later change."))
LATER = {"columns": COLUMNS, "types": {column.name: column.type for column in COLUMNS}}


def migrate_and_die_at(step, out):
    vars(tables.DOCUMENTS).update(LATER)
    crash_points.die_at_change(step)
    with locked(out):
        pass
    os._exit(0)


def kill_at(step, project):
    """In a process that does nothing but migrate. Returns False if there are fewer steps."""
    done = fork_server.run(["dcrawl"], project.folder, project.env, 120, partial(migrate_and_die_at, step, project.out))
    assert done.returncode in (0, -signal.SIGKILL), done.stderr
    return done.returncode == -signal.SIGKILL


def finished(out):
    """The rows, the staged rows, and whether each run is sealed and is a migration."""
    with locked(out) as store:
        staged = store.db.execute("SELECT table_name, lines FROM staged").fetchall()
        runs = [(run.sealed, MIGRATION in run.job) for run in store.state.runs.all()]
    folder = Folder(out)
    assert verify(folder, folder.key).problems == [] and not list(folder.staging.iterdir())
    assert {tuple(pq.read_schema(part).names) for part in (out / "documents").iterdir()} == {tuple(LATER["types"])}
    return {table: list(folder.rows(table)) for table in folder.table_names()}, staged, runs


@pytest.mark.parametrize("name", ["signed", "killed"])
def test_a_kill_at_any_step_loses_nothing_and_makes_one_migration(project, monkeypatch, name):
    project.env["DCRAWL_LEDGER_KEY"] = KEY
    monkeypatch.setenv("DCRAWL_LEDGER_KEY", KEY)
    for key, value in LATER.items():
        monkeypatch.setitem(vars(tables.DOCUMENTS), key, value)
    expected = finished(unpack(f"format-1-{name}", project.folder / "unbroken"))
    assert expected[2].count((True, True)) == 1
    step, unreadable = 0, 0
    while True:
        project.out = unpack(f"format-1-{name}", project.folder / f"step-{(step := step + 1)}")
        if not kill_at(step, project):
            break
        try:
            assert list(Folder(project.out).rows("documents")) == expected[0]["documents"], step
            assert verify(Folder(project.out), KEY.encode()).problems == [], step
        except StoreError as error:
            assert "is being replaced" in str(error)
            unreadable += 1
        assert finished(project.out) == expected, step
    # Only a killed run's own part has no earlier record to be read by, between its new record and its move.
    assert step > 10 and unreadable == (name == "killed")
