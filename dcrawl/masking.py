"""Secrets. A token stands for each one in the job, the state and every output; only a request has the value."""

import html
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain
from typing import Any
from urllib.parse import quote, quote_plus

TOKEN = re.compile(r"~secret\.(\w+)~", re.ASCII | re.IGNORECASE)
MIN_LENGTH = 4
_UNLIKELY_LENGTH = 12  # A shorter word or number may well be part of another by chance.
_TELLING_LENGTH = 8  # characters in a row of a longer secret
_SPELLING = "__"  # in a token, between a secret's name and the number of one of its spellings
_JSON_ATOM = re.compile(rb'"(?:[^"\\]|\\.)*"|-?[0-9][0-9.eE+-]*', re.DOTALL)
_ESCAPES = (rb"%[0-9A-Fa-f]{2}", rb"%25[0-9A-Fa-f]{2}", rb"\\[nrt]", rb"\\u[0-9A-Fa-f]{4}")
_OVERLAP = 1 << 16  # bytes between two pieces, which no spelling of a secret is longer than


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


def _forms_of(character: str) -> bytes:
    """A pattern for a character in any of its escapes: .NET writes + as \\u002B, and PHP writes ' as &#039;."""
    if character.isascii() and character.isalnum():
        return character.encode()
    units = re.sub("(....)", r"\\u\1", character.encode("utf-16-be", errors="replace").hex())
    percent = "".join(f"%{byte:02x}" for byte in character.encode(errors="surrogateescape"))
    written = sorted({*_spellings(character), units, percent}, key=len, reverse=True)
    numeric = [b"&#0*%d;" % ord(character), b"&#x0*%x;" % ord(character)]
    return b"(?i:%s)" % b"|".join([*numeric, *(re.escape(form.encode(errors="surrogateescape")) for form in written)])


def _is_common(value: str) -> bool:
    """Whether it is a word or a number that may well be met by chance."""
    return len(value) < _UNLIKELY_LENGTH and value.isascii() and (value.isalpha() or value.isdigit())


def _pattern_of(value: str) -> bytes:
    """A short word or number is a secret only where it stands by itself: 48213 is no part of 9482130."""
    pattern = b"".join(map(_forms_of, value))
    if not _is_common(value):
        return pattern
    glued = (rb"[A-Za-z]",) if value.isalpha() else (rb"[0-9]", rb"[0-9]\.")
    is_free = b"".join(b"(?<!%s%s)" % (before, pattern) for before in glued)
    after_escape = (b"(?<=%s%s)" % (escape, pattern) for escape in _ESCAPES)
    following = rb"[A-Za-z]" if value.isalpha() else rb"\.?[0-9]"
    return b"%s(?:%s)(?!%s)" % (pattern, b"|".join([is_free, *after_escape]), following)


