"""The bodies that rows point to, for commands that read them again and can do without one."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from dcrawl.errors import StoreError
from dcrawl.extract.files.formats import format_of
from dcrawl.protocols.archives.stored import Stored
from dcrawl.protocols.decoding import decode, decode_with_encoding
from dcrawl.protocols.media_types import HTML_TYPES
from dcrawl.store.folder import Folder
from dcrawl.store.warc.index import Member, members
from dcrawl.store.warc.reading import ArchivedRecord, BadRecord, read_record

_LARGEST_BODY = 1 << 32


class Place(NamedTuple):
    """Where a record is."""

    warc_file: str | None
    warc_offset: int | None


class Bodies:
    """Reads a folder's WARC by place. What is lost, damaged or redacted is None."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._doms_in = lru_cache(maxsize=8)(self._find_doms)
        self._last_doms: dict[str | None, Place] = {}  # by URL
        self._unsearched: list[Path] | None = None

    def record(self, place: Place) -> ArchivedRecord | None:
        path = self._folder.inside(place.warc_file or "")
        with suppress(BadRecord):
            if path and place.warc_offset is not None:
                record = read_record(path, place.warc_offset)
                return None if record.headers.get("WARC-Type") == "metadata" else record
        return None

    def reply(self, place: Place) -> Stored | None:
        return self.reply_in(record) if (record := self.record(place)) else None

    @staticmethod
    def reply_in(record: ArchivedRecord) -> Stored | None:
        with suppress(BadRecord):
            return record.stored(_LARGEST_BODY)
        return None

    def html(self, place: Place, url: str) -> str | None:
        """None also for a body of another type."""
        if (reply := self.reply(place)) is None:
            return None
        content_type = reply.head.headers.get("content-type", "")
        if format_of(reply.body, content_type, url) not in HTML_TYPES:
            return None
        return decode(bytes(reply.body), content_type, url=url, markup=True)[0]

    def encoding(self, place: Place, url: str) -> str:
        """That of a page as it was served."""
        if (reply := self.reply(place)) is None:
            return "utf-8"
        return decode_with_encoding(
            bytes(reply.body), reply.head.headers.get("content-type", ""), url=url, markup=True
        )[1]

    def dom_of(self, served: Place) -> Place | None:
        """That of the page which a browser made of a reply."""
        record = self.record(served)
        offset = self._doms_in(served.warc_file).get(record.headers["WARC-Record-ID"]) if record else None
        return None if offset is None else Place(served.warc_file, offset)

    def last_dom_of(self, url: str) -> Place | None:
        """Files are searched from the newest, each once."""
        self._unsearched = self._folder.warcs() if self._unsearched is None else self._unsearched
        while url not in self._last_doms and self._unsearched:
            name = self._folder.relative(path := self._unsearched.pop())
            self._last_doms = {dom.record.url: Place(name, dom.offset) for dom in _doms(path)} | self._last_doms
        return self._last_doms.get(url)

    def _find_doms(self, name: str) -> dict[str, int]:
        return {dom.record.refers_to: dom.offset for dom in _doms(self._folder.root / name)}


def _doms(path: Path) -> Iterator[Member]:
    with suppress(StoreError, OSError):  # A run may be writing its end.
        yield from (member for member in members(path, path.stat().st_size) if member.record.type == "conversion")
