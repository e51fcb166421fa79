"""DOCX and EPUB, which are ZIP packages of XML.

python-docx passes over text boxes, content controls and footnotes, and EbookLib is AGPL, so the XML is read directly.
"""

import posixpath
import re
import zipfile
from typing import Any
from urllib.parse import unquote

from dcrawl.enums import BlockerType, Flag
from dcrawl.extract.files.reading import Content, FileRules, Unreadable, open_zip
from dcrawl.extract.files.text_files import line_blocks
from dcrawl.extract.tables import Cell, resolve_spans, table
from dcrawl.extract.text.html import html_blocks
from dcrawl.protocols import xml
from dcrawl.protocols.decoding import decode

_MARKS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_ENDINGS = {"p": "\n", "tc": " ", "tbl": "\n"}
_UNSEEN = ("del", "moveFrom", "Fallback", "pPr", "rPr")  # deleted text, a second copy for old readers, and settings


def read_docx(body: bytes, rules: FileRules) -> Content:
    package = open_zip(body, rules)
    names = sorted(name for name in package.namelist() if name.startswith("word/") and name.endswith(".xml"))
    kinds = ("word/document", "word/footnotes", "word/endnotes")
    parts = [_parsed(package, name) for kind in kinds for name in names if name.startswith(kind)]
    content = Content([line_blocks("\n".join(map(_word_text, parts)))], **office_properties(package))
    if rules.tables and parts:
        content.tables = [
            found for each in parts[0].iter("{*}tbl") for found in table(resolve_spans(_word_cells(each), ""))
        ]
    return content


def office_properties(package: zipfile.ZipFile) -> dict[str, Any]:
    if "docProps/core.xml" not in package.namelist():
        return {}
    about = _parsed(package, "docProps/core.xml")
    return {"title": about.findtext("{*}title"), "published": about.findtext("{*}created")}


def read_epub(body: bytes, rules: FileRules) -> Content:
    package = open_zip(body, rules)
    path = next(_parsed(package, "META-INF/container.xml").iter("{*}rootfile")).get("full-path", "")
    book = _parsed(package, path)
    places = {item.get("id"): unquote(item.get("href", "")) for item in book.iter("{*}item")}
    spine = (places[item.get("idref")] for item in book.iter("{*}itemref") if item.get("idref") in places)
    chapters = dict.fromkeys(posixpath.normpath(posixpath.join(posixpath.dirname(path), place)) for place in spine)
    if "META-INF/encryption.xml" in package.namelist():  # Free books list their fonts there.
        locked = {
            unquote(each.get("URI", ""))
            for each in _parsed(package, "META-INF/encryption.xml").iter("{*}CipherReference")
        }
        if locked & chapters.keys():
            raise Unreadable(BlockerType.ENCRYPTED, "the book's chapters are locked by DRM")
    decoded = [decode(package.read(chapter)) for chapter in chapters]
    pages = [html_blocks(_as_html(chapter.text), tables=rules.tables) for chapter in decoded]
    title, published, language = (book.findtext(f".//{{*}}{name}") for name in ("title", "date", "language"))
    content = Content([[block for blocks, _ in pages for block in blocks]], title=title, published=published)
    content.language = language
    content.tables = [found for _, tables in pages for found in tables]
    content.flags += [Flag.BAD_ENCODING for chapter in decoded if chapter.is_doubtful]
    content.reserves_tdm = any(map(_is_tdm_reservation, book.iter("{*}meta")))
    return content


def _is_tdm_reservation(meta: xml.Element) -> bool:
    """EPUB 3 has a property with text, and EPUB 2 a name with content."""
    name, value = meta.get("property") or meta.get("name"), meta.get("content") or meta.text or ""
    return name == "tdm:reservation" and value.strip() == "1"


def _as_html(chapter: str) -> str:
    """To an HTML parser, XHTML's `<title/>` or `<script/>` is never closed, and would swallow the chapter."""
    return re.sub(r"<(title|script|style|textarea|iframe)\b[^<>]*/>", "", chapter)


def _parsed(package: zipfile.ZipFile, name: str) -> xml.Element:
    root, _ = xml.parse_xml(package.read(name))
    if root is None:
        raise Unreadable(BlockerType.MALFORMED, f"its part {name} is not XML")
    return root


def _word_text(element: xml.Element) -> str:
    name = xml.local_name(element)
    if name == "t":
        return element.text or ""
    inner = "".join(_word_text(child) for child in element.iterchildren("{*}*") if xml.local_name(child) not in _UNSEEN)
    if name == "tr":
        return " ".join(inner.split()) + "\n"
    return _MARKS.get(name) or inner + _ENDINGS.get(name, "")


def _word_cells(word_table: xml.Element) -> list[list[Cell[str]]]:
    """A cell that is merged with the one above it is there, but empty."""
    rows: list[list[Cell[str]]] = []
    above: dict[int, str] = {}
    for row in _own(word_table, "tr"):
        cells = [Cell("")] * _number(row.find("{*}trPr/{*}gridBefore"), 0)
        for cell in _own(row, "tc"):
            column, merge = sum(each.columns for each in cells), cell.find("{*}tcPr/{*}vMerge")
            if merge is None or "restart" in merge.attrib.values():
                above[column] = _word_text(cell)
            cells.append(Cell(above.get(column, ""), _number(cell.find("{*}tcPr/{*}gridSpan"), 1) or 1))
        rows.append(cells)
    return rows


def _own(parent: xml.Element, name: str) -> list[xml.Element]:
    """The rows or cells of an element, also inside content controls, but not those of a nested table."""
    return [each for each in parent.iter(f"{{*}}{name}") if next(each.iterancestors(parent.tag)) is parent]


def _number(element: xml.Element | None, default: int) -> int:
    written = "" if element is None else next(iter(element.attrib.values()), "")
    return int(written) if written.isdecimal() and len(written) < 4 else default
