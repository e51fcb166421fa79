"""A record of a scholarly service as a reference: its columns, and what only its `data` has."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from dcrawl.items import Row
from dcrawl.literature.references.names import AuthorName, name_of, names_in, person
from dcrawl.literature.references.reference import CONCERN, RETRACTION, WITHDRAWAL, Describer, Reference
from dcrawl.literature.references.values import (
    ARXIV_DOI,
    doi_among,
    identifiers_in,
    is_preprint_server,
    kind_of,
    line_of,
    lines_of,
    listed,
    pages_of,
    warnings_in,
    with_subtitle,
    without_full_stop,
    year_in,
)

_CROSSREF_UPDATES = {
    **dict.fromkeys(("retraction", "partial_retraction"), RETRACTION),
    **dict.fromkeys(("withdrawal", "removal"), WITHDRAWAL),
    "expression_of_concern": CONCERN,
}
_PUBMED_UPDATES = {"Retraction": RETRACTION, "RetractedandRepublished": RETRACTION, "ExpressionOfConcern": CONCERN}


def service_reference(row: Row, data: Any) -> Reference:
    """A service is known by the shape of its records, so a job needs no preset, and may have fields of its own."""
    data = data if isinstance(data, dict) else {}
    found = _from_columns(row, data)
    if complete := next((read for member, read in _SERVICES if member in data), None):
        complete(found, data)
    elif "arxiv.org/abs/" in str(data.get("id")):
        _arxiv(found, data)
    is_on_arxiv = found.identifiers.get("doi", "").startswith(ARXIV_DOI) and not found.volume
    found.is_preprint |= found.kind == "article" or is_preprint_server(found.venue) or (is_on_arxiv and not found.venue)
    found.warnings += warnings_in(found.title, found.genre)
    return found


def _from_columns(row: Row, data: Row) -> Reference:
    stated = [*lines_of(row.get("doi")), *lines_of(row.get("identifier"))]
    link = line_of(row.get("link")) or next((each for each in stated if each.startswith("http")), None)
    isbns, asked = lines_of(row.get("isbn")), re.sub(r"[\s-]", "", row.get("input") or "").upper()
    # A work's record lists the ISBNs of all its editions.
    isbn = asked if asked in isbns else isbns[0] if len(isbns) == 1 else None
    return Reference(
        Describer.OTHER,
        kind=kind_of(row.get("type")) or ("book" if isbns else None),
        title=line_of(row.get("title")),
        authors=names_in(
            name for each in lines_of(row.get("authors") or row.get("creator")) for name in each.split("; ")
        ),
        issued=year_in(row.get("year"), row.get("date"), row.get("published")),
        venue=line_of(row.get("venue") or row.get("journal")),
        volume=line_of(row.get("volume") or data.get("volume")),
        issue=line_of(row.get("issue") or data.get("issue")),
        pages=pages_of(row.get("pages") or data.get("page")),
        publisher=line_of(row.get("publisher")),
        abstract=line_of(row.get("abstract") or row.get("description")),
        url=link,
        identifiers=identifiers_in([*stated, link], pmid=row.get("pmid"), isbn=isbn),
        files=tuple(each for name in ("pdf", "pdf_url", "open_link") for each in lines_of(row.get(name))),
        genre=(line_of(row.get("type")) or "").lower(),
    )


def _all(data: Any, path: str) -> list[Any]:
    """The values at a dotted path, through any lists. XML as data has a list only where an element is repeated."""
    values = listed(data)
    for name in path.split("."):
        values = [each for value in values if isinstance(value, dict) for each in listed(value.get(name))]
    return values


def _one(data: Any, *paths: str) -> str | None:
    return next((line for path in paths for value in _all(data, path) if (line := line_of(value))), None)


def _names(people: Iterable[Any], family: str, given: str, suffix: str, body: str) -> tuple[AuthorName, ...]:
    names = []
    for each in people:
        if own := _one(each, family):
            first = _one(each, *given.split())
            whole = name_of(own)  # Publishers also deposit a body as a family name.
            names.append(
                whole if whole.literal and " " in own and not first else person(own, first, _one(each, suffix))
            )
        elif whole_name := _one(each, body):
            names.append(AuthorName(literal=whole_name))
    return tuple(names)


def _crossref(found: Reference, data: Row) -> None:
    found.describer, found.kind = Describer.CROSSREF, kind_of(data.get("type"))
    found.title = with_subtitle(found.title or _one(data, "title"), _one(data, "subtitle"))
    found.authors = _names(_all(data, "author"), "family", "given", "suffix", "name") or found.authors
    found.editors = _names(_all(data, "editor"), "family", "given", "suffix", "name")
    printed = year_in(*_all([data, data.get("journal-issue")], "published-print.date-parts"))
    found.issued, found.is_dated_online = printed or found.issued, not printed
    found.venue = found.venue or _one(data, "container-title", "institution.name")
    found.pages = found.pages or _one(data, "article-number")
    found.edition = _one(data, "edition-number")
    found.identifiers |= identifiers_in([_one(data, "DOI")], isbn=_one(data, "ISBN") if found.kind == "book" else None)
    related = (*_all(data, "relation.is-preprint-of.id"), *_all(data, "relation.has-preprint.id"))
    found.versions = tuple(filter(None, (doi_among([line_of(each)]) for each in related)))
    found.files += tuple(lines_of(_all(data, "link.URL")))
    found.warnings += tuple(filter(None, map(_crossref_warning, _all(data, "updated-by"))))
    for update in _all(data, "update-to"):
        if (warning := _crossref_warning(update)) and (doi := _one(update, "DOI")):
            found.warns_of += ((warning, "doi", doi.lower()),)


def _crossref_warning(update: Any) -> str | None:
    """Publishers spell the types in several ways."""
    return _CROSSREF_UPDATES.get(re.sub(r"[ -]", "_", (_one(update, "type") or "").lower()))


def _pubmed(found: Reference, data: Row) -> None:
    citation = data.get("MedlineCitation") or data.get("BookDocument")
    article, issue = _all(citation, "Article") or citation, _all(citation, "Article.Journal.JournalIssue")
    found.describer, found.title = Describer.PUBMED, without_full_stop(found.title)
    is_chapter = _one(citation, "ArticleTitle")
    found.kind = "article-journal" if "MedlineCitation" in data else "chapter" if is_chapter else "book"
    people = [each for each in _all(article, "AuthorList.Author") if _one(each, "@ValidYN") != "N"]
    found.authors = _names(people, "LastName", "ForeName Initials", "Suffix", "CollectiveName") or found.authors
    found.volume, found.issue = _one(issue, "Volume"), _one(issue, "Issue")
    found.pages = pages_of(_one(article, "Pagination.MedlinePgn")) or pages_of(
        _one(article, "Pagination.StartPage"), _one(article, "Pagination.EndPage")
    )
    found.publisher = found.publisher or _one(citation, "Book.Publisher.PublisherName")
    ids = {_one(each, "@IdType"): each for each in _all(data, "PubmedData.ArticleIdList.ArticleId")}
    ids |= {_one(each, "@EIdType"): each for each in _all(article, "ELocationID") if _one(each, "@ValidYN") != "N"}
    own = identifiers_in([line_of(ids.get("doi"))], pmid=_one(citation, "PMID"), pmcid=ids.get("pmc"))
    found.identifiers = own | found.identifiers
    found.genre = "; ".join(lines_of(_all(article, "PublicationTypeList.PublicationType"))).lower()
    found.is_preprint = "preprint" in found.genre
    for link in _all(citation, "CommentsCorrectionsList.CommentsCorrections"):
        relation = re.fullmatch(r"(\w+)(In|Of|For|From)", _one(link, "@RefType") or "")
        if relation and (warning := _PUBMED_UPDATES.get(relation[1])):
            if relation[2] == "In":
                found.warnings += (warning,)
            elif pmid := _one(link, "PMID"):
                found.warns_of += ((warning, "pmid", pmid),)


def _openalex(found: Reference, data: Row) -> None:
    found.describer = Describer.OPENALEX
    found.kind = kind_of(data.get("type_crossref")) or kind_of(data.get("type"))
    if found.kind == "article-journal" and _one(data, "primary_location.source.type") == "conference":
        found.kind = "paper-conference"
    # `display_name` is that of the profile which OpenAlex matched, and may be another person's.
    written = (_one(each, "raw_author_name", "author.display_name") for each in _all(data, "authorships"))
    found.authors = names_in(filter(None, written)) or found.authors
    found.volume, found.issue = _one(data, "biblio.volume"), _one(data, "biblio.issue")
    found.pages = pages_of(_one(data, "biblio.first_page"), _one(data, "biblio.last_page"))
    ids = identifiers_in([_one(data, "doi"), _one(data, "id"), _one(data, "ids.pmid")], pmcid=_one(data, "ids.pmcid"))
    found.identifiers |= ids
    found.files += tuple(lines_of(_all(data, "locations.pdf_url")))
    found.warnings += (RETRACTION,) * (data.get("is_retracted") is True and found.genre != "retraction")


def _datacite(found: Reference, data: Row) -> None:
    about = data["attributes"]
    if not (people := _all(about, "creators")):
        return
    found.describer, found.authors = Describer.DATACITE, ()
    for each in people:
        if _one(each, "nameType") == "Organizational":
            found.authors += tuple(AuthorName(literal=name) for name in lines_of(_all(each, "name")))
        elif (family := _one(each, "familyName")) and (given := _one(each, "givenName")):
            found.authors += (person(family, given),)
        else:
            found.authors += names_in(filter(None, [_one(each, "name", "familyName")]))
    subtitles = [each for each in _all(about, "titles") if _one(each, "titleType") == "Subtitle"]
    found.title = with_subtitle(found.title, _one(subtitles, "title"))
    found.volume, found.issue = _one(about, "container.volume"), _one(about, "container.issue")
    found.pages = pages_of(_one(about, "container.firstPage"), _one(about, "container.lastPage"))


def _semantic_scholar(found: Reference, data: Row) -> None:
    ids = {"pmid": "PubMed", "pmcid": "PubMedCentral", "arxiv": "ArXiv"}
    stated = {scheme: _one(data, f"externalIds.{name}") for scheme, name in ids.items()}
    found.identifiers |= identifiers_in([], **stated, semanticscholar=data["paperId"])
    found.volume, found.pages = _one(data, "journal.volume"), pages_of(_one(data, "journal.pages"))


def _arxiv(found: Reference, data: Row) -> None:
    """Its `doi` and `journal_ref` are those of the published paper."""
    found.describer, found.kind, found.is_preprint = Describer.ARXIV, "article", True
    found.identifiers |= identifiers_in([_one(data, "id")])


def _unpaywall(found: Reference, data: Row) -> None:
    found.kind, found.publisher = kind_of(data.get("genre")), _one(data, "publisher")
    found.files += tuple(lines_of(_all(data, "oa_locations.url_for_pdf")))


_SERVICES: tuple[tuple[str, Callable[[Reference, Row], None]], ...] = (
    ("DOI", _crossref),
    ("MedlineCitation", _pubmed),
    ("BookDocument", _pubmed),
    ("authorships", _openalex),
    ("biblio", _openalex),
    ("is_retracted", _openalex),
    ("attributes", _datacite),
    ("paperId", _semantic_scholar),
    ("oa_status", _unpaywall),
)
