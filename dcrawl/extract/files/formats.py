"""Which format a file has, by its content before its header, and the reader for each."""

import re
import zipfile
import zlib
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, cast

from dcrawl.enums import BlockerType
from dcrawl.extract.files import mail
from dcrawl.extract.files.reading import Content, FileRules, SourceText, Unreadable, too_deep
from dcrawl.extract.files.text_files import MARKDOWN, TABLE_TYPES, delimited_rows
from dcrawl.extract.tables import table
from dcrawl.protocols.media_types import (
    HTML_TYPES,
    OLE,
    PDF,
    PICTURE_TYPES,
    POST_TYPE,
    RTF,
    SIGNATURES,
    ZIP,
    is_text,
    media_type_of,
    sniff,
)
from dcrawl.protocols.xml import CutXml
from dcrawl.spooling.body import PIECE_BYTES, Body

if TYPE_CHECKING:
    from dcrawl.extract.files.sheets.workbooks import Workbook

EPUB, MBOX = "application/epub+zip", "application/mbox"
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
PPTX = "application/vnd.openxmlformats-officedocument.presentationml.presentation"
XLS = "application/vnd.ms-excel"
ODT, ODS, ODP = (f"application/vnd.oasis.opendocument.{kind}" for kind in ("text", "spreadsheet", "presentation"))
_PACKAGES = (DOCX, XLSX, PPTX, ODT, ODS, ODP, EPUB)
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, NotImplementedError, OverflowError)
_CSV_ALIASES = (
    "text/plain",
    "application/csv",
    XLS,
    "text/comma-separated-values",
    "text/x-csv",
)
_BY_MEMBER = {
    "word/document": DOCX,
    "xl/workbook.xml": XLSX,
    "ppt/presentation.xml": PPTX,
    "META-INF/container.xml": EPUB,
}
_PADDING = re.compile(rb"(?:\s|\xef\xbb\xbf)*+")  # which a server's script may print before a file


# A reader is loaded when it is first needed.
_READERS = {
    PDF: "pdf.document.read_pdf",
    DOCX: "ooxml.word.read_docx",
    PPTX: "ooxml.slides.read_pptx",
    ODT: "odf.documents.read_odt",
    ODP: "odf.documents.read_odp",
    RTF: "rtf.document.read_rtf",
    EPUB: "epub.read_epub",
    **dict.fromkeys((MBOX, "message/rfc822"), "mail.read_mail"),
    **dict.fromkeys(PICTURE_TYPES, "ocr.read_picture"),
}
_WORKBOOKS = {XLSX: "sheets.xlsx.open_xlsx", XLS: "sheets.xls.open_xls", ODS: "sheets.ods.open_ods"}


def format_of(data: bytes | Body, content_type: str, url: str) -> str:
    start = (body := Body.of(data)).read(0, PIECE_BYTES)
    declared, sniffed = media_type_of(start, content_type), sniff(start)
    if sniffed == ZIP:
        return _package_format(body, declared)
    if sniffed == OLE:
        is_other = any(_has_stream(body, name) for name in ("WordDocument", "PowerPoint Document"))
        has_sheets = _has_stream(body, "Workbook\0") or _has_stream(body, "Book\0")
        if has_sheets and (declared == XLS or not is_other):
            return XLS
        return OLE if declared == XLS and is_other else declared
    if sniffed in PICTURE_TYPES:
        return sniffed
    for kind in (PDF, RTF):
        if (padding := _PADDING.match(start)) and start.startswith(SIGNATURES[kind], padding.end()):
            return kind
    if declared in HTML_TYPES:
        return declared
    by_content = media_type_of(start, "")
    if by_content in HTML_TYPES and not is_text(declared):  # as a login page in a file's place
        return by_content
    if mail.SEPARATOR.match(start):
        return MBOX
    if by_content == "text/plain" and declared in _CSV_ALIASES:
        is_table = url.partition("?")[0].lower().endswith((".csv", ".tsv")) or declared != "text/plain"
        return "text/csv" if is_table else declared
    return declared


def _package_format(body: Body, declared: str) -> str:
    """Of a package that is cut short, by the names that are left in it."""
    try:
        package = zipfile.ZipFile(body.open())
    except _DAMAGE:
        found = (kind for name, kind in _BY_MEMBER.items() if name.encode() in body)
        stated = (kind for kind in (ODT, ODS, ODP, EPUB) if f"mimetype{kind}".encode() in body.read(0, 200))
        return next(stated, None) or next(found, declared)
    names = package.namelist()
    if "content.xml" in names:
        with suppress(KeyError, RuntimeError, *_DAMAGE):
            if package.getinfo("mimetype").compress_size < 200 and package.getinfo("mimetype").compress_type < 9:
                kind = package.read("mimetype").decode().strip().removesuffix("-template")
                return kind if kind in (ODT, ODS, ODP) else ZIP if declared in _READERS else declared
    found = (kind for start, kind in _BY_MEMBER.items() if any(name.startswith(start) for name in names))
    is_claimed = declared in _READERS or declared in _WORKBOOKS
    return next(found, ZIP if is_claimed and declared not in _PACKAGES else declared)


def _is_ole(body: Body) -> bool:
    return sniff(body.read(0, 8)) == OLE


def _has_stream(body: Body, name: str) -> bool:
    return name.encode("utf-16-le") in body


def read_text_file(text: str, media_type: str, url: str, rules: FileRules) -> Content:
    """Plain text, CSV, Markdown, JSON and the like. Raises TooManyCells."""
    if media_type == POST_TYPE:
        from dcrawl.extract.files.posts import read_post

        if post := read_post(text):
            return post
    is_markdown = media_type == "text/plain" and url.partition("?")[0].lower().endswith((".md", ".markdown"))
    content = Content(source=SourceText(text, MARKDOWN if is_markdown or "markdown" in media_type else media_type))
    if rules.tables and media_type in TABLE_TYPES:
        content.tables = table(delimited_rows(text))
    return content


def read_file(body: bytes | Body, media_type: str, rules: FileRules) -> Content | None:
    """None for a type that has no reader. Raises Unreadable or TooManyCells."""
    if workbook := open_workbook(body, media_type, rules):
        return workbook.as_content()
    if media_type not in _READERS or _is_ole(Body.of(body)):
        return None
    return cast(Content, _call(_READERS[media_type], body, media_type, rules))


def open_workbook(body: bytes | Body, media_type: str, rules: FileRules, *, as_shown: bool = True) -> "Workbook | None":
    """None for another type. Unless `as_shown`, values are as they were typed. Raises Unreadable or TooManyCells."""
    if _is_ole(whole := Body.of(body)) and _has_stream(whole, "EncryptedPackage"):
        raise Unreadable(BlockerType.ENCRYPTED, "the Office file cannot be opened without a password")
    if media_type not in _WORKBOOKS:
        return None
    return cast("Workbook", _call(_WORKBOOKS[media_type], body, media_type, rules, as_shown=as_shown))


def _call(reader: str, body: bytes | Body, media_type: str, rules: FileRules, **options: bool) -> object:
    module, _, name = reader.rpartition(".")
    read = getattr(import_module(f"dcrawl.extract.files.{module}"), name)
    try:
        return read(bytes(body), rules, **options)
    except RecursionError:
        raise too_deep() from None
    except (*_DAMAGE, CutXml) as error:
        cause = str(error).replace("File is not a zip file", "it lacks the end of a ZIP archive") or "it stops too soon"
        raise Unreadable(BlockerType.MALFORMED, f"the file is damaged, or is not {media_type}: {cause}") from None
