"""Deleting the records that a whole API listing no longer has.

That waits for the end of the pass, since a record that has left one input's listing may turn up in another's.
"""

from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from itertools import islice

from dcrawl.audit.summary import BROKEN_LISTINGS
from dcrawl.crawl.source import SourceCrawl
from dcrawl.crawl.unit import Unit
from dcrawl.enums import AccessMethod
from dcrawl.items import FREE, LOCAL, SILENT, Capture, Link, Record, Role

AFTER = "absent_after"  # in an entry's data: the key from which it goes on
_BATCH = 1000


class Absences:
    def __init__(self, crawl: SourceCrawl) -> None:
        self._crawl = crawl

    def listing_ended(self, unit: Unit, listing: str, began_in_pass: int) -> None:
        """The unit's reply is then what shows a record to be gone."""
        assert unit.reply is not None
        capture = unit.reply.capture
        place = [capture.warc_file, capture.warc_offset, capture.fetched_at.isoformat(), capture.body_hash]
        unit.notes[f"whole {listing}"] = [
            self._crawl.turn.pass_number,
            began_in_pass,
            unit.entry.url,
            unit.entry.input,
            place,
        ]

    def first_links(self) -> list[Link]:
        crawl, name = self._crawl, self._crawl.source.name
        counts = crawl.run.store.tally.by_source[name]
        if counts[BROKEN_LISTINGS] or crawl.run.store.state.runs.pass_count(
            name, crawl.turn.pass_number, BROKEN_LISTINGS
        ):
            return []
        if crawl.run.recording and (name, crawl.turn.pass_number) in crawl.run.recording.mixed:
            return []  # Pages from different times make no whole listing.
        return [self._link("")] if next(self._tombstones(""), None) else []

    def read(self, unit: Unit) -> list[Record]:
        unit.is_index = True
        tombstones = list(islice(self._tombstones(unit.entry.data[AFTER]), _BATCH))
        if len(tombstones) == _BATCH:
            unit.links.append(self._link(tombstones[-1].key or ""))
        return tombstones

    def _link(self, after: str) -> Link:
        key = f"absent {self._crawl.source.request_hash} {after}"
        return Link("absent records", key, LOCAL, Role.LISTED, None, {AFTER: after, FREE: True, SILENT: True})

    def _tombstones(self, after: str) -> Iterator[Record]:
        crawl, this_pass = self._crawl, self._crawl.turn.pass_number
        end_of = lru_cache(maxsize=1024)(crawl.memory.value)
        for key, listing, seen in crawl.run.store.state.versions.unsighted(crawl.source.name, this_pass, after):
            ended, began, url, label, place = end_of(f"whole {listing}") or (0, 0, "", None, [])
            if ended == this_pass and seen < began:
                capture = Capture(place[0], place[1], datetime.fromisoformat(place[2]), place[3])
                yield Record(
                    url=url,
                    capture=capture,
                    key=key,
                    data=None,
                    deleted=True,
                    input=label,
                    access_method=AccessMethod.PUBLIC_API,
                )
