"""Bringing the index up to date, by reading only the parts that it has not seen."""

import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path

from dcrawl.audit.quotes import id_of, text_of, url_of
from dcrawl.enums import Change
from dcrawl.evidence.search.filters import language_code
from dcrawl.evidence.search.passages import bare, spans, words
from dcrawl.extract.cleaning import text_hash
from dcrawl.extract.dates import read_stated_date
from dcrawl.items import Row
from dcrawl.protocols.urls import host_of
from dcrawl.store.folder import Folder, read_batches, read_rows
from dcrawl.store.tables.current import is_versioned, lineage_of
from dcrawl.tables import DOCUMENTS

_LISTED = ("doc_id", "version", "change", "duplicate_of", "original_of")
_LISTED_OF_RECORDS = ("key", "version", "change")
_SEARCHED = ("doc_id", "url", "title", "text", "source", "language", "published_raw", "archived_at", "fetched_at")
_SAME_LINEAGE = "other.home = versions.home AND other.lineage = versions.lineage"
_TOUCHED = "(home, lineage) IN touched"


class IndexUpdate:
    """One transaction. A rewritten or merged part is read again, but only text that differs is indexed again."""

    def __init__(self, db: sqlite3.Connection, folder: Folder, *, history: bool) -> None:
        self._db, self._folder, self._history = db, folder, history

    def run(self) -> None:
        if self._indexed() == self._vouched_for():
            return
        with self._folder.keeping_parts(), self._db as db:
            db.execute("BEGIN IMMEDIATE")  # Another search may be doing the same, so the lists are made again.
            before, now = self._indexed(), self._vouched_for()
            gone = [(name,) for name, sha256 in before.items() if now.get(name) != sha256]
            db.execute("CREATE TEMP TABLE touched (home, lineage, PRIMARY KEY (home, lineage)) WITHOUT ROWID")
            db.executemany("DELETE FROM parts WHERE name = ?", gone)
            db.executemany("UPDATE versions SET part = NULL WHERE part = ?", gone)
            checked = self._checked([name for name, sha256 in now.items() if before.get(name) != sha256])
            for name, path in checked.items():
                self._list(name, path)
                db.execute("INSERT INTO parts VALUES (?, ?)", (name, now[name]))
            has_lost_rows = self._drop_lost_rows()
            self._choose_versions()
            unread = [
                part for (part,) in db.execute("SELECT DISTINCT part FROM versions WHERE is_searched AND NOT is_read")
            ]
            checked |= self._checked([name for name in unread if name not in checked])
            for name in (name for name in unread if name in checked):
                self._read(name, checked[name])
            if has_lost_rows:  # An embedding tells something of a text that was redacted.
                db.execute("DELETE FROM vectors WHERE hash NOT IN (SELECT hash FROM passages)")
            db.execute("DROP TABLE touched")

    def _indexed(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT name, sha256 FROM parts"))

    def _vouched_for(self) -> dict[str, str]:
        """By the manifests alone. A part that is being rewritten has two hashes, so it is read again afterwards."""
        inventory = self._folder.sound_inventory()
        return {
            name: " ".join(str(record.sha256) for record in inventory.records_of(name))
            for table in filter(is_versioned, self._folder.table_names())
            for name in inventory.names_in(table)
        }

    def _checked(self, names: Sequence[str]) -> dict[str, Path]:
        """Those parts, held to their hashes. An open run's part may not be in its place yet."""
        tables: dict[str, list[str]] = {}
        for name in names:
            tables.setdefault(name.rpartition("/")[0], []).append(name)
        return {self._folder.relative(path): path for own in tables.values() for path in self._folder.checked(own)}

    def _list(self, part: str, path: Path) -> None:
        table = part.rpartition("/")[0]
        for number, row in enumerate(read_rows([path], _LISTED if table == DOCUMENTS.name else _LISTED_OF_RECORDS)):
            original, _, version = (row.get("duplicate_of") or "").rpartition("-")
            (owner,) = self._db.execute(
                "INSERT INTO versions (home, lineage, version, change, part, row_number, original, original_version) "
                "VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE SET change = ?4, part = ?5, "
                "row_number = ?6, original = ?7, original_version = ?8, is_read = 0 RETURNING id",
                (
                    table,
                    lineage_of(row),
                    row["version"],
                    row["change"],
                    part,
                    number,
                    original or None,
                    version or None,
                ),
            ).fetchone()
            if table == DOCUMENTS.name:
                self._db.execute("DELETE FROM outranked WHERE original = ?", [owner])
                copies = ((doc_id, owner) for doc_id in row["original_of"] or ())
                self._db.executemany("INSERT OR IGNORE INTO outranked VALUES (?, ?)", copies)
        self._db.execute("INSERT OR IGNORE INTO touched SELECT home, lineage FROM versions WHERE part = ?", [part])

    def _drop_lost_rows(self) -> bool:
        """Those that were in a part which has gone, and are in none that took its place."""
        db, lost = self._db, "SELECT id FROM versions WHERE part IS NULL"
        db.execute("INSERT OR IGNORE INTO touched SELECT home, lineage FROM versions WHERE part IS NULL")
        self._drop_passages(lost)
        db.execute(f"DELETE FROM outranked WHERE original IN ({lost})")
        return db.execute("DELETE FROM versions WHERE part IS NULL").rowcount > 0

    def _choose_versions(self) -> None:
        db, is_there = self._db, f"change != '{Change.DELETED}'"
        db.execute(
            f"UPDATE versions SET is_current = {is_there} "
            f"AND version = (SELECT max(version) FROM versions other WHERE {_SAME_LINEAGE}) WHERE {_TOUCHED}"
        )
        db.execute(f"UPDATE versions SET is_searched = {is_there if self._history else 'is_current'} WHERE {_TOUCHED}")
        db.execute(
            f"UPDATE versions SET edited = (SELECT coalesce(max(version), 1) FROM versions other WHERE {_SAME_LINEAGE} "
            f"AND other.version <= versions.version AND change != '{Change.REREAD}') WHERE is_searched AND {_TOUCHED}"
        )
        superseded = f"SELECT id FROM versions WHERE {_TOUCHED} AND NOT is_searched AND digest NOT NULL"
        self._drop_passages(superseded)
        db.execute(f"UPDATE versions SET digest = NULL, is_read = 0 WHERE id IN ({superseded})")

    def _read(self, part: str, path: Path) -> None:
        sql = "SELECT row_number, id, digest FROM versions WHERE part = ? AND is_searched AND NOT is_read"
        wanted = {number: (owner, digest) for number, owner, digest in self._db.execute(sql, [part])}
        columns = _SEARCHED if part.rpartition("/")[0] == DOCUMENTS.name else None
        for number, row in _rows_at(path, columns, set(wanted)):
            (owner, indexed), text = wanted[number], text_of(row)
            title = row["title"] if isinstance(row.get("title"), str) else None
            if (digest := text_hash(f"{title!r} {text}")[:24]) != indexed:
                if indexed:
                    self._drop_passages(str(owner))
                self._add_passages(owner, title or "", text)
            about = id_of(row), url_of(row), host_of(url_of(row)), title, row["source"], *_dates_and_language(row)
            self._db.execute(
                "UPDATE versions SET is_read = 1, digest = ?, doc_id = ?, url = ?, host = ?, title = ?, source = ?, "
                "published = ?, captured = ?, language = ? WHERE id = ?",
                (digest, *about, owner),
            )

    def _drop_passages(self, owners: str) -> None:
        self._db.execute(f"DELETE FROM terms WHERE rowid IN (SELECT id FROM passages WHERE owner IN ({owners}))")
        self._db.execute(f"DELETE FROM passages WHERE owner IN ({owners})")

    def _add_passages(self, owner: int, title: str, text: str) -> None:
        heading = " ".join(map(bare, words(title)))
        for start, end in spans(text):
            passage = text[start:end]
            own = words(passage)
            added = self._db.execute(
                "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?)", (owner, start, passage, text_hash(passage)[:24])
            )
            accented = " ".join(word for word in own if bare(word) != word)
            self._db.execute(
                "INSERT INTO terms (rowid, title, body, accented) VALUES (?, ?, ?, ?)",
                (added.lastrowid, heading, " ".join(map(bare, own)), accented),
            )


def _rows_at(part: Path, columns: Sequence[str] | None, numbers: set[int]) -> Iterator[tuple[int, Row]]:
    first = 0
    for batch in read_batches([part], columns):
        if picked := [number for number in range(first, first + len(batch)) if number in numbers]:
            yield from zip(picked, batch.take([number - first for number in picked]).to_pylist(), strict=True)
        first += len(batch)


def _dates_and_language(row: Row) -> tuple[str | None, str, str | None]:
    """A record's come from the fields of those names, if it has them."""
    is_record, language = "data" in row, row.get("language")
    language = language_code(language) if isinstance(language, str) else None
    stated = row.get("published") or row.get("date") or row.get("year") if is_record else row["published_raw"]
    moment = read_stated_date(str(stated or ""), language)
    captured = row["fetched_at"] if is_record else row["archived_at"] or row["fetched_at"]
    return moment.date if moment else None, captured.date().isoformat(), language
