"""The links of an HTML page."""

from selectolax.lexbor import LexborHTMLParser

from dcrawl.enums import SkipReason
from dcrawl.extract.cleaning import clean_line
from dcrawl.items import Link
from dcrawl.protocols.scope import Scope
from dcrawl.protocols.urls import in_page_encoding, resolve, route_in

_LONGEST_LABEL = 120
_REFERENCES = 'a[href]:not([href^="#"]), area[href], link[href][rel], frame[src], iframe[src]'
_ROUTES = 'a[href^="#/"], a[href^="#!"]'
_NAVIGATION = frozenset(
    {"next", "prev", "previous", "first", "last", "up", "start", "top", "home", "index", "contents", "toc"}
    | {"chapter", "section", "appendix", "glossary", "help", "author", "copyright", "search"}
)


def base_url(tree: LexborHTMLParser, url: str) -> str:
    base = tree.css_first("base[href]")
    resolved = resolve(base.attrs.get("href") or "", url, keep_noise=True) if base else None
    return resolved.url if resolved else url


def references(tree: LexborHTMLParser, encoding: str = "utf-8") -> dict[str, bool]:
    """Each distinct reference to another page, as written but for its fragment, and whether it may be followed."""
    found: dict[str, bool] = {}
    for node in tree.css(_REFERENCES):
        attributes, tag = node.attributes, node.tag
        written = (attributes.get("src" if tag in ("frame", "iframe") else "href") or "").partition("#")[0].strip()
        if not written or found.get(reference := in_page_encoding(written, encoding)):
            continue
        relations = (attributes.get("rel") or "").lower().split()
        if tag != "link" or not (_NAVIGATION.isdisjoint(relations) or "xml" in (attributes.get("type") or "")):
            found[reference] = "nofollow" not in relations
    for node in tree.css('meta[name="citation_pdf_url" i][content]'):
        found[(node.attrs["content"] or "").partition("#")[0].strip()] = True
    found.pop("", None)
    return found


def labelled_links(html: str, url: str) -> list[tuple[str, str]]:
    """Each other page that a reader could go to, with the words of its first link that has any."""
    tree, found = LexborHTMLParser(html), dict[str, str]()
    base = base_url(tree, url)
    for node in tree.css("a[href], area[href]"):
        target = resolve(node.attributes.get("href") or "", base, keep_noise=True, keep_route=True)
        if target and target.url != url and not found.get(target.url):
            found[target.url] = clean_line(node.text() or node.attributes.get("title"), _LONGEST_LABEL) or ""
    return list(found.items())


def has_routes(tree: LexborHTMLParser) -> bool:
    """Whether it links to several hash routes. One alone is mostly a button."""
    return len({route_in(node.attrs["href"] or "") for node in tree.css(_ROUTES)} - {"", "#/"}) > 1


def judge_links(found: dict[str, bool], base: str, scope: Scope, *, nofollow: bool) -> list[Link]:
    links: dict[str, Link] = {}
    for reference, followable in found.items():
        link = scope.link(reference, base)
        if link is None or (link.key in links and not links[link.key].skip):
            continue
        if not link.skip and (nofollow or not followable):
            link = link._replace(skip=SkipReason.NOFOLLOW)
        links[link.key] = link
    return list(links.values())
