"""The state as one process works on it. It is either that process's own, or shared with the others of a cluster."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import ClassVar, NamedTuple

from dcrawl.extract.minhash import MinHash
from dcrawl.store.state.database import Database
from dcrawl.store.state.dedup_index import DedupIndex, Standing, TextSource
from dcrawl.store.state.fingerprints import FingerprintCounts
from dcrawl.store.state.frontier import Frontier
from dcrawl.store.state.hosts import HostRecords
from dcrawl.store.state.recrawl_cache import RecrawlCache
from dcrawl.store.state.revisit_index import RevisitIndex
from dcrawl.store.state.runs import Runs, Tally
from dcrawl.store.state.source_state import SourceState
from dcrawl.store.state.versions import Identity, Versions
from dcrawl.store.state.write_buffer import WriteBuffer


class ComparedText(NamedTuple):
    """All that decides what the dedup index says of a document."""

    minhash: MinHash
    lineage: str
    source: TextSource
    standing: Standing


class Compared(NamedTuple):
    """What a unit's items are compared with."""

    identities: Collection[Identity] = ()
    text: ComparedText | None = None
    has_all_records: bool = False  # of the source, where their keys cannot be known beforehand


class Reservation:
    """What one unit of work keeps other processes from changing until it is committed. Alone, that is nothing."""

    is_shared = False

    def covers(self, compared: Compared) -> bool:
        return True

    async def add(self, compared: Compared) -> None:
        """Wait until no other process has any of it."""

    def release(self) -> None:
        """Call it once the unit is written. It lasts until the next commit."""


class State(ABC):
    """The state's tables, and the operations that depend on whether other processes write to them too."""

    poll_seconds: ClassVar[float]  # between two looks at something that is being waited for

    def __init__(self, db: Database, buffer: type[WriteBuffer]) -> None:
        self.db = db
        self.runs, self.hosts = Runs(db), HostRecords(db)
        self.versions, self.dedup_index, self.revisit_index = Versions(db, buffer), DedupIndex(db), RevisitIndex(db)
        self.redacted = {key for (key,) in db.execute("SELECT key FROM redactions")}
        self._fingerprints = FingerprintCounts(db, buffer)

    @property
    def waiting_units(self) -> int:
        """Those that only wait for the state's answer, and so leave their places to others."""
        return 0

    def source_state(self, source_id: int) -> SourceState:
        return SourceState(self.db, source_id, self._fingerprints)

    def recrawl_cache(self, source_id: int) -> RecrawlCache:
        return RecrawlCache(self.db, source_id)

    def settle_buffers(self) -> None:
        self.versions.buffer.settle()
        self._fingerprints.buffer.settle()

    @abstractmethod
    def frontier(self, source_id: int, max_depth: int | None, *, is_counted: bool) -> Frontier: ...

    def tally(self, run_id: str) -> Tally:
        return Tally(self.db, run_id)

    def reservation(self) -> Reservation:
        return Reservation()

    def within_unit(self) -> AbstractContextManager[None]:
        """Surrounds a spider's queries while its unit is half written."""
        return nullcontext()

    async def look_ahead(self, fingerprints: Iterable[int], identities: Iterable[Identity]) -> None:  # noqa: B027
        """Say what is about to be looked up, so that a state elsewhere can fetch it for many units at once."""

    def items_per_commit(self, wanted: int) -> int:
        """How many URLs or rows may wait for a commit, where the job asks for so many."""
        return wanted


class EmbeddedState(State):
    """The state of the one process that holds the folder."""

    poll_seconds = 0.02

    def __init__(self, db: Database) -> None:
        super().__init__(db, WriteBuffer)

    def frontier(self, source_id: int, max_depth: int | None, *, is_counted: bool) -> Frontier:
        return Frontier(self.db, source_id, max_depth, is_counted=is_counted)
