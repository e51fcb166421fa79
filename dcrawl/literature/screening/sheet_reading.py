"""The rows of a screening sheet, as a spreadsheet saves them: CSV with any separator, XLSX, XLS or ODS."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from dcrawl.errors import UsageError
from dcrawl.extract.cleaning import clean_line
from dcrawl.extract.files.formats import format_of, open_workbook
from dcrawl.extract.files.reading import FileRules, Unreadable
from dcrawl.extract.tables import TooManyCells
from dcrawl.literature.screening.votes import Ruling, Stage
from dcrawl.paths import read_at_most
from dcrawl.protocols.decoding import decode
from dcrawl.protocols.delimited import HEADER_ROWS, BadRow, DelimitedText, Row
from dcrawl.protocols.media_types import OLE, ZIP, sniff

MAX_BYTES = 300_000_000  # also for a workbook once it is unpacked
_COLUMNS = {"work": "work_id", "by": "reviewer", "work_id": "work_id"} | {
    name: name for name in ("decision", "reason", "study", "reviewer", "stage", "title", "records")
}
_NEEDED = {"work_id", "decision"}
_RULINGS = {
    word: ruling
    for ruling, words in {
        Ruling.INCLUDE: "include included incl in i yes y true 1",
        Ruling.EXCLUDE: "exclude excluded excl out e no n false 0",
        Ruling.UNSURE: "unsure not_sure uncertain unclear maybe u m ?",
        Ruling.NOT_RETRIEVED: "not_retrieved nr no_full_text unavailable",
        Ruling.UNDECIDED: "undecided undo",
    }.items()
    for word in words.split()
}
_STAGES = {"abstract": Stage.ABSTRACT, "full_text": Stage.FULL_TEXT, "fulltext": Stage.FULL_TEXT}
_KEPT_FROM_RUNNING = re.compile(r"^'(?=\s*[=+@-])")
_FORMULA_ERROR = re.compile(r"#(NAME\?|VALUE!|REF!|DIV/0!|N/A|NUM!|NULL!|ERROR!)|Err:\d+")


@dataclass(frozen=True)
class SheetRow:
    """A row in which someone has filled something in."""

    place: str  # such as "line 7"
    cells: dict[str, str] = field(default_factory=dict)  # by column; only those with text
    fault: str | None = None


def ruling_in(text: str) -> Ruling:
    if (ruling := _RULINGS.get(_word(text))) is None:
        raise UsageError(f'"{text[:60]}" is no decision; write include, exclude, unsure or not retrieved')
    return ruling


def stage_in(text: str) -> Stage:
    if (stage := _STAGES.get(_word(text))) is None:
        raise UsageError(f'"{text[:60]}" is no stage; write abstract or full-text')
    return stage


def read_sheet(path: Path) -> list[SheetRow]:
    """Of every visible sheet that has the header. Raises UsageError if the file as a whole cannot be read."""
    try:
        raw = read_at_most(path, MAX_BYTES)
        return _from_workbook(raw) if sniff(raw) in (OLE, ZIP) else _from_text(raw)
    except BadRow as error:
        raise UsageError(f"{path}, line {error.line}: a quotation mark is out of place ({error.reason})") from None
    except (OSError, ValueError, Unreadable, TooManyCells) as error:
        raise UsageError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def _from_text(raw: bytes) -> list[SheetRow]:
    text, is_doubtful = decode(raw, markup=False)
    if "\0" in text:
        raise ValueError("it is neither CSV nor a workbook")
    table = DelimitedText.detect(text, _is_header)
    header = next((row for row in islice(table.rows(strict=False), HEADER_ROWS) if _is_header(row.cells)), None)
    if header is None:
        raise _no_header()
    return list(_rows(list(table.from_line(header.line).rows()), "line", is_doubtful=is_doubtful, may_shift=True))


def _from_workbook(raw: bytes) -> list[SheetRow]:
    book = open_workbook(raw, format_of(raw, "", ""), FileRules(most_bytes=MAX_BYTES), as_shown=False)
    if book is None:
        raise ValueError("it is no workbook; save it as XLSX, ODS or CSV")
    tables = {}
    for sheet in (each for each in book.sheets if each.is_visible):
        rows = [Row(number + 1, cells) for number, cells in zip(sheet.numbers, sheet.rows, strict=True)]
        if places := [place for place, row in enumerate(rows[:HEADER_ROWS]) if _is_header(row.cells)]:
            tables[sheet.title] = rows[places[0] :]
    if not tables:
        raise _no_header()
    return [row for name, rows in tables.items() for row in _rows(rows, f'"{name}" row' if len(tables) > 1 else "row")]


def _rows(rows: Sequence[Row], unit: str, *, is_doubtful: bool = False, may_shift: bool = False) -> Iterator[SheetRow]:
    """The first is the header."""
    names = [_COLUMNS.get(_word(cell)) for cell in rows[0].cells]
    if twice := next((name for name in names if name and names.count(name) > 1), None):
        raise ValueError(f'it has two columns for "{twice}"; rename the one that is not to be read')
    for line, given in rows[1:]:
        pairs = ((name, clean_line(cell)) for name, cell in zip(names, given, strict=False) if name)
        cells = {name: _KEPT_FROM_RUNNING.sub("", text) for name, text in pairs if text}
        typed = [cells[name] for name in ("decision", "reason", "study") if name in cells]
        if _is_header(given) or not typed:
            continue
        fault = None
        if may_shift and any(map(str.strip, given[len(names) :])):
            fault = "it has more cells than the header; put quotation marks around a text that has the separator"
        elif error := next(filter(_FORMULA_ERROR.fullmatch, typed), None):
            fault = f"the spreadsheet took a cell for a formula, and left {error}; type it again as text"
        elif is_doubtful and (unsure := [each for each in (*typed, cells.get("reviewer", "")) if not each.isascii()]):
            fault = f'the encoding is uncertain, and a cell reads "{unsure[0][:60]}"; save it as CSV UTF-8 or XLSX'
        yield SheetRow(f"{unit} {line}", cells, fault)


def _word(text: str) -> str:
    return re.sub(r"[ _-]+", "_", (clean_line(text[:200]) or "").casefold().rstrip(".:"))


def _is_header(cells: list[str]) -> bool:
    return {_COLUMNS.get(_word(cell)) for cell in cells if len(cell) < 40} >= _NEEDED


def _no_header() -> ValueError:
    return ValueError(
        "it has no header with the columns work_id and decision; `dcrawl screen FOLDER export` writes one"
    )
