"""Blocks for what is text already: plain text, CSV, Markdown, and the lines of a PDF's page."""

import re
from collections.abc import Sequence
from typing import overload

from dcrawl.extract.cleaning import clean_file_text, clean_line
from dcrawl.extract.tables import MOST_CELLS, TooManyCells
from dcrawl.extract.text.blocks import BlockKind, TextBlock
from dcrawl.extract.text.html import html_blocks
from dcrawl.protocols.delimited import DelimitedText

TABLE_TYPES = ("text/csv", "text/tab-separated-values")
MARKDOWN = "text/markdown"
_LAID_OUT = re.compile(r"^[ \t]|\t|   ", re.MULTILINE)
_FRONT_MATTER = re.compile(r"---\n(\w[\w -]*:.*?)\n(?:---|\.\.\.)(?:\n|\Z)", re.DOTALL)


def text_blocks(text: str, media_type: str) -> list[TextBlock]:
    """Raises TooManyCells."""
    if media_type in TABLE_TYPES:
        return [grid_block(delimited_rows(text))]
    text = clean_file_text(text)
    if media_type == MARKDOWN:
        return _markdown_blocks(text)
    if media_type == "text/plain" or not text:
        return line_blocks(text)
    return [TextBlock(BlockKind.CODE, text, language=re.sub(r".*\W", "", media_type))]


def delimited_rows(text: str) -> list[list[str]]:
    return [row.cells for row in DelimitedText.detect(text).rows(strict=False)]


def line_blocks(text: str) -> list[TextBlock]:
    """Blocks whose plain text is this text, with all its lines and spaces. Where spaces are layout, they are code."""
    parts = filter(None, clean_file_text(text).split("\n\n"))
    return [TextBlock(BlockKind.CODE if _LAID_OUT.search(part) else BlockKind.PARAGRAPH, part) for part in parts]


def grid_block(rows: Sequence[Sequence[str]]) -> TextBlock:
    """A table of plain cells, in which the first row names the columns. Raises TooManyCells."""
    filled = [cells for row in rows if any(cells := [clean_line(cell) or "" for cell in row])]
    columns = sorted({place for row in filled for place, cell in enumerate(row) if cell})
    if len(columns) * len(filled) > MOST_CELLS:
        raise TooManyCells
    text = "\n".join(["\t".join(row).rstrip("\t") for row in filled])
    return TextBlock(BlockKind.TABLE, text, rows=_GridRows(filled, columns), has_header=True)


class _GridRows(Sequence[list[TextBlock]]):
    """Makes a row's blocks when they are asked for, since a sheet has up to millions of cells."""

    def __init__(self, rows: list[list[str]], columns: list[int]) -> None:
        self._rows, self._columns = rows, columns

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, place: int) -> list[TextBlock]: ...
    @overload
    def __getitem__(self, place: slice) -> "_GridRows": ...
    def __getitem__(self, place: int | slice) -> "list[TextBlock] | _GridRows":
        if isinstance(place, slice):
            return _GridRows(self._rows[place], self._columns)
        row = self._rows[place]
        return [TextBlock(BlockKind.PARAGRAPH, row[column] if column < len(row) else "") for column in self._columns]


def _markdown_blocks(text: str) -> list[TextBlock]:
    from markdown_it import MarkdownIt

    front = _FRONT_MATTER.match(text)
    html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text[front.end() :] if front else text)
    return ([TextBlock(BlockKind.CODE, front[1], language="yaml")] if front else []) + html_blocks(html)[0]
