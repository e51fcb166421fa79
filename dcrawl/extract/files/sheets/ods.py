"""ODS. A cell's text is stored as it is shown, beside its value."""

import re

from dcrawl.extract.files.odf.documents import OdfFile
from dcrawl.extract.files.odf.text import repeats, rows_of
from dcrawl.extract.files.packages import attribute, integer
from dcrawl.extract.files.reading import FileRules
from dcrawl.extract.files.sheets.workbooks import Merge, Sheet, Workbook
from dcrawl.protocols import xml


def open_ods(body: bytes, rules: FileRules, *, as_shown: bool = True) -> Workbook:
    file = OdfFile(body, rules, "spreadsheet")
    book = Workbook(file.draft)
    for table in file.root.iterchildren("{*}table"):
        sheet = book.add_sheet(attribute(table, "name"), is_visible=file.styles.of("table", table).is_shown)
        number = 0
        for row in rows_of(table):
            cells, times = _cells(file, book, sheet, row, number, as_shown), repeats(row, "rows")
            book.add_row(sheet, number, cells, times)
            number += times
        for shape in table.iterfind("{*}shapes/{*}*") if as_shown else ():
            sheet.beside += file.reader.blocks(shape)
    return book


def _cells(file: OdfFile, book: Workbook, sheet: Sheet, row: xml.Element, number: int, as_shown: bool) -> list[str]:
    """Empty cells are repeated up to the sheet's edge, so they are only counted until one with text follows."""
    cells: list[str] = []
    column = 0
    for cell in row.iterchildren("{*}table-cell", "{*}covered-table-cell"):
        given = {key.rpartition("}")[2]: value for key, value in cell.items()}
        times = max(integer(given.get("number-columns-repeated")), 1)
        if not cell.tag.endswith("}covered-table-cell") and (text := _text(file, cell, given, as_shown)):
            book.check_width(column + times)
            cells += [""] * (column - len(cells)) + [text] * times
            if "number-columns-spanned" in given or "number-rows-spanned" in given:
                across, down = (max(integer(given.get(f"number-{each}-spanned")), 1) for each in ("columns", "rows"))
                sheet.merges.append(Merge(number, number + down, column, column + across))
        elif "formula" in given and "value-type" not in given and not len(cell):
            file.draft.doubt()  # It was never worked out.
        for shape in cell if as_shown and len(cell) else ():
            if ":drawing:" in str(shape.tag):
                sheet.beside += file.reader.blocks(shape)
        column += times
    return cells


def _text(file: OdfFile, cell: xml.Element, given: dict[str, str], as_shown: bool) -> str:
    if day := given.get("date-value"):
        return day.removesuffix("T00:00:00")
    if len(cell) == 1 and not len(line := cell[0]) and str(line.tag).endswith("}p"):
        shown: str = line.text or ""
    else:
        shown = " ".join(block.text for block in file.reader.blocks(cell.iterchildren("{*}p")))
    stored = given.get("value") or given.get("string-value") or given.get("boolean-value") or given.get("time-value")
    if "value" in given and not as_shown:  # A format may only put in zeros and dashes.
        is_mask = re.fullmatch(r"\d[\d -]*", shown) and re.sub(r"\D", "", shown).lstrip("0") == given["value"]
        return shown if is_mask else given["value"]
    return stored if stored and not shown.strip("#") else shown
