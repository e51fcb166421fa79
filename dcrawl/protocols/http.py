"""HTTP/1.1 messages, read as forgivingly as browsers read them and with every byte kept.

The same reader serves the live socket and the archive, so a row is made from exactly what `verify` later reads.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import quote_from_bytes

from dcrawl.spooling.body import Body

MAX_HEAD_BYTES = 256 * 1024
_MAX_CHUNK_LINE = 4096
_HEAD_END = re.compile(rb"\r?\n\r?\n")
_STATUS_LINE = re.compile(rb"HTTP/(\d(?:\.\d)?)[ \t]+([1-9]\d\d)(?:[ \t]+(.*))?")
_FOLD = re.compile(rb"\r?\n[ \t]+")
_CHUNK_SIZE = re.compile(rb"[0-9a-fA-F]{1,16}")
_ASCII = bytes(range(128))
_LINE_BREAK = re.compile(rb"[\r\n\0]")


class MalformedReply(Exception):
    """The bytes cannot be read as an HTTP reply."""


@dataclass(frozen=True, slots=True)
class Head:
    """A reply's status line and header fields, with the bytes that they came as."""

    raw: bytes
    version: str
    status: int
    reason: str
    fields: list[tuple[bytes, bytes]]
    headers: dict[str, str]  # by lower-case name; repeated fields are joined by commas

    @classmethod
    def parse(cls, raw: bytes) -> "Head":
        status_line, *lines = _FOLD.sub(b" ", raw).strip().split(b"\n")
        status = _STATUS_LINE.fullmatch(status_line.strip())
        if not status:
            raise MalformedReply(f"the reply is not HTTP: it starts {raw[:60]!r}")
        fields = [(name.strip(), value.strip()) for name, colon, value in (x.partition(b":") for x in lines) if colon]
        headers: dict[str, str] = {}
        for raw_name, raw_value in fields:
            name = raw_name.decode("latin-1").lower()
            # Like a browser, ask for the very bytes that a redirect names, whatever their encoding.
            value = quote_from_bytes(raw_value, _ASCII) if name == "location" else raw_value.decode(errors="replace")
            repeated = name in headers and name != "location"
            headers[name] = f"{headers[name]}, {value}" if repeated else headers.get(name, value)
        return cls(raw, status[1].decode(), int(status[2]), (status[3] or b"").decode("latin-1"), fields, headers)

    @property
    def summary(self) -> str:
        return f"HTTP {self.status} {self.reason[:80]}".strip()

    @property
    def keeps_alive(self) -> bool:
        connection = self.headers.get("connection", "").lower()
        return "keep-alive" in connection if self.version == "1.0" else "close" not in connection

    @property
    def chunked(self) -> bool:
        return self.headers.get("transfer-encoding", "").lower().endswith("chunked")

    @property
    def length(self) -> int | None:
        """The declared size of the body; None if chunks or the end of the connection delimit it."""
        declared = {value.strip() for value in self.headers.get("content-length", "").split(",")}
        if self.chunked or not all(re.fullmatch(r"[0-9]{1,18}", value) for value in declared):
            return None
        if len(declared) > 1:
            raise MalformedReply(f"the reply has conflicting lengths: {self.headers['content-length']}")
        return int(declared.pop())


class ReplyReader:
    """Finds the end of one reply in a stream of bytes. Interim (1xx) replies are passed over."""

    def __init__(self, *, head_only: bool = False) -> None:
        self.head: Head | None = None
        self.payload = Body()  # all that follows the head, chunk framing included
        self.complete = False
        self.surplus = False  # bytes came after the end, so the connection cannot be trusted again
        self._head_only = head_only
        self.length: int | None = None
        self._chunks: Body | None = None
        self._unread = bytearray()  # the start of the head, or of a line between chunks
        self._chunk_left = 0
        self._in_trailer = False

    @property
    def body(self) -> Body:
        """The payload less its chunk framing."""
        return self.payload if self._chunks is None else self._chunks

    def feed(self, data: bytes) -> None:
        if self.head is None:
            self._unread += data
            if not self._read_head():
                return
            data, self._unread = bytes(self._unread), bytearray()
        own = len(data)
        try:
            if self.length is not None:
                own = min(own, self.length - len(self.payload))
                self.complete = len(self.payload) + own == self.length
            elif self._chunks is not None:
                own -= self._read_chunks(data, self._chunks)
        finally:  # What cannot be read is archived too.
            self.payload.write(data[:own])
        self.surplus |= own < len(data)

    def feed_all(self, data: Body) -> None:
        """For a reply that is read back from an archive."""
        for piece in data.pieces():
            self.feed(piece)

    def close(self) -> None:
        """The stream ended in good order, which completes a body that has no other delimiter."""
        if self.head and self.length is None and (self._in_trailer or not self.head.chunked):
            self.complete = True

    def _read_head(self) -> bool:
        unread = self._unread
        while True:
            while unread.startswith((b"\r", b"\n")):
                del unread[:1]
            if not b"HTTP/".startswith(unread[:5]):
                raise MalformedReply(f"the reply is not HTTP: it starts {bytes(unread[:60])!r}")
            end = _HEAD_END.search(unread, 0, MAX_HEAD_BYTES)
            if end is None:
                if len(unread) > MAX_HEAD_BYTES:
                    raise MalformedReply(f"the reply's headers are longer than {MAX_HEAD_BYTES:,} bytes")
                return False
            head = Head.parse(bytes(unread[: end.end()]))
            if head.status >= 200:
                self.length = 0 if self._head_only or head.status in (204, 304) else head.length
                self.head, self._chunks = head, Body() if head.chunked else None
            del unread[: len(head.raw)]
            if self.head:
                return True

    def _read_chunks(self, data: bytes, chunks: Body) -> int:
        """Returns how many of its bytes come after the end."""
        data, position = bytes(self._unread) + data, 0
        while not self.complete:
            if self._chunk_left:
                chunks.write(piece := data[position : position + self._chunk_left])
                position += len(piece)
                self._chunk_left -= len(piece)
            end = data.find(b"\n", position, position + _MAX_CHUNK_LINE)
            if end < 0:
                if len(data) - position >= _MAX_CHUNK_LINE:
                    raise MalformedReply("the reply says it is chunked, but has no chunk size")
                self._unread[:] = data[position:]
                return 0
            line, position = data[position:end].strip(), end + 1
            if self._in_trailer:
                self.complete = not line
            elif line:
                size = line.partition(b";")[0].strip()
                if not _CHUNK_SIZE.fullmatch(size):
                    raise MalformedReply(f"the reply has a bad chunk size: {line[:40]!r}")
                self._chunk_left = int(size, 16)
                self._in_trailer = not self._chunk_left
        self._unread.clear()
        return len(data) - position


def write_request(method: str, target: str, fields: Iterable[tuple[bytes, bytes]], body: bytes = b"") -> bytes:
    """A request's bytes. No value can start a line of its own."""
    lines = [f"{method} {target} HTTP/1.1".encode(), *(name + b": " + value for name, value in fields)]
    return b"\r\n".join(_LINE_BREAK.sub(b" ", line) for line in lines) + b"\r\n\r\n" + body
