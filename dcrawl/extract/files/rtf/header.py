"""What an RTF file states before its text: code pages, fonts, styles and properties."""

from typing import NamedTuple

from striprtf.striprtf import charset_map

from dcrawl.extract.files.bodies import ParagraphRole, role_of
from dcrawl.extract.files.reading import Content, authors_in
from dcrawl.extract.files.rtf.syntax import Group, Word, codec_named, text_in

_CODECS = {"mac": "mac_roman", "pc": "cp437", "pca": "cp850"}
_CHARSETS = charset_map | {0: None, 1: None, 2: "latin-1"}  # the document's own, and that of symbols


class Typeface(NamedTuple):
    """A font's name, and the code page of its bytes."""

    name: str
    codec: str


class RtfHeader:
    """The tables that the text refers to by number."""

    def __init__(self, document: Group) -> None:
        stated = Group(document[:200]).numbers()
        general = next((codec for word, codec in _CODECS.items() if word in stated), "cp1252")
        self.codec = codec_named(f"cp{stated.get('ansicpg')}", general)
        self.default_font = stated.get("deff", 0)
        self.fonts: dict[int, Typeface] = {}
        for font in (each for table in document.groups("fonttbl") for each in _entries(table)):
            self._add_font(font)
        self.styles: dict[int, tuple[ParagraphRole, int]] = {
            numbers["s"]: role_of(text_in(style, self.codec).strip("; "))
            for sheet in document.groups("stylesheet")
            for style in sheet.groups()
            if "s" in (numbers := style.numbers())
        }
        self._about = next(document.groups("info"), Group())

    def _add_font(self, font: Group) -> None:
        numbers = font.numbers()
        charset = numbers.get("fcharset", 0)
        codec = codec_named(_CHARSETS.get(charset), self.codec)
        name = text_in(font, self.codec).strip("; ")
        self.fonts[numbers.get("f", 0)] = Typeface(name, codec_named(f"cp{numbers.get('cpg')}", codec))

    def read_properties(self, content: Content) -> None:
        content.title, content.published = self._property("title"), self._time("creatim")
        content.authors, content.modified = authors_in(self._property("author")), self._time("revtim")
        content.description = self._property("doccomm")

    def _property(self, name: str) -> str | None:
        """It may be there twice, the second time in Unicode."""
        holders = [*(each for pair in self._about.groups("upr") for each in pair.groups("ud")), self._about]
        return next((text_in(each, self.codec) for holder in holders for each in holder.groups(name)), None)

    def _time(self, name: str) -> str | None:
        given = next(self._about.groups(name), Group()).numbers()
        return f"{given['yr']:04}-{given.get('mo', 1):02}-{given.get('dy', 1):02}" if given.get("yr") else None


def _entries(table: Group) -> list[Group]:
    """Fonts have a group each, or follow one another."""
    entries = [each for each in table.groups() if not each.is_optional]
    loose: list[Group] = []
    for each in table:
        if isinstance(each, Word) and each.name == "f":
            loose.append(Group())
        if loose:
            loose[-1].append(each)
    return entries + loose
