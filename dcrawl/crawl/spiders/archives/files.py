"""Archive files on this machine. A step lists the next thousand records, and each capture is then a unit of work."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dcrawl.crawl.download.archive_files import FILE_READ, ArchiveFileTransport, FileCapture, FileRead
from dcrawl.crawl.download.archive_reader import FilePlace, Scan
from dcrawl.crawl.download.transport import Transport
from dcrawl.crawl.run.fallback import SNAPSHOT
from dcrawl.crawl.run.results import Result
from dcrawl.crawl.spiders.archives.provider import IndexStep, Provider
from dcrawl.crawl.spiders.page import PageSpider
from dcrawl.enums import SkipReason
from dcrawl.items import LOCAL, NO_DATA, DataKey, Link, Role
from dcrawl.job.sources.archive import ArchiveSource
from dcrawl.protocols.archives.cdx import Selection, Snapshot, timestamp_of
from dcrawl.store.state.frontier import Entry

_PLACE = DataKey("place", FilePlace)  # of a capture
_AFTER_SCANS = DataKey("after_scans", Selection)  # The capture needs to know what all the files hold.


@dataclass(frozen=True)
class _Start:
    place: FilePlace


class FilesProvider(Provider[_Start]):
    """The files themselves are the index."""

    step_key = DataKey("step", IndexStep[_Start])

    def __init__(self, spider: PageSpider, source: ArchiveSource) -> None:
        super().__init__(spider, source)
        self._is_scanned = False
        queues = self.context.local_queues
        self._queues = {str(path): number % queues for number, path in enumerate(source.files)} if queues > 1 else {}

    def transports(self) -> Mapping[str, Transport]:
        limit, original_of = self.context.job.limits.max_body_bytes, self.context.captures.original_of
        return {ArchiveFileTransport.SCHEME: ArchiveFileTransport(self.source.base, limit, original_of)}

    def first_links(self, chain: str, selection: Selection) -> Iterator[Link]:
        """One file leads to the next, but a cluster starts on them all."""
        files = self.source.files if self._queues else self.source.files[:1]
        return (self._index_link(IndexStep(chain, 1, selection, _Start(FilePlace(str(path))))) for path in files)

    def request_options(self, entry: Entry) -> dict[str, Any]:
        place = entry.data.get(_PLACE)
        read = FileRead(place, entry.url) if place else FileRead(entry.data[self.step_key].own.place)
        return {"url": self._uri(read.place), "meta": {FILE_READ: read}}

    async def read_local(self, entry: Entry, content: Scan | FileCapture) -> Result:
        if isinstance(content, Scan):
            return self._read_scan(content, entry.data[self.step_key])
        place = entry.data[_PLACE]
        result, _ = await self.take_in(entry, *content, f"{self._uri(place)}#offset={place.offset}")
        return result

    def after_block(self, step: IndexStep[_Start]) -> list[Link]:
        return self._next_file(step)

    def is_unwanted(self, entry: Entry) -> bool:
        selection = entry.data.get(_AFTER_SCANS)
        if selection is None or selection.captures == "all":
            return False
        return not self.context.captures.is_chosen(entry.data[SNAPSHOT], selection)

    def must_wait(self, entry: Entry) -> bool:
        if self._is_scanned or _AFTER_SCANS not in entry.data:
            return False
        self._is_scanned = not (self.context.is_seeding() or self.context.history.pending_inputs("sitemap "))
        return True  # even if the scans have just ended, so that it is judged again

    def _read_scan(self, scan: Scan, step: IndexStep[_Start]) -> Result:
        result, selection = Result(scan.problem), step.selection
        for record, status, place in scan.captures:
            assert record.url
            if record.date is None:
                result.warn(f"{Path(place.path).name} has records without a valid WARC-Date, which were not read")
                continue
            snapshot = Snapshot(record.url, timestamp_of(record.date), status)
            self.context.captures.add(record, snapshot, place)
            if selection.is_in_time(snapshot.timestamp) and selection.matches(record.url):
                waits = record.type == "revisit" or selection.captures != "all"
                result.links.append(self._capture_link(snapshot, place, selection, waits=waits))
        following = scan.following
        result.links += [self._index_link(step.then(_Start(following)))] if following else self._next_file(step)
        return result

    def _capture_link(self, snapshot: Snapshot, place: FilePlace, selection: Selection, *, waits: bool) -> Link:
        skip = None if snapshot.status[0] in "2-" else SkipReason.NOT_ARCHIVED
        data = NO_DATA.having(SNAPSHOT, snapshot).having(_PLACE, place)
        return Link(
            snapshot.url,
            f"capture {self.source.request_hash} {' '.join(map(str, place))}",
            self._queue_of(place, waits=waits),
            Role.LINK if waits else Role.SITEMAP_ENTRY,  # A found link ranks after an index, and its entry before it.
            SkipReason.EXCLUDED if selection.is_excluded(snapshot.url) else skip,
            data.having(_AFTER_SCANS, selection) if waits else data,
        )

    def _index_link(self, step: IndexStep[_Start]) -> Link:
        place = step.own.place
        url = self._uri(place) + (f"#{'-'.join(map(str, place[1:]))}" if any(place[1:]) else "")
        key = f"{step.chain} {' '.join(map(str, place))}"
        return self.step_link(url, step)._replace(url=url, key=key, host=self._queue_of(place, waits=False), skip=None)

    def _next_file(self, step: IndexStep[_Start]) -> list[Link]:
        following = next((path for path in self.source.files if path > Path(step.own.place.path)), None)
        return [self._index_link(step.then(_Start(FilePlace(str(following)))))] if following else []

    def _queue_of(self, place: FilePlace, *, waits: bool) -> str:
        """What stands for a file's host, by which a cluster shares files out. Work that must wait comes last."""
        return f"{LOCAL} {waits:d} {self._queues.get(place.path, 0):04}" if self._queues else LOCAL

    def _uri(self, place: FilePlace) -> str:
        return (self.source.base / place.path).as_uri()
