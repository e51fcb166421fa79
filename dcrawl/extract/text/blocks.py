"""Text blocks: what a page or a file is read into, and what both `text` and Markdown are written from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Self

from dcrawl.extract.cleaning import clean_line

LINE_BREAK = "\0"  # No parser gives this character, and it is not white space.


class BlockKind(Enum):
    """A list or a quotation is no kind of block; its blocks have an `Indent`."""

    HEADING = auto()
    PARAGRAPH = auto()
    CODE = auto()
    FORMULA = auto()
    TABLE = auto()


class Style(Enum):
    """What a `Mark` starts."""

    STRONG = auto()
    EMPHASIS = auto()
    CODE = auto()
    LINK = auto()
    IMAGE = auto()  # It has no content, and no end.
    END = auto()  # of the last style that is open


class Mark(str):
    """Where a style starts or ends. It is an empty string, so that a block's pieces join to its plain text."""

    __slots__ = ("label", "style", "target")
    style: Style
    target: str  # a link's or an image's address, as written
    label: str  # an image's description

    def __new__(cls, style: Style, target: str = "", label: str = "") -> Self:
        mark = str.__new__(cls)
        mark.style, mark.target, mark.label = style, target, label
        return mark


class Verbatim(str):
    """A piece that Markdown has just as the plain text does, such as a formula."""

    __slots__ = ()


STRONG, EMPHASIS, CODE, END = Mark(Style.STRONG), Mark(Style.EMPHASIS), Mark(Style.CODE), Mark(Style.END)
BULLET, QUOTATION = "-", ">"
_HEADING, _PARAGRAPH = BlockKind.HEADING, BlockKind.PARAGRAPH  # Python 3.11 is slow to look these up.


@dataclass(eq=False, slots=True)
class Indent:
    """One list item or one quotation. All the blocks that are in it have the same object."""

    marker: str  # BULLET, QUOTATION, or an item's number as it is shown, such as `5.` or `(b)`


@dataclass(slots=True)
class TextBlock:
    """A heading, a paragraph, some code, a formula or a table."""

    kind: BlockKind
    text: str  # clean and plain; a formula's is TeX. It is empty for a paragraph that has only images.
    pieces: Sequence[str] = ()  # the text before cleaning, with its marks; none if it has no styles
    indents: tuple[Indent, ...] = ()  # from the outermost
    level: int = 0  # of a heading, from 1
    language: str = ""  # of code
    rows: Sequence[Sequence["TextBlock"]] = ()  # of a table: a rectangle of paragraphs of one line
    has_header: bool = False  # whether the first of those rows names the columns


def paragraph(pieces: Sequence[str], indents: tuple[Indent, ...] = (), level: int = 0) -> TextBlock:
    """A heading if it has a level. White space counts as one space; only LINE_BREAK ends a line."""
    text = " ".join("".join(pieces).split())
    if not (text.isascii() and text.isprintable()):
        text = (" " if level else "\n").join(filter(None, map(clean_line, text.split(LINE_BREAK))))
    return TextBlock(_HEADING if level else _PARAGRAPH, text, pieces, indents, level)


def pieces_of(block: TextBlock) -> Iterable[str]:
    return block.pieces or (block.text.replace("\n", LINE_BREAK),)
