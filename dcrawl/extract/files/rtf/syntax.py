"""RTF's groups, control words and text."""

import codecs
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from dcrawl.enums import BlockerType
from dcrawl.extract.files.reading import DEEPEST, Unreadable, too_deep

_TOKEN = re.compile(
    rb"([{}])|(\\[a-zA-Z]{1,32}(?:-?\d{1,10})?) ?|((?:\\'[0-9a-fA-F]{2})++)|(\\.)|([^\\{}]+)", re.DOTALL
)
_WORD = re.compile(r"([a-zA-Z]+|.)(.*)", re.DOTALL)
_BYTES_A_TOKEN = 10  # of the limit; long files are mostly pictures, each of which is one token


class Word(NamedTuple):
    """A control word or symbol, and its number."""

    name: str
    number: int | None = None


class Group(list["Group | Word | bytes"]):
    """What stands between two braces."""

    __slots__ = ()

    @property
    def is_optional(self) -> bool:
        """Whether a reader that does not know its first word is to pass over it."""
        return bool(self) and self[0] == ("*", None)

    @property
    def name(self) -> str:
        return next((each.name for each in self[self.is_optional :][:1] if isinstance(each, Word)), "")

    def groups(self, *names: str) -> Iterator["Group"]:
        return (each for each in self if isinstance(each, Group) and (not names or each.name in names))

    def numbers(self) -> dict[str, int]:
        return {each.name: each.number or 0 for each in self if isinstance(each, Word)}


def parse(body: bytes, most_bytes: int) -> tuple[Group, bool]:
    """The document's group, and whether more follows its end."""
    open_groups, place, left = [Group()], body.find(b"{\\rtf", 0, 1024), most_bytes // _BYTES_A_TOKEN
    if place < 0:
        raise Unreadable(BlockerType.MALFORMED, "the file does not start as RTF does")
    while token := _TOKEN.match(body, place):
        place, (brace, word, coded, symbol, text) = token.end(), token.groups()
        if (left := left - 1) < 0:
            raise Unreadable(BlockerType.TOO_LARGE, "the RTF file has too many control words to hold in memory")
        if word or symbol:
            found = _word(word or symbol)
            if found.name == "bin":
                place += max(found.number or 0, 0)
            open_groups[-1].append(found)
        elif brace == b"{":
            if len(open_groups) > DEEPEST:
                raise too_deep()
            open_groups[-1].append(group := Group())
            open_groups.append(group)
        elif brace:
            closed = open_groups.pop()
            if len(open_groups) == 1:
                return closed, b"\\" in body[place:]
        elif text := bytes.fromhex(coded.replace(b"\\'", b"").decode()) if coded else text.translate(None, b"\r\n"):
            open_groups[-1].append(text)
    raise Unreadable(BlockerType.MALFORMED, "the RTF file stops before its last group is closed")


@lru_cache(maxsize=4096)
def _word(written: bytes) -> Word:
    name, number = _WORD.findall(written[1:].decode("latin-1"))[0]
    return Word(name, int(number) if number else None)


def codec_named(name: str | None, default: str) -> str:
    try:
        return codecs.lookup(name).name if name else default
    except LookupError:
        return default


class Characters:
    """Text as it arrives: bytes in a code page, and `\\uN`, after which comes a stand-in for older readers."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._bytes = bytearray()
        self.codec = "cp1252"
        self.to_skip = 0

    def __bool__(self) -> bool:
        return bool(self._parts or self._bytes)

    def add_bytes(self, text: bytes) -> None:
        self._bytes += text[self.to_skip :]
        self.to_skip = max(self.to_skip - len(text), 0)

    def add(self, text: str) -> None:
        self._parts += [self._bytes.decode(self.codec, "replace"), text]
        self._bytes.clear()

    def add_unicode(self, number: int, stand_ins: int) -> None:
        self.add(chr(number if 0 < number < 0x110000 else number % 0x10000 or 0xFFFD))
        self.to_skip = stand_ins

    def take(self) -> str:
        self.add("")
        text, self._parts = "".join(self._parts), []
        return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def text_in(group: Group, codec: str, stand_ins: int = 1) -> str:
    """Of a group that has only text, such as a title or a font's name."""
    characters = Characters()
    characters.codec = codec
    for each in group:
        if isinstance(each, bytes):
            characters.add_bytes(each)
        elif isinstance(each, Group):
            characters.add("" if each.is_optional else text_in(each, codec, stand_ins))
        elif each.name == "u":
            characters.add_unicode(each.number or 0, stand_ins)
        elif each.name == "uc":
            stand_ins = max(each.number or 0, 0)
        elif each.name in ("\\", "{", "}"):
            characters.add(each.name)
    return characters.take()
