"""A report as a tree of blocks, from which each of its forms is written. All text in it is only text."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

Style = Literal["strong", "em", "code", "mark", "flag"]  # The last two are a quote in its sentence, and a warning.
Kind = Literal["heading", "paragraph", "code", "rule", "quote", "list", "item", "table", "row", "cell", "group"]


@dataclass(frozen=True, eq=False)
class Piece:
    """A run of text in one style, or one citation."""

    text: str
    styles: tuple[Style, ...] = ()
    cites: int | None = None
    url: str | None = None  # a source's, on the web; an answer has no links


@dataclass(eq=False)
class Node:
    """A heading, paragraph, code or cell has pieces, and any other has children. A table's first row is its head."""

    kind: Kind
    pieces: list[Piece] = field(default_factory=list)
    children: list["Node"] = field(default_factory=list)
    number: int | None = None  # a heading's level, or where a numbered list starts
    role: str = ""  # its classes in the style sheet; for a cell, how it is aligned; for code, its language
    anchor: str | None = None

    @property
    def text(self) -> str:
        return "".join(piece.text for piece in self.pieces)

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def citations(self) -> list[int]:
        return [piece.cites for block in self.walk() for piece in block.pieces if piece.cites is not None]


def citation(number: int) -> Piece:
    return Piece(f"[{number}]", cites=number)


def claim_anchor(number: int) -> str:
    return f"claim-{number}"
