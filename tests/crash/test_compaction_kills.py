"""A compaction, or a run that extends `ledger.csv`, that is killed at any step."""

import os
import signal
from functools import partial
from itertools import count
from pathlib import Path

import pytest
from support import crash_points, fork_server
from support.in_process import InProcessProject
from support.long_history import KEY, History, parts_in

from dcrawl.store.folder import Folder
from dcrawl.store.index.keys import record_id
from dcrawl.store.state.sqlite import Sqlite

TABLES = ("urls", "ledger", "records/s1")


@pytest.fixture
def history(tmp_path, serve):
    return History(InProcessProject(tmp_path / "project"), serve).add_runs(2, "--source", "s1")


def die_at(number):
    """Before a rename, a commit or a removal."""
    steps = count(1)

    def step(act):
        if next(steps) == number:
            os.kill(os.getpid(), signal.SIGKILL)

    def remove(path, unlink=os.unlink, **options):
        if Path(path).exists():
            step("unlink")
        unlink(path, **options)

    crash_points._watch(os, "replace", step)
    crash_points._watch(Sqlite, "commit", step)
    os.unlink = remove


def killed_copies(project, *arguments):
    for number in count(1):
        copy = project.copy(f"step-{number}")
        done = fork_server.run(["dcrawl", *arguments], copy.folder, copy.env, 120, partial(die_at, number))
        assert done.returncode in (0, -signal.SIGKILL), done.stderr
        if not done.returncode:
            assert number > 10
            return
        yield copy


def test_a_killed_compaction_loses_and_doubles_no_row(history):
    expected = {table: history.project.rows(table) for table in TABLES}
    for copy in killed_copies(history.project, "compact", "out"):
        assert {table: list(Folder(copy.out, KEY.encode()).rows(table)) for table in TABLES} == expected, copy.folder
        is_doubled = {table: copy.rows(table) for table in TABLES} != expected
        problems = copy.ask("verify", expect=int(is_doubled))["problems"]
        assert all("read its rows twice" in problem for problem in problems)
        copy.ask("compact")
        assert {table: copy.rows(table) for table in TABLES} == expected and len(parts_in(copy.out)) == len(TABLES)
        copy.verify()


def test_a_killed_claim_leaves_a_ledger_csv_that_verifies_and_is_finished(history):
    arguments = ("claim", "out", "Its price is 1", "--doc", record_id("s1", "a", 1), "--quote", "price: 1")
    for copy in killed_copies(history.project, *arguments):
        copy.verify()
        copy.dcrawl(*arguments)
        assert copy.verify()["checked"]["quotes"] == 1
