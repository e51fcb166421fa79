"""The inline content of HTML: what lies between two blocks' edges."""

import re
from collections.abc import Callable
from functools import lru_cache, partial

from selectolax.lexbor import LexborNode

from dcrawl.extract.text import notation
from dcrawl.extract.text.blocks import CODE, EMPHASIS, END, LINE_BREAK, STRONG, Mark, Style, Verbatim
from dcrawl.extract.text.elements import PERMALINK_SIGNS, Attributes, Purpose
from dcrawl.extract.text.icons import icon_meaning, is_said_beside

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
_STRUCK_TAGS = frozenset({"del", "s", "strike"})
_MOST_NAMES, _MOST_STYLES = 4, 16
_SHIFTS = {Purpose.RAISED: "sup", Purpose.LOWERED: "sub"}
_OPERATORS, _SLASHES = frozenset("+-−/"), ("/", "⁄")
_NOTE_NUMBER = re.compile(r"[0-9]{1,3}")
_LONGEST_SIGN = 3  # characters of that, or of a permalink
_BLOCK_STYLE = re.compile(r"display\s*:\s*(?:block|flex)|(?:^|\s)(?:d-)?block(?:\s|$)")
_STRIKE = Verbatim("~~")
_BLANK = f" \t\n\xa0{LINE_BREAK}"
_RAISED_STYLE = re.compile(r"vertical-align\s*:\s*(super|sub)\b")
_SPOKEN, _STRUCK, _LINK = Purpose.SPOKEN, Purpose.STRUCK, Style.LINK  # Python 3.11 is slow to look these up.


