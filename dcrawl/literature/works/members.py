"""Reading the records and documents of a folder that describe works."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import orjson

from dcrawl.audit.documents.archived import ArchivedDocuments
from dcrawl.enums import Change
from dcrawl.extract.cleaning import text_hash
from dcrawl.items import Row
from dcrawl.literature.references.documents import CitationTags, citation_tags, document_reference, is_html
from dcrawl.literature.references.front_matter import front_matter
from dcrawl.literature.references.reference import Describer, Reference
from dcrawl.literature.references.titles import words_of
from dcrawl.literature.works.model import Arrival, WorkMember
from dcrawl.literature.works.records import record_reference
from dcrawl.protocols.media_types import PDF
from dcrawl.protocols.urls import key_of
from dcrawl.store.folder import Folder, rows_where
from dcrawl.store.index.keys import record_id
from dcrawl.store.tables.current import current_batches, lineage_of, schema_of
from dcrawl.tables import DOCUMENTS

DOCUMENT_COLUMNS = (
    "doc_id url requested_url canonical_url media_type title published fetched_at archived_at archive_url structured "
    "authors description site_name doi source run_id version flags warc_file warc_offset body_hash content_hash"
).split()
_SIGNS_OF_A_WORK = {"doi", "authors", "creator", "year"}


class Copy(NamedTuple):
    """A PDF, or a page without citation tags. It may be a work's text, but says little that can be compared."""

    member: WorkMember
    addresses: frozenset[str]
    opening: str  # of a PDF
    content_hash: str | None


@dataclass
class Holdings:
    """What a folder has that may belong to a work."""

    described: list[WorkMember] = field(default_factory=list)
    departed: list[WorkMember] = field(default_factory=list)  # deleted, or replaced by something else under their key
    copies: list[Copy] = field(default_factory=list)
    departed_copies: list[Copy] = field(default_factory=list)


def read_holdings(folder: Folder) -> Holdings:
    holdings = Holdings()
    for table in work_tables(folder):
        _add_records(holdings, folder.rows(table))
    _add_documents(holdings, folder)
    holdings.described.sort(key=lambda member: member.arrival)
    return holdings


def work_tables(folder: Folder) -> list[str]:
    tables = (name for name in folder.table_names() if name.startswith("records/"))
    return [name for name in tables if lists_works(set(schema_of(folder, name).names))]


def lists_works(columns: set[str]) -> bool:
    return "title" in columns and not columns.isdisjoint(_SIGNS_OF_A_WORK)


def _member_id(*identity: object) -> str:
    return f"m{text_hash(orjson.dumps(identity).decode())[:12]}"


def _add_records(holdings: Holdings, rows: Iterator[Row]) -> None:
    """From every version, oldest first."""
    latest, deleted = dict[str, WorkMember](), set[str]()
    for row in rows:
        source, key, version = row["source"], row["key"], row["version"]
        if row["change"] == Change.DELETED:
            deleted.add(key)
            continue
        deleted.discard(key)
        reference, before = record_reference(row), latest.get(key)
        if before and not _may_be_another(before.reference, reference):
            arrival = before.arrival
        else:
            arrival = Arrival(row["run_id"], False, _member_id(source, key, *[version] * bool(before)))
            holdings.departed += filter(None, [before])
        doc_ids = [*(before.doc_ids if before and before.arrival is arrival else ()), record_id(source, key, version)]
        latest[key] = WorkMember(arrival, source, key, doc_ids, row["fetched_from"], reference)
        if before and before.arrival is arrival:
            latest[key].retitled = row["run_id"] if _is_retitled(before.reference, reference) else before.retitled
    for key, member in latest.items():
        (holdings.departed if key in deleted else holdings.described).append(member)


def _is_retitled(before: Reference, now: Reference) -> bool:
    """A subtitle or a correction keeps most of the words."""
    if before.title == now.title or not now.title:
        return False
    old, new = ({*words_of(each.title or "")} for each in (before, now))
    return 2 * len(old & new) <= min(len(old), len(new))


def _may_be_another(before: Reference, now: Reference) -> bool:
    """An export may number its entries, so that the next one has another paper under the same id."""
    marks = [(each.title, each.year, each.venue, each.pages, each.authors[:1]) for each in (before, now)]
    return now.describer is Describer.IMPORT and marks[0] != marks[1]


def _add_documents(holdings: Holdings, folder: Folder) -> None:
    first_runs, gone = _history_of_documents(folder)
    linked = {key_of(url) for each in holdings.described for url in (each.reference.url, *each.reference.files) if url}
    archive = ArchivedDocuments(folder)
    for batch in current_batches(folder, DOCUMENTS.name, [*DOCUMENT_COLUMNS, "text"], duplicates=True):
        for row in batch.to_pylist():
            tags = citation_tags(row, archive)
            if not (tags.get("title") or row["doi"] or row["media_type"] == PDF or _addresses(row) & linked):
                continue
            copy = _copy(row, tags, first_runs)
            for mark in filter(None, (row["doi"], copy.content_hash)):  # It was moved or renamed.
                copy.member.inherited += (_arrival(each, first_runs) for each in gone.pop(mark, ()))
            if is_html(row) and (tags.get("title") or row["doi"]):
                holdings.described.append(copy.member)
            else:
                holdings.copies.append(copy)
    lost = {row["doc_id"] for rows in gone.values() for row in rows if row["doi"] or row["media_type"] == PDF}
    parts = folder.parts(DOCUMENTS.name) if lost else ()
    for row in rows_where(parts, ["doc_id"], lambda row: row["doc_id"] in lost, [*DOCUMENT_COLUMNS, "text"]):
        holdings.departed_copies.append(_copy(row, {}, first_runs))


def _addresses(row: Row) -> frozenset[str]:
    return frozenset(key_of(row[name]) for name in ("url", "requested_url", "canonical_url") if row[name])


def _arrival(row: Row, first_runs: dict[str, str]) -> Arrival:
    return Arrival(first_runs[lineage_of(row)], True, _member_id(lineage_of(row)))


def _copy(row: Row, tags: CitationTags, first_runs: dict[str, str]) -> Copy:
    doc_ids = [f"{lineage_of(row)}-{version}" for version in range(1, row["version"] + 1)]
    reference = document_reference(row, tags)
    member = WorkMember(_arrival(row, first_runs), row["source"], row["url"], doc_ids, row["url"], reference)
    opening = front_matter(row["text"] or "") if row["media_type"] == PDF else ""
    return Copy(member, _addresses(row), opening, row["content_hash"] if row["text"] else None)


def _history_of_documents(folder: Folder) -> tuple[dict[str, str], dict[str, list[Row]]]:
    """The first run of each, by lineage; and those that are deleted, by their DOI or else their content's hash."""
    first_runs, latest, deleted = dict[str, str](), dict[str, Row](), set[str]()
    for row in folder.rows(DOCUMENTS.name, ("doc_id", "run_id", "change", "doi", "content_hash", "media_type")):
        first_runs.setdefault(lineage := lineage_of(row), row["run_id"])
        if row["change"] == Change.DELETED:
            deleted.add(lineage)
        else:
            deleted.discard(lineage)
            latest[lineage] = row
    gone: dict[str, list[Row]] = {}
    for row in map(latest.__getitem__, sorted(deleted & latest.keys())):
        gone.setdefault(row["doi"] or row["content_hash"], []).append(row)
    return first_runs, gone
