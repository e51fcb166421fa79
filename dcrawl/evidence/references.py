"""A collection's works and pages as CSL-JSON items, merged by DOI."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from datetime import date
from typing import Any
from urllib.parse import unquote

import jmespath

from dcrawl.audit.claims import Claim, quoted_rows, read_claims, read_withdrawals
from dcrawl.evidence.search.passages import bare, key_words, words
from dcrawl.extract.cleaning import clean_line
from dcrawl.items import Row
from dcrawl.protocols.urls import host_of, key_of
from dcrawl.store.folder import Folder
from dcrawl.store.tables.current import current_batches, schema_of
from dcrawl.tables import DOCUMENTS

CslItem = dict[str, Any]
_DOI = re.compile(r"(?i)(?:\A|doi:\s*|doi\.org/)(10\.\d{4,9}/\S+)")
_DOCUMENT_COLUMNS = (
    "url",
    "title",
    "published",
    "fetched_at",
    "archived_at",
    "archive_url",
    "structured",
    "authors",
    "site_name",
    "doi",
)
_SIGNS_OF_A_WORK = {"doi", "authors", "creator", "year"}
# Where Crossref, OpenAlex, DataCite, Semantic Scholar and PubMed keep what their presets have no column for.
_ARTICLE = "MedlineCitation.Article"
_IN_DATA = {
    "volume": "volume || biblio.volume || attributes.container.volume || journal.volume || "
    f"{_ARTICLE}.Journal.JournalIssue.Volume",
    "issue": f"issue || biblio.issue || attributes.container.issue || {_ARTICLE}.Journal.JournalIssue.Issue",
    "page": "page || biblio.first_page && join('-', [biblio.first_page, biblio.last_page][?@].to_string(@)) || "
    f"journal.pages || {_ARTICLE}.Pagination.MedlinePgn",
    "PMID": 'MedlineCitation.PMID."#text"',
}
_NAMES_IN_DATA = (
    f"[author || attributes.creators || {_ARTICLE}.AuthorList.Author][]."
    "{family: family || familyName || LastName, given: given || givenName || ForeName, literal: name || CollectiveName}"
)
_TYPES = {
    **dict.fromkeys(("journal-article", "journalarticle", "article", "review"), "article-journal"),
    **dict.fromkeys(("book", "monograph", "edited-book", "reference-book"), "book"),
    **dict.fromkeys(("book-chapter", "bookchapter", "book-section"), "chapter"),
    **dict.fromkeys(("proceedings-article", "conferencepaper"), "paper-conference"),
    **dict.fromkeys(("dissertation", "thesis"), "thesis"),
    **dict.fromkeys(("posted-content", "preprint"), "article"),
    **{name: name for name in ("dataset", "report", "software")},
}
_PARTICLES = frozenset("van von de der den del della di da dos du la le ter ten bin ibn al".split())
_BODY = re.compile(
    r"(?i)\b(?:office|group|consortium|collaboration|committee|institute|university|organi[sz]ation|agency|society|"
    r"association|council|department|ministry|team|project|cent(?:er|re)|foundation)\b"
)


def references(folder: Folder, *, claimed_only: bool = False) -> list[CslItem]:
    """Of several with one DOI, the first collected is kept, and the others fill in what it lacks."""
    rows = quoted_rows(folder, _not_withdrawn(folder)).values() if claimed_only else _citable_rows(folder)
    merged: dict[str, CslItem] = {}
    for number, row in enumerate(rows):
        item = {name: value for name, value in (_work(row) if "data" in row else _page(row)).items() if value}
        has_address = item.get("URL") not in (None, row.get("fetched_from"))
        identity = item.get("DOI") or (f"{key_of(item['URL'])} {item['title']}" if has_address else str(number))
        first = merged.setdefault(identity, item)
        first |= {name: value for name, value in item.items() if name not in first}
    taken: Counter[str] = Counter()
    return [{"id": _key(item, taken), **item} for item in merged.values()]


def _not_withdrawn(folder: Folder) -> list[Claim]:
    withdrawn = read_withdrawals(folder)
    return [claim for claim in read_claims(folder) if claim.id not in withdrawn]


def _citable_rows(folder: Folder) -> Iterator[Row]:
    """The records of sources that list works, and then the documents."""
    for table in (name for name in folder.table_names() if name.startswith("records/")):
        columns = set(schema_of(folder, table).names)
        if "title" in columns and columns & _SIGNS_OF_A_WORK:
            yield from (row for batch in current_batches(folder, table) for row in batch.to_pylist() if row["title"])
    yield from (
        row for batch in current_batches(folder, DOCUMENTS.name, _DOCUMENT_COLUMNS) for row in batch.to_pylist()
    )


def _work(row: Row) -> CslItem:
    data, venue = json.loads(row["data"] or "null"), _line(row.get("venue"))
    identifiers = [*_listed(row.get("doi")), *_listed(row.get("identifier"))]
    link = _line(row.get("link")) or next((each for each in identifiers if each.startswith("http")), None)
    isbns = _listed(row.get("isbn"))
    asked = re.sub(r"[\s-]", "", row["input"] or "").upper()
    year = re.match(r"\d{4}", str(row.get("year") or row.get("date") or row.get("published") or ""))
    guessed = "book" if isbns else "article-journal" if venue else "article"
    kind = _TYPES.get(str(row.get("type")).lower().rpartition("/")[2], guessed)
    stands_alone = kind in ("book", "dataset", "software", "report", "thesis")
    return {
        "type": kind,
        "title": _line(row.get("title")) or row["key"],
        "author": _names_in(data) or list(map(_name, _listed(row.get("authors") or row.get("creator")))),
        "issued": year and {"date-parts": [[int(year[0])]]},
        "container-title": None if stands_alone else venue,
        "publisher": _line(row.get("publisher")) or (venue if stands_alone else None),
        **{name: _line(jmespath.search(path, data)) for name, path in _IN_DATA.items()},
        "DOI": _doi([*identifiers, link or ""]),
        # A work's record lists the ISBNs of all its editions.
        "ISBN": asked if asked in isbns else isbns[0] if len(isbns) == 1 else None,
        "URL": link or (None if identifiers else row["fetched_from"]),
    }


def _page(row: Row) -> CslItem:
    tags = json.loads(row["structured"] or "{}").get("citation") or {}

    def tag(name: str) -> str | None:
        return next(iter(_listed(tags.get(f"citation_{name}"))), None)

    year = re.search(r"\d{4}", tag("publication_date") or tag("date") or "")
    return {
        "type": "article-journal" if tag("journal_title") else "webpage",
        "title": tag("title") or _line(row["title"]) or row["url"],
        "author": list(map(_name, _listed(tags.get("citation_author") or row.get("authors")))),
        "issued": _day(row["published"]) or (year and {"date-parts": [[int(year[0])]]}),
        "accessed": _day(row["archived_at"] or row["fetched_at"]),
        "container-title": tag("journal_title") or row.get("site_name") or host_of(row["url"]),
        "volume": tag("volume"),
        "issue": tag("issue"),
        "page": "-".join(filter(None, [tag("firstpage"), tag("lastpage")])),
        "DOI": _doi([tag("doi") or row.get("doi") or ""]),
        "URL": row["archive_url"] or row["url"],
    }


def _line(value: object) -> str | None:
    return clean_line(str(value)) if isinstance(value, str | int) else None


def _listed(value: object) -> list[str]:
    return list(filter(None, map(_line, value if isinstance(value, list) else [value])))


def _day(day: date | None) -> CslItem | None:
    return {"date-parts": [[day.year, day.month, day.day]]} if day else None


def _doi(candidates: list[str]) -> str | None:
    found = (_DOI.search(unquote(each) if "://" in each else each) for each in candidates)
    return next((each[1].lower() for each in found if each), None)


def _names_in(data: Any) -> list[CslItem]:
    """Only where the service itself says which part of a name is the family's."""
    names = [
        {part: _line(value) for part, value in each.items()} for each in jmespath.search(_NAMES_IN_DATA, data) or ()
    ]
    if not any(name["family"] for name in names):
        return []
    kept = (
        {part: name[part] for part in (("family", "given") if name["family"] else ("literal",)) if name[part]}
        for name in names
    )
    return list(filter(None, kept))


def _name(written: str) -> CslItem:
    family, comma, given = (part.strip() for part in written.partition(","))
    parts = written.split()
    if _BODY.search(written) or len(parts) == 1 or (comma and not (family and given)):
        return {"literal": written}
    if comma:
        return {"family": family, "given": given}
    last = len(parts) - 1 - (len(parts) > 2 and parts[-1].rstrip(".") in ("Jr", "Sr", "II", "III"))
    start = next((number for number in range(1, last) if parts[number] in _PARTICLES), last)
    return {"family": " ".join(parts[start:]), "given": " ".join(parts[:start])}


def _key(item: CslItem, taken: Counter[str]) -> str:
    author: CslItem = next(iter(item.get("author", ())), {})
    year = item["issued"]["date-parts"][0][0] if "issued" in item else ""
    parts = [*words(author.get("family") or author.get("literal") or "")[:2], str(year), *key_words(item["title"])[:1]]
    key = re.sub("[^a-z0-9]", "", "".join(map(bare, parts)))[:40] or "item"
    taken[key] += 1
    return key if taken[key] == 1 else f"{key}-{taken[key]}"
