"""The JSON in a script or an attribute."""

import json
import math
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

_DECODER = json.JSONDecoder(
    strict=False,  # Pages put line breaks in their strings.
    parse_constant=lambda _: None,
    parse_float=lambda text: number if math.isfinite(number := float(text)) else None,
)
_WRAPPING = re.compile(r"(?:\s|<!--|(?://|/\*)?\s*<!\[CDATA\[(?:\s*\*/)?)*")
_GIVEN = re.compile(r"""(?:(?<![\w$])([\w$]+)(?:["']\])?\s*=\s*|[(,]\s*)(?:(?=[{\[])|JSON\.parse\(\s*(?=["']))""")
_STRING = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'""", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:x([\da-fA-F]{2})|u([\da-fA-F]{4})|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "\n": ""}


@lru_cache(maxsize=8)  # Several fields read one script.
def documents_in(text: str) -> list[Any]:
    """The text as JSON. Failing that, each value that it assigns or passes on, and last those by their variables."""
    start = wrapping.end() if (wrapping := _WRAPPING.match(text)) else 0
    with suppress(ValueError, RecursionError):
        document, end = _DECODER.raw_decode(text, start)
        if isinstance(document, dict | list) or not text[end:].strip():
            return [document]
    documents, named = [], {}
    while given := _GIVEN.search(text, start):
        start = given.end()
        with suppress(ValueError, RecursionError):
            document, start = _value_at(text, start)
            documents.append(document)
            if given[1]:
                named[given[1]] = document
    return [*documents, named] if named else documents


def _value_at(text: str, start: int) -> tuple[Any, int]:
    if quoted := _STRING.match(text, start):
        return _DECODER.decode(_unquoted(quoted[0])), quoted.end()
    return _DECODER.raw_decode(text, start)


def _unquoted(literal: str) -> str:
    def character(escape: re.Match[str]) -> str:
        return _ESCAPED.get(escape[3], escape[3]) if escape[3] else chr(int(escape[1] or escape[2], 16))

    return _ESCAPE.sub(character, literal[1:-1]).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
