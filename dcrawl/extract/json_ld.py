"""JSON-LD as pages really have it: wrapped in comments or CDATA, ended like a statement, or several values in a row."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from selectolax.lexbor import LexborHTMLParser

_JS_COMMENT = r"/\*.*?(?:\*/|\Z)|//[^\n]*"
# An HTML comment that starts with a value wraps it; any other says something else.
_BETWEEN_VALUES = re.compile(
    r"(?:[\s;,\ufeff]|<!--(?!\s*(?:[{\[]|//|/\*|<!)).*?(?:-->|\Z)|<!--|--!?>|(?://\s*)?<!\[CDATA\[|\]\]>|"
    rf"{_JS_COMMENT})*+",
    re.DOTALL,
)
_STRING = r'("(?:[^"\\]|\\.)*+"?)'
_COMMENT = re.compile(rf"{_STRING}|{_JS_COMMENT}", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*[}}\]])", re.DOTALL)
_DECODER = json.JSONDecoder(strict=False)


def json_ld_in(tree: LexborHTMLParser) -> list[dict[str, Any]]:
    """The top-level objects of all a page's scripts. One that is broken costs only itself."""
    return json_ld_of(script.text() for script in tree.css('script[type*="application/ld+json" i]'))


def json_ld_of(scripts: Iterable[str]) -> list[dict[str, Any]]:
    values = (value for script in scripts for value in _values(script))
    things = (thing for value in values for thing in (value if isinstance(value, list) else [value]))
    return [thing for thing in things if isinstance(thing, dict) and thing]


def _values(text: str) -> Iterator[Any]:
    at, is_mended = 0, False
    while (at := _start_of_value(text, at)) < len(text):
        try:
            value, at = _DECODER.raw_decode(text, at)
        except (ValueError, RecursionError):
            if is_mended:
                return
            text, at, is_mended = _LAST_COMMA.sub(r"\1", _COMMENT.sub(r"\1", text[at:])), 0, True
        else:
            yield value


def _start_of_value(text: str, at: int) -> int:
    filler = _BETWEEN_VALUES.match(text, at)
    return filler.end() if filler else at
