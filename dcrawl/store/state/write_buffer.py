"""Changes to a table whose keys come in no order, held back so that many are written together.

Written one by one, each dirties a page of its own, which every commit must log and sync. So a transaction gets them
as a single row of `write_buffer`, they are looked up in memory, and the table takes them later, sorted.
"""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

import orjson

from dcrawl.store.state.database import Database

MOST_HELD = 25_000

Values = tuple[Any, ...]


class WriteBuffer:
    """A row starts with its key. Call `settle` before any SQL that reads or changes the table in another way."""

    def __init__(
        self,
        db: Database,
        table: str,
        statement: str,
        key_length: int,
        merge: Callable[[Values, Values], Values] | None = None,
    ) -> None:
        """`statement` writes a row. `merge` joins two rows with one key, where the later does not just win."""
        self.held: dict[Values, Values] = {}
        self._db = db
        self._table = table
        self._statement = statement
        self._key_length = key_length
        self._merge = merge
        self._logged = 0
        for (rows,) in db.execute("SELECT rows FROM write_buffer WHERE table_name = ? ORDER BY id", table):
            self._hold([tuple(row) for row in orjson.loads(rows)])

    def add(self, rows: list[Values]) -> None:
        if rows:
            self._db.execute(
                "INSERT INTO write_buffer (table_name, rows) VALUES (?, ?)", self._table, orjson.dumps(rows)
            )
            self._hold(rows)
            if self._logged >= MOST_HELD:
                self.settle()

    def settle(self) -> None:
        if self.held:
            self._db.execute_many(self._statement, sorted(self.held.values(), key=itemgetter(self._key_length - 1)))
            self._db.execute("DELETE FROM write_buffer WHERE table_name = ?", self._table)
            self.held.clear()
            self._logged = 0

    def _hold(self, rows: list[Values]) -> None:
        held, length, merge = self.held, self._key_length, self._merge
        self._logged += len(rows)
        for row in rows:
            key = row[:length]
            held[key] = merge(held[key], row) if merge and key in held else row


class WriteThrough(WriteBuffer):
    """Holds nothing back, for a table that other writers read."""

    def add(self, rows: list[Values]) -> None:
        self._db.execute_many(self._statement, rows)
