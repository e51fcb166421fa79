"""A table's current rows, a batch at a time."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import pyarrow as pa

from dcrawl.enums import Change
from dcrawl.errors import StoreError
from dcrawl.items import lineage_in
from dcrawl.store.folder import Folder, is_empty_part, read_batches, read_rows
from dcrawl.store.layout import EMPTY_PART
from dcrawl.store.part_format import open_part
from dcrawl.tables import DOCUMENTS


def schema_of(folder: Folder, table: str) -> Any:
    """Raises StoreError while a change of fields has put only some of the new parts in place."""
    schemas, empty = [], folder.root / table / EMPTY_PART
    with folder.keeping_parts():
        inventory = folder.sound_inventory()
        rewritten = (inventory.recorded.keys() & inventory.chain.files.keys()) & {*inventory.names_in(table)}
        first = [empty] if is_empty_part(empty) else folder.parts(table)[:1] or [folder.root / table]
        for part in [*first, *folder.checked(rewritten)]:
            with open_part(part) as file:
                schemas.append(file.schema)
    if any(schema.names != schemas[0].names or schema.types != schemas[0].types for schema in schemas):
        raise StoreError(f"the fields of {table} are being changed by a run that is going, or was stopped; finish that")
    return schemas[0]


def is_versioned(table: str) -> bool:
    return table == DOCUMENTS.name or table.startswith("records/")


def lineage_of(row: dict[str, Any]) -> str:
    """What all the versions of a document or record share."""
    return str(row["key"] if "key" in row else lineage_in(row["doc_id"]))


def current_batches(
    folder: Folder, table: str, columns: Sequence[str] | None = None, *, history: bool = False, duplicates: bool = False
) -> Iterator[Any]:
    """With `history`, every version and deletion. A duplicate is left out only while its original is current."""
    parts = folder.parts(table)
    wanted = list(schema_of(folder, table).names if columns is None else columns)
    if not is_versioned(table) or (history and (duplicates or table != DOCUMENTS.name)):
        yield from read_batches(parts, wanted)
        return
    names = ["version", "change", *(("doc_id", "duplicate_of") if table == DOCUMENTS.name else ("key",))]
    with closing(_Latest(parts, names)) as latest:
        for batch in read_batches(parts, list(dict.fromkeys([*wanted, *names]))):
            keep = [
                (history or latest.is_current(row)) and (duplicates or not latest.is_duplicate(row))
                for row in batch.select(names).to_pylist()
            ]
            yield batch.filter(pa.array(keep, pa.bool_())).select(wanted)


class _Latest:
    """The highest version of each lineage that has several or has a duplicate. It is on disk, as there may be many."""

    def __init__(self, parts: list[Path], names: list[str]) -> None:
        self._db = db = sqlite3.connect("", check_same_thread=False)
        # `edited` is the highest that is not merely the same content read again.
        db.execute("CREATE TABLE latest (lineage TEXT PRIMARY KEY, version INTEGER, edited INTEGER) WITHOUT ROWID")
        upsert = (
            "INSERT INTO latest VALUES (?1, ?2, CASE WHEN ?3 THEN 1 ELSE ?2 END) ON CONFLICT "
            "DO UPDATE SET version = max(version, excluded.version), edited = max(edited, excluded.edited)"
        )
        later = (row for row in read_rows(parts, names) if row["version"] > 1)
        db.executemany(upsert, ((lineage_of(row), row["version"], row["change"] == Change.REREAD) for row in later))
        if "doc_id" in names:  # An original may have been redacted, so only those that are there count.
            originals = (
                lineage_in(row["duplicate_of"]) for row in read_rows(parts, ["duplicate_of"]) if row["duplicate_of"]
            )
            db.executemany("INSERT OR IGNORE INTO latest VALUES (?, 0, 1)", ((lineage,) for lineage in originals))
            if db.total_changes:
                there = ((lineage_of(row),) for row in read_rows(parts, ["doc_id"]))
                db.executemany("UPDATE latest SET version = 1 WHERE lineage = ? AND version = 0", there)
            db.execute("CREATE TABLE outranked (doc_id TEXT PRIMARY KEY) WITHOUT ROWID")
            for row in read_rows(parts, ["doc_id", "version", "change", "original_of"]):
                if row["original_of"] and self.is_current(row):
                    db.executemany("INSERT OR IGNORE INTO outranked VALUES (?)", zip(row["original_of"]))

    def is_current(self, row: dict[str, Any]) -> bool:
        return row["change"] != Change.DELETED and self._version(lineage_of(row)) in (None, row["version"])

    def is_duplicate(self, row: dict[str, Any]) -> bool:
        """Of a current document: by its own row, or by that of a canonical page which came later."""
        if "doc_id" not in row or not self._db.total_changes:
            return False
        lineage, _, version = (row["duplicate_of"] or "").rpartition("-")
        sql = "SELECT 1 FROM latest WHERE lineage = ? AND ? BETWEEN edited AND version"
        if lineage and self._db.execute(sql, (lineage, int(version))).fetchone():
            return True
        return self._db.execute("SELECT 1 FROM outranked WHERE doc_id = ?", (row["doc_id"],)).fetchone() is not None

    def close(self) -> None:
        self._db.close()

    def _version(self, lineage: str) -> int | None:
        if not self._db.total_changes:
            return None
        row = self._db.execute("SELECT version FROM latest WHERE lineage = ?", (lineage,)).fetchone()
        return row[0] if row else None
