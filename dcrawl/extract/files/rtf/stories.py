"""RTF marks where paragraphs, cells and rows end, and not where they start. This gathers them into blocks."""

from dataclasses import dataclass, field
from typing import NamedTuple

from dcrawl.extract.files.bodies import BodyBlocks, Draft, ParagraphRole
from dcrawl.extract.files.runs import TextRun
from dcrawl.extract.tables import Cell
from dcrawl.extract.text.blocks import TextBlock

_SAME_EDGE = 30  # twips


class RtfParagraph(NamedTuple):
    """The settings that `\\pard` resets."""

    role: ParagraphRole = ParagraphRole.PLAIN
    level: int = 0
    depth: int = 0  # in a list
    is_listed: bool = False
    tables: int = 0  # how many it is in


class Edge(NamedTuple):
    """Where a cell ends, and whether it is part of the cell to its left or above it."""

    right: int
    joins_left: bool = False
    joins_above: bool = False


@dataclass
class RowLayout:
    """It may be stated before a row's cells or after them, and holds until the next."""

    left: int = 0
    edges: list[Edge] = field(default_factory=list)
    is_header: bool = False
    joins: set[str] = field(default_factory=set)  # for the next edge


@dataclass
class _OpenTable:
    cell: BodyBlocks
    cells: list[list[TextBlock]] = field(default_factory=list)
    rows: list[tuple[RowLayout, list[list[TextBlock]]]] = field(default_factory=list)


class Story:
    """The main text, or a note, a text box, a header or a footer."""

    def __init__(self, draft: Draft) -> None:
        self._draft, self._body = draft, BodyBlocks(draft)
        self._tables: list[_OpenTable] = []
        self.layouts = {False: RowLayout(), True: RowLayout()}  # by whether the table is nested
        self.runs: list[TextRun] = []
        self.marker: str | None = None
        self.formulas: list[str] = []
        self.beside: list[TextBlock] = []

    def end_paragraph(self, settings: RtfParagraph) -> None:
        body, written = self._body_at(settings.tables), sum(bool(run.text.strip()) for run in self.runs)
        if settings.is_listed and self.marker is None and written and not settings.level:
            self._draft.doubt()  # Its program left out the number that it shows.
        if len(self.formulas) == written == 1 and not (self.marker or settings.level):
            body.add_formula(self.formulas[0])
        else:
            role, level, depth, *_ = settings
            body.add_paragraph(self.runs, level=level, role=role, marker=self.marker, depth=depth)
        body.add_blocks(self.beside)
        self.runs, self.marker, self.formulas, self.beside = [], None, [], []

    def end_cell(self, settings: RtfParagraph, *, is_nested: bool) -> None:
        self.end_paragraph(settings._replace(tables=max(settings.tables, 2) if is_nested else 1))
        table = self._tables[-1]
        table.cells.append(table.cell.finish())
        table.cell = BodyBlocks(self._draft)

    def end_row(self, *, is_nested: bool) -> None:
        self._body_at(max(len(self._tables), 2) if is_nested else 1)
        table = self._tables[-1]
        table.rows.append((self.layouts[is_nested], table.cells))
        table.cells = []

    def finish(self, settings: RtfParagraph) -> list[TextBlock]:
        self.end_paragraph(settings._replace(tables=0))
        return self._body.finish()

    def _body_at(self, tables: int) -> BodyBlocks:
        while len(self._tables) > tables:
            table = self._tables.pop()
            outer = self._tables[-1].cell if self._tables else self._body
            rows = table.rows + [(RowLayout(), table.cells)] * bool(table.cells)
            outer.add_table(_with_spans(rows), has_header=bool(rows) and rows[0][0].is_header)
            outer.add_blocks(table.cell.finish())
        self._tables += [_OpenTable(BodyBlocks(self._draft)) for _ in range(tables - len(self._tables))]
        return self._tables[-1].cell if self._tables else self._body


def _with_spans(rows: list[tuple[RowLayout, list[list[TextBlock]]]]) -> list[list[Cell[list[TextBlock]]]]:
    """Rows with as many cells as each other are a plain grid. Otherwise a cell spans the edges that it passes."""
    is_plain = len({len(cells) for _, cells in rows}) == 1
    columns: dict[int, int] = {}  # for each edge, how many lie to its left
    column, last = -1, None
    for place in sorted({p for row, cells in rows for p in (row.left, *(e.right for e in row.edges[: len(cells)]))}):
        column += last is None or place - last > _SAME_EDGE
        columns[place], last = column, place
    grid: list[list[Cell[list[TextBlock]]]] = []
    above: dict[int, tuple[int, int]] = {}
    for layout, cells in rows:
        start = 0 if is_plain or not layout.edges else columns[layout.left]
        line: list[Cell[list[TextBlock]]] = [Cell([], start)] if start else []
        grid.append(line)
        covering, above = above, {}
        for place, blocks in enumerate(cells):
            edge = layout.edges[place] if place < len(layout.edges) else None
            span = 1 if is_plain or edge is None else max(columns[edge.right] - start, 1)
            if edge and edge.joins_above and not blocks and start in covering:
                number, index = above[start] = covering[start]
                grid[number][index] = grid[number][index]._replace(rows=len(grid) - number)
            elif edge and edge.joins_left and not blocks and line:
                line[-1] = line[-1]._replace(columns=line[-1].columns + span)
            else:
                above[start] = len(grid) - 1, len(line)
                line.append(Cell(blocks, span))
            start += span
    return grid
