"""One document or record, with its versions and its proof."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder
from dcrawl.audit.documents.edits import MOST_EDITS, WordEdit, edits_between, own_fields
from dcrawl.audit.documents.lookup import row_named, rows_with_ids
from dcrawl.audit.quotes import id_of, still_holds, text_of, url_of
from dcrawl.audit.redaction import refuse_half_redacted
from dcrawl.audit.verifying.proof import Prover
from dcrawl.audit.verifying.verify import Verification, verify_rows
from dcrawl.enums import Change
from dcrawl.items import Row
from dcrawl.store.folder import Folder
from dcrawl.store.index.keys import LINEAGE
from dcrawl.store.index.lookup import rows_with
from dcrawl.store.tables.current import lineage_of
from dcrawl.tables import DOCUMENTS, records_name

__all__ = ["MOST_EDITS", "RowDetails", "row_details"]

_MOST_VERSIONS = 30
_OF_DOCUMENTS = ("title", "description", "authors", "published", "modified", "language", "doi", "license", "media_type")


@dataclass(frozen=True)
class RowDetails:
    """A version of a document or record."""

    id: str
    table: str
    url: str
    row: Row
    fields: dict[str, Any]  # a record's own, or what a document says of itself
    versions: list[Row]  # the newest few, each with `id`, `version`, `change` and `fetched_at`
    edits: list[WordEdit] | None  # since the version before it; None if either has no content
    content_id: str | None  # its own id; for a deletion, that of the version before it
    proof: Verification
    has_quote: bool


@storage_errors()
def row_details(root: Path, doc: str, quote: str = "") -> RowDetails:
    """`doc` is an id or a URL. The row is checked against the archive, and `quote` against its text."""
    folder = existing_folder(root)
    refuse_half_redacted(folder)
    row = rows_with_ids(folder, [doc]).get(doc) or row_named(folder, doc)
    table, stem = records_name(row["source"]) if "data" in row else DOCUMENTS.name, id_of(row).rpartition("-")[0]
    history = rows_with(
        folder, table, LINEAGE, [lineage_of(row)], ("version", "change", "fetched_at"), newest_first=True
    )
    versions = [each | {"id": f"{stem}-{each['version']}"} for each in islice(history, _MOST_VERSIONS)]
    before = rows_with_ids(folder, [earlier := f"{stem}-{row['version'] - 1}"] * (row["version"] > 1)).get(earlier)
    before = before if before and before["change"] != Change.DELETED else None
    content = before if row["change"] == Change.DELETED else row
    return RowDetails(
        id_of(row),
        table,
        url_of(content or row),
        row,
        _fields_of(content or row),
        versions,
        edits_between(before, row) if before and content is row else None,
        id_of(content) if content else None,
        _proof(folder, table, row),
        bool(content and quote and still_holds(quote, text_of(content))),
    )


def _fields_of(row: Row) -> dict[str, Any]:
    if "data" in row:
        return own_fields(row)
    return {name: row[name] for name in _OF_DOCUMENTS if row[name]}


def _proof(folder: Folder, table: str, row: Row) -> Verification:
    """Its part was checked against the manifest when it was read."""
    result = verify_rows(folder, folder.key, [], [row["run_id"]])
    for problem in Prover(folder).prove_rows(table, [row]):
        result.problem(problem)
    return result
