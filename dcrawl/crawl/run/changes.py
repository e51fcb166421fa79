"""What the item pipelines make of one unit's items, gathered until the unit is committed."""

import asyncio
from collections import Counter
from collections.abc import Iterator, Sequence

from dcrawl.crawl.run.spilled_changes import SpilledChanges
from dcrawl.enums import SkipReason
from dcrawl.extract.cleaning import text_hash
from dcrawl.extract.minhash import MinHash, minhash
from dcrawl.items import Item, Record
from dcrawl.masking import NO_SECRETS
from dcrawl.store.state.dedup_index import Indexed
from dcrawl.store.state.interface import Reservation
from dcrawl.store.state.versions import Identity, Version

UNCHANGED_ROWS = "unchanged_rows"
REPEATS_LACKING = "repeats_lacking:"  # and a field: records without it that are the same as another new one
MOST_HELD = 2000  # records, before they are spilled to disk
FilledFields = tuple[str, tuple[str, ...]]  # a child table's name or "", and the columns that a record has values in


class Changes:
    """One unit's rows, and its changes to the versions and the dedup index."""

    def __init__(self, label: str | None, lock: asyncio.Lock, reservation: Reservation) -> None:
        # About the reply that the items came from:
        self.input = label
        self.secrets = NO_SECRETS
        self.listing: str | None = None
        self.record_keys: Sequence[str] = ()  # those of the next batch, to be looked up at once
        self.minhashes: dict[str, MinHash] = {}  # by content hash
        self.foreseen: list[Record] | None = None  # all its records, if they are known before the first is compared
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
        self._spilled: SpilledChanges | None = None  # what `rows`, `sighted` and `versions` no longer hold
        self._spilled_count = 0
        self._lock = lock
        self._asking = asyncio.Lock()
        self.reservation = reservation

    @property
    def added_count(self) -> int:
        return self._spilled_count + len(self.versions)

    def expect(self, items: Sequence[Item]) -> None:
        self.record_keys, self.stored = [item.key for item in items if isinstance(item, Record) and item.key], None

    def minhash_of(self, text: str, content_hash: str | None = None) -> MinHash:
        if (content_hash := content_hash or text_hash(text)) not in self.minhashes:
            self.minhashes[content_hash] = minhash(text)
        return self.minhashes[content_hash]

    def added(self, identity: Identity) -> Version | None:
        """The last version that this unit has added."""
        return self.versions.get(identity) or (self._spilled.added(identity) if self._spilled else None)

    def make_room(self) -> None:
        if len(self.versions) >= MOST_HELD or len(self.sighted) >= MOST_HELD:
            self._spill()

    def all_rows(self) -> Iterator[list[tuple[str, bytes]]]:
        yield from self._spilled.rows() if self._spilled else ()
        yield self.rows

    def all_versions(self) -> Iterator[dict[Identity, Version]]:
        """In batches, those that were added or sighted, each once."""
        if self._spilled:
            self._spill()
            yield from self._spilled.versions()
        else:
            yield self.sighted | self.versions

    def _spill(self) -> None:
        self._spilled = self._spilled or SpilledChanges()
        self._spilled.add(self.rows, self.sighted, self.versions)
        self._spilled_count, self.rows, self.sighted, self.versions = self.added_count, [], {}, {}

    async def lock(self) -> None:
        """Keep this process's other units from comparing their items until this one is committed."""
        async with self._asking:
            if not self.is_locked:
                await self._lock.acquire()
                self.is_locked = True

    def discard(self) -> None:
        self.rows, self.stored, self.sighted, self.versions, self.minhashes = [], None, {}, {}, {}
        self.counts, self.filled, self.indexed, self.skip, self.foreseen = Counter(), Counter(), {}, None, None
        if self._spilled:
            self._spilled.close()
        self._spilled, self._spilled_count = None, 0

    def unlock(self) -> None:
        self.discard()  # Scrapy's objects keep this one in a cycle, which the garbage collector seldom looks for.
        if self.is_locked:
            self.is_locked = False
            self._lock.release()
        self.reservation.release()
