"""Records of an exact length that take the place of others, so that every later record keeps its offset."""

import struct
import uuid
import zlib
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import chain, repeat

from dcrawl.spooling.body import PIECE_BYTES, Body
from dcrawl.store.warc.salvage import LOST, REDACTED
from dcrawl.store.warc.writing import warc_fields

SHORTEST = 220  # bytes, for one without a URL. Every other record has more headers.


def tombstone(record_id: str, date: datetime, url: str, length: int) -> Iterator[bytes]:
    """For a record that is redacted."""
    return _member(record_id, date, {"WARC-Target-URI": url, "Content-Type": REDACTED}, length)


def lost_records(length: int) -> Iterator[bytes]:
    """For so many bytes of records that are lost."""
    return _member(f"<urn:uuid:{uuid.uuid4()}>", datetime.now(UTC), {"Content-Type": LOST}, length)


def _member(record_id: str, date: datetime, more: dict[str, str], length: int) -> Iterator[bytes]:
    """A gzip member of exactly `length` bytes. Spaces that are not compressed fill it, and then the gzip comment."""
    spaces = max(length - 1000 - length // 5000 - len(more.get("WARC-Target-URI", "")), 0)
    about = {"WARC-Type": "metadata", "WARC-Record-ID": record_id, "WARC-Date": f"{date:%Y-%m-%dT%H:%M:%SZ}"}
    about |= more | {"Content-Length": str(spaces)}
    whole, rest = divmod(spaces, PIECE_BYTES)
    start, end = b"WARC/1.1\r\n%b\r\n" % warc_fields(about), b" " * rest + b"\r\n\r\n"
    packer, packed, checksum, size = zlib.compressobj(0 if spaces else 9, wbits=-15), Body(), 0, 0
    for piece in chain([start], repeat(b" " * min(spaces, PIECE_BYTES), whole), [end]):
        packed.write(packer.compress(piece))
        checksum, size = zlib.crc32(piece, checksum), size + len(piece)
    packed.write(packer.flush() + struct.pack("<II", checksum, size & 0xFFFFFFFF))
    header = b"\x1f\x8b\x08\x10\0\0\0\0\0\xff"
    assert len(header) + len(packed) < length, "a tombstone has fewer headers than any record"
    yield header + b" " * (length - len(header) - len(packed) - 1) + b"\0"
    yield from packed.pieces()
