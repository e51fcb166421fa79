"""The state in PostgreSQL: all that holds for SQLite, and what several writers need."""

import inspect

import pytest
from unit.store.state import test_state_tables as embedded

from dcrawl.cluster.home.addresses import ClusterAddress
from dcrawl.cluster.home.moving import move_in
from dcrawl.cluster.postgres import Postgres
from dcrawl.cluster.state import ClusterWriter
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
