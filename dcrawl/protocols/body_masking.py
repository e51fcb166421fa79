"""Masking the secrets in a reply's body, a piece at a time."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain

from dcrawl.masking import Secrets
from dcrawl.spooling.body import PIECE_BYTES, Body

_WIDE_ENCODINGS = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_JSON_START = re.compile(rb'\s*+(?:[{\["]|-?[0-9][0-9.eE+-]*+\s*+\Z)')
# Values, each with what ends it, so that no piece is cut inside one.
_JSON_VALUES = re.compile(
    rb'(?:(?:"(?:[^"\\]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+"|-?[0-9][0-9.eE+-]*+|true|false|null|NaN|-?Infinity)?'
    rb"[\s{}\[\],:]++)*+"
)
_LONGEST_VALUE = 8 * PIECE_BYTES  # JSON with a longer one is masked as plain text.
_END_BYTES = 1 << 16


class _NotJson(Exception):
    pass


def mask_body(secrets: Secrets, body: Body, *, is_whole: bool = True) -> Body:
    """The same object if its bytes show no secret. One that is not whole may end in the middle of one."""
    if not secrets:
        return body
    if encoding := _WIDE_ENCODINGS.get(body.read(0, 2)):
        narrow = Body.joined(_recoded(body.part(2), encoding, "utf-8"))
        if (masked := mask_body(secrets, narrow, is_whole=is_whole)) is not narrow:
            return Body.joined(chain([body.read(0, 2)], _recoded(masked, "utf-8", encoding)))
    if secrets.is_in(body.pieces()):
        try:
            body = Body.joined(_masked_json(secrets, body))
        except _NotJson:
            body = Body.joined(secrets.mask_pieces(body.pieces()))
    if is_whole:
        return body
    end = body.read(cut := max(len(body) - _END_BYTES, 0))
    masked_end = secrets.mask_cut_end(end)
    return body if masked_end == end else Body.joined(chain(body.part(0, cut).pieces(), [masked_end]))


def mask_small_body(secrets: Secrets, body: bytes) -> bytes:
    return bytes(mask_body(secrets, Body(body)))


def _recoded(body: Body, old: str, new: str) -> Iterator[bytes]:
    return (text.encode(new) for text in codecs.iterdecode(body.pieces(), old, errors="replace"))


def _masked_json(secrets: Secrets, body: Body) -> Iterator[bytes]:
    """JSON and JSON Lines stay valid. Raises _NotJson at the first thing that they cannot have."""
    mark = codecs.BOM_UTF8 * body.startswith(codecs.BOM_UTF8)
    body, rest = body.part(len(mark)), b""
    if not _JSON_START.match(body.read(0, PIECE_BYTES)):
        raise _NotJson
    yield mark
    for piece in body.pieces():
        rest += piece
        end = _values_end(rest)
        yield secrets.mask_json_bytes(rest[:end])
        if len(rest := rest[end:]) > _LONGEST_VALUE:
            raise _NotJson
    if _values_end(rest + b" ") <= len(rest):
        raise _NotJson
    yield secrets.mask_json_bytes(rest)


def _values_end(data: bytes) -> int:
    return found.end() if (found := _JSON_VALUES.match(data)) else 0
