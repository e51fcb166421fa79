"""The records of a WARC or ARC stream, gzipped a record at a time, as a whole, or not at all.

warcio parses the headers. Its own iterator returns a cut record as if it were whole, and cannot resume inside a file.
"""

import re
from datetime import UTC, datetime
from typing import IO, Any, NamedTuple

from isal import isal_zlib

from dcrawl.enums import BlockerType
from dcrawl.protocols.archives.cdx import moment_of
from dcrawl.protocols.archives.stored import FRAMED_DIGEST
from dcrawl.protocols.compression import GZIP_MAGIC, InflateError
from dcrawl.protocols.databases.addresses import is_database_url
from dcrawl.protocols.file_urls import is_file_url
from dcrawl.protocols.urls import MAX_REQUEST_LENGTH, resolve
from dcrawl.spooling.body import Body

_STEP = 1 << 16
_MOST_HEADER_BYTES = 1 << 20
_RECORD_START = re.compile(rb"WARC/[01]\.\d+\r?\n[A-Za-z-]+:|(?<![^\n])https?://\S+ [\d.]+ \d{14} \S+ \d+\n")
_LONGEST_START = 4096
_MEMBER_START = GZIP_MAGIC + b"\x08"


class BadArchive(Exception):
    """A record of a WARC or ARC file cannot be read."""

    def __init__(self, kind: BlockerType, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class Position(NamedTuple):
    """Where a record starts, so that reading can resume there."""

    offset: int = 0  # in the file: of the record, or of the gzip member that holds it
    inside: int = 0  # in that member, decompressed


class ForeignRecord(NamedTuple):
    """The headers of a record that another crawler wrote."""

    position: Position
    type: str
    url: str | None  # None unless it is http or https, or names a query's result
    date: datetime | None
    content_type: str
    id: str
    digest: str
    concurrent_to: str
    refers_to: str
    refers_to_url: str
    refers_to_date: datetime | None
    is_not_modified: bool
    is_truncated: bool

    @property
    def is_of_the_web(self) -> bool:
        return self.type in ("response", "resource", "revisit", "conversion") and (self.url or "").startswith("http")

    @property
    def is_capture(self) -> bool:
        return self.is_of_the_web and self.date is not None


class ArchiveReader:
    """Reads from a seekable file, or from the `size` bytes of one that start at `start`."""

    def __init__(self, file: IO[bytes], start: int = 0, size: int | None = None) -> None:
        from warcio.exceptions import ArchiveLoadFailed  # Most runs read no archive, and this loads fsspec.
        from warcio.recordloader import ArcWarcRecordLoader

        self._file, self._start, self._size = file, start, size
        file.seek(start)
        self._is_gzip = file.read(2) == GZIP_MAGIC
        self._loader = ArcWarcRecordLoader(verify_http=False)
        self._loader_errors = (ArchiveLoadFailed, ValueError, EOFError)
        self._at = self._base = 0
        self._line_ends = self._line_ends_due = 0  # after the last block
        self._restart(0)

    def seek(self, position: Position) -> None:
        """Going forward inside one gzip member reads on, so a file that is gzipped whole is still read only once."""
        here = self._base + self._at
        if not (self._is_gzip and self._member == position.offset and here <= position.inside and self._unpacker):
            self._restart(position.offset)
            here = 0
        self._left = 0
        self._take(position.inside - here, keep=False)

    def position(self) -> Position | None:
        """Where the next record starts; None at the end."""
        self.skip_block()
        while self._fill():
            if self._buffer[self._at] not in b"\r\n\0":
                return self._position_of(self._base + self._at)
            self._line_ends += self._buffer[self._at] == ord("\n")
            self._at += 1
        return None

    @property
    def ended_rightly(self) -> bool:
        """Whether the last block had the line ends after it that show its length to be right."""
        return self._line_ends >= self._line_ends_due

    def record_after(self, damaged: Position) -> Position | None:
        """Where the next record seems to start, by its look alone."""
        start, skipped = damaged, 1
        while True:
            try:
                self._restart(start.offset)
                self._take(start.inside + skipped, keep=False)
                return self._search()
            except BadArchive:
                if not self._is_gzip or (offset := self._member_after(self._member)) is None:
                    return None
                start, skipped = Position(offset), 0

    def next_record(self) -> ForeignRecord | None:
        if (position := self.position()) is None:
            return None
        self._header_bytes, is_arc = 0, not b"WARC/".startswith(self._buffer[self._at : self._at + 5])
        try:
            parsed = self._loader.parse_record_stream(self, no_record_parse=True)
        except self._loader_errors:
            raise BadArchive(BlockerType.MALFORMED, "no WARC or ARC record starts there") from None
        if parsed.length is None or not parsed.rec_headers.get_header("Content-Length", "").isdecimal():
            raise BadArchive(BlockerType.MALFORMED, "the record has no length")
        self._left = parsed.length
        self._line_ends, self._line_ends_due = 0, 1 if is_arc else 2
        return _described(position, parsed.rec_headers.get_header)

    def block(self, limit: int) -> Body:
        if self._left > limit:
            raise BadArchive(BlockerType.TOO_LARGE, f"the record has {self._left:,} bytes, past the limit of {limit:,}")
        return Body.joined(iter(lambda: self.start_of_block(_STEP), b""))

    def start_of_block(self, count: int) -> bytes:
        count = min(count, self._left)
        self._left -= count
        return self._take(count, keep=True)

    def skip_block(self) -> None:
        count, self._left = self._left, 0
        self._take(count, keep=False)

    def readline(self, length: int | None = None) -> bytes:
        """For warcio."""
        line = b""
        while not line.endswith(b"\n"):
            if not self._fill():
                if self._header_bytes or line.startswith((b"WARC/", b"http")):
                    raise BadArchive(BlockerType.TRUNCATED, "the file ends inside the record")
                return line
            end = self._buffer.find(b"\n", self._at) + 1 or len(self._buffer)
            line, self._at = line + self._buffer[self._at : end], end
            if self._header_bytes + len(line) > _MOST_HEADER_BYTES:
                raise BadArchive(BlockerType.MALFORMED, "no WARC or ARC record starts there")
        self._header_bytes += len(line)
        return line

    def _position_of(self, here: int) -> Position:
        return Position(self._member, here) if self._is_gzip else Position(self._member + here)

    def _search(self) -> Position | None:
        tail = b""
        while self._fill():
            window = (tail := tail if self._base else b"") + self._buffer[self._at :]
            if found := _RECORD_START.search(window):
                return self._position_of(self._base + self._at - len(tail) + found.start())
            tail, self._at = window[-_LONGEST_START:], len(self._buffer)
        return None

    def _member_after(self, offset: int) -> int | None:
        self._restart(offset + 1)
        window = b""
        while piece := self._raw():
            window = window[1 - len(_MEMBER_START) :] + piece
            if (at := window.find(_MEMBER_START)) >= 0:
                return self._offset - len(window) + at
        return None

    def _restart(self, offset: int) -> None:
        self._file.seek(self._start + offset)
        self._offset = self._member = offset
        self._unpacker: Any = None
        self._buffer, self._at, self._base = b"", 0, 0
        self._left = self._header_bytes = 0

    def _take(self, count: int, *, keep: bool) -> bytes:
        pieces = []
        while count > 0:
            if not self._fill():
                raise BadArchive(BlockerType.TRUNCATED, "the file ends inside the record")
            size = min(count, len(self._buffer) - self._at)
            if keep:
                pieces.append(self._buffer[self._at : self._at + size])
            self._at, count = self._at + size, count - size
        return b"".join(pieces)

    def _raw(self) -> bytes:
        data = self._file.read(_STEP if self._size is None else max(min(_STEP, self._size - self._offset), 0))
        self._offset += len(data)
        return data

    def _fill(self) -> bool:
        """Whether there is more to read. The buffer never holds data of two members."""
        while self._at >= len(self._buffer):
            self._base, self._at = self._base + len(self._buffer), 0
            self._buffer = b""
            piece = self._inflate() if self._is_gzip else self._raw() or None
            if piece is None:
                return False
            self._buffer = piece
        return True

    def _inflate(self) -> bytes | None:
        if self._unpacker is None or self._unpacker.eof:
            raw = self._unpacker.unused_data if self._unpacker else b""
            while not (raw := raw.lstrip(b"\0")):
                if not (raw := self._raw()):
                    self._unpacker = None
                    return None
            self._member, self._base, self._unpacker = self._offset - len(raw), 0, isal_zlib.decompressobj(31)
        else:
            raw = self._unpacker.unconsumed_tail or self._raw()
        try:
            piece: bytes = self._unpacker.decompress(raw, _STEP)
        except InflateError as error:
            raise BadArchive(BlockerType.MALFORMED, f"the compressed data is damaged ({error})") from None
        if not (raw or piece or self._unpacker.eof):
            raise BadArchive(BlockerType.TRUNCATED, "the file ends inside a gzip member")
        return piece

    @property
    def offset(self) -> int:
        """Roughly where the reader is, for a message."""
        return self._member if self._is_gzip else self._member + self._base + self._at


def _described(position: Position, header: Any) -> ForeignRecord:
    kind, written = header("WARC-Type", "").lower(), header("WARC-Target-URI", "")
    # Hash routes share a reply, but each has its own rendering.
    target = resolve(written, keep_noise=True, keep_route=kind == "conversion", longest=MAX_REQUEST_LENGTH)
    return ForeignRecord(
        position,
        kind,
        target.url if target else written if is_database_url(written) or is_file_url(written) else None,
        _moment(header("WARC-Date", "")),
        header("Content-Type", ""),
        header("WARC-Record-ID", ""),
        header("WARC-Payload-Digest") or header(FRAMED_DIGEST, ""),
        header("WARC-Concurrent-To", ""),
        header("WARC-Refers-To", ""),
        header("WARC-Refers-To-Target-URI", "").strip("<>"),
        _moment(header("WARC-Refers-To-Date", "")),
        header("WARC-Profile", "").endswith("server-not-modified"),
        bool(header("WARC-Truncated") or header("WARC-Segment-Number")),
    )


def _moment(written: str) -> datetime | None:
    try:
        moment = datetime.fromisoformat(written)
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        return moment_of(re.sub(r"\D", "", written)[:14])