@lru_cache(maxsize=4096)
def _is_block(classes: str | None, style: str | None) -> bool:
    return bool(_BLOCK_STYLE.search(f"{classes} {style}"))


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
        self._open_links = self._open_code = self._open_shifts = self._open_quotes = 0
        self._struck_from: int | None = None  # the place among the pieces
        self._is_denominator = False

    def restart(self) -> None:
        self.pieces, self.last, self.has_image = list(self._marks), "", False
        self.links, self.linked, self.names = self._open_links, 0, []
        if self._struck_from is not None:
            self._struck_from = 0

    def finish(self) -> list[str]:
        """The block's pieces. Text that is struck across several blocks is marked in each."""
        if self._struck_from is not None:
            self._enclose(self.pieces, self._struck_from, _STRIKE, _STRIKE)
        return self.pieces

    def strike(self) -> Closer:
        if self._struck_from is not None:
            return nothing
        self._struck_from = len(self.pieces)
        return self._end_strike

    def _end_strike(self) -> None:
        self.finish()
        self._struck_from = None

    def add(self, text: str) -> None:
        if self.last or not text.isspace():
            self.pieces.append(text)
            self.last = text
            if self._open_links:
                self.linked += len(text.strip())

    @property
    def ends_in_break(self) -> bool:
        return bool(self.last) and next((piece for piece in reversed(self.pieces) if piece.strip()), "") == LINE_BREAK

    def open(self, node: LexborNode, tag: str, attributes: Attributes, purpose: Purpose | None) -> Closer | None:
        """What is to be done at the element's end; None if its content is not to be read."""
        classes = attributes.get("class")
        if (classes or tag in _TELLING_TAGS) and len(self.names) < _MOST_NAMES:
            self.names.append(f"{tag} {classes}" if classes else tag)
        if purpose is _SPOKEN:
            self._spoken(node)
            return None
        if purpose and tag == "span":
            tag = _SHIFTS.get(purpose, tag)
        if self.last and self.last[-1].isalnum() and not self._open_code and self._stands_apart(node, tag, classes):
            self.add(" ")
        if tag == "a" and (target := attributes.get("href")) is not None:
            return self._link(node, target)
        if purpose is _STRUCK or tag in _STRUCK_TAGS:
            return self.strike()
        if self.in_cell and not self.last and tag in ("i", "span") and (meaning := icon_meaning(node)):
            self.add(meaning)
        if "style" in attributes and (shifted := _RAISED_STYLE.search(attributes["style"] or "")):
            tag = shifted[1][:3]
        if (style := _STYLES.get(tag)) is not None:  # A mark is an empty string.
            return self._styled(style)
        match tag:
            case "sup" | "sub":
                self._open_shifts += 1
                return partial(self._shift, self.pieces, len(self.pieces), self.last, node, tag)
            case "q" | "rt" if self._open_quotes < _MOST_STYLES:
                self._open_quotes += 1
                return partial(self._end_quote, self.pieces, len(self.pieces), "“”" if tag == "q" else "()")
            case "img":
                self._image(node, attributes)
                return None
            case "span" if attributes and _is_block(classes, attributes.get("style")):
                self.add(" ")
                return partial(self.add, " ")
        return nothing

    def _link(self, node: LexborNode, target: str) -> Closer | None:
        if "#" in target and len(text := node.text(strip=True)) <= _LONGEST_SIGN:
            if text in PERMALINK_SIGNS and not self._open_code and node.css_first("code") is None:
                return None
            # A note's number, which a style sheet raises.
            touches = node.prev is not None and node.prev.is_text_node and self.last[-1:].strip("([ \n\t\xa0#")
            if (
                touches
                and target[0] == "#"
                and _NOTE_NUMBER.fullmatch(text)
                and not self._open_code
                and not self._open_shifts
            ):
                self.links += 1
                close = self._styled(Mark(_LINK, target))
                self.add(f"[{text}]")
                close()
                return None
        if self.last and self.pieces[-1] is END and self.last[-1].isalnum() and self._last_target not in (None, target):
            self.add(" ")
        self.links += 1
        return self._styled(Mark(_LINK, target))

    def _stands_apart(self, node: LexborNode, tag: str, classes: str | None) -> bool:
        """Style sheets part two elements that touch, as in `<span>12</span><span>Reviews</span>`; editors cut words."""
        before = node.prev
        if before is None or not before.is_element_node or tag in ("sup", "sub"):
            return False
        if tag in _APART or before.tag in _APART:
            return True
        last, first = self.last[-1], _first_character(node)
        is_named = len(classes or "") > 3 and classes != before.attributes.get("class")
        has_digit = first.isdigit() or (last.isdigit() and first.isalpha())
        return (last.islower() and first.isupper()) or (is_named and has_digit)

    def _spoken(self, node: LexborNode) -> None:
        """Such text is mostly an aside, but it may be the only form of a number, or of a tick in a table."""
        text = node.text()
        if self.last and text.strip() in _OPERATORS:  # as in a fraction that is stacked
            self.add(text)
        elif (self.in_cell and not self.last) or any(map(str.isdigit, text)):
            self.add(f" {text} ")

    def _styled(self, mark: Mark) -> Closer:
        if len(self._marks) >= _MOST_STYLES:
            return nothing
        self._marks.append(mark)
        self.pieces.append(mark)
        if mark is CODE:
            self._open_code += 1
        elif mark.style is _LINK:
            self._open_links += 1
        return self._end_style

    def _end_style(self) -> None:
        mark = self._marks.pop()
        self.pieces.append(END)
        self._last_target = None
        if mark is CODE:
            self._open_code -= 1
        elif mark.style is _LINK:
            self._open_links -= 1
            if not self._open_code:
                self._last_target = mark.target
            if not (self.last or self.has_image):
                self.links = self._open_links

    def _image(self, node: LexborNode, attributes: Attributes) -> None:
        label, source = attributes.get("alt") or "", attributes.get("src") or ""
        if not source or source.startswith("data:"):
            source = attributes.get("data-src") or attributes.get("data-lazy-src") or ""
        is_value = self.in_cell and not self.last and 0 < len(label) < 30 and not is_said_beside(node, label)
        if "emoji" in (attributes.get("class") or "") or is_value:
            self.add(f"{label} " if self.in_cell else label)
        elif source and attributes.get("width") not in ("0", "1"):
            self.pieces.append(Mark(Style.IMAGE, source, label))
            self.has_image = True

    def _end_quote(self, pieces: list[str], start: int, signs: str) -> None:
        self._open_quotes -= 1
        self._enclose(pieces, start, signs[0], signs[1])

    def _enclose(self, pieces: list[str], start: int, opening: str, closing: str) -> None:
        start = start if pieces is self.pieces else 0  # The element may have begun in an earlier block.
        inner = self.pieces[start:]
        text = "".join(inner)
        if text.strip(_BLANK):
            written = [place for place, piece in enumerate(inner) if piece.strip(_BLANK)]
            first, last = written[0], written[-1]
            inner = [piece if first <= place <= last or not piece else "" for place, piece in enumerate(inner)]
            for place, strip in ((first, str.lstrip), (last, str.rstrip)):
                inner[place] = strip(inner[place]) if type(inner[place]) is str else inner[place]
            before, _, after = text.partition(text.strip(_BLANK))
            before, after = before or " " * text[0].isspace(), after or " " * text[-1].isspace()
            self.pieces[start:] = [before, opening, *inner, closing, after]
            self.last = after or closing

    def _shift(self, pieces: list[str], start: int, before: str, node: LexborNode, tag: str) -> None:
        self._open_shifts -= 1
        is_denominator, self._is_denominator = self._is_denominator, False
        text = "".join(pieces[start:])
        if pieces is not self.pieces or not text.strip() or (not before.strip() and len(text) > 20):
            return  # Writers also use these elements for small print.
        after = ((following := node.next) and following.text()[:1]) or ""
        link = next((each for each in pieces[start:] if isinstance(each, Mark) and each.style is _LINK), None)
        outer = pieces[start - 1] if start else None
        if link is not None or (isinstance(outer, Mark) and outer.target.startswith("#")):  # a note's number
            written = text.strip() if text.strip()[0] in "[(" else f"[{text.strip()}]"
        elif is_denominator:
            written = text
        elif tag == "sup" and text.isdigit() and _is_over_denominator(node):
            written, self._is_denominator = " " * before[-1:].isdigit() + text, True
        else:
            written = notation.raised(text, before, after) if tag == "sup" else notation.lowered(text, after)
        pieces[start:] = [written] if link is None else [link, written, END]
        self.last = written


def _first_character(node: LexborNode) -> str:
    for each in node.traverse(include_text=True):
        if text := each.text_content:
            return text[0]
    return ""


def _is_over_denominator(raised: LexborNode) -> bool:
    """As in `5<sup>1</sup>/<sub>2</sub>`, which is no power."""
    slash = raised.next
    lowered = slash and slash.next
    return bool(slash and lowered and slash.text() in _SLASHES and lowered.tag == "sub" and lowered.text().isdigit())
