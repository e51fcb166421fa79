import io
import json
import re
import zipfile
from datetime import date

import openpyxl
import pytest
import xlwt
from openpyxl.xml.constants import SHEET_MAIN_NS
from support.documents import read, zipped
from support.office import ods, ods_cell, ods_row, xls

from dcrawl.job.input_files import read_inputs


def xlsx(rows, member="", pattern=b"", replacement=b""):
    book = openpyxl.Workbook()
    book.active.title = "Fees"
    for row in rows:
        book.active.append(row)
    book.save(saved := io.BytesIO())
    members = {name: zipfile.ZipFile(saved).read(name) for name in zipfile.ZipFile(saved).namelist()}
    if member:
        members[member], changes = re.subn(pattern, replacement, members[member])
        assert changes
    return zipped(members)


@pytest.mark.parametrize(
    ("pattern", "fault"), [(rb"<fill>.*?</fill>", b"<fill/>"), (rb'<family val="2" ?/>', b'<family val="99"/>')]
)
def test_a_fault_in_its_looks_does_not_spoil_a_workbook(tmp_path, pattern, fault):
    body = xlsx([["Boat", "Due"], ["Tern", date(2026, 1, 2)]], "xl/styles.xml", pattern, fault)
    (tmp_path / "list.xlsx").write_bytes(body)
    assert read(body).text == "Fees\n\nBoat\tDue\nTern\t2026-01-02"
    assert read_inputs(tmp_path / "list.xlsx", "boat") == ["Tern"]


def test_a_line_break_stays_in_its_cell():
    assert read(xlsx([["a\nb", None, "c\td"]])).text == "Fees\n\na b\t\tc d"


def test_an_exponent_in_a_cell():
    runs = b'<r><t>10</t></r><r><rPr><vertAlign val="superscript"/></rPr><t>6</t></r>'
    assert read(xlsx([[], [1, "x"]], "xl/worksheets/sheet1.xml", rb"<t>x</t>", runs)).text == "Fees\n\n1\t10^6"
    package = zipfile.ZipFile(io.BytesIO(xlsx([[0]], "xl/worksheets/sheet1.xml", b't="n"', b't="s"')))
    members = {name: package.read(name) for name in package.namelist()}
    kind = b"application/vnd.openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"
    stated = b'<Override PartName="/xl/sharedStrings.xml" ContentType="%s"/></Types>' % kind
    members["[Content_Types].xml"] = members["[Content_Types].xml"].replace(b"</Types>", stated)
    members["xl/sharedStrings.xml"] = b'<sst xmlns="%s"><si>%s</si></sst>' % (SHEET_MAIN_NS.encode(), runs)
    assert read(zipped(members)).text == "Fees\n\n10^6"
    raised = xlwt.easyfont("escapement superscript")
    assert read(xls([], lambda sheet: sheet.write_rich_text(0, 0, ["10", ("6", raised)]))).text == "Fees\n\n10^6"


def test_a_formula_that_was_never_worked_out_is_flagged():
    assert read(xlsx([[1, "=A1+1"]])).flags == ["text_uncertain"]
    assert read(xlsx([[1, "=A1+1"]], "xl/worksheets/sheet1.xml", rb"<v ?/>|<v></v>", b"<v>2</v>")).flags == []


def test_an_old_workbook_is_read_as_it_is_shown():
    cells = [(0.125, "0.0%"), "", (7, "000"), (date(2026, 1, 2), "dd/mm/yy"), True, 45]
    file = read(xls([[], cells], lambda sheet: sheet.write_merge(0, 0, 0, 1, "Heading")))
    assert (file.media_type, file.flags) == ("application/vnd.ms-excel", [])
    assert file.text == "Fees\n\nHeading\n12.5%\t\t007\t2026-01-02\tTRUE\t45"
    assert json.loads(file.tables)[0]["rows"][0][:3] == ["Heading", "Heading", ""]


def test_an_opendocument_sheet_repeats_its_cells_but_not_its_empty_edge():
    cells = ods_cell("12.5%", 'office:value="0.125"') + ods_cell("", 'table:number-columns-repeated="2"')
    cells += ods_cell("02/01/26", 'office:date-value="2026-01-02"') + ods_cell("###", 'office:value="45"')
    edge = ods_cell("", 'table:number-columns-repeated="16379"')
    file = read(ods(ods_row(cells + edge, 2), ods_row(edge, 1_048_000), ods_row(ods_cell("End"))))
    assert file.text == "Fees\n\n" + "12.5%\t\t\t2026-01-02\t45\n" * 2 + "End"


def test_old_and_opendocument_workbooks_are_lists_of_inputs(tmp_path):
    typed = [ods_cell("id"), ods_cell("007", 'office:value="7"'), ods_cell("1,234", 'office:value="1234"')]
    for body in (xls([["id"], [(7, "000")], [(1234, "#,##0")]]), ods(*map(ods_row, typed))):
        (tmp_path / "list").write_bytes(body)
        assert read_inputs(tmp_path / "list", "id") == ["007", "1234"]
