"""What an HTML page says about itself."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from dcrawl.extract.json_ld import json_ld_in
from dcrawl.protocols.optouts import RSL_TYPE

_DATE_TAGS = (
    "article:published_time", "citation_publication_date", "citation_date", "datepublished", "dcterms.issued",
    "dc.date.issued", "dcterms.date", "dc.date", "dcterms.created", "pubdate", "publishdate", "date",
)  # fmt: skip
_LICENSE_TAGS = ("dcterms.license", "dc.rights.uri", "license")
_RSL = f'[type*="{RSL_TYPE}" i]'
_ARTICLE_TYPE = re.compile(r"Article|BlogPosting|Report\b")
_REFRESH = re.compile(r"\s*(\d{1,9})[\d.]*\s*[;,\s]\s*(?:url\s*=\s*)?[\"']?([^\"']+)", re.IGNORECASE)


@dataclass(slots=True)
class Metadata:
    """What a page's markup says about the page."""

    tags: dict[str, str]  # meta tags by lower-case name
    title: str | None
    heading: str | None
    language: str | None
    published: str | None
    license: str | None
    has_rsl_license: bool
    is_article: bool
    is_free: bool
    is_scholarly: bool
    refresh: tuple[int, str] | None  # seconds, and where to


def read_metadata(tree: LexborHTMLParser) -> Metadata:
    tags = _meta_tags(tree)
    things = list(_things(tree))
    articles = [thing for thing in things if _ARTICLE_TYPE.search(str(thing.get("@type")))]
    things = articles + things
    heading = _text(tree, "h1")
    refresh = _REFRESH.match(tags.get("refresh", ""))
    return Metadata(
        tags=tags,
        title=_text(tree, "title:not(svg *)") or tags.get("og:title") or heading,
        heading=heading,
        language=(tree.root and tree.root.attrs.get("lang")) or tags.get("content-language") or tags.get("og:locale"),
        published=_first(tags, _DATE_TAGS[:3])
        or _stated(things, "datePublished")
        or _first(tags, _DATE_TAGS[3:])
        or _attribute(tree, "time[itemprop=datePublished], time[pubdate], time.published", "datetime")
        or _sole_article_time(tree),
        license=_attribute(tree, f"link[rel~=license i]:not({_RSL}), a[rel~=license i]:not({_RSL})", "href")
        or _stated(things, "license")
        or _first(tags, _LICENSE_TAGS)
        or _attribute(tree, f"link{_RSL}", "href"),
        has_rsl_license=tree.css_first(f"link{_RSL}, script{_RSL}") is not None,
        is_article=bool(articles)
        or "article" in tags.get("og:type", "").lower()
        or "article:published_time" in tags
        or tree.css_first('article, [itemtype*="Article"], [itemtype*="BlogPosting"]') is not None,
        is_free=not any(str(thing.get("isAccessibleForFree")).lower() == "false" for thing in things),
        is_scholarly="citation_title" in tags,
        refresh=(int(refresh[1]), refresh[2].strip()) if refresh else None,
    )


def _meta_tags(tree: LexborHTMLParser) -> dict[str, str]:
    tags: dict[str, str] = {}
    for node in tree.css("meta[content]"):
        found = node.attributes
        name = found.get("name") or found.get("property") or found.get("http-equiv") or found.get("itemprop") or ""
        name, content = name.strip().lower(), (found["content"] or "").strip()
        # A refresh in <noscript> leads to the "please enable JavaScript" page.
        if not content or (name == "refresh" and node.parent and node.parent.tag == "noscript"):
            continue
        tags[name] = f"{tags[name]}, {content}" if name == "robots" and name in tags else tags.get(name, content)
    return tags


def _things(tree: LexborHTMLParser) -> Iterator[dict[str, Any]]:
    """The top-level objects of the page's JSON-LD, and the members of their graphs."""
    for thing in json_ld_in(tree):
        yield thing
        graph = thing.get("@graph")
        yield from (member for member in (graph if isinstance(graph, list) else []) if isinstance(member, dict))


def _stated(things: list[dict[str, Any]], name: str) -> str | None:
    return next((thing[name] for thing in things if isinstance(thing.get(name), str) and thing[name]), None)


def _first(tags: dict[str, str], names: tuple[str, ...]) -> str | None:
    return next((tags[name] for name in names if name in tags), None)


def _text(tree: LexborHTMLParser, css: str) -> str | None:
    node = tree.css_first(css)
    return (node.text().strip() or None) if node else None


def _attribute(tree: LexborHTMLParser, css: str, name: str) -> str | None:
    node = tree.css_first(css)
    return node.attrs.get(name) if node else None


def _sole_article_time(tree: LexborHTMLParser) -> str | None:
    """On a page of several articles, the first one's time is not the page's."""
    return _attribute(tree, "article time[datetime]", "datetime") if len(tree.tags("article")) == 1 else None
