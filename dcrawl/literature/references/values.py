"""Titles, years, pages, types and identifiers, from the many ways in which sources write them."""

import html
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

from dcrawl.extract.cleaning import clean_line
from dcrawl.literature.references.reference import RETRACTION, WITHDRAWAL

ARXIV_DOI = "10.48550/arxiv."
_ARXIV_ID = r"(\d{4}\.\d{4,5}|[a-z-]+(?:\.[a-z]{2})?/\d{7})(?!\d)"
_DOI = re.compile(r"(?i)(?:\A|\bdoi(?:/(?:abs|full|e?pdf))?[:/]?\s*|doi\.org[^/\s]*/)(10\.\d{4,9}/\S+)")
_AFTER_DOI = re.compile(r"(?:/(?:abstract|full|e?pdf|summary)|\.pdf)?(?:[?#].*)?$")  # in a publisher's address
_IN_ADDRESS = {
    "arxiv": re.compile(rf"(?i)arxiv(?:\.org/(?:abs|pdf|html)/|\.org:|: ?|\.){_ARXIV_ID}"),
    "pmid": re.compile(r"(?i)(?:pubmed\.ncbi\.nlm\.nih\.gov/|nih\.gov/pubmed/|\bpmid[:/] ?)(\d{1,9})\b"),
    "pmcid": re.compile(r"(?i)(?:\A|/articles/|pmcid: ?)(PMC\d+)\b"),
    "openalex": re.compile(r"openalex\.org/(W\d+)"),
}
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z][a-zA-Z0-9]{1,30});")
_INLINE_TAG = re.compile(
    r"(?i)</?(?:(?:jats:)?(?:i|b|u|em|strong|sub|sup|inf|scp|sc|italic|bold|tt|small)|mml:\w+(?: [^<>]*)?|"
    r"(?:span|a|font)(?: [\w-]+=[^<>]*)?)>"
)
_BLOCK_TAG = re.compile(r"(?i)</?(?:p|br|div|li|ul|ol|h[1-6]|jats:[\w-]+)(?: [\w:-]+=[^<>]*)? ?/?>")
_YEAR = re.compile(r"(?<!\d)(1[4-9]\d\d|2[01]\d\d)(?:\d{4})?(?!\d)")
_RANGE = re.compile(r"([A-Za-z]*)(\d{1,9})-([A-Za-z]*)(\d{1,9})")
_RETRACTED = re.compile(
    r"(?i)^\W*retracted(?: (?:article|chapter|paper))?\s*[:\]]|[(\[]retracted(?: article| in\b|[)\]])|"
    r".\[retraction in\b"
)
_PREPRINT_SERVER = re.compile(r"(?i)\b(?:\w*rxiv|corr|ssrn|research square|preprints?)\b")
_KINDS = {
    "article-journal": "journal-article journalarticle article review letter editorial erratum",
    "book": "book monograph edited-book reference-book",
    "chapter": "book-chapter bookchapter book-section bookpart",
    "paper-conference": "proceedings-article conferencepaper conferenceobject",
    "thesis": "dissertation thesis doctoralthesis masterthesis",
    "article": "posted-content preprint",
    **{name: name for name in ("dataset", "report", "software")},
}
_KIND_OF = {word: kind for kind, words in _KINDS.items() for word in words.split()}


def line_of(value: Any) -> str | None:
    """Plain text, of JSON or of an XML element as data. Publishers deposit markup, and some escape it twice."""
    if isinstance(value, dict):
        value = value.get("#text")
    if not isinstance(value, str | int):
        return None
    text = str(value)
    for _ in range(2 if "&" in text else 0):
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    return clean_line(_BLOCK_TAG.sub(" ", _INLINE_TAG.sub("", text)) if "<" in text else text)


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def lines_of(value: Any) -> list[str]:
    return list(filter(None, map(line_of, listed(value))))


def year_in(*values: Any) -> tuple[int, ...]:
    found = (_YEAR.search(str(value)) for value in values if value)
    return next(((int(year[1]),) for year in found if year), ())


