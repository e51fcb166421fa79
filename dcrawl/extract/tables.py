"""Tables as rectangles of text. A cell that spans several places is repeated in each."""

from collections.abc import Iterable, Sequence
from typing import Generic, NamedTuple, TypedDict, TypeVar

from dcrawl.extract.cleaning import clean_line

MOST_CELLS = 5_000_000
_Content = TypeVar("_Content")


class TooManyCells(Exception):
    """A table is too large to hold in memory."""

    def __str__(self) -> str:
        return f"a table has more than {MOST_CELLS:,} cells"


class FoundTable(TypedDict):
    """A table as the `tables` column has it."""

    caption: str | None
    page: int | None
    rows: list[list[str]]


class Cell(NamedTuple, Generic[_Content]):
    """What is in a cell, and how many columns and rows it spans."""

    content: _Content
    columns: int = 1
    rows: int = 1


def table(
    rows: Iterable[Iterable[str | None]], caption: str | None = None, page: int | None = None
) -> list[FoundTable]:
    """The table, padded to a rectangle and without its empty rows; nothing if it has no text."""
    filled = [cells for row in rows if any(cells := [_cleaned(cell) for cell in row])]
    width = max((max(place for place, cell in enumerate(row, 1) if cell) for row in filled), default=0)
    if width * len(filled) > MOST_CELLS:
        raise TooManyCells
    padded = [row[:width] + [""] * (width - len(row)) for row in filled]
    return [FoundTable(caption=clean_line(caption), page=page, rows=padded)] if padded else []


def _cleaned(cell: str | None) -> str:
    return cell if cell and cell.isascii() and cell.isalnum() else (cell and clean_line(cell)) or ""


def resolve_spans(rows: Sequence[Sequence[Cell[_Content]]], empty: _Content) -> list[list[_Content]]:
    """A column in which no cell starts is left out, so `colspan="100%"` is as wide as the table."""
    grid: list[dict[int, _Content]] = [{} for _ in rows]
    starts, placed = set(), 0
    for number, row in enumerate(rows):
        column = 0
        for cell in row:
            while column in grid[number]:
                column += 1
            starts.add(column)
            below = grid[number : number + cell.rows]
            if (placed := placed + len(below) * cell.columns) > MOST_CELLS:
                raise TooManyCells
            for line in below:
                for place in range(column, column + cell.columns):
                    line.setdefault(place, cell.content)
            column += cell.columns
    if len(starts) * len(grid) > MOST_CELLS:
        raise TooManyCells
    ordered = sorted(starts)
    return [[line.get(place, empty) for place in ordered] for line in grid]
