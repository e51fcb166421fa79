"""Counting what each unit shows of its source's records. An unchanged page counts as it did when it was read."""

from collections import Counter
from itertools import chain
from typing import NamedTuple, Self

import orjson

from dcrawl.audit.alerts.judging import ROWS
from dcrawl.audit.summary import BROKEN_LISTINGS, PARTIAL_PAGES
from dcrawl.crawl.run.changes import Changes
from dcrawl.crawl.run.crawl_log import CrawlLog
from dcrawl.crawl.run.expectations.checks import Checks
from dcrawl.enums import BlockerType
from dcrawl.items import Block, Role
from dcrawl.protocols.statuses import RETRYABLE
from dcrawl.store.state.fingerprints import fingerprint_of
from dcrawl.store.state.frontier import Entry
from dcrawl.store.state.recrawl_cache import RecrawlCache
from dcrawl.store.state.source_state import SourceState
from dcrawl.store.tables.parts import Parts
from dcrawl.store.tables.quarantine import Quarantined

READ = "read:"  # and a child table's name, if it is one's rows
FILLED = "filled:"  # and a field's name
PAGES = READ + ROWS
UNLINKED_ROWS = "unlinked_rows"  # on pages that no link led to in the pass
UNREAD_PAGES = "unread_pages"  # that may have had rows
GAPS = (BROKEN_LISTINGS, PARTIAL_PAGES, UNREAD_PAGES)  # A pass with any of these is not whole.
BEGUN_OTHERWISE = "begun_otherwise"  # The pass began under other checks, so some of its records went uncounted.
NEXT_PAGES = "next_pages"
EMPTY_NEXT_PAGES = "empty_next_pages"
ABSENT = "absent"  # records that the pass is to delete, of which a run that is cut short may see only some
EXAMPLE = "page with rows"  # in the source's state


class PageRecords(NamedTuple):
    """What one page's records came to. The recrawl cache keeps it."""

    counts: dict[str, int]
    fingerprints: list[int]  # of their keys, where absence from a pass means deletion

    @classmethod
    def of(cls, changes: Changes, checks: Checks) -> Self:
        counts = Counter[str]()
        for (table, names), rows in changes.filled.items():
            counts[READ + table] += rows
            for label in checks.labels(table, names):
                counts[FILLED + label] += rows
        met = chain.from_iterable(changes.all_versions()) if checks.deletes and checks.reads_pages else ()
        return cls(counts, [record_fingerprint(key) for _, kind, key in met if kind == "record"])

    @classmethod
    def unpacked(cls, packed: bytes | None) -> Self:
        return cls(*orjson.loads(packed)) if packed else cls({}, [])

    def packed(self) -> bytes | None:
        return orjson.dumps(tuple(self)) if self.rows else None

    @property
    def rows(self) -> int:
        return self.counts.get(READ, 0)


def record_fingerprint(key: str) -> int:
    return fingerprint_of("record", key)


class RecordCounter:
    """Adds what each unit shows to the run's counts and to the pass's fingerprints."""

    def __init__(self, checks: Checks, log: CrawlLog, state: SourceState, cache: RecrawlCache, parts: Parts) -> None:
        self._checks, self._log, self._state, self._cache, self._parts = checks, log, state, cache, parts
        self._has_example = False

    def read(self, entry: Entry, changes: Changes) -> bytes | None:
        """Returns what the recrawl cache is to keep for `unchanged`."""
        records = PageRecords.of(changes, self._checks)
        self._count(entry, records)
        if self._checks.counts_pages and not records.rows:
            self._parts.stage([Quarantined(entry.url, entry.key, entry.input, [ROWS]).staged(self._checks.source)])
        return records.packed()

    def unchanged(self, entry: Entry) -> None:
        self._count(entry, self._cached(entry))

    def blocked(self, entry: Entry, block: Block) -> None:
        """Its records may still be there. So may others, which have moved to it from the pages before."""
        if not (self._checks.deletes and self._checks.reads_pages) or block.type is BlockerType.NOT_FOUND:
            return
        records = self._cached(entry)
        self._state.add_fingerprints(records.fingerprints)
        may_list = records.rows or block.type in RETRYABLE or entry.role in (Role.LISTED, Role.NEXT_PAGE)
        if may_list and not (entry.data.is_recheck or entry.data.is_optional):
            self._log.count(UNREAD_PAGES)

    def _cached(self, entry: Entry) -> PageRecords:
        page = self._cache.get(entry.key)
        return PageRecords.unpacked(page.records if page else None)

    def _count(self, entry: Entry, records: PageRecords) -> None:
        counts = Counter(records.counts)
        if self._checks.counts_pages:
            counts.update({PAGES: 1, FILLED + ROWS: int(records.rows > 0)})
        if entry.data.is_recheck:
            counts[UNLINKED_ROWS] = records.rows
        if entry.role is Role.NEXT_PAGE:
            counts.update({NEXT_PAGES: 1, EMPTY_NEXT_PAGES: int(not records.rows)})
        for name, amount in (+counts).items():
            self._log.count(name, amount)
        self._state.add_fingerprints(records.fingerprints)
        if records.rows and not self._has_example:
            self._has_example = True
            self._state.save_values({EXAMPLE: entry.url})
