"""The keys of records that come from local files, where two files may use one id."""

import asyncio
from functools import lru_cache

from dcrawl.crawl.spiders.deletions import page_name
from dcrawl.crawl.spiders.history import History
from dcrawl.protocols.file_urls import folders_above
from dcrawl.store.state.fingerprints import fingerprint_of


def file_mark(url: str) -> int:
    """What a pass notes of each file that it lists, and of each folder that it cannot see into."""
    return fingerprint_of("file", url)


class FileTurns:
    """Has files committed in the order in which they were asked for, so that the same one always gets an id first."""

    def __init__(self) -> None:
        self._open: dict[int, asyncio.Event] = {}  # by entry, oldest first

    def begin(self, entry_id: int) -> None:
        self._open[entry_id] = asyncio.Event()

    async def wait(self, entry_id: int) -> None:
        while (oldest := next(iter(self._open), entry_id)) != entry_id:
            await self._open[oldest].wait()

    def end(self, entry_id: int) -> None:
        if ended := self._open.pop(entry_id, None):
            ended.set()


class FileKeys:
    """An id stays with the file that had it first, for as long as that file is there."""

    def __init__(self, source: str, url: str, history: History) -> None:
        self._source, self._listing, self._history = source, page_name(url), history
        self._is_there = lru_cache(maxsize=None)(self._is_listed)

    def key_for(self, own_id: str) -> str:
        marked = f"{own_id}@{self._listing[:6]}"
        if self._holder(marked) == self._listing:
            return marked
        holder = self._holder(own_id)
        return marked if holder and holder != self._listing and self._is_there(holder) else own_id

    def _holder(self, key: str) -> str | None:
        version = self._history.version((self._source, "record", key))
        return version.listing if version and version.digest else None

    def _is_listed(self, listing: str) -> bool:
        """Or may be: it was last read in a folder that cannot be seen into now."""
        end = self._history.value(f"whole {listing}")
        return bool(self._history.seen(map(file_mark, (listing, *((end[2], *folders_above(end[2])) if end else ())))))
