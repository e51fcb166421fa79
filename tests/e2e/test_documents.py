"""Files, tables and structured data."""

import io
import json
import re
import shutil
import zipfile
from datetime import UTC, date, datetime
from email.message import EmailMessage

import openpyxl
import pypdf
import pypdfium2
import pytest
from support.pages import html, page
from support.project import need, public_data, site
from support.web import Answer

from dcrawl.cli.demo.files import pdf
from dcrawl.extract.files.reading import FileRules
from dcrawl.extract.page import PageRules, read_page
from dcrawl.extract.tables import html_tables

LINE = "The quick brown fox jumps over the lazy dog"


def read(body, content_type="application/octet-stream", url="http://localhost/file", ocr=None, structured=False):
    rules = PageRules(None, structured=structured, files=FileRules(tables=True, ocr=ocr, most_bytes=5_000_000))
    return read_page(body, url, {"content-type": content_type}, rules)


def rows(read_file):
    return [table["rows"] for table in json.loads(read_file.tables)]


def zipped(members):
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as package:
        for name, content in members.items():
            package.writestr(name, content)
    return saved.getvalue()


def picture(kind):
    pypdfium2.PdfDocument(pdf("", LINE))[0].render(scale=3, crop=(0, 700, 0, 0)).to_pil().save(
        saved := io.BytesIO(), kind, resolution=216
    )
    return saved.getvalue()


def locked(password):
    writer = pypdf.PdfWriter(io.BytesIO(pdf("Locked", LINE)))
    writer.encrypt(password, "owner")
    writer.write(saved := io.BytesIO())
    return saved.getvalue()


def unmapped():
    """Its font draws the letters, but under names that mean nothing."""
    glyphs = "/".join(f"uniE{code:03X}" for code in range(32, 127))
    return pdf("", LINE).replace(b"/Helvetica", f"/Helvetica/Encoding<</Differences[32/{glyphs}]>>".encode())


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


def test_a_crawl_follows_citation_pdf_url_and_lists_what_it_cannot_read(serve, project):
    head = '<meta name="citation_pdf_url" content="/paper"><meta name="citation_author" content="A"><meta name="citation_author" content="B">'
    head += '<script type="application/ld+json">{broken</script><script type="application/ld+json">{"@type": "Article"}</script>'
    routes = {
        "/paper": Answer(pdf("A paper", "First page", "", "Third page")),
        "/locked": Answer(locked("secret")),
        "/bomb": Answer(zipped({"word/document.xml": " " * 3_000_000})),
    }
    routes |= {
        "/unknown": Answer(b"\x00\x01", content_type="application/x-thing"),
        "/login.pdf": Answer(
            '<html><title>Sign in</title><form><input type="password"></form>', content_type="application/pdf"
        ),
    }
    server = serve(
        {**routes, "/": page("Home", *list(routes)[1:], head=head, body="<table><tr><td>007<td>1,50</table>")}
    )
    project.write(
        site(server.url), extract={"tables": True, "structured": True}, limits={"max_body_bytes": 1_000_000}
    ).run()
    documents = project.by_path("documents")
    paper, home = documents["/paper"], documents["/"]
    assert (paper["media_type"], paper["title"], paper["published"], paper["access_method"]) == (
        "application/pdf",
        "A paper",
        datetime(2026, 4, 1, tzinfo=UTC),
        "public_file",
    )
    assert [paper["text"][start:][:5] for start in json.loads(paper["page_starts"])] == ["First", "Third", "Third"]
    assert json.loads(home["tables"]) == [{"caption": None, "page": None, "rows": [["007", "1,50"]]}]
    structured = json.loads(home["structured"])
    assert structured["citation"]["citation_author"] == ["A", "B"] and structured["json-ld"] == [{"@type": "Article"}]
    assert (documents["/unknown"]["media_type"], documents["/unknown"]["flags"]) == ("application/x-thing", ["no_text"])
    assert project.by_path("blockers", "type") == {"/locked": "encrypted", "/bomb": "too_large", "/login.pdf": "login"}
    project.verify()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ('<tr><td colspan="">a<td colspan="2;">b<tr><td>c<td>d<td>e', [["a", "b", "b"], ["c", "d", "e"]]),
        ('<tr><td colspan="100%">a<tr><td>b<td>c', [["a", "a"], ["b", "c"]]),
        ('<tr><td rowspan="2">a<td>b<tr><td>c<tr><td>d<td rowspan="9">e', [["a", "b"], ["a", "c"], ["d", "e"]]),
        (
            '<tfoot><tr><td>z</tfoot><tbody><tr><td rowspan="0">a<td>b<tr><td>c</tbody>',
            [["a", "b"], ["a", "c"], ["z", ""]],
        ),
        ('<tr><td><span style="display:none">0001</span>1<br>2<td>&nbsp;<td>x<b>y</b>', [["1 2", "", "xy"]]),
        ("<tr><td>12<div>34</div><td>10<sup>3</sup><td>1<sup>st</sup>", [["12 34", "10^3", "1st"]]),
    ],
)
def test_spans_are_resolved_and_every_cell_is_kept_as_displayed(cells, expected):
    assert [table["rows"] for table in html_tables(f"<table>{cells}</table>")] == [expected]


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


