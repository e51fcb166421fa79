"""Secrets. A token stands for each one everywhere but on the wire, so nothing downstream can leak it."""

import html
import json
import re
from collections.abc import Callable, Mapping
from urllib.parse import quote, quote_plus

TOKEN = re.compile(r"~secret\.(\w+)~", re.ASCII | re.IGNORECASE)
MIN_LENGTH = 4


def token(name: str) -> str:
    """The stand-in for a secret. Its characters pass unchanged through URLs, JSON and HTML."""
    return f"~secret.{name}~"


def in_url(value: str) -> str:
    return quote(value, safe="", errors="surrogateescape")


def escaper_for(content_type: str) -> Callable[[str], str]:
    """How a secret is written inside a request's body."""
    if "json" in content_type.lower():
        return lambda value: json.dumps(value)[1:-1]
    return in_url if "urlencoded" in content_type.lower() else str


def _spellings(value: str) -> set[str]:
    """The forms in which a server may echo a value."""
    encoded = {in_url(value), quote(value, errors="surrogateescape"), quote_plus(value, errors="surrogateescape")}
    lower_hex = {re.sub(r"%[0-9A-F]{2}", lambda match: match[0].lower(), form) for form in encoded}
    twice = {quote(form, safe="") for form in encoded}
    in_json = json.dumps(value)[1:-1]
    return {value, *encoded, *lower_hex, *twice, in_json, in_json.replace("/", "\\/"), html.escape(value)}


def _in_any_escapes(value: str) -> bytes:
    """A pattern for a value in which each sign may be escaped in its own way, as .NET writes + as \\u002B."""

    def forms(character: str) -> bytes:
        if character.isascii() and character.isalnum():
            return character.encode()
        units = character.encode("utf-16-be", errors="replace").hex()
        numeric = [re.sub("(....)", r"\\u\1", units), f"&#{ord(character)};", f"&#x{ord(character):x};"]
        percent = "".join(f"%{byte:02x}" for byte in character.encode(errors="surrogateescape"))
        written = sorted({*_spellings(character), *numeric, percent}, key=len, reverse=True)
        return b"(?i:%s)" % b"|".join(re.escape(form.encode(errors="surrogateescape")) for form in written)

    return b"".join(map(forms, value))


class Secrets:
    def __init__(self, values: Mapping[str, str] | None = None) -> None:
        self._values = dict(values or {})
        self._tokens = {
            spelling.encode(errors="surrogateescape"): token(name).encode()
            for name, value in self._values.items()
            for spelling in _spellings(value)
        }
        longest_first = sorted(self._values, key=lambda name: -len(self._values[name]))
        self._pattern = re.compile(
            b"|".join(b"(?P<%s>%s)" % (name.encode(), _in_any_escapes(self._values[name])) for name in longest_first)
        )

    def __bool__(self) -> bool:
        return bool(self._values)

    def mask_bytes(self, data: bytes) -> bytes:
        return self._pattern.sub(lambda match: token(match.lastgroup or "").encode(), data) if self else data

    def mask_tail(self, data: bytes) -> bytes:
        """Mask data that was cut short, perhaps in the middle of a secret."""
        data = self.mask_bytes(data)
        for spelling, stand_in in self._tokens.items():
            for length in range(len(spelling) - 1, MIN_LENGTH - 1, -1):
                if data.endswith(spelling[:length]):
                    return data[:-length] + stand_in
        return data

    def mask(self, text: str) -> str:
        return self.mask_bytes(text.encode(errors="replace")).decode(errors="replace") if self else text

    def has_token(self, text: str) -> bool:
        return any(name in self._values for name in TOKEN.findall(text))

    def reveal(self, text: str, names: frozenset[str] | None = None, escape: Callable[[str], str] = str) -> str:
        """Put back the values of the named secrets, or of all."""

        def value(match: re.Match[str]) -> str:
            known = match[1] in self._values and (names is None or match[1] in names)
            return escape(self._values[match[1]]) if known else match[0]

        return TOKEN.sub(value, text) if self else text
