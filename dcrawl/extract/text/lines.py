"""The inline content of HTML: what lies between two blocks' edges."""

import re
from collections.abc import Callable
from functools import partial

from selectolax.lexbor import LexborNode

from dcrawl.extract.text import notation
from dcrawl.extract.text.blocks import CODE, EMPHASIS, END, LINE_BREAK, STRONG, Mark, Style, Verbatim
from dcrawl.extract.text.elements import PERMALINK_SIGNS, Attributes, Purpose

Closer = Callable[[], object]

_STYLES = {
    "b": STRONG,
    "strong": STRONG,
    "em": EMPHASIS,
    "i": EMPHASIS,
    "code": CODE,
    "kbd": CODE,
    "samp": CODE,
    "tt": CODE,
}
_TELLING_TAGS = frozenset({"button", "label", "time", "small", "cite", "strong", "b", "em", "img"})
_APART = frozenset({"button", "label", "time"})
_MOST_NAMES, _MOST_STYLES = 4, 16
_STRIKE = Verbatim("~~")
_RAISED_STYLE = re.compile(r"vertical-align\s*:\s*(super|sub)\b")


def nothing() -> None:
    """Closes an element that needs no closing."""


class Line:
    """Gathers the pieces of the block that is being read. Styles that are open go on into the next block."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.last = ""  # the block's last piece of text; empty while it has none
        self.has_image = False
        self.links = self.linked = 0
        self.names: list[str] = []
        self.in_cell = False
        self._marks: list[Mark] = []
        self._last_target: str | None = None  # of the style that ended last, if that was a link
        self._open_links = self._open_code = 0

    def restart(self) -> None:
        self.pieces, self.last, self.has_image = list(self._marks), "", False
        self.links, self.linked, self.names = self._open_links, 0, []

    def add(self, text: str) -> None:
        if self.last or not text.isspace():
            self.pieces.append(text)
            self.last = text
            if self._open_links:
                self.linked += len(text.strip())

    @property
    def ends_in_break(self) -> bool:
        return next((piece for piece in reversed(self.pieces) if piece.strip()), "") == LINE_BREAK

    def open(self, node: LexborNode, tag: str, attributes: Attributes, purpose: Purpose | None) -> Closer | None:
        """What is to be done at the element's end; None if its content is not to be read."""
        classes = attributes.get("class")
        if len(self.names) < _MOST_NAMES and (classes or tag in _TELLING_TAGS):
            self.names.append(f"{tag} {classes}" if classes else tag)
        if purpose is Purpose.SPOKEN:
            self._spoken(node)
            return None
        if self.last[-1:].isalnum() and not self._open_code and self._stands_apart(node, tag, classes):
            self.add(" ")
        if tag == "a" and (target := attributes.get("href")) is not None:
            if "#" in target and node.text(strip=True) in PERMALINK_SIGNS:
                return None
            if self.last[-1:].isalnum() and self.pieces[-1] is END and self._last_target not in (None, target):
                self.add(" ")
            self.links += 1
            return self._styled(Mark(Style.LINK, target))
        if purpose is Purpose.STRUCK or tag in ("del", "s", "strike"):
            return partial(self._enclose, self.pieces, len(self.pieces), _STRIKE, _STRIKE)
        if "style" in attributes and (shifted := _RAISED_STYLE.search(attributes["style"] or "")):
            tag = shifted[1][:3]
        if (style := _STYLES.get(tag)) is not None:  # A mark is an empty string.
            return self._styled(style)
        match tag:
            case "sup" | "sub":
                return partial(self._shift, self.pieces, len(self.pieces), self.last, node, tag)
            case "q":
                return partial(self._enclose, self.pieces, len(self.pieces), "“", "”")
            case "rt":
                return partial(self._enclose, self.pieces, len(self.pieces), "(", ")")
            case "img":
                self._image(attributes)
                return None
        return nothing

    def _stands_apart(self, node: LexborNode, tag: str, classes: str | None) -> bool:
        """Style sheets part two elements that touch, as in `<span>12</span><span>Reviews</span>`; editors cut words."""
        before = node.prev
        if before is None or not before.is_element_node or tag in ("sup", "sub"):
            return False
        if tag in _APART or before.tag in _APART:
            return True
        last, first = self.last[-1], node.text()[:1]
        is_named = len(classes or "") > 3 and classes != before.attributes.get("class")
        has_digit = first.isdigit() or (last.isdigit() and first.isalpha())
        return (last.islower() and first.isupper()) or (is_named and has_digit)

    def _spoken(self, node: LexborNode) -> None:
        """Such text is mostly an aside, but it may be the only form of a number, or of a tick in a table."""
        text = node.text()
        if (self.in_cell and not self.last) or any(map(str.isdigit, text)):
            self.add(f" {text} ")

    def _styled(self, mark: Mark) -> Closer:
        if len(self._marks) >= _MOST_STYLES:
            return nothing
        self._marks.append(mark)
        self.pieces.append(mark)
        self._open_links += mark.style is Style.LINK
        self._open_code += mark is CODE
        return self._end_style

    def _end_style(self) -> None:
        mark = self._marks.pop()
        self.pieces.append(END)
        self._last_target = mark.target if mark.style is Style.LINK and not self._open_code else None
        self._open_links -= mark.style is Style.LINK
        self._open_code -= mark is CODE
        if mark.style is Style.LINK and not (self.last or self.has_image):
            self.links = self._open_links

    def _image(self, attributes: Attributes) -> None:
        label, source = attributes.get("alt") or "", attributes.get("src") or ""
        if not source or source.startswith("data:"):
            source = attributes.get("data-src") or attributes.get("data-lazy-src") or ""
        if "emoji" in (attributes.get("class") or "") or (self.in_cell and not self.last and 0 < len(label) < 30):
            self.add(f"{label} " if self.in_cell else label)
        elif source and attributes.get("width") not in ("0", "1"):
            self.pieces.append(Mark(Style.IMAGE, source, label))
            self.has_image = True

    def _enclose(self, pieces: list[str], start: int, opening: str, closing: str) -> None:
        start = start if pieces is self.pieces else 0  # The element may have begun in an earlier block.
        text = "".join(self.pieces[start:])
        if inner := text.strip():
            before, _, after = text.partition(inner)
            self.pieces[start:] = [before, opening, inner, closing, after, *self._unpaired(start)]
            self.last = after or closing

    def _shift(self, pieces: list[str], start: int, before: str, node: LexborNode, tag: str) -> None:
        text = "".join(pieces[start:])
        if pieces is not self.pieces or not text.strip() or (not before.strip() and len(text) > 20):
            return  # Writers also use these elements for small print.
        after = ((following := node.next) and following.text()[:1]) or ""
        link = next((each for each in pieces[start:] if isinstance(each, Mark) and each.style is Style.LINK), None)
        outer = pieces[start - 1] if start else None
        if link is not None or (isinstance(outer, Mark) and outer.target.startswith("#")):  # a note's number
            written = text.strip() if text.strip()[0] in "[(" else f"[{text.strip()}]"
        else:
            written = notation.raised(text, before, after) if tag == "sup" else notation.lowered(text, after)
        pieces[start:] = [written] if link is None else [link, written, END]
        self.last = written

    def _unpaired(self, start: int) -> list[str]:
        """The marks from a place on that open or end a style which reaches further."""
        kept: list[str] = []
        for piece in self.pieces[start:]:
            if piece is END and kept and kept[-1] is not END:
                kept.pop()
            elif isinstance(piece, Mark) and piece.style is not Style.IMAGE:
                kept.append(piece)
        return kept
