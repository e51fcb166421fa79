import io
import random
import re
import struct
import zipfile

import openpyxl
import pytest
from support.documents import read, zipped
from support.office import docx, drawn_pdf, line, odf, ods, ods_cell, ods_row, para, pptx, rtf, shape, xls

from dcrawl.extract.files import formats


def workbook():
    book = openpyxl.Workbook()
    book.active.append(["Tern", 45])
    book.save(saved := io.BytesIO())
    return saved.getvalue()


SAMPLES = {
    formats.DOCX: docx(para("Tern")),
    formats.PPTX: pptx(shape(line("Tern"))),
    formats.XLSX: workbook(),
    formats.XLS: xls([["Tern", 45]]),
    formats.ODT: odf("text", "<text:p>Tern</text:p>"),
    formats.ODS: ods(ods_row(ods_cell("Tern"))),
    formats.RTF: rtf(r"\trowd\cellx9\intbl Tern\cell\u252?{\super 2}\cell\row"),
    formats.PDF: drawn_pdf("BT /F 12 Tf 72 700 Td (Tern) Tj ET", fields=["/Subtype/Widget/FT/Tx/T(a)/V(b)"]),
}
each_format = pytest.mark.parametrize("kind", SAMPLES, ids=range(len(SAMPLES)))


def flipped(body, chance):
    changed = bytearray(body)
    for _ in range(chance.randint(1, 4)):
        changed[chance.randrange(len(changed))] = chance.choice([chance.randrange(256), *b"09-"])
    return bytes(changed)


@each_format
def test_a_file_that_is_cut_short_is_a_blocker(kind):
    body = SAMPLES[kind]
    assert "Tern" in read(body).text and read(body).media_type == kind
    for end in random.Random(1).sample(range(10, len(body) // 2), 20):
        block = read(body[:end], kind).block
        assert block.type == "malformed" and block.evidence, end


@each_format
def test_changed_bytes_give_text_or_a_blocker_that_says_why(kind):
    body, chance = SAMPLES[kind], random.Random(2)
    package = zipfile.ZipFile(io.BytesIO(body)) if body.startswith(b"PK") else None
    for turn in range(60):
        if package and turn % 2:  # Within a member, where the checksum does not show it.
            members = {name: package.read(name) for name in package.namelist()}
            name = chance.choice(sorted(members))
            file = read(zipped(members | {name: flipped(members[name], chance)}), kind)
        else:
            file = read(flipped(body, chance), kind)
        assert file.block.evidence if file.block else file.text or "no_text" in file.flags


def nested(opening, closing, times=5000):
    return opening * times + "Tern" + closing * times


WIDE = 'table:number-columns-repeated="1000000000"'
MERGED = f"<w:tr><w:tc><w:tcPr><w:gridSpan w:val='1000'/></w:tcPr>{para('x')}</w:tc><w:tc/></w:tr>"
SAME_SLIDE = '<x xmlns:r="r"><sldIdLst xmlns="p">' + '<sldId r:id="slide0"/>' * 5000 + "</sldIdLst></x>"
BEYOND_LIMITS = [
    (lambda: docx(para(" " * 6_000_000)), "unpacks to"),
    (lambda: pptx(" " * 6_000_000), "unpacks to"),
    (lambda: odf("text", " " * 6_000_000), "unpacks to"),
    (lambda: odf("text", "<a/>" * 1_000_000), "too many XML elements"),
    (lambda: pptx(" " * 100_000, more={"ppt/presentation.xml": SAME_SLIDE}), "expands past"),
    (lambda: docx(f"<w:tbl>{MERGED * 5000}</w:tbl>"), "expands past"),
    (lambda: odf("text", '<text:p><text:s text:c="99999999999"/></text:p>'), "expands past"),
    (lambda: ods(ods_row(ods_cell("x" * 1000), 1_000_000)), "expands past"),
    (lambda: ods(ods_row(ods_cell("x") * 6, 1_000_000)), "5,000,000 cells"),
    (lambda: ods(ods_row(ods_cell("x", WIDE))), "5,000,000 cells"),
    (lambda: odf("text", f"<table:table>{ods_row(ods_cell('x'), 10**9)}</table:table>"), "expands past"),
    (lambda: odf("text", f"<table:table>{ods_row(ods_cell('x') * 2, 10**6)}</table:table>"), "expands past"),
    (lambda: rtf("{}" * 300_000), "too many control words"),
    (lambda: rtf(nested("{", "}")), "nested more than 100"),
    (lambda: docx(nested("<w:sdt>", "</w:sdt>")), "nested more than 100"),
    (lambda: odf("text", nested("<text:section>", "</text:section>", 120)), "nested more than 100"),
    (lambda: pptx(nested("<p:grpSp>", "</p:grpSp>")), "nested more than 100"),
]


@pytest.mark.parametrize(("make", "cause"), BEYOND_LIMITS, ids=range(len(BEYOND_LIMITS)))
def test_a_file_beyond_a_limit_is_refused(make, cause):
    block = read(make()).block
    assert re.search(cause, block.evidence) and block.type == ("malformed" if "nested" in cause else "too_large")


def test_nesting_within_the_limit_is_read():
    assert read(rtf(nested(r"{\header ", "}", 95))).text == "Tern"
    assert (
        read(docx(nested("<w:tbl><w:tr><w:tc>", "</w:tc></w:tr></w:tbl>", 30).replace("Tern", para("a")))).text == "a"
    )


def test_a_member_that_understates_its_size_is_damage():
    body = docx(para(" " * 6_000_000))
    size = struct.pack("<I", zipfile.ZipFile(io.BytesIO(body)).infolist()[0].file_size)
    assert "CRC" in read(body.replace(size, struct.pack("<I", 100))).block.evidence


def test_an_opendocument_file_with_a_password_is_encrypted():
    manifest = {"META-INF/manifest.xml": "<m><encryption-data/></m>", "content.xml": b"\x93\x01"}
    assert read(odf("text", "", more=manifest)).block.type == "encrypted"


def test_a_part_that_had_to_be_mended_is_flagged():
    file = read(docx(para("Fish & chips")))
    assert (file.text, file.flags) == ("Fish & chips", ["text_uncertain"])
