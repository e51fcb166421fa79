"""All of a page's metadata, from the tree that is already parsed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

from selectolax.lexbor import LexborHTMLParser

from dcrawl.extract.metadata.authors import authors_of
from dcrawl.extract.metadata.identifiers import canonical_url, doi_of
from dcrawl.extract.metadata.markup import Markup, plain, texts_of, type_of
from dcrawl.extract.metadata.page_dates import PageDates
from dcrawl.protocols.optouts import RSL_TYPE
from dcrawl.protocols.urls import resolve

_DESCRIPTION_TAGS = (
    "description", "og:description", "twitter:description", "dcterms.abstract", "dcterms.description",
    "dc.description", "citation_abstract",
)  # fmt: skip
_LICENSE_TAGS = ("dcterms.license", "dc.rights.uri", "license")
_REFRESH = re.compile(r"\s*(\d{1,9})[\d.]*\s*[;,\s]\s*(?:url\s*=\s*)?[\"']?([^\"']+)", re.IGNORECASE)
_UNFILLED = re.compile(r"\W*|null|none|undefined|default description|\{\{.*\}\}|%%.*%%|https?://\S*|@\w+", re.I)
_TITLE_PARTS = re.compile(r"\s[|–—·»-]\s")


@dataclass(slots=True)
class Metadata:
    """What a page says about itself. Dates are as it writes them."""

    tags: dict[str, str]  # meta tags by lower-case name
    title: str | None
    heading: str | None
    language: str | None
    authors: list[str]
    description: str | None
    site_name: str | None
    canonical_url: str | None
    published: str | None
    modified: str | None
    doi: str | None
    license: str | None
    has_rsl_license: bool
    is_free: bool
    is_scholarly: bool
    refresh: tuple[int, str] | None  # seconds, and where to


def read_metadata(tree: LexborHTMLParser, url: str = "") -> Metadata:
    markup = Markup(tree, url)
    tags, things = markup.tags, markup.articles + markup.things
    heading = next((node.text().strip() or None for node in markup.elements["h1"]), None)
    language = (tree.root and tree.root.attrs.get("lang")) or tags.get("content-language") or tags.get("og:locale")
    dates, links, site_name = PageDates(markup, language), _Links(markup), _site_name(markup)
    base = resolve(links.base, url) if links.base else None
    refresh = _REFRESH.match(tags.get("refresh", ""))
    stated_licenses = (text for thing in things for text in texts_of(thing.get("license")))
    return Metadata(
        tags=tags,
        title=markup.title or heading,
        heading=heading,
        language=language,
        authors=authors_of(markup, _names_of_site(markup, site_name)),
        description=_filled(chain(markup.tagged(*_DESCRIPTION_TAGS), markup.stated("description")), 2000),
        site_name=site_name,
        canonical_url=canonical_url(links.canonical, base.url if base else url, url),
        published=dates.published,
        modified=dates.modified,
        doi=doi_of(markup),
        license=next(chain(links.licenses, stated_licenses, markup.tagged(*_LICENSE_TAGS), links.rsl), None),
        has_rsl_license=bool(links.rsl) or any(RSL_TYPE in kind for kind in markup.script_types),
        is_free=not any(str(thing.get("isAccessibleForFree")).lower() == "false" for thing in things),
        is_scholarly="citation_title" in tags,
        refresh=(int(refresh[1]), refresh[2].strip()) if refresh else None,
    )


class _Links:
    """The references that tell of the page itself."""

    def __init__(self, markup: Markup) -> None:
        self.base = next((node.attrs.get("href") for node in markup.elements["base"]), None)
        self.canonical: list[str] = []
        self.licenses: list[str] = []
        self.rsl: list[str] = []
        for node in (*markup.elements["link"], *markup.elements["a"]):
            found = node.attrs
            relations = (found.get("rel") or "").lower().split()
            if ("license" not in relations and "canonical" not in relations) or not (reference := found.get("href")):
                continue
            if RSL_TYPE in (found.get("type") or "").lower():
                self.rsl += [reference] * (node.tag == "link")
            elif "license" in relations:
                self.licenses.append(reference)
            elif node.tag == "link":
                self.canonical.append(reference)


def _site_name(markup: Markup) -> str | None:
    sites = (name for thing in markup.things if "WebSite" in type_of(thing) for name in texts_of(thing.get("name")))
    return _filled(chain(markup.tagged("og:site_name"), sites, markup.tagged("application-name")), 200)


def _names_of_site(markup: Markup, site_name: str | None) -> list[str]:
    """Also its publisher's, and its name without a motto."""
    owners = [each for thing in markup.subjects for each in markup.resolved(thing.get("publisher"))]
    named = [each for each in owners if isinstance(each, dict) and "Person" not in type_of(each)]
    names = [plain(name) for each in named for name in texts_of(each.get("name"))]
    return [*names, site_name or "", *_TITLE_PARTS.split(site_name or "")]


def _filled(texts: Iterable[str], limit: int) -> str | None:
    """The first that is more than what a template leaves of a missing value."""
    return next((line for text in texts if not _UNFILLED.fullmatch(line := plain(text, limit))), None)
