"""Finding the row that a person names."""

import re
from collections.abc import Iterable
from typing import Any

from dcrawl.audit.quotes import id_of
from dcrawl.audit.why import UNKNOWN, why
from dcrawl.enums import Change
from dcrawl.errors import UsageError
from dcrawl.items import Row
from dcrawl.protocols.urls import key_of
from dcrawl.store.folder import Folder
from dcrawl.store.index.keys import REQUESTED_URL, ROW_ID, URL
from dcrawl.store.index.lookup import rows_with
from dcrawl.store.tables.current import is_versioned, lineage_of
from dcrawl.tables import DOCUMENTS

_ID = re.compile(r"[0-9a-fr][0-9a-f]{7,}(?:-\d+)?")
_TELLING = ("doc_id", "url", "requested_url", "version", "change", "fetched_at", "archived_at")


def rows_with_ids(folder: Folder, ids: Iterable[str]) -> dict[str, Row]:
    """Those versions of documents and records that the folder has, by id."""
    wanted, found = set(ids), dict[str, Row]()
    for table in filter(is_versioned, folder.table_names()):
        own = {each for each in wanted - found.keys() if each.startswith("r") != (table == DOCUMENTS.name)}
        found |= {id_of(row): row for row in rows_with(folder, table, ROW_ID, own)}
    return found


def row_with_id(folder: Folder, doc_id: str) -> Row:
    """That version of a document or record."""
    if row := rows_with_ids(folder, [doc_id]).get(doc_id):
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
    fates = [why(folder, typed, 1)]
    while "target" in fates[-1]:
        fates.append(fates[-1]["target"])
    # The last is for a web archive's redirects, which have rows only under the archive's addresses.
    for key, fate in [*((URL, fate) for fate in reversed(fates)), (REQUESTED_URL, fates[0])]:
        if found := list(rows_with(folder, DOCUMENTS.name, key, [key_of(fate["url"])], _TELLING)):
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
