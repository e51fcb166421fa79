"""Sitemaps: XML URL sets and indexes and plain lists, gzipped or not, known by their content."""

import codecs
import html.entities
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from lxml import etree

from dcrawl.items import Block
from dcrawl.protocols.compression import GZIP_MAGIC, BadStream, CutStream, TooLarge, gunzip
from dcrawl.vocabulary import BlockerType

MAX_BYTES = 52_428_800  # the protocol's own limit, uncompressed

_AMPERSAND = re.compile(r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(?!#\d+;|#x[0-9a-fA-F]+;|(?:amp|lt|gt|quot|apos);)(\w+;)?", re.S)
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")
_DECLARATION = re.compile(r"<\?xml[^>]*?(?:encoding\s*=\s*[\"']([\w.-]+)[^>]*)?>")
_ROOT = re.compile(r"<((?:[\w.-]+:)?(?:urlset|sitemapindex))[\s>/]")
_URL_LINE = re.compile(r"https?://\S", re.IGNORECASE)


@dataclass
class Sitemap:
    pages: list[str] = field(default_factory=list)
    sitemaps: list[str] = field(default_factory=list)
    problem: Block | None = None  # The lists then hold what could be read.


def read_sitemap(body: bytes, limit: int = MAX_BYTES) -> Sitemap:
    sitemap = Sitemap()
    try:
        for _ in range(2):  # Servers gzip an already gzipped file again, and do not always say so.
            if body.startswith(GZIP_MAGIC):
                body = gunzip(body, limit)
    except TooLarge as error:
        return Sitemap(problem=Block(BlockerType.TOO_LARGE, str(error)))
    except BadStream as error:
        kind = BlockerType.TRUNCATED if isinstance(error, CutStream) else BlockerType.MALFORMED
        body, sitemap.problem = error.readable, Block(kind, str(error))
    if len(body) > limit:
        return Sitemap(problem=Block(BlockerType.TOO_LARGE, f"the sitemap is larger than {limit:,} bytes"))
    text = _decode(body)
    if root := _ROOT.search(text, 0, 8192):
        _read_xml(text[root.start() :], root[1], sitemap)
    elif not text.startswith("<"):
        lines = text.splitlines()[: -1 if sitemap.problem else None]
        sitemap.pages = [line.strip() for line in lines if _URL_LINE.match(line.strip())]
    if not (root or sitemap.pages or sitemap.problem):
        start = " ".join(text[:120].split())
        sitemap.problem = Block(BlockerType.MALFORMED, f"not a sitemap: it starts {start!r}")
    return sitemap


def _decode(body: bytes) -> str:
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return body.decode("utf-16", errors="replace").strip()
    try:
        return body.decode("utf-8-sig").strip()
    except UnicodeDecodeError:
        declared = _DECLARATION.search(body[:1024].decode("latin-1"))
    try:
        return body.decode(declared[1] if declared and declared[1] else "cp1252", errors="replace").strip()
    except (LookupError, UnicodeError):
        return body.decode("cp1252", errors="replace").strip()


def _read_xml(text: str, root: str, sitemap: Sitemap) -> None:
    """`text` starts at the root element, so no DTD is ever seen."""
    for kind, location in _entries(_AMPERSAND.sub(_repair, _CONTROL.sub("", text))):
        (sitemap.pages if kind == "url" else sitemap.sitemaps).append(location)
    closed = f"</{root}" in text or text[: text.find(">")].endswith("/")
    if not closed and not sitemap.problem:
        sitemap.problem = Block(BlockerType.TRUNCATED, f"the sitemap stops before </{root}>")


def _repair(match: re.Match[str]) -> str:
    """Escape a bare ampersand, which would otherwise make the parser drop every later entity."""
    if match[0].startswith("<"):
        return match[0]
    name = match[1] or ""
    known = html.entities.html5.get(name)
    return html.escape(known) if known else "&amp;" + name


def _entries(text: str) -> Iterator[tuple[str, str]]:
    """Each whole entry's kind and own location. The parser is never closed, so a cut entry is never reported."""
    parser = etree.XMLPullParser(("end",), recover=True, resolve_entities=False, no_network=True, remove_comments=True)
    for start in range(0, len(text), 1 << 16):
        parser.feed(text[start : start + (1 << 16)])
        for _, element in parser.read_events():
            if (kind := _name(element)) not in ("url", "sitemap") or _prefix(element) in ("image", "video", "news"):
                continue
            locations = [child for child in element if _name(child) == "loc"]
            own = next((child for child in locations if _prefix(child) == _prefix(element)), None)
            if location := ((element if own is None else own).text or "").strip():
                yield kind, location
            element.clear()


def _name(element: etree._Element) -> str:
    return str(element.tag).rpartition("}")[2].rpartition(":")[2].lower()


def _prefix(element: etree._Element) -> str:
    """The element's prefix, even one that the file forgot to declare."""
    return element.prefix or str(element.tag).rpartition("}")[2].rpartition(":")[0]
