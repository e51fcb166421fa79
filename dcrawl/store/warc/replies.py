"""What was read of the replies that the `urls` table points to."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from dcrawl.items import Row
from dcrawl.store.folder import Folder
from dcrawl.store.warc.index import members, warc_lengths
from dcrawl.store.warc.reading import ArchivedRecord, BadRecord, read_record

Place = tuple[str, int]

_LARGEST_BODY = 1 << 28


class ArchivedReply(NamedTuple):
    """A body as a run read it: for a rendered page, what the browser made of it."""

    url: str
    content_type: str
    body: bytes


class ArchivedReplies:
    """Finds the body that a 304 or a revisit record stands for. One that was redacted or lost is None."""

    def __init__(self, folder: Folder, *, rendered: bool) -> None:
        self._folder, self._rendered = folder, rendered
        self._listed: dict[str, dict[tuple[str, str], Place]] = {}

    def last_of(self, history: Sequence[Row]) -> ArchivedReply | None:
        """`history` is one URL's rows, oldest first."""
        whole = [row for row in history if row["status"] != 304]
        own = self._read(place_of(history[-1]))
        if own is None:
            return None
        url, files = (
            history[-1]["url"],
            [name for name in self._lengths if name.startswith(f"warc/{history[-1]['run_id']}")],
        )
        if self._rendered and (place := self._find("conversion", own.headers["WARC-Record-ID"], files)):
            return self.at(place, url)
        if history[-1]["status"] == 304:
            return self.last_of(whole) if whole else None
        if own.headers["WARC-Type"] != "revisit":
            return _reply(own, url)
        # The body is nearly always in a file that this URL's earlier rows name.
        files = list(dict.fromkeys([*(row["warc_file"] for row in reversed(whole)), *reversed(self._lengths)]))
        place = self._find("response", own.headers["WARC-Refers-To"], files)
        return place and self.at(place, url)

    def at(self, place: Place, url: str) -> ArchivedReply | None:
        record = self._read(place)
        return _reply(record, url) if record else None

    @cached_property
    def _lengths(self) -> dict[str, int]:
        return {
            self._folder.relative(path): length for path, length in warc_lengths(self._folder, needs_all=False).items()
        }

    def _find(self, kind: str, record_id: str, files: Sequence[str]) -> Place | None:
        """A response by its own id, or a conversion by that of its response."""
        for name in filter(self._lengths.get, files):
            if name not in self._listed:
                self._listed[name] = {
                    (record.type, record.refers_to or record.id): (name, offset)
                    for record, offset, _, _ in members(self._folder.root / name, self._lengths[name])
                    if record.type in ("response", "conversion")
                }
            if place := self._listed[name].get((kind, record_id)):
                return place
        return None

    def _read(self, place: Place) -> ArchivedRecord | None:
        with suppress(BadRecord):
            record = read_record(self._folder.root / place[0], place[1]) if place[0] in self._lengths else None
            return record if record and record.headers["WARC-Type"] in ("response", "revisit", "conversion") else None
        return None


def place_of(row: Row) -> Place:
    return row["warc_file"], row["warc_offset"]


def _reply(record: ArchivedRecord, url: str) -> ArchivedReply | None:
    with suppress(BadRecord):
        stored = record.stored(_LARGEST_BODY)
        return (
            None
            if stored.is_cut
            else ArchivedReply(url, stored.head.headers.get("content-type", ""), bytes(stored.body))
        )
    return None
