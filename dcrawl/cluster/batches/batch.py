"""The database as the engine sees it in a worker: no change leaves before the commit, which sends them all."""

import re
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from typing import Any, Protocol

from dcrawl.cluster.batch_files import BatchFiles
from dcrawl.cluster.postgres import Deadlock, Postgres
from dcrawl.errors import StoreError
from dcrawl.store.layout import Layout
from dcrawl.store.state.database import Database, Rows

_MOST_DEADLOCKS = 10
# Spiders search these by range, as for a record's children. Such a query must find the worker's own changes too.
_SEARCHED = re.compile(r"\bFROM (versions|captures)\b")


class Held(Protocol):
    """Changes that wait for the commit."""

    @property
    def has_unsent(self) -> bool: ...

    def send(self) -> None:
        """Put them into the transaction. After a deadlock it is called again."""

    def sent(self) -> None:
        """They are committed."""


class _NoRows(list[Any]):
    rowcount = 0

    def fetchone(self) -> None:
        return None

    def fetchall(self) -> list[Any]:
        return self


class Batch(Database):
    """A query gives what is committed. The tables that each unit needs are read and written through `held`."""

    pieces: BatchFiles

    def __init__(self, session: Postgres, check_lease: Callable[[], float | None]) -> None:
        self.session, self.writer, self._check_lease = session, session.writer, check_lease
        super().__init__()
        self.held: list[Held] = []  # All workers send them in this order, so that they seldom deadlock.
        self.searched: dict[str, Held] = {}  # by table
        self.stir: Callable[[], None] = lambda: None  # is called when there may be something to fetch or commit
        self.checkpoint: Callable[[], None] = self.commit  # The writer puts its own here.
        self.is_within_unit = False
        self.committed_at = time.monotonic()
        self._statements: list[tuple[str, Sequence[Any]]] = []

    @property
    def failure(self) -> StoreError | None:
        return self.session.failure

    @failure.setter
    def failure(self, error: StoreError | None) -> None:
        self.session.failure = self.session.failure or error

    @property
    def has_unsent(self) -> bool:
        return bool(self._statements) or any(each.has_unsent for each in self.held)

    def check_lease(self) -> float | None:
        if self.failure:
            raise self.failure
        try:
            return self._check_lease()
        except StoreError as error:
            raise self.fail(error) from None

    def write_for(self, folder: Layout) -> None:
        self.pieces = BatchFiles(folder, self)

    def execute(self, sql: str, *values: Any) -> Rows:
        if self.failure:
            raise self.failure
        if not sql.startswith("SELECT"):
            self._statements.append((sql, values))
            return _NoRows()
        if (table := _SEARCHED.search(sql)) and self._has_changed(table[1]):
            self.commit_before_query()
        return self.session.execute(sql, *values)

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self._statements += ((sql, row) for row in rows)

    def insert(self, sql: str, *values: Any) -> int:
        raise NotImplementedError("a row has no id before it is committed")

    def file_number(self, run_id: str, *, is_warc: bool) -> int:
        return self.session.file_number(run_id, is_warc=is_warc)

    def commit_before_query(self) -> None:
        """Half a unit is never committed, so a query from within one goes by the last commit."""
        if not self.is_within_unit:
            self.checkpoint()

    def commit(self, *, is_routine: bool = False) -> None:
        self.check_lease()
        self.before_commit()
        if self.has_unsent:
            self.pieces.flush()
            self._send()
            self._statements.clear()
            for each in self.held:
                each.sent()
            self.stir()
        self.committed_at = time.monotonic()

    def close(self) -> None:
        self.session.close()

    def _has_changed(self, table: str) -> bool:
        if table in self.searched:
            return self.searched[table].has_unsent
        return any(f" {table} " in sql for sql, _ in self._statements)

    def _send(self) -> None:
        for attempt in count(1):
            try:
                for each in self.held:
                    each.send()
                for sql, values in self._statements:
                    self.session.execute(sql, *values)
                self.session.commit()
                return
            except Deadlock:
                if attempt == _MOST_DEADLOCKS:
                    raise
                self.session.roll_back()
