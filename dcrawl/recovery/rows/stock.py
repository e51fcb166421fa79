"""The rows of the runs that have lost some: those that are left, and those that are rebuilt. It is kept on disk."""

import pickle
import sqlite3
from collections.abc import Collection, Iterator

from dcrawl.audit.ledger import anchor
from dcrawl.items import Row
from dcrawl.tables import BLOCKERS, DOCUMENTS, LEDGER

VISITS = "visits"  # in place of a table: the rows of `urls`, and guesses at the lost ones
_OWN_CLAIMS = ("C-", "B-")  # those that a run makes of each row that it collects
_SCHEMA = """
    CREATE TABLE rows (id INTEGER PRIMARY KEY, place TEXT, run TEXT, name TEXT, about TEXT, url TEXT, is_new INTEGER,
                       source TEXT, input TEXT, anchor TEXT, row BLOB, UNIQUE (place, name));
    CREATE INDEX by_run ON rows (place, run);
    CREATE INDEX by_subject ON rows (about);
    CREATE INDEX by_url ON rows (url, run, place);
    CREATE INDEX by_source ON rows (url, run, source);
    CREATE INDEX by_anchor ON rows (anchor, run);
"""


def url_in(row: Row) -> str:
    return str(row.get("url") or row.get("fetched_from") or row.get("source_url") or "")


def name_of(table: str, row: Row) -> str:
    """What tells a row from the others of its table."""
    if table == LEDGER.name:
        return f"{row['claim_id']} {row['run_id']}"
    if table == DOCUMENTS.name:
        return str(row["doc_id"])
    if table.startswith("records/"):
        return f"{row['version']} {row['key']}"
    return f"{row['run_id']} {row['source']} {row['url']} {anchor(row['warc_file'], row['warc_offset'])}"


def subject_of(statement: Row) -> str | None:
    """The name of the row that a ledger row is about, unless someone added it while doing research."""
    if not statement["claim_id"].startswith(_OWN_CLAIMS) or not (table := statement["row_table"]):
        return None
    if table == BLOCKERS.name:
        return " ".join(str(statement[name]) for name in ("run_id", "source", "source_url", "quote_or_anchor"))
    return (
        str(statement["row_key"]) if table == DOCUMENTS.name else f"{statement['row_version']} {statement['row_key']}"
    )


class Stock:
    """Finds rows by their name, their run, their URL, or what they are about."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.executescript(_SCHEMA)

    def add(self, table: str, row: Row, *, is_new: bool = True) -> None:
        """One that is there already is left as it is."""
        subject = subject_of(row) if table == LEDGER.name else None
        about, url = subject and f"{row['row_table']} {subject}", url_in(row)
        place = row["quote_or_anchor"] if table == LEDGER.name else anchor(row["warc_file"], row["warc_offset"])
        values = table, row["run_id"], name_of(table, row), about, url, is_new, row["source"], row["input"], place
        self._db.execute(
            "INSERT OR IGNORE INTO rows VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", (*values, pickle.dumps(row))
        )

    def get(self, table: str, name: str) -> Row | None:
        return next(self._rows("place = ? AND name = ?", table, name), None)

    def statement_on(self, table: str, row: Row) -> Row | None:
        return next(self._rows("about = ?", f"{table} {name_of(table, row)}"), None)

    def of_run(self, table: str, run_id: str) -> Iterator[Row]:
        return self._rows("place = ? AND run = ?", table, run_id)

    def at(self, url: str, run_id: str, table: str) -> list[Row]:
        return list(self._rows("url = ? AND run = ? AND place = ?", url, run_id, table))

    def input_of(self, url: str, run_id: str, source: str) -> str | None:
        """That of some row which a source has from a URL."""
        sql = "SELECT input FROM rows WHERE url = ? AND run = ? AND source = ? LIMIT 1"
        return next((label for (label,) in self._db.execute(sql, (url, run_id, source))), None)

    def sources_of(self, place: str | None, run_id: str) -> list[str]:
        """Of the rows that point to a place in the WARC."""
        sql = "SELECT DISTINCT source FROM rows WHERE anchor = ? AND run = ?"
        return [source for (source,) in self._db.execute(sql, (place, run_id))]

    def tables_with(self, url: str, run_id: str) -> set[str]:
        sql = "SELECT DISTINCT place FROM rows WHERE url = ? AND run = ?"
        return {table for (table,) in self._db.execute(sql, (url, run_id))}

    def rebuilt(self, table: str, run_id: str) -> Iterator[Row]:
        return self._rows("place = ? AND run = ? AND is_new", table, run_id)

    def count(self, tables: Collection[str], run_id: str, *, only_rebuilt: bool = False) -> int:
        sql = "SELECT count(*) FROM rows WHERE place = ? AND run = ? AND is_new >= ?"
        return sum(self._db.execute(sql, (table, run_id, only_rebuilt)).fetchone()[0] for table in tables)

    def close(self) -> None:
        self._db.close()

    def _rows(self, where: str, *values: str | None) -> Iterator[Row]:
        rows = self._db.execute(f"SELECT row FROM rows WHERE {where} ORDER BY id", values)
        return (pickle.loads(row) for (row,) in rows)
