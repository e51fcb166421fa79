"""What an address is, judged by one reply, and the keys of a source that would collect it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl

from selectolax.lexbor import LexborHTMLParser

from dcrawl.extract.block_pages import block_page_in
from dcrawl.extract.cleaning import clean_line
from dcrawl.items import Block
from dcrawl.protocols import xml
from dcrawl.protocols.decoding import decode
from dcrawl.protocols.media_types import HTML_TYPES, media_type_of
from dcrawl.protocols.path_queries import is_element
from dcrawl.protocols.services import feeds, guessing, oai
from dcrawl.protocols.services.replies import NotAsPromised, parse_reply
from dcrawl.protocols.sitemaps import read_sitemap
from dcrawl.protocols.urls import resolve, without_params


@dataclass
class Finding:
    """What an address is, and the keys of a source that would collect it."""

    type: str  # site, sitemap, feed, oai, api or file
    source: dict[str, Any]
    facts: dict[str, Any] = field(default_factory=dict)


def recognise(body: bytes, url: str, headers: Mapping[str, str], shared: None = None) -> Finding | Block:
    content_type = headers.get("content-type", "")
    sitemap = read_sitemap(body)
    if sitemap.pages or sitemap.sitemaps:
        source = {"kind": "site", "sitemaps": [url], "max_depth": 0, "max_pages": None}
        return Finding("sitemap", source, {"pages": len(sitemap.pages), "sitemaps": len(sitemap.sitemaps)})
    entries, problem = feeds.read_feed(body, url, content_type)
    if entries or problem is None:
        return Finding("feed", {"kind": "feed", "urls": [url]}, {"entries": len(entries)})
    try:
        document = parse_reply(body, content_type).document
    except NotAsPromised:
        return _page(body, url, media_type_of(body, content_type), content_type)
    if not is_element(document):
        return _json(document, url, headers)
    if xml.local_name(document) == "OAI-PMH":
        return Finding("oai", {"kind": "oai", "url": without_params(url, oai.ARGUMENTS)})
    path, count = guessing.guess_elements(document)
    return _listing(document, url, headers, {"records": path}, {"format": "XML", "records": count})


def describe_repository(body: bytes, shared: None = None) -> tuple[dict[str, Any], str | None]:
    """What a reply to Identify, ListMetadataFormats or ListSets says, and its resumption token."""
    try:
        reply = oai.read_oai(body)
    except NotAsPromised:
        return {}, None
    names = {
        "name": "repositoryName",
        "earliest": "earliestDatestamp",
        "granularity": "granularity",
        "deletions": "deletedRecord",
    }
    facts: dict[str, Any] = {
        fact: clean_line(found[0]) for fact, name in names.items() if (found := reply.values(name))
    }
    if formats := reply.values("metadataPrefix"):
        facts["formats"] = formats
    if reply.answer is not None and (sets := reply.answer.findall("{*}set")):
        facts["sets"] = [
            {"set": clean_line(each.findtext("{*}setSpec")), "name": clean_line(each.findtext("{*}setName"))}
            for each in sets
        ]
    return facts, reply.token


def _page(body: bytes, url: str, media_type: str, content_type: str) -> Finding | Block:
    if media_type not in HTML_TYPES:
        return Finding("file", {"kind": "site", "urls": [url], "max_depth": 0}, {"media_type": media_type})
    tree = LexborHTMLParser(decode(body, content_type, url=url).text)
    title = tree.css_first("title")
    links = tree.css("link[rel~=alternate][href]")
    offered = (
        link for link in links if any(word in (link.attributes.get("type") or "") for word in ("rss", "atom", "feed"))
    )
    addresses = [found.url for link in offered if (found := resolve(link.attributes["href"] or "", url))]
    facts = {"title": clean_line(title.text() if title else None, 200), "feeds": addresses}
    return block_page_in(body, url) or Finding("site", {"kind": "site", "urls": [url]}, facts)


def _json(document: Any, url: str, headers: Mapping[str, str]) -> Finding:
    path, records = guessing.guess_records(document) or ("@", [document])
    if path != "@" and not guessing.is_list_name(path) and guessing.guess_key([document]):
        path, records = "@", [document]  # It is one record, which has a list among its members.
    keys = {"records": path, "key": guessing.guess_key(records)}
    facts = {
        "format": "JSON",
        "records": len(records),
        "members": list(records[0]) if records and isinstance(records[0], dict) else [],
    }
    return (
        Finding("api", {"kind": "api", "url": url, **keys}, facts)
        if records == [document]
        else _listing(document, url, headers, keys, facts)
    )


def _listing(
    document: Any, url: str, headers: Mapping[str, str], keys: dict[str, Any], facts: dict[str, Any]
) -> Finding:
    paginate = guessing.guess_paging(document, headers, url, facts["records"])
    total = guessing.guess_total(document, facts["records"])
    if total and paginate and total[1] == facts["records"]:  # Then it counts only this page.
        total = None
    if (
        paginate
        and paginate["type"] == "cursor"
        and dict(parse_qsl(url.partition("?")[2])).get(paginate["param"]) == "*"
    ):
        paginate["start"] = "*"
    # The listing is to start at its first page, wherever the address that was tried stood.
    first = without_params(url, [paginate.get("param", ""), "page", "offset", "cursor"]) if paginate else url
    source = {"kind": "api", "url": first, **keys, "total": total and total[0], "paginate": paginate}
    return Finding(
        "api",
        {name: value for name, value in source.items() if value is not None},
        facts | {"total": total and total[1]},
    )
