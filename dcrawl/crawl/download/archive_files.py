"""The transport for WARC, ARC and WACZ files on this machine."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from scrapy import Request
from scrapy.http import Response

from dcrawl.crawl.download.archive_reader import FilePlace, LocalArchiveReader
from dcrawl.crawl.download.meta import Unavailable
from dcrawl.crawl.download.transport import LocalResponse, Transport
from dcrawl.crawl.scheduling.slot import Slot
from dcrawl.enums import BlockerType
from dcrawl.items import Block
from dcrawl.protocols.archives.records import BadArchive, ForeignRecord
from dcrawl.spooling.body import Body

FILE_READ = "dcrawl_file_read"  # in a request's meta
_T = TypeVar("_T")


class FileRead(NamedTuple):
    """What a `file:` request asks for."""

    place: FilePlace
    url: str | None = None  # of the capture that is there. Without it, the records from there on are listed.


class FileCapture(NamedTuple):
    """A capture's record, and its block or that of the capture which it revisits."""

    record: ForeignRecord
    block: Body


class ArchiveFileTransport(Transport):
    """Answers with a `Scan` or a `FileCapture`. One thread does the reading, in the order of the requests."""

    SCHEME = "file"

    def __init__(self, base: Path, limit: int, original_of: Callable[[ForeignRecord], Any]) -> None:
        """`original_of` gives the place of the capture that a revisit stands for."""
        self._limit = limit
        self._original_of = original_of
        self._scanner, self._reader, self._originals = (LocalArchiveReader(base) for _ in range(3))
        self._thread = ThreadPoolExecutor(1, "dcrawl-files")

    async def fetch(self, request: Request, slot: Slot) -> Response:
        place, url = request.meta[FILE_READ]
        try:
            content = await (self._capture(place, url) if url else self._in_thread(self._scanner.scan, place))
        except BadArchive as error:
            raise Unavailable(Block(error.kind, str(error))) from None
        return LocalResponse(request.url, content=content)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        for reader in (self._scanner, self._reader, self._originals):
            reader.close()

    async def _capture(self, place: FilePlace, url: str) -> FileCapture:
        record, block = await self._in_thread(self._reader.read, place, self._limit)
        name = Path(place.path).name
        if record.url != url or not record.is_capture:
            raise BadArchive(BlockerType.MALFORMED, f"{name} has changed since its records were listed")
        if record.type != "revisit":
            return FileCapture(record, block)
        if (found := self._original_of(record)) is None:
            raise BadArchive(
                BlockerType.NOT_FOUND, f"{name} at offset {place.offset}: a revisit of a capture that no file has"
            )
        original, block = await self._in_thread(self._originals.read, FilePlace(*found), self._limit)
        return FileCapture(original._replace(url=record.url, date=record.date), block)

    async def _in_thread(self, function: Callable[..., _T], *arguments: Any) -> _T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, function, *arguments)
