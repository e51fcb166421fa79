"""EPUB. EbookLib is AGPL, so the package is read directly."""

import posixpath
import re
from urllib.parse import unquote

from dcrawl.enums import BlockerType, Flag
from dcrawl.extract.files.packages import Package, attribute
from dcrawl.extract.files.reading import Content, FileRules, Unreadable
from dcrawl.extract.metadata.identifiers import doi_in
from dcrawl.extract.text.html import html_blocks
from dcrawl.protocols import xml
from dcrawl.protocols.decoding import decode


def read_epub(body: bytes, rules: FileRules) -> Content:
    package = Package(body, rules.most_bytes)
    path = attribute(package.part("META-INF/container.xml").find(".//{*}rootfile"), "full-path", "content.opf")
    book = package.part(path)
    places = {item.get("id"): unquote(item.get("href", "")) for item in book.iter("{*}item")}
    wanted = [item.get("idref") for item in book.iter("{*}itemref")]
    spine = [places[each] for each in wanted if each in places]
    chapters = dict.fromkeys(posixpath.normpath(posixpath.join(posixpath.dirname(path), place)) for place in spine)
    if "META-INF/encryption.xml" in package:  # Free books list their fonts there.
        locked = {
            unquote(each.get("URI", "")) for each in package.part("META-INF/encryption.xml").iter("{*}CipherReference")
        }
        if locked & chapters.keys():
            raise Unreadable(BlockerType.ENCRYPTED, "the book's chapters are locked by DRM")
    decoded = [decode(package.read(chapter)) for chapter in chapters]
    pages = [html_blocks(_as_html(chapter.text), tables=rules.tables) for chapter in decoded]
    content = Content([[block for blocks, _ in pages for block in blocks]])
    _read_properties(book, content)
    content.flags += [Flag.TEXT_UNCERTAIN] * (package.was_repaired or len(spine) < len(wanted))
    content.tables = [found for _, tables in pages for found in tables]
    content.flags += [Flag.BAD_ENCODING for chapter in decoded if chapter.is_doubtful]
    content.reserves_tdm = any(map(_is_tdm_reservation, book.iter("{*}meta")))
    return content


def _read_properties(book: xml.Element, content: Content) -> None:
    names = ("title", "date", "language", "description")
    content.title, content.published, content.language, about = (book.findtext(f".//{{*}}{name}") for name in names)
    content.description = about and " ".join(block.text for block in html_blocks(about)[0])
    content.authors = [each.text or "" for each in book.iter("{*}creator")]
    content.modified = book.findtext(".//{*}meta[@property='dcterms:modified']")
    identifiers = ((each.text or "").strip().removeprefix("urn:") for each in book.iter("{*}identifier"))
    content.doi = next(filter(doi_in, identifiers), None)


def _is_tdm_reservation(meta: xml.Element) -> bool:
    """EPUB 3 has a property with text, and EPUB 2 a name with content."""
    name, value = meta.get("property") or meta.get("name"), meta.get("content") or meta.text or ""
    return name == "tdm:reservation" and value.strip() == "1"


def _as_html(chapter: str) -> str:
    """To an HTML parser, XHTML's `<title/>` or `<script/>` is never closed, and would swallow the chapter."""
    return re.sub(r"<(title|script|style|textarea|iframe)\b[^<>]*/>", "", chapter)