class Secrets:
    """Some secrets' values by name. It finds them in what servers send, and puts them into requests."""

    def __init__(self, values: Mapping[str, str] | None = None, spared: str = "") -> None:
        """`spared` is a text that is public whatever it contains, such as the name of a host."""
        self._values = dict(values or {})
        self._spared = spared

    def __bool__(self) -> bool:
        return bool(self._values)

    def __or__(self, others: "Secrets") -> "Secrets":
        return Secrets(self._values | others._values, self._spared)

    def only(self, names: Iterable[str], spared: str = "") -> "Secrets":
        return Secrets({name: self._values[name] for name in names if name in self._values}, spared)

    def without(self, others: "Secrets") -> "Secrets":
        return self.only(self._values.keys() - others._values.keys())

    def names_in(self, data: bytes) -> set[str]:
        """Those of the secrets that are in it, and not by chance."""
        found = {match.lastgroup for match in self._pattern.finditer(data)} if self else set()
        return {name for name in found if name and not _is_common(self._values[name])}

    def reveal(self, text: str, escape: Callable[[str], str] = str) -> str:
        """Put the values back. The tokens of other secrets stay."""

        def value(match: re.Match[str]) -> str:
            return escape(self._revealed[match[1]]) if match[1] in self._revealed else match[0]

        return TOKEN.sub(value, text) if self else text

    def reveal_bytes(self, data: bytes) -> bytes:
        return self.reveal(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")

    def has_token(self, text: str) -> bool:
        return bool(self._revealed) and any(name in self._revealed for name in TOKEN.findall(text))

    def mask_bytes(self, data: bytes) -> bytes:
        return self._pattern.sub(_stand_in, data) if self else data

    def is_in(self, pieces: Iterable[bytes]) -> bool:
        return bool(self) and any(not isinstance(part, bytes) and part.lastgroup for part in self._split(pieces))

    def mask_pieces(self, pieces: Iterable[bytes]) -> Iterator[bytes]:
        """What `mask_bytes` makes of them all together."""
        return (part if isinstance(part, bytes) else _stand_in(part) for part in self._split(pieces))

    def mask(self, text: str) -> str:
        return self.mask_bytes(text.encode(errors="surrogatepass")).decode(errors="surrogatepass") if self else text

    def mask_exactly(self, text: str, unescape: Callable[[str], str] = str) -> str:
        """For a text that is to be sent back: a token also says how its secret was spelled, where it can."""
        names = {spelling: name for name, spelling in reversed(self._revealed.items())}

        def stand_in(match: re.Match[bytes]) -> bytes:
            spelling = unescape(match[0].decode(errors="surrogateescape"))
            return token(names.get(spelling, match.lastgroup)).encode() if match.lastgroup else match[0]

        data = text.encode(errors="surrogatepass")
        return self._pattern.sub(stand_in, data).decode(errors="surrogatepass") if self else text

    def mask_host(self, host: str) -> str:
        """A host's name has lost its capitals."""
        return self._in_lower_case.mask(host)

    def mask_fragments(self, text: str) -> str:
        """For a text that was cut out of a reply, perhaps in the middle of a secret."""
        data = self.mask(text).encode(errors="surrogatepass")
        for name, fragment in self._fragments.items():
            pieces, end = [], 0
            for match in fragment.finditer(data):
                if match.start() >= end:
                    pieces += [data[end : match.start()], token(name).encode()]
                end = max(end, match.end(1))
            data = b"".join([*pieces, data[end:]])
        return data.decode(errors="surrogatepass")

    def mask_json(self, text: str) -> str:
        """Valid JSON stays valid: a number that is a secret becomes a string."""
        return (
            self.mask_json_bytes(text.encode(errors="surrogatepass")).decode(errors="surrogatepass") if self else text
        )

    def mask_json_bytes(self, data: bytes) -> bytes:
        return data if self.mask_bytes(data) == data else _JSON_ATOM.sub(self._masked_atom, data)

    def mask_data(self, data: Any) -> Any:
        """Likewise for JSON that is parsed."""
        if isinstance(data, dict):
            return {self.mask_data(name): self.mask_data(value) for name, value in data.items()}
        if isinstance(data, list):
            return [self.mask_data(value) for value in data]
        if isinstance(data, str) or type(data) in (int, float):
            return data if (masked := self.mask(str(data))) == str(data) else masked
        return data

    def mask_cut_end(self, data: bytes) -> bytes:
        """For bytes that may break off in the middle of a secret."""
        for name, spelling in self._revealed.items():
            for length in range(len(spelling) - 1, MIN_LENGTH - 1, -1):
                if data.endswith(start := spelling[:length].encode(errors="surrogateescape")):
                    return data.removesuffix(start) + token(name.partition(_SPELLING)[0]).encode()
        return data

    def _split(self, pieces: Iterable[bytes]) -> Iterator[bytes | re.Match[bytes]]:
        """The matches, and what lies between them. Each is judged with all that stands around it."""
        window, position = b"", 0
        for piece in chain(pieces, [None]):
            window += piece or b""
            end = len(window) if piece is None else len(window) - _OVERLAP
            for match in self._pattern.finditer(window, position) if end > position else ():
                if match.start() >= end:
                    break
                yield window[position : match.start()]
                yield match
                position = match.end()
            yield window[position : (position := max(position, end))]
            cut = max(position - _OVERLAP, 0)
            window, position = window[cut:], position - cut

    def _masked_atom(self, match: re.Match[bytes]) -> bytes:
        atom = match[0]
        if (masked := self.mask_bytes(atom)) == atom:
            return atom
        if not atom.startswith(b'"'):
            return b'"%s"' % masked
        # What looked like a secret may begin in the middle of an escape, so the string is decoded first.
        text = json.loads(atom.decode(errors="surrogateescape"), strict=False)
        return json.dumps(self.mask(text), ensure_ascii=atom.isascii()).encode(errors="surrogateescape")

    @cached_property
    def _revealed(self) -> dict[str, str]:
        """What each token stands for: first the values themselves, and then their other spellings."""
        others = {
            f"{name}{_SPELLING}{number}": spelling
            for name, value in self._values.items()
            for number, spelling in enumerate(sorted(_spellings(value) - {value}))
        }
        return self._values | {name: spelling for name, spelling in others.items() if name not in self._values}

    @cached_property
    def _fragments(self) -> dict[str, re.Pattern[bytes]]:
        """By name, a pattern that finds each telling run of a secret's characters, even those that overlap."""
        patterns = {}
        for name, value in self._values.items():
            if len(value) > _TELLING_LENGTH and not _is_common(value):
                forms = list(map(_forms_of, value))
                runs = {b"".join(forms[start:][:_TELLING_LENGTH]) for start in range(len(value) - _TELLING_LENGTH + 1)}
                patterns[name] = re.compile(b"(?=(%s))" % b"|".join(sorted(runs)))
        return patterns

    @cached_property
    def _in_lower_case(self) -> "Secrets":
        return Secrets({name: value.lower() for name, value in self._values.items()}, self._spared)

    @cached_property
    def _pattern(self) -> re.Pattern[bytes]:
        """Only a secret's group has a name. The others match what must stay as it is."""
        longest_first = sorted(self._values, key=lambda name: -len(self._values[name]))
        secrets = [b"(?P<%s>%s)" % (name.encode(), _pattern_of(self._values[name])) for name in longest_first]
        is_at_risk = any(value in self._spared and value != self._spared for value in self._values.values())
        spared = [re.escape(self._spared.encode())] if is_at_risk else []
        return re.compile(b"|".join([rb"~secret\.\w+~", *spared, *secrets]))


NO_SECRETS = Secrets()


def _stand_in(match: re.Match[bytes]) -> bytes:
    return token(match.lastgroup).encode() if match.lastgroup else match[0]
