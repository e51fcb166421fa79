"""XLS, by xlrd."""

import io
import struct
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import Any

import xlrd
from xlrd.compdoc import CompDoc, CompDocError

from dcrawl.enums import BlockerType
from dcrawl.extract.files.bodies import Draft
from dcrawl.extract.files.cell_values import as_displayed, as_typed
from dcrawl.extract.files.reading import Content, FileRules, Unreadable, authors_in, damage_named
from dcrawl.extract.files.runs import Font, TextRun, pieces_from
from dcrawl.extract.files.sheets.workbooks import Merge, Workbook
from dcrawl.protocols.media_types import OLE, sniff

_SHIFTS = {1: 1, 2: -1}
_TEXT_BOX = b"\xb6\x01\x12\x00"  # the type and length of its record
_STREAM, _READ = 2, ("workbook", "book", "\x05summaryinformation")


def open_xls(body: bytes, rules: FileRules, *, as_shown: bool = True) -> Workbook:
    book, written = Workbook(Draft(rules)), as_displayed if as_shown else as_typed
    with damage_named("the workbook"):
        stream = _workbook_stream(body, book.draft.content)
        source, text_boxes = _opened(stream), stream.count(_TEXT_BOX)
        forms = [getattr(source.format_map.get(style.format_key), "format_str", None) for style in source.xf_list]
        for index in range(source.nsheets):
            grid = source.sheet_by_index(index)
            sheet = book.add_sheet(grid.name, is_visible=not grid.visibility, is_active=bool(grid.sheet_visible))
            for number in range(grid.nrows):
                row = grid.row(number)
                styles = [forms[cell.xf_index] if cell.xf_index < len(forms) else None for cell in row]
                cells = [
                    written(_value(cell, form, source.datemode), form) for cell, form in zip(row, styles, strict=True)
                ]
                for column in range(len(row)) if as_shown and grid.rich_text_runlist_map else ():
                    if starts := grid.rich_text_runlist_map.get((number, column)):
                        first = (0, source.xf_list[row[column].xf_index].font_index)
                        cells[column] = _with_raised_text(cells[column], [first, *starts], source.font_list)
                book.add_row(sheet, number, cells)
            sheet.merges = [Merge(*merged) for merged in grid.merged_cells]
            text_boxes -= len(grid.cell_note_map)
            source.unload_sheet(index)
    if text_boxes > 0:  # xlrd reads only those that are comments.
        book.draft.doubt()
    return book


def _workbook_stream(body: bytes, content: Content) -> bytes:
    """The oldest workbooks are only that stream."""
    if sniff(body) != OLE:
        return body
    file = CompDoc(body, logfile=io.StringIO())
    for entry in file.dirlist:
        if entry.etype == _STREAM and entry.tot_size < file.min_size_std_stream and entry.name.lower() in _READ:
            sector = entry.first_SID
            for _ in file.SSAT:
                sector = file.SSAT[sector] if sector >= 0 else sector
            if sector >= 0:
                raise ValueError("its sectors are chained in a circle")  # which xlrd would follow without end
    with suppress(CompDocError, struct.error, LookupError, OverflowError):
        _read_properties(file.get_named_stream("\x05SummaryInformation") or b"", content)
    if not (stream := file.get_named_stream("Workbook") or file.get_named_stream("Book")):
        raise ValueError("it has no sheets")
    return bytes(stream)


def _read_properties(summary: bytes, content: Content) -> None:
    """The stream has a table of ids and offsets, and at each offset a type and a value."""
    section = summary[struct.unpack_from("<I", summary, 44)[0] :]
    count = min(struct.unpack_from("<I", section, 4)[0], 50)
    values = {key: section[start + 4 :] for key, start in struct.iter_unpack("<II", section[8 : 8 + 8 * count])}
    codec = {65001: "utf-8", 1200: "utf-16-le", 10000: "mac_roman"}.get(page := int.from_bytes(values[1][:2], "little"))

    def text(key: int) -> str | None:
        given = values.get(key, b"")
        return given[4 : 4 + int.from_bytes(given[:4], "little")].decode(codec or f"cp{page}", "replace").strip("\0")

    def time(key: int) -> str | None:
        seconds = int.from_bytes(values.get(key, b"")[:8], "little") // 10**7
        return (datetime(1601, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)).isoformat() if seconds else None

    content.title, content.authors, content.description = text(2), authors_in(text(4)), text(6)
    content.published, content.modified = time(12), time(13)


def _opened(body: bytes) -> Any:
    options = {"formatting_info": True, "on_demand": True, "ragged_rows": True, "logfile": io.StringIO()}
    try:
        return xlrd.open_workbook(file_contents=body or b"\0", **options)
    except xlrd.XLRDError as error:
        if "encrypted" in str(error):
            raise Unreadable(BlockerType.ENCRYPTED, "the workbook cannot be opened without a password") from None
        raise


def _value(cell: Any, form: str | None, epoch: int) -> Any:
    if cell.ctype == xlrd.XL_CELL_DATE and 0 <= cell.value < 2_900_000:
        if "[h" in (form or "").lower():
            return timedelta(seconds=round(cell.value * 86400))
        moment = xlrd.xldate_as_datetime(cell.value, epoch)
        return moment.time() if cell.value < 1 else moment
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return xlrd.error_text_from_code.get(cell.value, "#N/A")
    return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value


def _with_raised_text(text: str, starts: list[tuple[int, int]], fonts: list[Any]) -> str:
    """`starts` has the place and the font of each run."""
    runs = [
        TextRun(text[start:end], Font(shift=_SHIFTS.get(fonts[font].escapement, 0) if font < len(fonts) else 0))
        for (start, font), (end, _) in pairwise([*starts, (len(text), 0)])
    ]
    return "".join(pieces_from(runs))
