"""XLSX, by openpyxl."""

import io
import re
import warnings
from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import Any

from lxml import etree
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

from dcrawl.extract.files.bodies import BodyBlocks, Draft
from dcrawl.extract.files.cell_values import as_displayed, as_typed
from dcrawl.extract.files.ooxml.drawings import Drawings
from dcrawl.extract.files.ooxml.parts import Relations, read_properties
from dcrawl.extract.files.packages import Package, attribute, integer
from dcrawl.extract.files.reading import FileRules, damage_named
from dcrawl.extract.files.runs import Font, TextRun, pieces_from
from dcrawl.extract.files.sheets.workbooks import Merge, Sheet, Workbook
from dcrawl.extract.tables import MOST_CELLS, TooManyCells
from dcrawl.protocols import xml

_STYLES, _STRINGS = "xl/styles.xml", "xl/sharedStrings.xml"
_MERGE = re.compile(rb"""mergeCell ref=["']([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})["']""")
_NO_RESULT = re.compile(rb'<c (?![^<>]*t="str")[^<>]*><f[^<>]*(?:/>|>[^<>]*</f>)(?:<v ?/>|<v></v>)?</c>')
_SHIFT = re.compile(rb"vertAlign val=.su")
_SHIFTS = {"superscript": 1, "subscript": -1}


class _OnlyNumberFormats(Package):
    """openpyxl refuses a whole workbook for a fill, font or colour that it does not expect, so it is shown none."""

    def read(self, name: Any, pwd: bytes | None = None) -> bytes:
        source = super().read(name)
        if name != _STYLES:
            return source
        given, plain = self.parsed(source, name), etree.Element("styleSheet")
        forms, cells = etree.SubElement(plain, "numFmts"), etree.SubElement(plain, "cellXfs")
        for each in given.iterfind("{*}numFmts/{*}numFmt"):
            number = str(integer(each.get("numFmtId")))
            etree.SubElement(forms, "numFmt", numFmtId=number, formatCode=each.get("formatCode", "")[:255])
        for each in given.iterfind("{*}cellXfs/{*}xf"):
            etree.SubElement(cells, "xf", numFmtId=str(integer(each.get("numFmtId"))))
        return bytes(etree.tostring(plain))


def open_xlsx(body: bytes, rules: FileRules, *, as_shown: bool = True) -> Workbook:
    package, book = _OnlyNumberFormats(body, rules.most_bytes), Workbook(Draft(rules))
    with warnings.catch_warnings(action="ignore"), damage_named("the workbook"):
        reader: Any = ExcelReader(io.BytesIO(body), read_only=True, data_only=True, keep_links=False)
        reader.archive, reader.read_properties = package, lambda: None
        reader.read()
        for place, _, text in _raised_texts(package, _STRINGS, "si") if as_shown else ():
            reader.shared_strings[place] = text
        parts = {sheet.name: relation.target for sheet, relation in reader.parser.find_sheets()}
        if not len(parts) == len(set(parts.values())) == len(reader.wb.sheetnames):
            raise ValueError("it does not have one part for each of its sheets")
        for source in reader.wb.worksheets:
            is_visible, is_active = source.sheet_state == "visible", source is reader.wb.active
            sheet = book.add_sheet(source.title, is_visible=is_visible, is_active=is_active)
            _read_rows(source, book, sheet, as_displayed if as_shown else as_typed)
            if as_shown:
                _read_the_rest(package, parts[source.title], sheet, book.draft)
    read_properties(package, book.draft.content)
    return book


def _format_of(cell: Any) -> str | None:
    return cell.number_format if type(cell.value) in (int, float) else None


def _raised_texts(package: Package, name: str, tag: str) -> Iterator[tuple[int, xml.Element, str]]:
    """openpyxl joins a cell's runs, so that a 10 and a raised 6 become 106."""
    if name in package and _SHIFT.search(package.read(name)):
        for place, item in enumerate(package.part(name).iter(f"{{*}}{tag}")):
            shifts = [_SHIFTS.get(attribute(run.find("{*}rPr/{*}vertAlign"), "val"), 0) for run in item.iter("{*}r")]
            if any(shifts):
                texts = (run.findtext("{*}t") or "" for run in item.iter("{*}r"))
                runs = [TextRun(text, Font(shift=shift)) for text, shift in zip(texts, shifts, strict=True)]
                yield place, item, "".join(pieces_from(runs))


def _read_rows(source: Any, book: Workbook, sheet: Sheet, written: Callable[[Any, str | None], str]) -> None:
    source.reset_dimensions()  # Some programs state them wrongly.
    cells = 0
    for number, row in enumerate(source.iter_rows()):
        if (cells := cells + (len(row) or 1)) > MOST_CELLS:
            raise TooManyCells
        book.add_row(sheet, number, [written(cell.value, _format_of(cell)) for cell in row])


def _read_the_rest(package: Package, name: str, sheet: Sheet, draft: Draft) -> None:
    """What openpyxl gives only if it holds the whole workbook in memory, or not at all."""
    for _, cell, text in _raised_texts(package, name, "c"):
        if place := cell.get("r"):
            row, column = coordinate_to_tuple(place)
            if text.strip():
                sheet.rows[bisect_left(sheet.numbers, row - 1)][column - 1] = text
        else:
            draft.doubt()
    source = package.read(name)
    if b"<f" in source and _NO_RESULT.search(source):
        draft.doubt()  # A formula was never worked out.
    for merged in _MERGE.finditer(source) if draft.rules.tables else ():
        left, top, right, bottom = (each or 1 for each in range_boundaries(merged[1].decode()))
        sheet.merges.append(Merge(top - 1, bottom, left - 1, right))
    body = BodyBlocks(draft)
    for drawing in Relations(package, name).of_kind("drawing"):
        reader = Drawings(package, Relations(package, drawing), draft)
        for text in package.optional_part(drawing).iter("{*}txBody"):
            if next(text.iterancestors("{*}Fallback"), None) is None:
                reader.read_text(text, body)
    sheet.beside = body.finish()
