"""The JSON in a script or an attribute, also where it is written as a JavaScript literal. Nothing is evaluated."""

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
_STRING = r""""(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?"""  # One that is not closed ends with its line.
_COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_GIVEN = re.compile(
    r"""(?P<given>(?:(?:(?<![\w$])(?P<name>[\w$]++)|\[["'](?P<key>[\w$]++)["']\])\s*+=|[(,]|\|\|)\s*+"""
    rf"""(?:(?=[{{\[])|JSON\.parse\(\s*(?=["'])))|{_STRING}|{_COMMENT}""",
    re.DOTALL,
)
_TOKEN = re.compile(rf"(?:\s|{_COMMENT})*+({_STRING}|`(?:[^`\\]|\\.)*+`?|[\w$.!+-]+|.)", re.DOTALL)
_QUOTED = re.compile(rf"""(?:{_STRING})(?<=["'])""", re.DOTALL)
_LIKE_JSON = re.compile(r'[\[{\s]++"')
_ESCAPE = re.compile(r"\\(?:x([\da-fA-F]{2})|u([\da-fA-F]{4})|u\{([\da-fA-F]{1,5})\}|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", "\n": ""}
_MINIFIED = {"!0": "true", "!1": "false"}
_CLOSING = {"{": "}", "[": "]", "(": ")"}


@lru_cache(maxsize=8)  # Several fields read one script.
def documents_in(text: str) -> list[Any]:
    """The text as one value. Failing that, each that it assigns or passes on, and last those by their variables."""
    start = wrapping.end() if (wrapping := _WRAPPING.match(text)) else 0
    documents, named = [], {}
    with suppress(ValueError, RecursionError):  # After a bracket that is never closed, nothing is certain.
        if text.startswith(("{", "["), start):
            return [_value_at(text, start)[0]]
        while found := _GIVEN.search(text, start):
            start = found.end()
            if found["given"]:
                document, start = _value_at(text, start)
                documents.append(document)
                if name := found["name"] or found["key"]:
                    named[name] = document
    return [*documents, named] if named else documents


def _value_at(text: str, start: int) -> tuple[Any, int]:
    if quoted := _QUOTED.match(text, start):
        return next(iter(documents_in(_unquoted(quoted[0]))), None), quoted.end()
    if not start or _LIKE_JSON.match(text, start):
        with suppress(ValueError):
            value, length = _DECODER.raw_decode(text[start:])  # A failure counts all the lines before it.
            return value, start + length
    return _literal(text, start + 1, text[start])


def _literal(text: str, at: int, opening: str) -> tuple[Any, int]:
    """What a bracket holds, and where it has ended. A member that is no plain value, such as a call, is null."""
    members: list[list[Any]] = [[]]  # each one's tokens, with what brackets hold as a tuple of one
    while True:
        if not (found := _TOKEN.match(text, at)):
            raise ValueError("a bracket is not closed")
        token, at = found[1], found.end()
        if token == _CLOSING.get(opening):
            break
        if token in _CLOSING:
            inner, at = _literal(text, at, token)
            members[-1].append((inner,))
        elif token == ",":
            members.append([])
        else:
            members[-1].append(token)
    if opening == "{":
        pairs = (member for member in members if member[1:2] == [":"] and isinstance(member[0], str))
        return {_unquoted(key) if _QUOTED.fullmatch(key) else key: _plain(rest) for key, _, *rest in pairs}, at
    return [_plain(member) for member in (members if members[-1] else members[:-1])] if opening == "[" else None, at


def _plain(tokens: list[Any]) -> Any:
    match tokens:
        case [(inner,)]:
            return inner
        case [token] if _QUOTED.fullmatch(token):
            return _unquoted(token)
        case [token]:
            with suppress(ValueError):
                return _DECODER.decode(_MINIFIED.get(token) or re.sub(r"^(-?)\.", r"\g<1>0.", token))
    return None


def _unquoted(literal: str) -> str:
    def character(escape: re.Match[str]) -> str:
        code = escape[1] or escape[2] or escape[3]
        return chr(int(code, 16)) if code else _ESCAPED.get(escape[4], escape[4])

    return _ESCAPE.sub(character, literal[1:-1]).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
