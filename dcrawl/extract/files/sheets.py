"""XLSX workbooks."""

import io
import re
import warnings
from datetime import datetime, time
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from dcrawl.extract.files.packages import office_properties
from dcrawl.extract.files.reading import Content, FileRules, open_zip
from dcrawl.extract.files.text_files import grid_block
from dcrawl.extract.tables import MOST_CELLS, TooManyCells, table
from dcrawl.extract.text.blocks import paragraph

_LITERAL = r'"[^"]*"|\\.|\[[^\]]*\]|[_*].'
_AFFIX = rf"((?:{_LITERAL}|[^#0?E/])*+)"
_NUMBER_FORMAT = re.compile(rf"{_AFFIX}(#,##[#0]|#*0|#)(?:\.(0+))?(,*){_AFFIX}")
_MOST_BYTES_TO_MERGE = 20_000_000  # Merged cells are known only to a reader that holds the whole workbook.


def read_xlsx(body: bytes, rules: FileRules) -> Content:
    import openpyxl

    package = open_zip(body, rules)
    content = Content(is_paged=True, **office_properties(package))
    sheets = [member for member in package.infolist() if member.filename.startswith("xl/worksheets/")]
    is_small = rules.tables and sum(member.file_size for member in sheets) < _MOST_BYTES_TO_MERGE
    with warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(io.BytesIO(body), read_only=True, data_only=True)
        has_merges = is_small and any(b"mergeCell " in package.read(member) for member in sheets)
        whole: Any = openpyxl.load_workbook(io.BytesIO(body), data_only=True) if has_merges else None
        for number, sheet in enumerate(book.worksheets, 1):
            rows = _rows(sheet)
            content.pages.append([paragraph([sheet.title], level=2), grid_block(rows)])
            for merged in whole[sheet.title].merged_cells.ranges if whole else ():
                _spread(rows, merged)
            content.tables += table(rows, sheet.title, number) if rules.tables else []
    return content


def _rows(sheet: Any) -> list[list[str]]:
    sheet.reset_dimensions()  # Some programs state them wrongly.
    rows, cells = [], 0
    for row in sheet.iter_rows():
        if (cells := cells + len(row)) > MOST_CELLS:
            raise TooManyCells
        rows.append([as_displayed(cell) for cell in row])
    return rows


def _spread(rows: list[list[str]], merged: Any) -> None:
    covered = rows[merged.min_row - 1 : merged.max_row]
    text = "".join(covered[0][merged.min_col - 1 : merged.min_col]) if covered else ""
    for row in covered if text else ():
        row += [""] * (merged.max_col - len(row))
        row[merged.min_col - 1 : merged.max_col] = [text] * (merged.max_col - merged.min_col + 1)


def as_displayed(cell: Any) -> str:
    """With its format's decimals, thousands, percent and currency signs. A date is written the ISO way."""
    value, written = cell.value, (getattr(cell, "number_format", None) or "").partition(";")[0]
    if type(value) not in (int, float):
        return as_typed(cell).upper() if isinstance(value, bool) else as_typed(cell)
    if not (form := _NUMBER_FORMAT.fullmatch(written)) or not abs(value) < 1e15:
        return as_typed(cell)
    before, whole, decimals, thousands, after = form.groups("")
    is_percent = "%" in re.sub(_LITERAL, "", before + after)  # In quotes, it is only a sign.
    number = Decimal(str(value)).scaleb(2 * is_percent - 3 * len(thousands))
    number = number.quantize(Decimal(10) ** -min(len(decimals), 10), ROUND_HALF_UP)
    return f"{'-' * (number < 0)}{_shown(before)}{abs(number):{',' * (',' in whole)}f}{_shown(after)}"


def _shown(affix: str) -> str:
    """Quoted and escaped text and currency signs are shown; colours and padding are not."""
    parts = r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].'
    return re.sub(parts, lambda match: "".join(match.groups("")), affix)


def as_typed(cell: Any) -> str:
    """A cell's value, with the zeros that its format puts in front."""
    value = cell.value
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    mask = re.sub(r'[\\"]', "", getattr(cell, "number_format", None) or "")
    if type(value) is int and value >= 0 and re.fullmatch(r"0[0 -]*0", mask) and len(str(value)) <= mask.count("0"):
        digits = iter(str(value).zfill(mask.count("0")))
        return re.sub("0", lambda _: next(digits), mask)
    return "" if value is None else str(value)
