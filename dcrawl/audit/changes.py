"""What some runs changed: each document or record as it was before them and after."""

import difflib
import json
import pickle
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from typing import TYPE_CHECKING, Any

from dcrawl.enums import Change
from dcrawl.items import Row
from dcrawl.store.folder import Folder, read_rows, rows_where
from dcrawl.store.tables.current import is_versioned, lineage_of
from dcrawl.tables import DOCUMENTS

if TYPE_CHECKING:
    from dcrawl.extract.content_links import LinkChange

_SENTENCE_END = re.compile(r"\n+|(?<=[.!?。]) +")
_SHARED_COLUMNS = ("version", "change", "source")
_DOCUMENT_COLUMNS = ("doc_id", *_SHARED_COLUMNS, "url", "title", "text", "tables", "archived_at", "body_hash")
_RECORD_COLUMNS = ("key", *_SHARED_COLUMNS, "data")


@dataclass
class Difference:
    """How one document or record changed."""

    table: str
    source: str
    name: str  # a document's URL or a record's key
    change: Change
    title: str | None = None
    removed: list[str] = field(default_factory=list)  # sentences, or else the rows of tables
    added: list[str] = field(default_factory=list)
    fields: dict[str, tuple[Any, Any]] = field(default_factory=dict)  # each before and after
    redirect_to: str | None = None  # These two are of a page that was served before. Its document stays current.
    blocker: str | None = None
    links: list["LinkChange"] = field(default_factory=list)


def differences(
    folder: Folder, run_ids: list[str], *, only: Change | None = None, most: int | None = None
) -> Iterator[Difference]:
    """What is new and then gone again, or changed and changed back, is left out. `most` is for each table."""
    for table in filter(is_versioned, folder.table_names()):
        columns = _DOCUMENT_COLUMNS if table == DOCUMENTS.name else _RECORD_COLUMNS
        parts = folder.parts(table, *run_ids) if run_ids else []
        rows = (
            rows_where(parts, ["change"], lambda row: row["change"] == only, columns)
            if only
            else read_rows(parts, columns)
        )
        # On disk, since a run can change more than memory holds. Nothing else can write to this file.
        with closing(sqlite3.connect("")) as db:
            db.execute("CREATE TABLE changed (lineage TEXT PRIMARY KEY, earlier INTEGER, before BLOB, after BLOB)")
            sql = "INSERT INTO changed VALUES (?, ?, NULL, ?) ON CONFLICT DO UPDATE SET after = excluded.after"
            db.executemany(
                sql, ((lineage_of(row), row["version"] - 1, pickle.dumps(row)) for row in islice(rows, most))
            )
            if db.execute("SELECT 1 FROM changed WHERE earlier").fetchone():
                _find_earlier(db, folder, table, columns)
            for before, after in db.execute("SELECT before, after FROM changed ORDER BY rowid"):
                if difference := _compare(table, before and pickle.loads(before), pickle.loads(after)):
                    yield difference


def _find_earlier(db: sqlite3.Connection, folder: Folder, table: str, columns: tuple[str, ...]) -> None:
    def is_earlier(row: Row) -> bool:
        sql = "SELECT 1 FROM changed WHERE lineage = ? AND earlier = ?"
        return db.execute(sql, (lineage_of(row), row["version"])).fetchone() is not None

    for row in rows_where(folder.parts(table), columns[:2], is_earlier, columns):
        db.execute("UPDATE changed SET before = ? WHERE lineage = ?", (pickle.dumps(row), lineage_of(row)))


def _compare(table: str, before: Row | None, after: Row) -> Difference | None:
    old, new = (row if row and row["change"] != Change.DELETED else None for row in (before, after))
    if (shown := new or old) is None:
        return (
            None if before or after["version"] > 1 else Difference(table, after["source"], after["key"], Change.DELETED)
        )
    change = Change.CHANGED if old and new else Change.NEW if new else Change.DELETED
    name = (
        shown["url"] + (f" ({shown['archived_at']:%Y-%m-%d})" if shown["archived_at"] else "")
        if "url" in shown
        else shown["key"]
    )
    difference = Difference(table, shown["source"], name, change, shown.get("title"))
    if old is None or new is None:
        return difference
    if "data" in new:
        difference.fields = dict(_unequal(json.loads(old["data"]), json.loads(new["data"]), ""))
        return difference if difference.fields else None
    if all(old[name] == new[name] for name in ("title", "text", "tables" if new["text"] else "body_hash")):
        return None
    difference.fields = dict(_unequal(old["title"], new["title"], "title"))
    lines_of = _sentences if old["text"] != new["text"] else _table_rows
    difference.removed, difference.added = _lines_changed(lines_of(old), lines_of(new))
    return difference


def _unequal(old: Any, new: Any, path: str) -> Iterator[tuple[str, tuple[Any, Any]]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in {**old, **new}:
            if (name in old) != (name in new) and old.get(name) is new.get(name) is None:
                yield f"{path}.{name}".removeprefix("."), (None, None)
            yield from _unequal(old.get(name), new.get(name), f"{path}.{name}")
    elif old != new or type(old) is not type(new):
        yield path.removeprefix(".") or "data", (old, new)


def _sentences(document: Row) -> list[str]:
    return list(filter(None, _SENTENCE_END.split(document["text"] or "")))


def _table_rows(document: Row) -> list[str]:
    return [" | ".join(map(str, row)) for table in json.loads(document["tables"] or "[]") for row in table["rows"]]


def _lines_changed(before: list[str], after: list[str]) -> tuple[list[str], list[str]]:
    edits = [edit for edit in difflib.SequenceMatcher(None, before, after).get_opcodes() if edit[0] != "equal"]
    removed = [line for _, start, end, _, _ in edits for line in before[start:end]]
    return removed, [line for *_, start, end in edits for line in after[start:end]]