def test_a_word_file_gives_merged_cells_and_footnotes_but_no_deleted_text():
    def cell(text, properties=""):
        return f"<w:tc><w:tcPr>{properties}</w:tcPr><w:p><w:r><w:t>{text}</w:t></w:r></w:p></w:tc>"

    first = cell("a", '<w:vMerge w:val="restart"/>') + cell("b", '<w:gridSpan w:val="2"/>')
    table = f"<w:tr>{first}</w:tr><w:tr>{cell('', '<w:vMerge/>')}{cell('c')}{cell('d')}</w:tr>"
    body = f"<w:p><w:del><w:r><w:t>Struck</w:t></w:r></w:del><w:r><w:t>Kept</w:t></w:r></w:p><w:tbl>{table}</w:tbl>"
    parts = {"document": body, "footnotes": "<w:p><w:t>A note</w:t></w:p>"}
    file = read(
        zipped({f"word/{name}.xml": f'<w:x xmlns:w="urn:w">{content}</w:x>' for name, content in parts.items()})
    )
    assert file.text.split() == ["Kept", "a", "b", "c", "d", "A", "note"] and rows(file) == [
        [["a", "b", "b"], ["a", "c", "d"]]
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


@pytest.mark.parametrize(("stalls", "flag"), [(1, "ocr"), (2, "no_text_layer")])
def test_a_page_that_tesseract_is_too_slow_for_gets_one_more_try(monkeypatch, tmp_path, stalls, flag):
    program = tmp_path / "tesseract"
    program.write_text(
        '#!/bin/sh\necho >> "$0.tries"\n[ $(wc -l < "$0.tries") -gt $STALLS ] || exec sleep 60\necho Tide'
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("STALLS", str(stalls))
    monkeypatch.setattr("dcrawl.extract.files.ocr.SECONDS_A_PAGE", 2)
    scan = read(picture("PNG"), ocr="eng")
    assert scan.flags[0] == flag and (scan.text == "Tide" if stalls == 1 else "more than 2 s" in scan.warning)


def test_ocr_reads_pictures_and_scanned_pages(serve, project):
    need(shutil.which("tesseract"), "Tesseract")
    server = serve(
        {
            "/png": Answer(picture("PNG")),
            "/pdf": Answer(picture("PDF")),
            "/unmapped": Answer(unmapped()),
            "/text": Answer(pdf("", LINE)),
        }
    )
    project.write(site(*(server.url + path for path in server.routes)), extract={"ocr": True}).run()
    documents = project.by_path("documents")
    assert [(documents[path]["text"], documents[path]["flags"]) for path in ("/png", "/pdf", "/text")] == [
        (LINE, ["ocr"]),
        (LINE, ["ocr"]),
        (LINE, []),
    ]
    assert (
        "ocr" in documents["/unmapped"]["flags"]
        and "no data for the language xyz" in read(picture("PNG"), ocr="xyz").warning
    )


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
