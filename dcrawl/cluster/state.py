"""The state as the driver works on it, in PostgreSQL and among others."""

from dcrawl.cluster.frontier import SharedFrontier
from dcrawl.cluster.postgres import Postgres
from dcrawl.store.folder import Folder
from dcrawl.store.state.frontier import Frontier
from dcrawl.store.state.interface import State
from dcrawl.store.state.journal import InFlightJournal
from dcrawl.store.state.runs import RunRecord
from dcrawl.store.state.write_buffer import WriteThrough
from dcrawl.store.writer import Writer


class ClusterState(State):
    """Workers read the tables themselves, so nothing is held back from those."""

    db: Postgres
    poll_seconds = 0.2

    def __init__(self, db: Postgres) -> None:
        super().__init__(db, WriteThrough)

    def frontier(self, source_id: int, max_depth: int | None, *, is_counted: bool) -> Frontier:
        return SharedFrontier(self.db, source_id, max_depth, is_counted=is_counted)


class ClusterWriter(Writer):
    """What the driver writes with."""

    db: Postgres

    def __init__(self, folder: Folder, db: Postgres, run: RunRecord, last_contact: float | None) -> None:
        super().__init__(folder, ClusterState(db), can_append=False)
        self.journal = InFlightJournal(db)
        self.journal.last_contact = last_contact
        self.bind(run)
