"""What the item pipelines make of one unit's items, gathered until the unit is committed."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Sequence

from dcrawl.enums import SkipReason
from dcrawl.extract.minhash import MinHash
from dcrawl.masking import NO_SECRETS
from dcrawl.store.state.dedup_index import Indexed
from dcrawl.store.state.fingerprints import fingerprint_of
from dcrawl.store.state.interface import Reservation
from dcrawl.store.state.versions import Identity, Version

UNCHANGED_ROWS = "unchanged_rows"
REPEATS_LACKING = "repeats_lacking:"  # and a field: records without it that are the same as another new one
FilledFields = tuple[str, tuple[str, ...]]  # a child table's name or "", and the columns that a record has values in


class Changes:
    """One unit's rows, and its changes to the versions and the dedup index."""

    def __init__(self, label: str | None, lock: asyncio.Lock, reservation: Reservation) -> None:
        # About the reply that the items came from:
        self.input = label
        self.secrets = NO_SECRETS
        self.listing: str | None = None
        self.record_keys: Sequence[str] = ()  # those that are to come, so that they can be looked up at once
        self.minhashes: dict[str, MinHash] = {}  # by content hash
        # From the pipelines:
        self.skip: SkipReason | None = None
        self.rows: list[tuple[str, bytes]] = []  # encoded, each with its table's name
        self.counts: Counter[str] = Counter()
        self.filled: Counter[FilledFields] = Counter()
        self.stored: dict[Identity, Version | None] | None = None  # the versions of `record_keys`, once looked up
        self.sighted: dict[Identity, Version] = {}  # a listing's records that were known
        self.versions: dict[Identity, Version] = {}
        self.compared: dict[str, Indexed | None] = {}  # by doc_id: for the dedup index, if it comes to be stored
        self.indexed: dict[str, Indexed | None] = {}  # by lineage; None only takes the old version out
        self.is_locked = False
        self._lock = lock
        self._asking = asyncio.Lock()
        self._reservation = reservation

    async def lock(self) -> None:
        """Keep this process's other units from comparing their items until this one is committed."""
        async with self._asking:
            if not self.is_locked:
                await self._lock.acquire()
                self.is_locked = True

    def reserve(self, fingerprints: Iterable[int]) -> None:
        """Likewise keep a cluster's other workers from comparing with these. It needs the lock."""
        self._reservation.add(fingerprints)

    def reserve_records(self, source: str) -> None:
        """A page may have thousands of records, so a source's are reserved all together."""
        self.reserve([fingerprint_of("records", source)])

    def unlock(self) -> None:
        # Scrapy's objects keep this one in a cycle, which the garbage collector seldom looks for.
        self.rows, self.stored, self.sighted, self.versions, self.minhashes = [], None, {}, {}, {}
        if self.is_locked:
            self.is_locked = False
            self._lock.release()

    def release(self) -> None:
        """Call it after the commit."""
        self._reservation.release()
