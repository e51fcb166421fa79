"""Finding the row that a person names."""

import re
from typing import Any

from dcrawl.audit.quotes import id_of
from dcrawl.audit.why import UNKNOWN, why
from dcrawl.enums import Change
from dcrawl.errors import UsageError
from dcrawl.items import Row
from dcrawl.protocols.urls import host_of, key_of
from dcrawl.store.folder import Folder, rows_containing, rows_where
from dcrawl.store.tables.current import lineage_of
from dcrawl.tables import DOCUMENTS

_ID = re.compile(r"[0-9a-fr][0-9a-f]{7,}(?:-\d+)?")
_TELLING = ("doc_id", "url", "requested_url", "version", "change", "fetched_at", "archived_at")


def row_with_id(folder: Folder, doc_id: str) -> Row:
    """That version of a document or record."""

    def is_named(row: Row) -> bool:
        return doc_id == (row["doc_id"] if "doc_id" in row else id_of({**row, "data": None}))

    for table in folder.table_names():
        if table.startswith("records/") if doc_id.startswith("r") else table == DOCUMENTS.name:
            small = ["doc_id"] if table == DOCUMENTS.name else ["source", "key", "version"]
            if row := next(rows_where(folder.parts(table), small, is_named), None):
                return row
    raise UsageError(f'{folder.root} has no document or record "{doc_id[:100]}"; `dcrawl search` shows their ids')


def row_named(folder: Folder, typed: str) -> Row:
    """By an id, or the current document at a URL in any spelling, or at where that redirects."""
    typed = typed.strip().removeprefix("<").removesuffix(">")
    row = row_with_id(folder, typed.lower() if _ID.fullmatch(typed.lower()) else _id_at(folder, typed))
    if row["change"] == Change.DELETED:
        before = f"{id_of(row).rpartition('-')[0]}-{row['version'] - 1}"
        raise UsageError(f"{typed[:200]} was found to be gone; its last version is {before}")
    return row


def _id_at(folder: Folder, typed: str) -> str:
    fates = [why(folder, typed)]
    while "target" in fates[-1]:
        fates.append(fates[-1]["target"])
    for url in (fate["url"] for fate in reversed(fates)):
        rows = rows_containing(folder.parts(DOCUMENTS.name), "url", host_of(url), _TELLING)
        if found := [row for row in rows if key_of(row["url"]) == key_of(url)]:
            return str(_best(found)["doc_id"])
    # A web archive's redirects have rows only under the archive's addresses.
    rows = rows_containing(folder.parts(DOCUMENTS.name), "requested_url", host_of(fates[0]["url"]), _TELLING)
    if found := [row for row in rows if key_of(row["requested_url"]) == key_of(fates[0]["url"])]:
        return str(_best(found)["doc_id"])
    raise UsageError(f'{folder.root} has no document for "{typed[:200]}": {_cause(fates[-1])}')


def _best(rows: list[Row]) -> Row:
    """Of several sources' current versions: one that is not deleted, a live page before a copy, and the newest."""
    current = {lineage_of(row): row for row in sorted(rows, key=lambda row: row["version"])}.values()
    return max(
        current,
        key=lambda row: (
            row["change"] != Change.DELETED,
            row["archived_at"] is None,
            row["archived_at"] or row["fetched_at"],
        ),
    )


def _cause(fate: dict[str, Any]) -> str:
    if fate["outcome"] == UNKNOWN:
        meaning = fate["meaning"].rstrip(".")
        return f"{meaning[0].lower()}{meaning[1:]}; `dcrawl search` finds documents by their words"
    reason = f" ({fate['reason']})" if fate["reason"] else ""
    return f"its outcome is `{fate['outcome']}`{reason}; `dcrawl why` says more"
