"""Which of the quoted documents and records are one source, and how each source is cited."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from urllib.parse import unquote

from selectolax.lexbor import LexborHTMLParser

from dcrawl.audit.claims import Claim
from dcrawl.audit.documents.archived import ArchivedDocuments, BodyUnavailable
from dcrawl.audit.documents.lookup import row_named
from dcrawl.audit.quotes import id_of, url_of
from dcrawl.enums import AccessMethod
from dcrawl.errors import UsageError
from dcrawl.evidence.claims.addresses import (
    CitedAddress,
    address_of,
    doi_url,
    values_of,
    without_emails,
    without_personal,
)
from dcrawl.items import Row, lineage_in
from dcrawl.literature.references.documents import citation_tags
from dcrawl.literature.references.front_matter import front_matter, own_doi
from dcrawl.literature.works.members import lists_works
from dcrawl.literature.works.model import Work
from dcrawl.literature.works.reading import read_works
from dcrawl.protocols.decoding import decode
from dcrawl.protocols.media_types import PDF
from dcrawl.protocols.urls import key_of, resolve
from dcrawl.store.folder import Folder
from dcrawl.store.index.keys import URL
from dcrawl.store.index.lookup import rows_with
from dcrawl.store.tables.current import lineage_of
from dcrawl.tables import URLS

_DOI = re.compile(r"\b10\.\d{4,9}/[^\s?#]*[^\s?#.,;)]")
_ARXIV = re.compile(r"arxiv\.org/(?:abs|pdf|html)/(.+?)(?:v\d+)?(?:\.pdf)?/?$")
_FORM = re.compile(r"(?:\.(?:pdf|html?|full|abstract)|/(?:e?pdf|full|abstract))+$")
_DECLARED_PDF = "meta[name$=citation_pdf_url i], link[rel=alternate i][type='application/pdf' i]"
_OFFERS_FILE = re.compile(r"(?i)pdf|full.?text|download")
_FIRST_PAGE = 3000  # characters
_LEAST_TITLE = 20  # letters; a shorter title may stand in a file by chance


@dataclass(frozen=True)
class QuotedVersion:
    """One archived version of a source, from which something is quoted."""

    doc_id: str
    url: str
    accessed: str
    archive_url: str | None
    anchor: str
    content_hash: str
    verifiability: str | None


@dataclass(frozen=True)
class CitedSource:
    """One independent source, with every form of it that is quoted."""

    id: str
    title: str | None
    url: str  # its DOI's, if it has one
    doi: str | None
    authors: list[str]
    published: str | None
    type: str
    score: int
    license: str | None
    claims: list[int]
    captures: list[QuotedVersion]
    warnings: list[str]  # that it was retracted or withdrawn, or is subject to an expression of concern


@dataclass
class _Form:
    """A document or record. Those that share a mark are one source."""

    row: Row
    address: CitedAddress
    marks: set[str]
    claims: list[Claim]
    work: Work | None = None


def title_of(claim: Claim, row: Row) -> str | None:
    title = claim.row["source_title"]
    if "data" in row and not title:
        title = next(iter(values_of(row, "title", "name")), f"Record {row['key']} of {row['source']}")
    return without_emails(title) if title else None


def independent_sources(folder: Folder, claims: Iterable[Claim], quoted: Mapping[str, Row]) -> list[CitedSource]:
    """In the order in which they were first quoted."""
    forms: dict[str, _Form] = {}
    for claim in claims:
        if claim.doc_id not in forms:
            forms[claim.doc_id] = _form(quoted[claim.doc_id], claim.row["access_method"])
        forms[claim.doc_id].claims.append(claim)
    groups = _joined(_with_works(folder, _linked(folder, list(forms.values()))))
    used = [members for members in groups if any(form.claims for form in members)]
    used.sort(key=lambda members: min(claim.number for form in members for claim in form.claims))
    return [_cited(f"S{number}", members) for number, members in enumerate(used, 1)]


def grouped_by_source(folder: Folder, rows: Sequence[Row]) -> list[list[Row]]:
    """Any number of documents and records. A PDF is compared only with the page on which it was found."""
    pages = {row["url"] for row in rows if "data" not in row}
    forms = [_form(row, AccessMethod.FETCH if url_of(row) in pages else AccessMethod.PUBLIC_API) for row in rows]
    files = [form for form in forms if form.row.get("media_type") == PDF]
    groups = _joined(_with_works(folder, [*forms, *_linked(folder, files)[len(files) :]]))
    given = set(map(id, rows))
    return [own for members in groups if (own := [form.row for form in members if id(form.row) in given])]


def _joined(forms: list[_Form]) -> list[list[_Form]]:
    """Those that share a mark, directly or through others, in their order."""
    holders, left, groups = defaultdict(list), set(range(len(forms))), []
    for place, form in enumerate(forms):
        for mark in form.marks:
            holders[mark].append(place)
    for first in (place for place in range(len(forms)) if place in left):
        left.remove(first)
        group = [first]
        for place in group:
            joined = left.intersection(other for mark in forms[place].marks for other in holders.pop(mark, ()))
            left -= joined
            group += joined
        groups.append([forms[place] for place in sorted(group)])
    return groups


def _form(row: Row, access_method: str) -> _Form:
    address = address_of(row, access_method)
    if "data" in row:
        urls = [address.page, *values_of(row, "pdf", "pdf_url", "open_link")]
        marks = {f"{row['source']} {row['key']}"}
    else:
        urls = [row["url"], row["requested_url"], row.get("canonical_url")]
        twins = filter(None, [row["duplicate_of"], *(row.get("original_of") or ())])
        marks = {lineage_of(row), *(lineage_in(doc_id) for doc_id in twins), *_stated_doi(row)}
    marks |= {mark for url in urls if url for mark in _marks_of(url)}
    return _Form(row, address, set(filter(None, {*marks, address.doi, row["content_hash"]})), [])


def _marks_of(url: str) -> Iterator[str]:
    """`/paper.html` and `/paper.pdf` have the same, as have all the addresses with one DOI or arXiv id."""
    key = _FORM.sub("", key_of(url))
    yield key.partition("://")[2] or key
    yield from _DOI.findall(unquote(key).lower())
    yield from (f"10.48550/arxiv.{name}" for name in _ARXIV.findall(key.lower()))


def _stated_doi(document: Row) -> set[str]:
    opening = front_matter(document["text"] or "") if document["media_type"] == PDF else ""
    return set(filter(None, [own_doi(opening)]))


def _with_works(folder: Folder, forms: list[_Form]) -> list[_Form]:
    """The members of a work are one source. Works that share a supplement's DOI are not."""
    archive = ArchivedDocuments(folder)
    if not any(_may_be_a_work(form.row, archive) for form in forms):
        return forms
    works = read_works(folder)
    for form in forms:
        form.work = works.find(id_of(form.row))
        shared = form.address.doi if works.is_shared(form.address.doi or "") else None
        form.marks = {mark for mark in form.marks if not (shared and shared in mark.lower())}
        form.marks |= {form.work.id} if form.work else set()
    return forms


