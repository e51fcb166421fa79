"""An HTML table, once its cells have been read: a grid of values, or only a way to lay out the page."""

from dataclasses import dataclass, field
from typing import NamedTuple

from dcrawl.extract.tables import Cell, FoundTable, resolve_spans, table
from dcrawl.extract.text.blocks import BlockKind, TextBlock
from dcrawl.extract.text.grids import cell_of

_LONGEST_VALUE = 1500  # characters in a cell of a table that has no header cells
_MOST_BLOCKS = 8  # likewise


class OpenCell(NamedTuple):
    """A cell, with the places of its blocks."""

    start: int
    end: int
    columns: int
    rows: int  # 0 for all that follow
    is_header: bool


@dataclass(slots=True)
class OpenTable:
    """What is known of a table while it is read."""

    is_presentation: bool
    is_native: bool = True  # else only the roles of its elements make it a table
    in_cell: bool = False
    groups: list[tuple[str, list[list[OpenCell]]]] = field(default_factory=list)  # each one's tag and rows
    caption: range = range(0)
    has_table: bool = False

    @property
    def rows(self) -> list[list[OpenCell]]:
        return [row for _, rows in self.groups for row in rows]

    @property
    def has_header(self) -> bool:
        tag, rows = next((group for group in self.groups if group[1]), ("", [[]]))
        return tag == "thead" or all(cell.is_header or cell.start == cell.end for cell in rows[0])

    def holds_values(self, blocks: list[TextBlock]) -> bool:
        rows = self.rows
        cells = [cell for row in rows for cell in row]
        widest = max((sum(cell.start < cell.end for cell in row) for row in rows), default=0)
        if self.is_presentation or widest < 2 or (len(rows) == 1 and any(cell.end - cell.start > 1 for cell in cells)):
            return False
        if len(rows) > 1 and (self.caption or sum(cell.is_header for cell in cells) > 1):
            return all(cell.end - cell.start < 8 * _MOST_BLOCKS for cell in cells)
        if len(rows) > 2 and not self.has_table and all(cell.end - cell.start <= 1 for row in rows[1:] for cell in row):
            cells = [cell for row in rows[1:] for cell in row]  # The first row may name its columns with headings.
            if any(cell.end - cell.start > _MOST_BLOCKS for cell in rows[0]):
                return False
        return not self.has_table and all(_is_value(blocks[cell.start : cell.end]) for cell in cells)

    def holds_all(self, count: int) -> bool:
        """Whether its cells and caption have so many blocks. HTML's own tables can have none elsewhere."""
        return self.is_native or count == len(self.caption) + sum(c.end - c.start for row in self.rows for c in row)

    def cells(self, blocks: list[TextBlock]) -> list[list[Cell[TextBlock]]]:
        return [
            [Cell(cell_of(blocks[cell.start : cell.end]), cell.columns, min(cell.rows or left, left)) for cell in row]
            for _, rows in sorted(self.groups, key=lambda group: group[0] == "tfoot")
            for left, row in zip(range(len(rows), 0, -1), rows, strict=True)
        ]

    def as_found(self, blocks: list[TextBlock]) -> list[FoundTable]:
        texts = [[Cell(cell.content.text, cell.columns, cell.rows) for cell in row] for row in self.cells(blocks)]
        return table(resolve_spans(texts, ""), " ".join(blocks[place].text for place in self.caption))


def _is_value(blocks: list[TextBlock]) -> bool:
    if len(blocks) > _MOST_BLOCKS or sum(len(block.text) for block in blocks) > _LONGEST_VALUE:
        return False
    return not any(block.kind is BlockKind.HEADING or is_long_code(block) for block in blocks)


def is_long_code(block: TextBlock) -> bool:
    """Whether a block would lose its white space on a table's line."""
    return block.kind is BlockKind.CODE and " ".join(block.text.split()) != block.text
