"""Decompression that stops at a size limit and notices a cut stream."""

import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any, cast

import brotli
from isal import isal_zlib

from dcrawl.protocols.media_types import GZIP, SIGNATURES, ZSTD
from dcrawl.spooling.body import PIECE_BYTES, Body

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

InflateError = cast(type[Exception], isal_zlib.error)  # Its type stub calls it an instance.
[GZIP_MAGIC], [_ZSTD_MAGIC] = SIGNATURES[GZIP], SIGNATURES[ZSTD]
_MAX_LAYERS = 3
_STEP = 1 << 16


class BadStream(Exception):
    """Compressed data is damaged. `readable` is what came before the damage."""

    def __init__(self, message: str, readable: Body) -> None:
        super().__init__(message)
        self.readable = readable


class CutStream(BadStream):
    """Compressed data stops before its end."""


class TooLarge(BadStream):
    """Compressed data expands past the limit."""


def decode_content(body: Body, content_encoding: str, limit: int) -> Body:
    """Undo a Content-Encoding. Servers also put charsets in this header, and label plain bodies as gzip."""
    for coding in content_encoding.lower().split(",")[::-1][:_MAX_LAYERS]:
        match coding.strip():
            case "gzip" | "x-gzip" if body.startswith(GZIP_MAGIC):
                body = gunzip(body, limit)
            case "deflate" if body:
                start = body.read(0, 2)
                wrapped = start[0] & 0x0F == 8 and int.from_bytes(start) % 31 == 0
                body = _inflate(body, limit, 15 if wrapped else -15)
            case "zstd" if body.startswith(_ZSTD_MAGIC):
                body = _members(body, limit, zstd.ZstdDecompressor, _ZSTD_MAGIC)
            case "br" if body:
                body = _unbrotli(body, limit)
    return body


def gunzip(data: Body, limit: int) -> Body:
    return _members(data, limit, lambda: isal_zlib.decompressobj(31), GZIP_MAGIC)


def gzipped(plain: Body) -> Body:
    packer = zlib.compressobj(wbits=31)
    packed = Body.joined(map(packer.compress, plain.pieces()))
    packed.write(packer.flush())
    return packed


def _inflate(data: Body, limit: int, window_bits: int) -> Body:
    return _members(data, limit, lambda: isal_zlib.decompressobj(window_bits), None)


def unpacked(stream: Any, data: bytes) -> Iterator[bytes]:
    """What a zlib or Zstandard stream makes of some more data, in pieces, however much that is."""
    while True:
        yield (piece := stream.decompress(data, PIECE_BYTES))
        data = getattr(stream, "unconsumed_tail", b"")  # Zstandard keeps that itself.
        if stream.eof or not (data or len(piece) == PIECE_BYTES):
            return


def _members(data: Body, limit: int, new_stream: Callable[[], Any], magic: bytes | None) -> Body:
    """Read a stream, and any more that follow it and start with `magic`."""
    plain, position, stream = Body(), 0, new_stream()
    while packed := data.read(position, position + _STEP):
        try:
            for piece in unpacked(stream, packed):
                _add(plain, piece, limit)
        except (InflateError, zstd.ZstdError) as error:
            raise BadStream(f"the compressed data is damaged ({error})", plain) from None
        position += len(packed)
        if stream.eof:
            position -= len(stream.unused_data)
            if not (magic and data.startswith(magic, position)):
                return plain
            stream = new_stream()
    raise CutStream("the compressed data stops before its end", plain)


def _unbrotli(data: Body, limit: int) -> Body:
    plain, stream = Body(), brotli.Decompressor()
    try:
        for packed in data.pieces():
            while piece := stream.process(packed, output_buffer_limit=_STEP):
                _add(plain, piece, limit)
                packed = b""
    except brotli.error as error:
        raise BadStream(f"the compressed data is damaged ({error})", plain) from None
    if not stream.is_finished():
        raise CutStream("the compressed data stops before its end", plain)
    return plain


def _add(plain: Body, piece: bytes, limit: int) -> None:
    room = limit - len(plain)
    plain.write(piece[:room])
    if len(piece) > room:
        raise TooLarge(f"the compressed data expands past {limit:,} bytes", plain)
