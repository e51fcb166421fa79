"""The state in PostgreSQL: all that holds for SQLite, and what several writers need."""

import inspect

import pytest
from unit.store.state import test_state_tables as embedded
from unit.store.state.test_state_tables import drain, frontier_of, link

from dcrawl.cluster.home.addresses import ClusterAddress
from dcrawl.cluster.home.moving import move_in
from dcrawl.cluster.membership import Membership
from dcrawl.cluster.postgres import Lost, Postgres
from dcrawl.cluster.state import ClusterWriter
from dcrawl.store.state.fingerprints import fingerprint_of
from dcrawl.store.state_file.pointer import moved_to

home = embedded.home
globals().update(
    (name, test)
    for name, test in vars(embedded).items()
    if name.startswith("test_") and "store" in inspect.signature(test).parameters
)


@pytest.fixture
def connect(home, postgres):
    """Moves the state into the database, and gives writers of it."""
    opened = []

    def writer():
        if not opened:
            move_in(home.folder, home.own, ClusterAddress("", postgres.url))
        opened.append(Postgres(postgres.url, moved_to(home.own.execute).schema))
        return ClusterWriter(home.folder, opened[-1], home.run, None)

    yield writer
    for db in opened:
        db.close()
        postgres.query(f"DROP SCHEMA IF EXISTS {db.schema} CASCADE")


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
