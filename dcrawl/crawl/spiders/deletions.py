"""Deleting the records that a whole listing, or a whole pass over a site, no longer has.

That waits for the end of the pass, since a record that has left one listing or page may turn up in another.
"""

from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from itertools import islice
from typing import Any

from dcrawl.audit.summary import ANSWERS
from dcrawl.crawl.run.expectations import counting
from dcrawl.crawl.run.results import Result
from dcrawl.crawl.run.source_run import Pass
from dcrawl.crawl.spiders.context import Fetched
from dcrawl.crawl.spiders.history import History
from dcrawl.enums import AccessMethod
from dcrawl.extract.cleaning import text_hash
from dcrawl.items import LOCAL, Capture, DataKey, EntryData, Link, Record, Role
from dcrawl.job.sources.base import Source
from dcrawl.store.state.source_state import watermark_name

ABSENT_AFTER = DataKey("absent_after", str)  # the key from which an entry goes on
_BATCH = 1000
ANY_PAGE = "site"


def listing_name(source: Source, label: str | None) -> str:
    """That of an input's listing. A database's outlasts an edit of the query, so the current rows are the query's."""
    if source.kind == "database":
        return text_hash(label or "")[:24]
    return text_hash(watermark_name(source.request_hash, label))[:16]


def page_name(key: str) -> str:
    """A site's page is the listing of its records."""
    return text_hash(key)[:16]


class DeletionDetector:
    """Notes where each listing ended, and then gives a tombstone for each record that none of them had."""

    access_method = AccessMethod.PUBLIC_API

    def __init__(self, request_hash: str, this_pass: Pass, history: History) -> None:
        self._request_hash = request_hash
        self._pass = this_pass
        self._history = history

    def listing_ended(self, fetched: Fetched, listing: str, began_in_pass: int) -> dict[str, Any]:
        """The value to keep, by which this reply is what shows a record to be gone."""
        capture = fetched.capture
        place = [capture.warc_file, capture.warc_offset, capture.fetched_at.isoformat(), capture.body_hash]
        return {f"whole {listing}": [self._pass.number, began_in_pass, fetched.url, fetched.entry.input, place]}

    def first_links(self) -> list[Link]:
        return [self._link("")] if self._is_pass_whole() and next(self._tombstones(""), None) else []

    def next_batch(self, after: str) -> Result:
        remaining = self._tombstones(after)
        tombstones = list(islice(remaining, _BATCH))
        links = [self._link(tombstones[-1].key or "")] if len(tombstones) == _BATCH else []
        result = Result(items=tombstones, links=links, is_index=True)
        if not after:
            result.counts[counting.ABSENT] = len(tombstones) + sum(1 for _ in remaining)
        return result

    def _is_pass_whole(self) -> bool:
        return self._pass.is_consistent() and not any(map(self._history.is_counted_in_pass, counting.GAPS))

    def _link(self, after: str) -> Link:
        data = EntryData(is_free=True, is_silent=True).having(ABSENT_AFTER, after)
        return Link("absent records", f"absent {self._request_hash} {after}", LOCAL, Role.LISTED, None, data)

    def _tombstones(self, after: str) -> Iterator[Record]:
        for key, (*_, url, label, place) in self._absent(after):
            capture = Capture(place[0], place[1], datetime.fromisoformat(place[2]), place[3])
            yield Record(
                url=url,
                capture=capture,
                key=key,
                data=None,
                deleted=True,
                input=label,
                access_method=self.access_method,
            )

    def _absent(self, after: str) -> Iterator[tuple[str, list[Any]]]:
        """Each record's key, with the value that was kept of the reply which lacks it."""
        end_of = lru_cache(maxsize=1024)(self._history.value)
        for key, listing, seen in self._history.unsighted(after):
            end = end_of(f"whole {listing}") if listing else None
            if end and end[0] == self._pass.number and seen < end[1]:
                yield key, end


class PageDeletionDetector(DeletionDetector):
    """The same for a site, where a page that is unchanged still has its records, though it is not read."""

    access_method = AccessMethod.FETCH

    def with_page(self, result: Result, fetched: Fetched) -> Result:
        """The result, having noted this reply as what shows the page's records to be there or gone."""
        if result.items:
            result.listing = page_name(fetched.entry.key)
            for name in [result.listing, *[ANY_PAGE] * (fetched.entry.role is Role.LISTED)]:
                result.values |= self.listing_ended(fetched, name, self._pass.number)
        return result

    def _is_pass_whole(self) -> bool:
        """A page with no rows in the middle of a listing is an error that came with status 200."""
        is_counted = self._history.is_counted_in_pass
        ended_early = is_counted(counting.EMPTY_NEXT_PAGES) and is_counted(counting.UNLINKED_ROWS)
        is_unsure = ended_early or is_counted(counting.BEGUN_OTHERWISE) or not is_counted(ANSWERS)
        return super()._is_pass_whole() and not is_unsure

    def _absent(self, after: str) -> Iterator[tuple[str, list[Any]]]:
        """A seed stands for a record's page if that is unknown, or was not read again, as when it redirects."""
        end_of, unsighted = lru_cache(maxsize=1024)(self._history.value), self._history.unsighted(after)
        while batch := {counting.record_fingerprint(each[0]): each for each in islice(unsighted, _BATCH)}:
            met = self._history.seen(batch)
            for key, page, seen in (record for fingerprint, record in batch.items() if fingerprint not in met):
                own = end_of(f"whole {page}") if page else None
                end = own if own and own[0] > seen else end_of(f"whole {ANY_PAGE}") or own
                if end and not self._history.is_redacted(end[2]):
                    yield key, end