def _may_be_a_work(row: Row, archive: ArchivedDocuments) -> bool:
    if "data" in row:
        return lists_works(set(row))
    return bool(row["media_type"] == PDF or row["doi"] or citation_tags(row, archive))


def _linked(folder: Folder, forms: list[_Form]) -> list[_Form]:
    """Join each PDF with the page whose own it is: a quoted one, or the one on which it was found."""
    files = [form for form in forms if form.row.get("media_type") == PDF]
    if not files:
        return forms
    found_on = {row["doc_id"]: row for file in files for row in _found_on(folder, file.row)}
    known = {form.row.get("doc_id") for form in forms}
    forms = [*forms, *(_form(row, row["access_method"]) for doc_id, row in found_on.items() if doc_id not in known)]
    archive = ArchivedDocuments(folder)
    for page in (form for form in forms if "data" not in form.row and "html" in (form.row["media_type"] or "")):
        with suppress(BodyUnavailable):
            html = LexborHTMLParser(decode(bytes(archive.original(page.row).body), markup=True)[0])
            page.marks |= {mark for url in _own_files(page.row, html, files) for mark in _marks_of(url)}
    return forms


def _found_on(folder: Folder, file: Row) -> list[Row]:
    asked = key_of(file["requested_url"] or file["url"])
    url = next(
        (row["found_on"] for row in rows_with(folder, URLS.name, URL, [asked], ["found_on"], newest_first=True)), None
    )
    try:
        return [row_named(folder, url)] if url else []
    except UsageError:  # It was a sitemap, or is gone.
        return []


