"""Lists of inputs as people save them: text, CSV with any separator, or a workbook. Every value is read as text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from dcrawl.extract.cleaning import clean_line
from dcrawl.extract.files.formats import format_of, open_workbook
from dcrawl.extract.files.reading import FileRules, Unreadable
from dcrawl.extract.tables import TooManyCells
from dcrawl.paths import read_at_most
from dcrawl.protocols.decoding import decode
from dcrawl.protocols.delimited import HEADER_ROWS, DelimitedText
from dcrawl.protocols.media_types import OLE, ZIP, sniff
from dcrawl.spooling.lists import SpooledList

MAX_BYTES = 100_000_000  # also for a workbook once it is unpacked
MAX_VALUE_LENGTH = 4096
_SPOILED_NUMBER = re.compile(r"\d[.,]\d+E\+\d\d")

Rows = Sequence[list[str]]


def read_inputs(path: Path, column: str | None) -> Sequence[str]:
    """The values in order, without blanks. Raises ValueError with the cause."""
    try:
        raw = read_at_most(path, MAX_BYTES)
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}") from None
    if sniff(raw) in (OLE, ZIP):
        values = _from_tables(_sheets(raw), column)
    else:
        text, is_doubtful = decode(raw, markup=False)
        del raw
        values = _from_text(text, column, is_table=path.suffix.lower() in (".csv", ".tsv"))
        if is_doubtful and (unsure := next((value for value in values if not value.isascii()), None)):
            raise ValueError(f"is in an uncertain encoding, in which a value reads {unsure[:80]!r}; save it as UTF-8")
    for value in values:
        if _SPOILED_NUMBER.fullmatch(value):
            raise ValueError(
                f"has {value}, a number that a spreadsheet has rounded; format the column as text and enter it again"
            )
        if len(value) > MAX_VALUE_LENGTH:
            raise ValueError(f"has a value longer than {MAX_VALUE_LENGTH:,} characters, starting {value[:40]!r}")
    if not values:
        raise ValueError("has no values" + (f' under "{column}"' if column else ""))
    return values


def _from_text(text: str, column: str | None, *, is_table: bool) -> Sequence[str]:
    text = re.sub(r"\r\n?", "\n", text).rstrip("\x1a")
    if "\x00" in text:
        raise ValueError("is not text, CSV or a workbook")
    if not column and not is_table:
        return SpooledList(_filled(line[0] for line in re.finditer(".+", text)))
    table = DelimitedText.detect(text, lambda cells: any(_is(cell, column) for cell in cells) if column else False)
    rows = _rows(table)
    place = _header(rows, column) if column else None
    if place and len(rows[place[0]]) == 1:  # With one column, a separator is part of the value.
        rows = _rows(replace(table, separator="\0"))
    elif not column and any(len(row) == 1 for row in rows[-5:]):  # Only some values have a `;` or `|` in them.
        rows = _rows(replace(table, separator=","))
    if text.count('"') % 2 and any("\n" in cell for row in rows for cell in row):
        raise ValueError("has a quotation mark that is never closed")
    return _from_tables([rows], column)


def _rows(table: DelimitedText) -> Rows:
    return SpooledList(row.cells for row in table.rows(strict=False))  # `"Emma" and others` is a title.


def _header(rows: Rows, column: str) -> tuple[int, int] | None:
    """The header's row and column. A title may use the same word, so the fullest row wins."""
    places = [(r, c) for r, row in enumerate(rows[:HEADER_ROWS]) for c, cell in enumerate(row) if _is(cell, column)]
    best = max(places, key=lambda place: len(list(_filled(rows[place[0]]))), default=None)
    if best and sum(row == best[0] for row, _ in places) > 1:
        raise ValueError(f'has two columns named "{column}"')
    return best


def _is(cell: str, column: str) -> bool:
    return len(cell) < 200 and (clean_line(cell) or "").casefold() == (clean_line(column) or "").casefold()


def _from_tables(tables: list[Rows], column: str | None) -> Sequence[str]:
    for rows in tables if column else ():
        if column and (place := _header(rows, column)):
            cells = _filled(row[place[1]] for row in islice(rows, place[0] + 1, None) if len(row) > place[1])
            return SpooledList(cell for cell in cells if not _is(cell, column))
    rows = SpooledList(filled for table in tables[:1] for row in table if (filled := list(_filled(row))))
    widest = max(rows[:HEADER_ROWS], key=len, default=list[str]())
    names = ", ".join(f'"{name[:40]}"' for name in widest[:20])
    if column:
        raise ValueError(f'has no column "{column}"' + (f"; its columns seem to be {names}" if names else ""))
    # A first cell with no digit, dot or slash could be a header or a value.
    if len(widest) > 1 or (rows and not re.search(r"[\d./]", rows[0][0])):
        raise ValueError(f"needs `column`, as its first row seems to be a header: {names}")
    if several := next((row for row in rows if len(row) > 1), None):
        raise ValueError(f"has a second cell after {several[0][:80]!r}; put quotes around a value that has a comma")
    return SpooledList(row[0] for row in rows)


def _filled(cells: Iterable[str]) -> Iterator[str]:
    return filter(None, map(clean_line, cells))


def _sheets(raw: bytes) -> list[Rows]:
    """The visible sheets, the one that was open first."""
    try:
        book = open_workbook(raw, format_of(raw, "", ""), FileRules(most_bytes=MAX_BYTES), as_shown=False)
    except (Unreadable, TooManyCells) as error:
        raise ValueError(f"is not a readable workbook: {error}") from None
    if book is None:
        raise ValueError("is not a readable workbook; save it as XLSX, XLS, ODS or CSV")
    return [sheet.rows for sheet in sorted(book.sheets, key=lambda sheet: not sheet.is_active) if sheet.is_visible]
