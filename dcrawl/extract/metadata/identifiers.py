"""The names that a page gives itself: its canonical address and its DOI."""

import re
from collections.abc import Iterable
from urllib.parse import unquote, urlsplit

from dcrawl.extract.metadata.markup import Markup, texts_of
from dcrawl.protocols.urls import key_of, resolve

_DOI_TAGS = (
    "citation_doi", "bepress_citation_doi", "prism.doi", "dc.identifier.doi", "dc.identifier", "dcterms.identifier",
    "doi",
)  # fmt: skip
_DOI = re.compile(r"(?:(https?://(?:dx\.|www\.)?doi\.org/)|(?:info:)?doi[:/]\s?)?(10\.\d{4,9}/\S{1,200})", re.I)
_HOME = re.compile(r"/(?:(?:index|default|home)(?:\.\w+)?/?)?", re.IGNORECASE)
_IN_LINK_HEADER = re.compile(r"<([^<>]*)>[^<]*?;\s*rel\s*=\s*\"?canonical\b", re.IGNORECASE)


def canonical_url(references: Iterable[str], base: str, url: str) -> str | None:
    """None if they disagree, or lead from an inner page to the home page, as a careless template does."""
    targets = {found.key: found.url for each in references if each.strip() and (found := resolve(each.strip(), base))}
    if len(targets) != 1:
        return None
    ((key, target),) = targets.items()
    return None if _is_home(key) and not _is_home(key_of(url)) else target


def canonical_in_header(link: str, url: str) -> str | None:
    """By a `Link` header, which is the only way for a file."""
    return canonical_url(_IN_LINK_HEADER.findall(link[:8192]), url, url)


def _is_home(url: str) -> bool:
    parts = urlsplit(url)
    return not parts.query and bool(_HOME.fullmatch(parts.path))


def doi_in(text: str | None) -> str | None:
    """The DOI that the whole text is, in any usual spelling."""
    found = _DOI.fullmatch((text or "").strip())
    return (unquote(found[2]) if found[1] else found[2]) if found else None


def doi_of(markup: Markup) -> str | None:
    """Only from statements about the page: a DOI in its text is mostly that of a work which it cites."""
    stated = [value for name in _DOI_TAGS for value in markup.values.get(name, ())]
    for thing in markup.subjects:
        for value in markup.resolved(thing.get("identifier")):
            stated += texts_of(value.get("value") if isinstance(value, dict) else value)
        stated += (text for name in ("@id", "sameAs") for text in texts_of(thing.get(name)))
    return next(filter(None, map(doi_in, stated)), None)
