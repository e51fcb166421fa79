"""Archive files on this machine. A step lists the next thousand records, and each capture is then a unit of work."""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from scrapy.http import Response

from dcrawl.crawl.archives.provider import Provider, Step
from dcrawl.crawl.archives.shelf import Place, Shelf
from dcrawl.crawl.fallback import SNAPSHOT
from dcrawl.crawl.page_spider import PageSpider
from dcrawl.crawl.unit import Unit
from dcrawl.enums import BlockerType, SkipReason
from dcrawl.items import LOCAL, Block, Document, Link, Role
from dcrawl.job.sources.archive import ArchiveSource
from dcrawl.protocols.archives.cdx import Selection, Snapshot, timestamp_of
from dcrawl.protocols.archives.records import BadArchive
from dcrawl.store.state.frontier import Entry

_T = TypeVar("_T")
_MOST_LANES = 1000
_AFTER_SCANS = "after_scans"  # in an entry's data: its selection. It needs to know what all the files hold.


class FilesProvider(Provider):
    def __init__(self, spider: PageSpider, source: ArchiveSource) -> None:
        super().__init__(spider, source)
        self._scanner, self._reader, self._originals = (Shelf(source.base) for _ in range(3))
        self._thread = ThreadPoolExecutor(1, "dcrawl-files")
        self._is_scanned = False
        shared = source.files if self.crawl.run.job.cluster else ()
        self._lanes = {str(path): number % _MOST_LANES for number, path in enumerate(shared)}

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        for shelf in (self._scanner, self._reader, self._originals):
            shelf.close()

    def index_link(self, step: Step) -> Link:
        place = self._place(step)
        url = (self.source.base / place.path).as_uri() + (f"#{'-'.join(map(str, place[1:]))}" if any(place[1:]) else "")
        key = f"{step.chain} {' '.join(map(str, place))}"
        return self.step_link(url, step)._replace(url=url, key=key, host=self._lane(place, waits=False), skip=None)

    def first_links(self, step: Step) -> Iterator[Link]:
        """One file leads to the next, but a cluster starts on them all."""
        files = self.source.files if self._lanes else self.source.files[:1]
        return (self.index_link(step.then(place=Place(str(path)))) for path in files)

    def _lane(self, place: Place, *, waits: bool) -> str:
        """What stands for a file's host, by which a cluster shares files out. Work that must wait comes last."""
        return f"{LOCAL} {waits:d} {self._lanes.get(place.path, 0):04}" if self._lanes else LOCAL

    async def read_index(self, response: Response, unit: Unit, step: Step) -> None:
        scan, selection = await self._in_thread(self._scanner.scan, self._place(step)), step.selection
        for record, status, place in scan.captures:
            assert record.url
            if record.date is None:
                unit.warn(f"{Path(place.path).name} has records without a valid WARC-Date, which were not read")
                continue
            snapshot = Snapshot(record.url, timestamp_of(record.date), status)
            self.crawl.captures.add(record, snapshot, place)  # Adding it again after a crash changes nothing.
            if not (selection.is_in_time(snapshot.timestamp) and selection.matches(record.url)):
                continue
            skip = (
                SkipReason.EXCLUDED
                if selection.is_excluded(record.url)
                else None
                if status[0] in "2-"
                else SkipReason.NOT_ARCHIVED
            )
            data: dict[str, Any] = {SNAPSHOT: snapshot[:2], "place": place}
            if waits := record.type == "revisit" or selection.captures != "all":
                data[_AFTER_SCANS] = asdict(selection)
            key = f"capture {self.request_hash} {' '.join(map(str, place))}"
            # A found link ranks after an index, and an index's entry before it.
            role = Role.LINK if waits else Role.SITEMAP_ENTRY
            unit.links.append(Link(record.url, key, self._lane(place, waits=waits), role, skip, data))
        unit.verdict = scan.problem
        if scan.following:
            unit.links.append(self.index_link(step.then(place=scan.following)))
        else:
            unit.links += self._next_file(step)

    def after_block(self, step: Step) -> list[Link]:
        return self._next_file(step)

    def is_unwanted(self, entry: Entry) -> bool:
        stored = entry.data.get(_AFTER_SCANS)
        if stored is None or stored["captures"] == "all":
            return False
        return not self.crawl.captures.is_chosen(Snapshot(*entry.data[SNAPSHOT]), Selection(**stored))

    def must_wait(self, entry: Entry) -> bool:
        if self._is_scanned or _AFTER_SCANS not in entry.data:
            return False
        self._is_scanned = not self.crawl.frontier.pending_inputs("sitemap ")
        return True  # even if the scans have just ended, so that it is judged again

    async def read_capture(self, response: Response, unit: Unit) -> list[Document]:
        entry, limit = unit.entry, self.crawl.run.job.limits.max_body_bytes
        place = Place(*entry.data["place"])
        try:
            record, block = await self._in_thread(self._reader.read, place, limit)
            if record.url != entry.url or not record.is_capture:
                raise BadArchive(
                    BlockerType.MALFORMED, f"{Path(place.path).name} has changed since its records were listed"
                )
            if record.type == "revisit":
                if (found := self.crawl.captures.original_of(record)) is None:
                    raise BadArchive(
                        BlockerType.NOT_FOUND,
                        f"{Path(place.path).name} at offset {place.offset}: a revisit of a capture that no file has",
                    )
                original, block = await self._in_thread(self._originals.read, Place(*found), limit)
                record = original._replace(url=record.url, date=record.date)
        except BadArchive as error:
            unit.verdict = Block(error.kind, str(error))
            return []
        return await self.take_in(
            record, block, f"{(self.source.base / place.path).as_uri()}#offset={place.offset}", unit
        )

    def _place(self, step: Step) -> Place:
        return Place(*step.own["place"])

    def _next_file(self, step: Step) -> list[Link]:
        following = next((path for path in self.source.files if path > Path(self._place(step).path)), None)
        return [self.index_link(step.then(place=Place(str(following))))] if following else []

    async def _in_thread(self, function: Callable[..., _T], *arguments: Any) -> _T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)
