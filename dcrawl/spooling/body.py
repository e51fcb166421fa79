"""The bytes of a reply or a file, of any size."""

import hashlib
import io
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple, Self

from dcrawl.spooling.files import SpoolFile

PIECE_BYTES = 1 << 20  # that a body keeps in memory, and that it is read in at a time


class Extent(NamedTuple):
    """Where in a file a body is."""

    file: SpoolFile
    start: int
    size: int


class Body:
    """It is written once, from start to end, and then read. `bytes(body)` is for a parser that needs all at once."""

    __slots__ = ("_file", "_held", "_start", "_written")

    def __init__(self, data: bytes = b"") -> None:
        self._file: SpoolFile | None = None
        self._start = self._written = 0
        self._held: bytes | bytearray = data  # what follows the file's part

    @classmethod
    def of(cls, data: "bytes | Body") -> "Body":
        return data if isinstance(data, Body) else cls(data)

    @classmethod
    def joined(cls, pieces: Iterable[bytes]) -> Self:
        body = cls()
        for piece in pieces:
            body.write(piece)
        return body

    @classmethod
    def at(cls, extent: Extent) -> Self:
        body = cls()
        body._file, body._start, body._written = extent
        return body

    @property
    def extent(self) -> Extent | None:
        """None while all of it is in memory."""
        if self._file is None:
            return None
        self._spill()
        return Extent(self._file, self._start, self._written)

    def write(self, data: bytes) -> None:
        if not self._held:
            self._held = data
        elif isinstance(self._held, bytearray):
            self._held += data
        else:
            self._held = bytearray(self._held) + data
        if len(self._held) > PIECE_BYTES:
            self._spill()

    def read(self, start: int = 0, end: int | None = None) -> bytes:
        if extent := self.extent:
            end = extent.size if end is None else min(end, extent.size)
            return extent.file.read(extent.start + start, extent.start + end)
        self._held = held = bytes(self._held)
        return held[start:end]

    def pieces(self, size: int = PIECE_BYTES) -> Iterator[bytes]:
        return (self.read(start, start + size) for start in range(0, len(self), size))

    def part(self, start: int, end: int | None = None) -> "Body":
        """It shares this one's file."""
        if extent := self.extent:
            end = extent.size if end is None else min(end, extent.size)
            return Body.at(Extent(extent.file, extent.start + start, max(end - start, 0)))
        return Body(self.read(start, end))

    def open(self) -> BinaryIO:
        return io.BufferedReader(_BodyReader(self)) if self._file else io.BytesIO(self.read())

    def startswith(self, start: bytes, position: int = 0) -> bool:
        return self.read(position, position + len(start)) == start

    def digest(self, algorithm: str) -> bytes:
        state = hashlib.new(algorithm, usedforsecurity=False)
        for piece in self.pieces():
            state.update(piece)
        return state.digest()

    def sha256(self) -> str:
        return self.digest("sha256").hex()

    def __len__(self) -> int:
        return self._written + len(self._held)

    def __bytes__(self) -> bytes:
        return self.read()

    def __contains__(self, part: bytes) -> bool:
        return any(
            part in self.read(start, start + PIECE_BYTES + len(part)) for start in range(0, len(self), PIECE_BYTES)
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Body | bytes):
            return NotImplemented
        pairs = zip(self.pieces(), Body.of(other).pieces(), strict=True)
        return self is other or (len(self) == len(other) and all(own == theirs for own, theirs in pairs))

    def __reduce__(self) -> tuple[Any, ...]:
        return Body, (self.read(),)

    def _spill(self) -> None:
        if self._held:
            self._file = self._file or SpoolFile()
            self._file.append(self._held)
            self._written, self._held = len(self), b""


class _BodyReader(io.RawIOBase):
    def __init__(self, body: Body) -> None:
        self._body, self._position = body, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if (position := offset + (0, self._position, len(self._body))[whence]) < 0:
            raise OSError("there is nothing before the start")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        data = self._body.read(self._position, self._position + len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
