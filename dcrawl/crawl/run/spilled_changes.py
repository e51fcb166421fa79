"""The rows and versions of a unit that has too many to hold in memory, until it is committed."""

import pickle
import sqlite3
from collections.abc import Iterator, Mapping

import orjson

from dcrawl.spooling.files import spool_errors
from dcrawl.spooling.lists import in_batches
from dcrawl.store.state.versions import Identity, Version

_SCHEMA = """
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -16000;
    CREATE TABLE rows (batch BLOB);
    CREATE TABLE versions (identity BLOB PRIMARY KEY, version BLOB, is_added INTEGER) WITHOUT ROWID;
"""
_SAVE = (
    "INSERT INTO versions VALUES (?, ?, ?) ON CONFLICT DO UPDATE "
    "SET version = excluded.version, is_added = excluded.is_added WHERE excluded.is_added >= is_added"
)


class SpilledChanges:
    """A database in a file with no name. A version that the unit added outranks one that it only sighted."""

    def __init__(self) -> None:
        with spool_errors(sqlite3.Error):
            self._db = sqlite3.connect("")
            self._db.executescript(_SCHEMA)

    def add(
        self, rows: list[tuple[str, bytes]], sighted: Mapping[Identity, Version], added: Mapping[Identity, Version]
    ) -> None:
        with spool_errors(sqlite3.Error):
            self._db.execute("INSERT INTO rows VALUES (?)", (pickle.dumps(rows, pickle.HIGHEST_PROTOCOL),))
            for is_added, versions in enumerate((sighted, added)):
                encoded = ((orjson.dumps(key), orjson.dumps(tuple(each)), is_added) for key, each in versions.items())
                self._db.executemany(_SAVE, encoded)

    def added(self, identity: Identity) -> Version | None:
        sql = "SELECT version FROM versions WHERE identity = ? AND is_added"
        with spool_errors(sqlite3.Error):
            row = self._db.execute(sql, (orjson.dumps(identity),)).fetchone()
        return Version(*orjson.loads(row[0])) if row else None

    def rows(self) -> Iterator[list[tuple[str, bytes]]]:
        return (pickle.loads(batch) for (batch,) in self._db.execute("SELECT batch FROM rows ORDER BY rowid"))

    def versions(self) -> Iterator[dict[Identity, Version]]:
        for batch in in_batches(self._db.execute("SELECT identity, version FROM versions")):
            yield {tuple(orjson.loads(key)): Version(*orjson.loads(version)) for key, version in batch}

    def close(self) -> None:
        self._db.close()
