"""Which format a file has, by its content before its header, and the reader for each."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress

from dcrawl.enums import BlockerType
from dcrawl.extract.files import mail, ocr, packages, sheets
from dcrawl.extract.files.reading import Content, FileRules, SourceText, Unreadable
from dcrawl.extract.files.text_files import MARKDOWN, TABLE_TYPES, delimited_rows
from dcrawl.extract.tables import table
from dcrawl.protocols.media_types import (
    HTML_TYPES,
    OLE,
    PDF,
    PICTURE_TYPES,
    SIGNATURES,
    ZIP,
    is_text,
    media_type_of,
    sniff,
)
from dcrawl.protocols.xml import CutXml

EPUB, MBOX = "application/epub+zip", "application/mbox"
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_CSV_ALIASES = (
    "text/plain",
    "application/csv",
    "application/vnd.ms-excel",
    "text/comma-separated-values",
    "text/x-csv",
)
_BY_MEMBER = {"word/document": DOCX, "xl/workbook.xml": XLSX, "META-INF/container.xml": EPUB}
_PADDING = re.compile(rb"(?:\s|\xef\xbb\xbf)*+")  # which a server's script may print before a PDF


def _read_pdf(body: bytes, rules: FileRules) -> Content:
    from dcrawl.extract.files.pdf import read_pdf

    return read_pdf(body, rules)


_READERS: dict[str, Callable[[bytes, FileRules], Content]] = {
    PDF: _read_pdf,
    DOCX: packages.read_docx,
    EPUB: packages.read_epub,
    XLSX: sheets.read_xlsx,
    MBOX: mail.read_mail,
    "message/rfc822": mail.read_mail,
    **dict.fromkeys(PICTURE_TYPES, ocr.read_picture),
}


def format_of(body: bytes, content_type: str, url: str) -> str:
    declared, sniffed = media_type_of(body, content_type), sniff(body)
    if sniffed == ZIP:
        with suppress(zipfile.BadZipFile, ValueError, NotImplementedError):
            names = zipfile.ZipFile(io.BytesIO(body)).namelist()
            found = (kind for start, kind in _BY_MEMBER.items() if any(name.startswith(start) for name in names))
            return next(found, ZIP if declared in _READERS else declared)
        return declared
    if sniffed in PICTURE_TYPES:
        return sniffed
    if (padding := _PADDING.match(body)) and body.startswith(SIGNATURES[PDF], padding.end()):
        return PDF
    if declared in HTML_TYPES:
        return declared
    by_content = media_type_of(body, "")
    if by_content in HTML_TYPES and not is_text(declared):  # as a login page in a file's place
        return by_content
    if mail.SEPARATOR.match(body):
        return MBOX
    if by_content == "text/plain" and declared in _CSV_ALIASES:
        is_table = url.partition("?")[0].lower().endswith((".csv", ".tsv")) or declared != "text/plain"
        return "text/csv" if is_table else declared
    return declared


def read_text_file(text: str, media_type: str, url: str, rules: FileRules) -> Content:
    """Plain text, CSV, Markdown, JSON and the like. Raises TooManyCells."""
    is_markdown = media_type == "text/plain" and url.partition("?")[0].lower().endswith((".md", ".markdown"))
    content = Content(source=SourceText(text, MARKDOWN if is_markdown or "markdown" in media_type else media_type))
    if rules.tables and media_type in TABLE_TYPES:
        content.tables = table(delimited_rows(text))
    return content


def read_file(body: bytes, media_type: str, rules: FileRules) -> Content | None:
    """None for a type that has no reader. Raises Unreadable."""
    if sniff(body) == OLE:
        if "EncryptedPackage".encode("utf-16-le") in body:
            raise Unreadable(BlockerType.ENCRYPTED, "the Office file cannot be opened without a password")
        return None
    if media_type not in _READERS:
        return None
    try:
        return _READERS[media_type](body, rules)
    except (zipfile.BadZipFile, zlib.error, KeyError, StopIteration, CutXml, SyntaxError, EOFError, OSError) as error:
        raise Unreadable(BlockerType.MALFORMED, f"the file is damaged, or is not {media_type}: {error}") from None
