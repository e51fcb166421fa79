"""Finding the sound records in one of the folder's WARC files, whatever has happened to the rest of it."""

from bisect import bisect_right
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import BinaryIO, NamedTuple

from isal import isal_zlib

from dcrawl.protocols.compression import InflateError, unpacked

REDACTED = "application/x-redacted"  # the content type of a tombstone for a record that was redacted
LOST = "application/x-lost"  # and for those that a recovery could not bring back
_MEMBER_START = b"\x1f\x8b\x08"
_PIECE = 1 << 15
_HEAD_BYTES = 1 << 17
_GAP = b"\r\n\r\n"


class SoundRecord(NamedTuple):
    """A gzip member that has its checksum, and holds a WARC record."""

    offset: int
    length: int
    headers: dict[str, str]
    start: bytes  # of its block

    @property
    def url(self) -> str | None:
        return self.headers.get("WARC-Target-URI")

    @property
    def date(self) -> datetime:
        return datetime.fromisoformat(self.headers["WARC-Date"])

    @property
    def content_type(self) -> str:
        return self.headers.get("Content-Type", "")


def sound_records(path: Path, length: int | None = None) -> Iterator[SoundRecord]:
    """Those within the first `length` bytes. A file that is missing has none."""
    if not path.is_file():
        return
    with path.open("rb") as file:
        offset: int | None = 0
        while offset is not None and (length is None or offset < length):
            record = _record_at(file, offset)
            if record and (length is None or offset + record.length <= length):
                yield record
            offset = offset + record.length if record else _next_start(file, offset + 1)


def is_whole(path: Path, length: int) -> bool:
    return sum(record.length for record in sound_records(path, length)) == length


class LostSpans:
    """The offsets in a mended file at which there once were records."""

    def __init__(self, path: Path) -> None:
        self._starts: list[int] = []
        self._are_lost: list[bool] = []
        for record in sound_records(path):
            if self._are_lost[-1:] != [is_lost := record.content_type == LOST]:
                self._starts.append(record.offset)
                self._are_lost.append(is_lost)

    def __bool__(self) -> bool:
        return any(self._are_lost)

    def __contains__(self, offset: int) -> bool:
        """A tombstone that ends the file stands for all that came after."""
        return bool(self._starts) and self._are_lost[bisect_right(self._starts, offset) - 1]


def _record_at(file: BinaryIO, offset: int) -> SoundRecord | None:
    unpacker, start, read = isal_zlib.decompressobj(31), b"", 0
    file.seek(offset)
    try:
        while not unpacker.eof:
            if not (piece := file.read(_PIECE)):
                return None
            read += len(piece)
            for plain in unpacked(unpacker, piece):
                start += plain[: _HEAD_BYTES - len(start)]
    except InflateError:
        return None
    head, _, block = start.partition(_GAP)
    version, *lines = head.decode(errors="replace").split("\r\n")
    headers = dict(line.partition(": ")[::2] for line in lines)
    if version != "WARC/1.1" or not headers.keys() >= {"WARC-Type", "WARC-Record-ID", "WARC-Date"}:
        return None
    return SoundRecord(offset, read - len(unpacker.unused_data), headers, block)


def _next_start(file: BinaryIO, offset: int) -> int | None:
    while True:
        file.seek(offset)
        piece = file.read(_PIECE)
        if (at := piece.find(_MEMBER_START)) >= 0:
            return offset + at
        if len(piece) < _PIECE:
            return None
        offset += _PIECE - len(_MEMBER_START)
