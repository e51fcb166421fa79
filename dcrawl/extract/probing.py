"""What an address is, judged by one reply, and the keys of a source that would collect it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from dcrawl.extract.block_pages import block_page_in
from dcrawl.extract.cleaning import clean_line, text_hash
from dcrawl.extract.datasets.listings import ListingRules, read_listing
from dcrawl.extract.datasets.selectors import NestedTooDeeply
from dcrawl.extract.locating.new_listing import propose_listing
from dcrawl.extract.locating.spots import html_page
from dcrawl.items import Block
from dcrawl.protocols import xml
from dcrawl.protocols.decoding import decode
from dcrawl.protocols.media_types import HTML_TYPES, media_type_of
from dcrawl.protocols.path_queries import is_element
from dcrawl.protocols.services import feeds, oai
from dcrawl.protocols.services.api_proposal import ApiProposal, Trial, propose, settle
from dcrawl.protocols.services.replies import NotAsPromised, parse_reply
from dcrawl.protocols.sitemaps import read_sitemap
from dcrawl.protocols.urls import resolve, without_params
from dcrawl.spooling.body import Body


@dataclass
class Finding:
    """What an address is, and the keys of a source that would collect it."""

    type: str  # site, sitemap, feed, oai, api, file or post
    source: dict[str, Any]
    facts: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)  # why that source may miss something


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
        parsed = parse_reply(body, content_type)
    except NotAsPromised:
        return _page(body, url, media_type_of(body, content_type), content_type)
    if is_element(parsed.document) and xml.local_name(parsed.document) == "OAI-PMH":
        return Finding("oai", {"kind": "oai", "url": without_params(url, oai.ARGUMENTS)})
    return api_finding(propose(parsed, url, headers), None)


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
    html = decode(body, content_type, url=url).text
    tree = LexborHTMLParser(html)
    title = tree.css_first("title")
    links = tree.css("link[rel~=alternate][href]")
    offered = (
        link for link in links if any(word in (link.attributes.get("type") or "") for word in ("rss", "atom", "feed"))
    )
    addresses = [found.url for link in offered if (found := resolve(link.attributes["href"] or "", url))]
    facts = {"title": clean_line(title.text() if title else None, 200), "feeds": addresses}
    return block_page_in(body, url) or _site(html, url, facts)


def _site(html: str, url: str, facts: dict[str, Any]) -> Finding:
    source = {"kind": "site", "urls": [url]}
    with suppress(NestedTooDeeply):
        if listing := propose_listing(html_page(html, url)):
            facts |= {"rows": listing.rows, "fields": listing.fields}
            return Finding("site", source | listing.keys, facts, listing.warnings)
    return Finding("site", source, facts)


def api_finding(proposal: ApiProposal, worked: Trial | None) -> Finding:
    keys, warnings = settle(proposal, worked)
    return Finding("api", {"kind": "api", **keys}, proposal.facts, warnings)


def read_api_page(body: bytes, url: str, headers: Mapping[str, str], shared: None = None) -> ApiProposal:
    return propose(parse_reply(body, headers.get("content-type", "")), url, headers)


def record_names(body: bytes, url: str, headers: Mapping[str, str], keys: dict[str, Any]) -> set[str] | None:
    """What tells a page's records from those of another; None if it is no such page."""
    listing = read_listing(Body(body), url, 200, headers, ListingRules(keys["records"], keys.get("key"), is_paged=True))
    return None if listing.problem else {text_hash(record.key or record.data_json) for record in listing.records}
