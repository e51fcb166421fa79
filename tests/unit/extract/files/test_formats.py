import io
import json
import re
from datetime import date
from email.message import EmailMessage

import openpyxl
import pypdf
import pytest
from support.documents import LINE, locked, picture, read, unmapped, zipped
from support.pages import html
from support.project import public_data

from dcrawl.demo.files import pdf


def rows(read_file):
    return [table["rows"] for table in json.loads(read_file.tables)]


def test_public_documents_are_known_by_their_content_and_read():
    folder = public_data("documents")
    for name, facts in json.loads((folder / "expected.json").read_text()).items():
        file = read((folder / name).read_bytes())
        assert [
            phrase for phrase in facts["phrases"] if phrase not in " ".join(file.text.split())
        ] == [] and file.flags == [], name
        if "table_row" in facts:
            assert facts["table_row"] in [[cell for cell in row if cell] for table in rows(file) for row in table], name
        if "messages" in facts:
            assert len(json.loads(file.page_starts)) == facts["messages"]


def test_public_structured_data():
    def comparable(value):
        if isinstance(value, list):
            return sorted(map(comparable, value), key=str)
        if isinstance(value, dict):
            return {key: comparable(item) for key, item in sorted(value.items())}
        return re.sub(r"^_:.*", "_:", value) if isinstance(value, str) else value

    folder = public_data("structured")
    for case in json.loads((folder / "cases.json").read_text()):
        found = json.loads(
            read((folder / case["html"]).read_bytes(), "text/html", case["base_url"] or "", structured=True).structured
        )
        assert comparable(found[case["syntax"]]) == comparable(json.loads((folder / case["expected"]).read_text())), (
            case["html"]
        )


def test_a_table_that_spans_to_millions_of_cells_is_refused():
    assert (
        read(html("Page", body="<table><tr>" + "<td colspan=1000 rowspan=0>x" * 10 + "<tr>" * 1000).encode()).block.type
        == "too_large"
    )


def test_a_workbooks_cells_are_as_it_displays_them():
    book = openpyxl.Workbook()
    book.active.append(["Heading"])
    book.active.merge_cells("A1:B1")
    cells = [
        (0.125, "0.0%"),
        (1234.5, '"$"#,##0.00'),
        (7, "000"),
        (-2.5, "0"),
        (date(2026, 1, 2), "dd/mm/yy"),
        (True, "General"),
        (0.1, "General"),
    ]
    for column, (value, number_format) in enumerate(cells, 1):
        book.active.cell(2, column, value).number_format = number_format
    book.save(saved := io.BytesIO())
    [[heading, values]] = rows(read(saved.getvalue()))
    assert heading[:3] == ["Heading", "Heading", ""] and values == [
        "12.5%",
        "$1,234.50",
        "007",
        "-3",
        "2026-01-02",
        "TRUE",
        "0.1",
    ]


def test_csv_and_mail_as_people_save_them():
    assert rows(read('Report\r\nTown;Share\r\n"Köln; Süd";1,5\r\n'.encode("cp1252"), "application/vnd.ms-excel")) == [
        [["Report", ""], ["Town", "Share"], ["Köln; Süd", "1,5"]]
    ]
    letter = "From a at example.org  Fri Jan  2 03:04:05 2026\nSubject: =?utf-8?q?Gr=C3=BC=C3=9Fe?=\nDate: Fri, 2 Jan 2026 03:04:05 +0000\n\nFrom here on\n>From there\n\n"
    mailbox = read((letter * 2).encode(), "text/plain")
    assert (mailbox.title, len(json.loads(mailbox.page_starts))) == ("Grüße", 2) and mailbox.text.endswith(
        "From here on\nFrom there"
    )


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (pdf("", LINE)[:200], "malformed"),
        (zipped({"META-INF/container.xml": "<a/>"}), "malformed"),
        (zipped({"xl/workbook.xml": "<"}), "malformed"),
        (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "encrypted"),
    ],
    ids=range(4),
)
def test_a_damaged_or_locked_file_is_a_blocker(body, kind):
    assert read(body).block.type == kind


def test_a_pdf_with_an_empty_password_is_read():
    assert read(locked("")).text == LINE


def test_without_ocr_scans_and_unmapped_fonts_are_flagged(monkeypatch):
    assert [read(body).flags[0] for body in (picture("PNG"), picture("PDF"), unmapped())] == [
        "no_text_layer",
        "no_text_layer",
        "unusable_text",
    ]
    monkeypatch.setenv("PATH", "")
    scan = read(picture("PDF"), ocr="eng")
    assert scan.flags == ["no_text_layer", "no_text"] and "tesseract-ocr" in scan.warning


@pytest.mark.parametrize(
    ("value", "form", "shown"),
    [
        (12.5, '0.0"%"', "12.5%"),
        (12.5, "0.0\\%", "12.5%"),
        (0.25, "#%", "25%"),
        (1234567, '0.0,,"M"', "1.2M"),
        (1234.5, "#,###.00", "1,234.50"),
        (1234.5, '#,##0.00 "EUR"', "1,234.50 EUR"),
        (1234.5, "0.00E+00", "1234.5"),
    ],
)
def test_a_number_format_never_changes_a_value_by_mistake(value, form, shown):
    book = openpyxl.Workbook()
    book.active.cell(1, 1, value).number_format = form
    book.save(saved := io.BytesIO())
    assert rows(read(saved.getvalue())) == [[[shown]]]


def test_decimal_commas_do_not_split_a_semicolon_file():
    assert rows(read(b"1,5;2,5\n3,5;4,5\n", "text/csv")) == [[["1,5", "2,5"], ["3,5", "4,5"]]]


def test_every_inline_part_of_a_message_is_read_but_only_one_alternative():
    message = EmailMessage()
    message.set_content("First part")
    message.add_alternative("<p>First part</p>", "html")
    message.add_attachment("Second part", disposition="inline")
    message.add_attachment("Enclosed", filename="a.txt")
    assert read(bytes(message), "message/rfc822").text.split() == ["First", "part", "Second", "part"]


def test_a_scan_with_a_librarys_stamp_is_still_a_scan():
    scan = pypdf.PdfWriter(io.BytesIO(picture("PDF")))
    stamp = pypdf.PdfReader(io.BytesIO(pdf("", "Downloaded from the library on 1 May"))).pages[0]
    scan.pages[0].merge_translated_page(stamp, 0, -700)
    scan.write(saved := io.BytesIO())
    file = read(saved.getvalue())
    assert "Downloaded from the library" in file.text and file.flags == ["no_text_layer"]


def test_a_damaged_pdf_keeps_the_text_that_can_be_read():
    assert read(b"\xef\xbb\xbf" + pdf("", LINE), "text/html").text == LINE
    file = read(pdf("", LINE).replace(b"/MediaBox", b"/MediaBax"))
    assert file.text == LINE and "too damaged for its tables" in file.warning


def test_a_message_whose_bytes_do_not_fit_its_charset_is_flagged():
    message = read(b"Content-Type: text/plain; charset=utf-8\n\nCaf\xe9 au lait", "message/rfc822")
    assert (message.text, message.flags) == ("Caf\ufffd au lait", ["bad_encoding"])
