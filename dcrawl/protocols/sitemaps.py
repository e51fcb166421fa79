"""Sitemaps: XML URL sets and indexes and plain lists, gzipped or not, known by their content."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from lxml import etree

from dcrawl.enums import BlockerType
from dcrawl.items import Block
from dcrawl.protocols import xml
from dcrawl.protocols.compression import BadStream, CutStream, TooLarge, gunzip
from dcrawl.protocols.media_types import GZIP, sniff
from dcrawl.spooling.body import Body

MAX_BYTES = 52_428_800  # the protocol's own limit, uncompressed

_ROOT = re.compile(r"<((?:[\w.-]+:)?(?:urlset|sitemapindex))[\s>/]")
_URL_LINE = re.compile(r"https?://\S", re.IGNORECASE)


@dataclass
class Sitemap:
    """The pages and further sitemaps that one sitemap lists."""

    pages: list[str] = field(default_factory=list)
    sitemaps: list[str] = field(default_factory=list)
    lastmods: dict[str, str] = field(default_factory=dict)  # by page, as written
    problem: Block | None = None  # The lists then hold what could be read.


def read_sitemap(data: bytes | Body, limit: int = MAX_BYTES) -> Sitemap:
    sitemap, body = Sitemap(), Body.of(data)
    try:
        for _ in range(2):  # Servers gzip an already gzipped file again, and do not always say so.
            if sniff(body.read(0, 8)) == GZIP:
                body = gunzip(body, limit)
    except TooLarge as error:
        return Sitemap(problem=Block(BlockerType.TOO_LARGE, str(error)))
    except BadStream as error:
        kind = BlockerType.TRUNCATED if isinstance(error, CutStream) else BlockerType.MALFORMED
        body, sitemap.problem = error.readable, Block(kind, str(error))
    if len(body) > limit:
        return Sitemap(problem=Block(BlockerType.TOO_LARGE, f"the sitemap is larger than {limit:,} bytes"))
    text = xml.decode_xml(bytes(body)).text
    if root := _ROOT.search(text, 0, 8192):
        _read_xml(text[root.start() :], root[1], sitemap)
    elif not text.startswith("<"):
        lines = text.splitlines()[: -1 if sitemap.problem else None]
        sitemap.pages = [line.strip() for line in lines if _URL_LINE.match(line.strip())]
    if not (root or sitemap.pages or sitemap.problem):
        start = " ".join(text[:120].split())
        sitemap.problem = Block(BlockerType.MALFORMED, f"not a sitemap: it starts {start!r}")
    return sitemap


def _read_xml(text: str, root: str, sitemap: Sitemap) -> None:
    """`text` starts at the root element, so no DTD is ever seen."""
    for kind, location, lastmod in _entries(xml.repair(text)):
        if lastmod:
            sitemap.lastmods[location] = lastmod
        (sitemap.pages if kind == "url" else sitemap.sitemaps).append(location)
    if not xml.is_closed(text, root) and not sitemap.problem:
        sitemap.problem = Block(BlockerType.TRUNCATED, f"the sitemap stops before </{root}>")


def _entries(text: str) -> Iterator[tuple[str, str, str]]:
    """Each whole entry's kind, own location and lastmod. The parser is never closed, so a cut one is left out."""
    parser = etree.XMLPullParser(("end",), recover=True, resolve_entities=False, no_network=True, remove_comments=True)
    for start in range(0, len(text), 1 << 16):
        parser.feed(text[start : start + (1 << 16)])
        for _, element in parser.read_events():
            if (kind := _name(element)) not in ("url", "sitemap") or _prefix(element) in ("image", "video", "news"):
                continue
            locations = [child for child in element if _name(child) == "loc"]
            own = next((child for child in locations if _prefix(child) == _prefix(element)), None)
            if location := ((element if own is None else own).text or "").strip():
                yield kind, location, (element.findtext("{*}lastmod") or "").strip()[:40]
            element.clear()


def _name(element: etree._Element) -> str:
    return xml.local_name(element).lower()


def _prefix(element: etree._Element) -> str:
    """The element's prefix, even one that the file forgot to declare."""
    return element.prefix or str(element.tag).rpartition("}")[2].rpartition(":")[0]
