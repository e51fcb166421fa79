"""RSS, Atom and JSON Feed."""

import io
import json
import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urljoin

from dcrawl.enums import BlockerType
from dcrawl.items import Block
from dcrawl.protocols import xml
from dcrawl.protocols.path_queries import strip_tags
from dcrawl.protocols.services.notices import without_notices
from dcrawl.protocols.services.replies import NotAsPromised, describe, excerpt, parse_reply
from dcrawl.protocols.urls import resolve

FEED_ROOTS = ("rss", "feed", "RDF")
_ENTRY_START = re.compile(r"(?=<(?:item|entry)[\s>])")
_LEFT_OPEN = re.compile(r"<!\[CDATA\[(.*?\]\]>)?|<!--(.*?-->)?", re.DOTALL)


@dataclass(frozen=True)
class FeedEntry:
    """One entry, in the same form for RSS, Atom and JSON Feed."""

    id: str | None
    title: str | None
    link: str | None
    published: str | None  # as written
    summary: str | None
    content: str | None
    data: dict[str, Any]
    was_repaired: bool = False


def read_feed(body: bytes, url: str, content_type: str) -> tuple[list[FeedEntry], Block | None]:
    """A feed's whole entries, and what kept it from being read to its end."""
    data, had_notices = without_notices(body)
    decoded = xml.decode_xml(data, content_type)
    try:
        if decoded.text.startswith("{"):
            return _read_json(body, url, content_type), None
        entries, problem = _read_xml(decoded.text, url)
    except NotAsPromised as refusal:
        return [], refusal.block
    if had_notices:
        entries = [replace(entry, was_repaired=True) for entry in entries]
    elif decoded.is_doubtful:
        is_doubtful = decoded.doubt_test()
        entries = [replace(entry, was_repaired=True) if is_doubtful(str(entry.data)) else entry for entry in entries]
    return entries, problem


def entry_keys(entries: list[FeedEntry]) -> list[tuple[str | None, str | None, bool]]:
    """An entry is known by its link, since ids are shared by different entries or change with each fetch.

    Each also gets a longer key, and whether it needs that: podcasts give one link to all their episodes.
    """
    names = [
        resolved.url if entry.link and (resolved := resolve(entry.link)) else entry.link or entry.id
        for entry in entries
    ]
    longer = [
        " ".join(filter(None, [name, entry.published, entry.title])) for name, entry in zip(names, entries, strict=True)
    ]
    texts = {(key, entry.summary, entry.content) for key, entry in zip(longer, entries, strict=True)}
    alike = Counter(key for key, *_ in texts)
    longer = [
        f"{key} {entry.id or entry.summary}" if alike[key] > 1 else key
        for key, entry in zip(longer, entries, strict=True)
    ]
    sharing = Counter(name for name, _ in set(zip(names, longer, strict=True)))
    return [(name, name and key, sharing[name] > 1) for name, key in zip(names, longer, strict=True)]


def is_json_feed(document: Any) -> bool:
    return (
        isinstance(document, dict)
        and "jsonfeed.org" in str(document.get("version"))
        and isinstance(document.get("items"), list)
    )


def _read_json(body: bytes, url: str, content_type: str) -> list[FeedEntry]:
    parsed = parse_reply(body, content_type)
    document = parsed.document
    if not is_json_feed(document):
        raise NotAsPromised(BlockerType.MALFORMED, f"not a feed: {describe(document)}")

    def entry(item: dict[str, Any]) -> FeedEntry:
        def first(*names: str) -> str | None:
            return next(
                (str(item[name]) for name in names if isinstance(item.get(name), str | int) and item[name]), None
            )

        content = first("content_text") or strip_tags(first("content_html") or "") or None
        link, published = _absolute(first("url", "external_url"), url), first("date_published", "date_modified")
        return FeedEntry(first("id"), first("title"), link, published, first("summary") or content, content, item)

    return [replace(entry(item), was_repaired=parsed.repaired) for item in document["items"] if isinstance(item, dict)]


def _read_xml(text: str, url: str) -> tuple[list[FeedEntry], Block | None]:
    import feedparser

    root = xml.root_of(text)
    if root is None or root[0].rpartition(":")[2] not in FEED_ROOTS:
        raise NotAsPromised(BlockerType.MALFORMED, f"not a feed: it starts {excerpt(text)}")
    # feedparser gets the text from the root on, so it sees no DTD.
    text, is_whole = text[root[1] :], xml.is_closed(text[root[1] :], root[0])
    if not is_whole:
        text = text[: max(text.rfind("</item>") + 7, text.rfind("</entry>") + 8)]
    pieces = mended = [text]
    if xml.parse_strictly(text) is None:  # An entry at a time, so that what one leaves open cannot swallow the rest.
        pieces = _ENTRY_START.split(text)
        mended = [
            xml.repair(_LEFT_OPEN.sub(lambda match: match[0] if match[1] or match[2] else "", piece))
            for piece in pieces
        ]
    source = io.BytesIO("".join(mended).encode(errors="replace"))  # It would open a string as a file or URL.
    parsed = feedparser.parse(source, response_headers={"content-type": "application/xml; charset=utf-8"})
    entries = [_xml_entry(dict(entry), url) for entry in parsed.entries]
    problem = None if is_whole else Block(BlockerType.TRUNCATED, f"the feed stops before </{root[0]}>")
    if len(entries) == len(pieces) - 1:
        entries = [
            replace(entry, was_repaired=old != new)
            for entry, old, new in zip(entries, pieces[1:], mended[1:], strict=True)
        ]
    elif len(entries) < len(pieces) - 1:
        problem = problem or Block(
            BlockerType.TRUNCATED, f"only {len(entries)} of its {len(pieces) - 1} entries can be read"
        )
    return entries, problem


def _xml_entry(entry: dict[str, Any], url: str) -> FeedEntry:
    def text(name: str) -> str | None:
        value, detail = entry.get(name) or "", entry.get(f"{name}_detail", {})
        return (strip_tags(value) if "html" in detail.get("type", "html") else value.strip()) or None

    link = entry.get("link")
    if entry.get("guidislink") and link == entry.get("id") and not str(link).startswith(("http://", "https://")):
        link = None  # An id such as `urn:uuid:...` is no address.
    content = " ".join(strip_tags(part.get("value", "")) for part in entry.get("content", [])) or None
    kept = {
        name: value
        for name, value in entry.items()
        if not name.endswith(("_parsed", "_detail")) and name != "guidislink"
    }
    published = entry.get("published") or entry.get("updated") or entry.get("created")
    data = json.loads(json.dumps(kept, default=str))
    return FeedEntry(entry.get("id"), text("title"), _absolute(link, url), published, text("summary"), content, data)


def _absolute(link: str | None, base: str) -> str | None:
    try:
        return (link.strip() if "://" in link else urljoin(base, link.strip())) if link else None
    except ValueError:
        return link