def pages_of(first: Any, last: Any = None) -> str | None:
    """With a hyphen, and with the digits that MEDLINE leaves out: 244-55 is 244-255."""
    start, end = (re.sub(r"\s*[-‐‑–—−]+\s*", "-", line_of(each) or "").strip("-") for each in (first, last))
    start = re.sub(r"^(?:(?i:pp?\.|pp )\s*|\d+ ?pp?\.?$)", "", start)  # "146p" is their count.
    pages = f"{start}-{end}" if start and end and end != start and "-" not in start else start
    return _RANGE.sub(_in_full, pages) if any(map(str.isalnum, pages)) and pages.lower()[:3] != "n/a" else None


def _in_full(found: re.Match[str]) -> str:
    prefix, first, own_prefix, last = found.groups()
    whole = first[: max(len(first) - len(last), 0)] + last
    if own_prefix not in ("", prefix) or int(whole) < int(first):
        return found[0]
    return f"{prefix}{first}-{prefix}{whole}"


def doi_among(candidates: Iterable[str | None]) -> str | None:
    for each in filter(None, candidates):
        text = _AFTER_DOI.sub("", each, count=1) if "://" in each and "doi.org/" not in each else each
        if found := _DOI.search(unquote(text) if "://" in text or "%2F" in text.upper() else text):
            return without_closing_marks(found[1].lower())
    return None


def without_closing_marks(doi: str) -> str:
    """A DOI may have brackets of its own."""
    doi = doi.rstrip(".,;")
    return doi[:-1].rstrip(".") if doi.endswith((")", "]")) and doi.count(doi[-1]) > _opened(doi) else doi


def _opened(doi: str) -> int:
    return doi.count("(" if doi.endswith(")") else "[")


def identifiers_in(texts: Iterable[str | None], **stated: Any) -> dict[str, str]:
    """Those that are stated by their scheme, and those in DOIs, addresses and the like."""
    given = list(filter(None, texts))
    found = {"doi": doi_among(given)}
    joined = "\n".join(given)
    for scheme, pattern in _IN_ADDRESS.items():
        own = set(pattern.findall(joined))
        found[scheme] = own.pop() if len(own) == 1 else None
    found |= {scheme: value for scheme, each in stated.items() if (value := _normal(scheme, line_of(each) or ""))}
    return {scheme: value.lower() if scheme == "arxiv" else value for scheme, value in found.items() if value}


def _normal(scheme: str, value: str) -> str | None:
    if scheme == "arxiv":
        return (found := re.search(_ARXIV_ID, value.lower())) and found[1]
    if scheme in ("pmid", "pmcid"):
        number = re.search(r"(?i)(?:\A|[/: ]|PMC)([1-9]\d{0,8})/?$", value)
        return number and "PMC" * (scheme == "pmcid") + number[1]
    return value


def kind_of(word: Any) -> str | None:
    return _KIND_OF.get(str(word).lower().rpartition("/")[2])


def is_preprint_server(venue: str | None) -> bool:
    return bool(venue and _PREPRINT_SERVER.search(venue))


def warnings_in(title: str | None, genre: str) -> tuple[str, ...]:
    """A notice of retraction is not itself retracted."""
    is_retracted = _RETRACTED.search(title or "") or re.search(r"\b(?:retracted|retraction in)\b", genre)
    return (RETRACTION,) * bool(is_retracted) + (WITHDRAWAL,) * bool(re.match(r"(?i)\W*withdrawn\s*[:\]]", title or ""))


def with_subtitle(title: str | None, subtitle: str | None) -> str | None:
    """Some publishers deposit the running head as a subtitle. One that has no word of its own is left out."""
    if not (title and subtitle) or {*re.findall(r"\w+", subtitle.lower())} <= {*re.findall(r"\w+", title.lower())}:
        return title or subtitle
    return f"{title}{'' if title[-1] in '?!:.' else ':'} {subtitle}"


def without_full_stop(title: str | None) -> str | None:
    """The one with which MEDLINE ends every title. That of an abbreviation stays."""
    is_needed = not title or re.search(r"(?:\.\w|\.|\b(?:spp?|al|etc|Inc|Jr|nov))\.$", title)
    return title if is_needed or not title else title.removesuffix(".") or title
