"""A workbook of any format, as rows of text."""

from bisect import bisect_left
from dataclasses import dataclass, field
from typing import NamedTuple

from dcrawl.extract.files.bodies import Draft
from dcrawl.extract.files.reading import Content
from dcrawl.extract.files.text_files import grid_block
from dcrawl.extract.tables import MOST_CELLS, TooManyCells, table
from dcrawl.extract.text.blocks import TextBlock, paragraph


class Merge(NamedTuple):
    """Cells that are shown as one, counted from 0. The ends lie outside."""

    top: int
    bottom: int
    left: int
    right: int


@dataclass
class Sheet:
    """A sheet's rows that have text, each with its number."""

    title: str
    is_visible: bool = True
    is_active: bool = False
    rows: list[list[str]] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    merges: list[Merge] = field(default_factory=list)
    beside: list[TextBlock] = field(default_factory=list)  # its text boxes


@dataclass
class Workbook:
    """Counts the cells and the text of all its sheets against the limits."""

    draft: Draft
    sheets: list[Sheet] = field(default_factory=list)
    _cells: int = 0

    def add_sheet(self, title: str, *, is_visible: bool = True, is_active: bool = False) -> Sheet:
        self.sheets.append(Sheet(title, is_visible, is_active))
        self._cells = 0
        return self.sheets[-1]

    def check_width(self, cells: int) -> None:
        if self._cells + cells > MOST_CELLS:
            raise TooManyCells

    def add_row(self, sheet: Sheet, number: int, cells: list[str], times: int = 1) -> None:
        if any(cells):
            self.check_width(len(cells) * times)
            self._cells += len(cells) * times
            self.draft.budget.spend((sum(map(len, cells)) + 4 * len(cells)) * times)
            sheet.rows += [cells] * times
            sheet.numbers += range(number, number + times)

    def as_content(self) -> Content:
        content = self.draft.content
        content.is_paged = True
        for page, sheet in enumerate(self.sheets, 1):
            content.pages.append([paragraph([sheet.title], level=2), grid_block(sheet.rows), *sheet.beside])
            if self.draft.rules.tables:
                content.tables += table(self._with_merges_filled(sheet), sheet.title, page)
        return content

    def _with_merges_filled(self, sheet: Sheet) -> list[list[str]]:
        rows = [list(row) for row in sheet.rows] if sheet.merges else sheet.rows
        for top, bottom, left, right in sheet.merges:
            start, end = bisect_left(sheet.numbers, top), bisect_left(sheet.numbers, bottom)
            if start < end and sheet.numbers[start] == top and (text := "".join(rows[start][left : left + 1])):
                self.draft.budget.spend((end - start) * max(right - left, 1) * (len(text) + 8))
                for row in rows[start:end]:
                    row += [""] * (right - len(row))
                    row[left:right] = [text] * (right - left)
        return rows