def _own_files(page: Row, html: LexborHTMLParser, files: list[_Form]) -> set[str]:
    """Those that it declares; else the one file that it offers; else a linked one that opens with its title."""

    def targets(references: Iterable[str | None]) -> set[str]:
        return {found.key for each in references if each and (found := resolve(each.strip(), page["url"]))}

    tags, links = html.css(_DECLARED_PDF), html.css("a[href]")
    if declared := targets(tag.attributes.get("content") or tag.attributes.get("href") for tag in tags):
        return declared
    linked = targets(link.attributes["href"] for link in links)
    offered = targets(link.attributes["href"] for link in links if _OFFERS_FILE.search(link.text()))
    title, own = _letters(page["title"]), set()
    for row in (file.row for file in files):
        urls = {key_of(row["url"]), key_of(row["requested_url"] or row["url"])} & linked
        has_title = len(title) >= _LEAST_TITLE and title in _letters(f"{row['title']} {row['text'][:_FIRST_PAGE]}")
        is_other_work = page.get("doi") and {*_stated_doi(row), row.get("doi")} - {None, page["doi"]}
        if (has_title or (offered and offered <= urls)) and not is_other_work:
            own |= urls
    return own


def _letters(text: str | None) -> str:
    return "".join(filter(str.isalnum, (text or "").casefold()))


def _cited(name: str, members: list[_Form]) -> CitedSource:
    """A record or a page knows more about a work than its file does."""
    members = sorted(members, key=lambda form: (not form.address.doi, form.row.get("media_type") == PDF))
    claims = [claim for form in members for claim in form.claims]
    titles = (title_of(form.claims[0], form.row) if form.claims else form.row["title"] for form in members)
    authors = (
        values_of(form.row, "authors", "creator") if "data" in form.row else form.row.get("authors") for form in members
    )
    doi, stated = members[0].address.doi, claims[0].row
    source = CitedSource(
        id=name,
        title=next(map(without_emails, filter(None, titles)), None),
        url=doi_url(doi) if doi else members[0].address.url,
        doi=doi,
        authors=[without_emails(author) for author in next(filter(None, authors), ())],
        published=next(filter(None, (claim.row["date_published"] for claim in claims)), None),
        type=stated["source_type"],
        score=sum(value or 0 for column, value in stated.items() if column.startswith("score_")),
        license=stated["license_spdx"],
        claims=sorted(claim.number for claim in claims),
        captures=[_capture(form) for form in members if form.claims],
        warnings=[],
    )
    works = [form.work for form in members if form.work]
    return _as_work(source, max(works, key=lambda work: bool(work.records))) if works else source


def _as_work(source: CitedSource, work: Work) -> CitedSource:
    """With each field from whichever member has it best, though that may not be quoted."""
    doi, year = work.identifiers.get("doi"), str(work.year or "")
    page = without_personal(work.url) if work.url and work.records and work.documents else source.url
    return replace(
        source,
        title=without_emails(work.title) if work.title else source.title,
        url=doi_url(doi) if doi else source.url if source.doi else page,
        doi=doi or source.doi,
        authors=[without_emails(name.spoken()) for name in work.reference.authors] or source.authors,
        published=source.published if (source.published or "").startswith(year) else year,
        warnings=work.warnings,
    )


def _capture(form: _Form) -> QuotedVersion:
    claim, url = form.claims[0], form.address.page or form.address.url
    archive_url = claim.row["archive_url"] and without_personal(claim.row["archive_url"])
    place = claim.row["date_accessed"], archive_url, claim.row["quote_or_anchor"]
    return QuotedVersion(claim.doc_id, url, *place, form.row["content_hash"], claim.row["verifiability"])
