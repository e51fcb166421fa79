"""A page or file as a reference."""

import json
from collections import defaultdict
from contextlib import suppress
from datetime import date

from selectolax.lexbor import LexborHTMLParser

from dcrawl.audit.documents.archived import ArchivedDocuments, BodyUnavailable
from dcrawl.items import Row
from dcrawl.literature.references.names import AuthorName, names_in
from dcrawl.literature.references.reference import Describer, Reference
from dcrawl.literature.references.values import (
    identifiers_in,
    is_preprint_server,
    line_of,
    lines_of,
    pages_of,
    warnings_in,
    year_in,
)
from dcrawl.protocols.decoding import decode
from dcrawl.protocols.file_urls import is_file_url
from dcrawl.protocols.post_urls import known_post
from dcrawl.protocols.urls import host_of, resolve

CitationTags = dict[str, list[str]]  # by name, without `citation_`
_KINDS = {  # by the tag that names where it appeared
    "journal_title": "article-journal",
    "conference_title": "paper-conference",
    "inbook_title": "chapter",
    "dissertation_institution": "thesis",
    "technical_report_institution": "report",
}


def citation_tags(row: Row, archive: ArchivedDocuments) -> CitationTags:
    """Unless the job kept them, they are read from the archived page, if that names an author or a DOI."""
    tags: CitationTags = defaultdict(list)
    if row["structured"]:
        for name, values in (json.loads(row["structured"]).get("citation") or {}).items():
            tags[name.removeprefix("citation_")] += lines_of(values)
    elif (row["doi"] or row["authors"]) and is_html(row):
        with suppress(BodyUnavailable):
            body = bytes(archive.original(row).body)
            text = decode(body, markup=True)[0] if b"citation_" in body.lower() else ""
            for tag in LexborHTMLParser(text).css('meta[name*="citation_" i]') if text else ():
                name = (tag.attributes["name"] or "").lower().partition("citation_")[2]
                tags[name] += lines_of(tag.attributes.get("content"))
    return dict(tags)


def is_html(row: Row) -> bool:
    return "html" in (row["media_type"] or "")


def document_reference(row: Row, tags: CitationTags) -> Reference:
    def tag(*names: str) -> str | None:
        return next((value for name in names for value in tags.get(name, ())), None)

    place, is_local = next(filter(tag, _KINDS), None), is_file_url(row["url"])
    title, venue = tag("title") or line_of(row["title"]), place and tag(place)
    authors = tags.get("author") or (tag("authors") or "").split(";")
    files = (resolve(each, row["url"]) for each in tags.get("pdf_url", ()))
    stated = {scheme: tag(name) for scheme, name in (("pmid", "pmid"), ("arxiv", "arxiv_id"))}
    identifiers = identifiers_in([tag("doi"), row["doi"]], **stated)
    is_preprint = is_preprint_server(venue) or ("arxiv" in identifiers and not venue)
    year = year_in(tag("publication_date", "date", "year"))
    return Reference(
        Describer.PUBLISHER if tag("title") else Describer.PAGE if is_html(row) else Describer.FILE,
        kind="article" if is_preprint else _KINDS[place] if place else "document" if is_local else "webpage",
        title=title,
        authors=_authors([each.strip() for each in authors], row),
        issued=year if year and (place or is_preprint) else _day(row["published"]) or year,
        accessed=() if is_local else _day(row["archived_at"] or row["fetched_at"]),
        venue=venue or (None if is_local or is_preprint else row["site_name"] or host_of(row["url"])),
        volume=tag("volume"),
        issue=tag("issue"),
        pages=pages_of(tag("firstpage"), tag("lastpage")),
        publisher=tag("publisher"),
        abstract=tag("abstract") or row["description"],
        url=None if is_local else row["url"] if known_post(row["url"]) else row["archive_url"] or row["url"],
        identifiers=identifiers,
        files=tuple(each.url for each in files if each),
        is_preprint=is_preprint,
        warnings=warnings_in(title, ""),
    )


def _authors(tagged: list[str], row: Row) -> tuple[AuthorName, ...]:
    return names_in(tagged) or names_in(row["authors"] or ())


def _day(day: date | None) -> tuple[int, ...]:
    return (day.year, day.month, day.day) if day else ()
