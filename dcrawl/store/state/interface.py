"""The state as one process works on it. It is either that process's own, or shared with the others of a cluster."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import ClassVar

from dcrawl.store.state.database import Database
from dcrawl.store.state.dedup_index import DedupIndex
from dcrawl.store.state.fingerprints import FingerprintCounts
from dcrawl.store.state.frontier import Frontier
from dcrawl.store.state.hosts import HostRecords
from dcrawl.store.state.revisit_index import RevisitIndex
from dcrawl.store.state.runs import Runs, Tally
from dcrawl.store.state.source_state import SourceState
from dcrawl.store.state.versions import Versions
from dcrawl.store.state.write_buffer import WriteBuffer


class Reservation:
    """What one unit of work keeps other processes from changing until it is committed. Alone, that is nothing."""

    def add(self, fingerprints: Iterable[int]) -> None:
        """Wait until no other process has any of these."""

    def release(self) -> None:
        """Call it after the commit."""


class State(ABC):
    """The state's tables, and the operations that depend on whether other processes write to them too."""

    poll_seconds: ClassVar[float]  # between two looks at something that is being waited for

    def __init__(self, db: Database, buffer: type[WriteBuffer]) -> None:
        self.db = db
        self.runs, self.hosts = Runs(db), HostRecords(db)
        self.versions, self.dedup_index, self.revisit_index = Versions(db, buffer), DedupIndex(db), RevisitIndex(db)
        self.redacted = {key for (key,) in db.execute("SELECT key FROM redactions")}
        self._fingerprints = FingerprintCounts(db, buffer)

    def source_state(self, source_id: int) -> SourceState:
        return SourceState(self.db, source_id, self._fingerprints)

    def settle_buffers(self) -> None:
        self.versions.buffer.settle()
        self._fingerprints.buffer.settle()

    @abstractmethod
    def frontier(self, source_id: int, max_depth: int | None, *, is_counted: bool) -> Frontier: ...

    @abstractmethod
    def tally(self, run_id: str) -> Tally: ...

    @abstractmethod
    def reservation(self) -> Reservation: ...

    @abstractmethod
    def items_per_commit(self, wanted: int) -> int:
        """How many URLs or rows may wait for a commit, where the job asks for so many."""

    @abstractmethod
    def counting_pages(self, left: int) -> AbstractContextManager[bool]:
        """Count a page against a limit that has so many left. Gives whether others may have taken those meanwhile."""


class EmbeddedState(State):
    """The state of the one process that holds the folder."""

    poll_seconds = 0.02

    def __init__(self, db: Database) -> None:
        super().__init__(db, WriteBuffer)

    def frontier(self, source_id: int, max_depth: int | None, *, is_counted: bool) -> Frontier:
        return Frontier(self.db, source_id, max_depth, is_counted=is_counted)

    def tally(self, run_id: str) -> Tally:
        return Tally(self.db, run_id)

    def reservation(self) -> Reservation:
        return Reservation()

    def items_per_commit(self, wanted: int) -> int:
        return wanted

    def counting_pages(self, left: int) -> AbstractContextManager[bool]:
        return nullcontext(False)
