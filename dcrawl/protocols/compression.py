"""Decompression that stops at a size limit and notices a cut stream."""

import sys
from collections.abc import Callable
from typing import Any, cast

import brotli
from isal import isal_zlib

from dcrawl.protocols.media_types import GZIP, SIGNATURES, ZSTD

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

    def __init__(self, message: str, readable: bytes = b"") -> None:
        super().__init__(message)
        self.readable = readable


class CutStream(BadStream):
    """Compressed data stops before its end."""


class TooLarge(BadStream):
    """Compressed data expands past the limit."""


def decode_content(body: bytes, content_encoding: str, limit: int) -> bytes:
    """Undo a Content-Encoding. Servers also put charsets in this header, and label plain bodies as gzip."""
    for coding in content_encoding.lower().split(",")[::-1][:_MAX_LAYERS]:
        match coding.strip():
            case "gzip" | "x-gzip" if body.startswith(GZIP_MAGIC):
                body = gunzip(body, limit)
            case "deflate" if body:
                wrapped = body[0] & 0x0F == 8 and int.from_bytes(body[:2]) % 31 == 0
                body = _inflate(body, limit, 15 if wrapped else -15)
            case "zstd" if body.startswith(_ZSTD_MAGIC):
                body = _members(body, limit, zstd.ZstdDecompressor, _ZSTD_MAGIC)
            case "br" if body:
                body = _unbrotli(body, limit)
    return body


def gunzip(data: bytes, limit: int) -> bytes:
    return _members(data, limit, lambda: isal_zlib.decompressobj(31), GZIP_MAGIC)


def _inflate(data: bytes, limit: int, window_bits: int) -> bytes:
    return _members(data, limit, lambda: isal_zlib.decompressobj(window_bits), None)


def _members(data: bytes, limit: int, new_stream: Callable[[], Any], magic: bytes | None) -> bytes:
    """Read a stream, and any more that follow it and start with `magic`."""
    plain, position, stream = bytearray(), 0, new_stream()
    while position < len(data):
        piece = data[position : position + _STEP]
        try:
            plain += stream.decompress(piece, limit + 1 - len(plain))
        except (InflateError, zstd.ZstdError) as error:
            raise BadStream(f"the compressed data is damaged ({error})", bytes(plain)) from None
        _check_size(plain, limit)
        position += len(piece)
        if stream.eof:
            position -= len(stream.unused_data)
            if not (magic and data.startswith(magic, position)):
                return bytes(plain)
            stream = new_stream()
    raise CutStream("the compressed data stops before its end", bytes(plain))


def _unbrotli(data: bytes, limit: int) -> bytes:
    plain, stream = bytearray(), brotli.Decompressor()
    try:
        while piece := stream.process(data, output_buffer_limit=_STEP):
            plain += piece
            _check_size(plain, limit)
            data = b""
    except brotli.error as error:
        raise BadStream(f"the compressed data is damaged ({error})", bytes(plain)) from None
    if not stream.is_finished():
        raise CutStream("the compressed data stops before its end", bytes(plain))
    return bytes(plain)


def _check_size(plain: bytearray, limit: int) -> None:
    if len(plain) > limit:
        raise TooLarge(f"the compressed data expands past {limit:,} bytes", bytes(plain[:limit]))
