"""Reading the records and documents of a folder that describe works."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import orjson

from dcrawl.audit.documents.archived import ArchivedDocuments
from dcrawl.enums import Change
from dcrawl.extract.cleaning import text_hash
from dcrawl.items import Row
from dcrawl.literature.references.documents import citation_tags, document_reference, is_html
from dcrawl.literature.references.front_matter import front_matter
from dcrawl.literature.references.reference import Describer, Reference
from dcrawl.literature.works.model import Arrival, WorkMember
from dcrawl.literature.works.records import record_reference
from dcrawl.protocols.media_types import PDF
from dcrawl.protocols.urls import key_of
from dcrawl.store.folder import Folder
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
    for key, member in latest.items():
        (holdings.departed if key in deleted else holdings.described).append(member)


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
            tags, is_pdf = citation_tags(row, archive), row["media_type"] == PDF
            addresses = frozenset(key_of(row[name]) for name in ("url", "requested_url", "canonical_url") if row[name])
            if not (tags.get("title") or row["doi"] or is_pdf or addresses & linked):
                continue
            arrival = Arrival(first_runs[lineage_of(row)], True, _member_id(lineage_of(row)))
            reference = document_reference(row, tags)
            doc_ids = [f"{lineage_of(row)}-{version}" for version in range(1, row["version"] + 1)]
            member = WorkMember(arrival, row["source"], row["url"], doc_ids, row["url"], reference)
            for mark in filter(None, (row["doi"], row["text"] and row["content_hash"])):  # It was moved or renamed.
                member.inherited += gone.pop(mark, ())
            if is_html(row) and (tags.get("title") or row["doi"]):
                holdings.described.append(member)
            else:
                opening = front_matter(row["text"] or "") if is_pdf else ""
                holdings.copies.append(Copy(member, addresses, opening, row["content_hash"] if row["text"] else None))


def _history_of_documents(folder: Folder) -> tuple[dict[str, str], dict[str, list[Arrival]]]:
    """The first run of each, by lineage; and those that are deleted, by their DOI or else their content's hash."""
    first_runs, marks, deleted = dict[str, str](), dict[str, str](), set[str]()
    for row in folder.rows(DOCUMENTS.name, ("doc_id", "run_id", "change", "doi", "content_hash")):
        first_runs.setdefault(lineage := lineage_of(row), row["run_id"])
        if row["change"] == Change.DELETED:
            deleted.add(lineage)
        else:
            deleted.discard(lineage)
            marks[lineage] = row["doi"] or row["content_hash"]
    gone: dict[str, list[Arrival]] = {}
    for lineage in sorted(deleted & marks.keys()):
        gone.setdefault(marks[lineage], []).append(Arrival(first_runs[lineage], True, _member_id(lineage)))
    return first_runs, gone
