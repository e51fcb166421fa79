"""Deleting the records that a whole API listing no longer has.

That waits for the end of the pass, since a record that has left one input's listing may turn up in another's.
"""

from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from itertools import islice
from typing import Any

from dcrawl.audit.summary import BROKEN_LISTINGS
from dcrawl.crawl.run.results import Result
from dcrawl.crawl.run.source_run import Pass
from dcrawl.crawl.spiders.context import Fetched
from dcrawl.crawl.spiders.history import History
from dcrawl.enums import AccessMethod
from dcrawl.items import LOCAL, Capture, DataKey, EntryData, Link, Record, Role

ABSENT_AFTER = DataKey("absent_after", str)  # the key from which an entry goes on
_BATCH = 1000


class DeletionDetector:
    """Notes where each listing ended, and then gives a tombstone for each record that none of them had."""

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
        if self._history.is_counted_in_pass(BROKEN_LISTINGS) or not self._pass.is_consistent():
            return []
        return [self._link("")] if next(self._tombstones(""), None) else []

    def next_batch(self, after: str) -> Result:
        tombstones = list(islice(self._tombstones(after), _BATCH))
        links = [self._link(tombstones[-1].key or "")] if len(tombstones) == _BATCH else []
        return Result(items=tombstones, links=links, is_index=True)

    def _link(self, after: str) -> Link:
        data = EntryData(is_free=True, is_silent=True).having(ABSENT_AFTER, after)
        return Link("absent records", f"absent {self._request_hash} {after}", LOCAL, Role.LISTED, None, data)

    def _tombstones(self, after: str) -> Iterator[Record]:
        end_of = lru_cache(maxsize=1024)(self._history.value)
        for key, listing, seen in self._history.unsighted(after):
            ended, began, url, label, place = end_of(f"whole {listing}") or (0, 0, "", None, [])
            if ended == self._pass.number and seen < began:
                yield Record(
                    url=url,
                    capture=Capture(place[0], place[1], datetime.fromisoformat(place[2]), place[3]),
                    key=key,
                    data=None,
                    deleted=True,
                    input=label,
                    access_method=AccessMethod.PUBLIC_API,
                )
