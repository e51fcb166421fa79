"""The state database in PostgreSQL: a schema for each folder.

A transaction begins with the first change. Others may be waiting for its rows, so it must end soon.
"""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from enum import Enum
from functools import lru_cache, partial
from itertools import count
from typing import Any

import psycopg
from psycopg.types.numeric import Int8Dumper, IntLoader

from dcrawl.cluster import arrays
from dcrawl.cluster.batch_files import BatchFiles
from dcrawl.cluster.long_texts import MARK, has_stand_ins, may_need_stand_ins, stand_in
from dcrawl.errors import StoreError, UsageError
from dcrawl.store.layout import Layout
from dcrawl.store.state.database import AMONG, Database, Rows

# A table that fills within a run has no statistics at first, and a plan made then would read all of it for ever.
_SETTINGS = "SET search_path = {schema}; SET enable_seqscan = off; SET jit = off; SET lock_timeout = 0;"
_TIMEOUTS = {"connect_timeout": 10, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 60_000}
_LACK_OF_SPACE = ("53100", "53200", "54000")
_MOST_UNSENT = 1000
_KEEP_TEXT = b"INSERT INTO long_texts SELECT $1::text, $2 WHERE NOT EXISTS (SELECT 1 FROM long_texts WHERE name = $1)"


class Lost(StoreError):
    """A session has ended, as by a restart, a deadlock or a lease that ran out. A new one may well work."""


class Deadlock(Lost):
    """The server has ended a transaction so that another can go on. After `roll_back`, it may be made again."""


class _Rows(list[Any]):
    @property
    def rowcount(self) -> int:
        return len(self)

    def fetchone(self) -> Any:
        return self[0] if self else None

    def fetchall(self) -> list[Any]:
        return self


class _Unsent(_Rows):
    def __init__(self, cursor: psycopg.RawCursor[Any], send: Callable[[], None]) -> None:
        self._cursor, self._send = cursor, send

    @property
    def rowcount(self) -> int:
        self._send()
        return self._cursor.rowcount


class Postgres(Database):
    """One session with the cluster's database."""

    def __init__(self, address: str, schema: str, seconds: float = 0) -> None:
        """It waits so many `seconds` for a server that is restarting."""
        super().__init__()
        self.address, self.schema = address, schema
        self._long_texts: dict[str, bytes] = {}  # not yet stored
        self._whole = lru_cache(maxsize=256)(self._read_whole)
        self.connect(seconds)

    def connect(self, seconds: float) -> None:
        """Begin a session, also in place of one that was lost."""
        deadline = time.monotonic() + seconds
        while True:
            self.failure = None if isinstance(self.failure, Lost) else self.failure
            self.is_in_transaction = False
            self._unsent: list[tuple[psycopg.RawCursor[Any], bytes, Sequence[Any]]] = []
            try:
                with self._translating():
                    self._connection = open_connection(self.address)
                self.script(_SETTINGS.format(schema=self.schema))
            except Lost:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.25)
            else:
                return

    def limit_pauses(self, seconds: float) -> None:
        """For a session that has no token to be found by: the server ends it if it is paused with locks. 0 is never."""
        self.script(f"SET idle_in_transaction_session_timeout = {int(1000 * seconds):d}")

    def act_for(self, writer: int) -> None:
        """From now on, nothing is committed unless `workers` still has this token."""
        self.writer = writer
        self.script(f"SET application_name = '{self.schema} {writer:d}'")

    def write_for(self, folder: Layout) -> None:
        self.pieces = BatchFiles(folder, self)

    def execute(self, sql: str, *values: Any) -> Rows:
        cursor = self._cursor_for(sql, values)
        return self._rows_of(cursor) if _translated(sql)[2] else _Unsent(cursor, self._send)

    def later(self, sql: str, *values: Any) -> Callable[[], list[Any]]:
        """A query whose rows are not needed yet, so that it can share a round trip with the next ones."""
        return partial(self._rows_of, self._cursor_for(sql, values))

    def array(self, kind: str, values: Sequence[Any]) -> arrays.Array:
        """One value for the very next statement. `kind` is a type of the state's schema."""
        is_awkward = kind == "TEXT" and may_need_stand_ins([values])
        return arrays.packed(kind, self.storable(values) if is_awkward else values)

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        for row in rows:
            self.execute(sql, *row)

    def insert(self, sql: str, *values: Any) -> int:
        return int(self.value(f"{sql} RETURNING id", *values))

    def copy_in(self, table: str, rows: list[Sequence[Any]]) -> None:
        plain = list(map(self.storable, rows)) if may_need_stand_ins(rows) else rows
        self.begin()
        self._send()
        with self._translating(), psycopg.RawCursor(self._connection).copy(f"COPY {table} FROM STDIN".encode()) as copy:
            for row in plain:
                copy.write_row(row)

    def script(self, sql: str) -> None:
        self._send()
        with self._translating():
            self._connection.execute(sql.encode(), prepare=False)

    def begin(self) -> None:
        """Also stores the whole of each text that `storable` has cut."""
        if not self.is_in_transaction:
            self._queue(b"BEGIN", ())
            self.is_in_transaction = True
        while self._long_texts:
            self._queue(_KEEP_TEXT, self._long_texts.popitem())

    def commit(self, *, is_routine: bool = False) -> None:
        self.before_commit()
        self.pieces.flush()
        self.end()
        self._send()

    def end(self) -> None:
        """Have the transaction committed in the next round trip."""
        if self.is_in_transaction and self.writer:
            self._queue(b"SELECT fence($1)", [self.writer])
        if self.is_in_transaction:
            self._queue(b"COMMIT", ())
        self.is_in_transaction = False

    def roll_back(self) -> None:
        """A session whose failure was a Deadlock goes on."""
        if isinstance(self.failure, Deadlock):
            self.failure, self.is_in_transaction = None, True
        self._unsent.clear()
        self._long_texts.clear()
        if self.is_in_transaction:
            self.script("ROLLBACK")
        self.is_in_transaction = False

    def close(self) -> None:
        self._connection.close()

    def pending_by_host(self, source_id: int) -> dict[str, int]:
        sql = "SELECT host, pending FROM queue_lengths WHERE source = ? ORDER BY turn, host"
        return dict(self.execute(sql, source_id).fetchall())

    def count_pending(self, source_id: int) -> int:
        sql = "SELECT pending FROM queues WHERE source = ?1"
        sql += " UNION ALL SELECT unnest(amounts) FROM queue_changes WHERE source = ?1"
        return self.value(f"SELECT sum(pending) FROM ({sql}) AS all_known", source_id) or 0

    def file_number(self, run_id: str, *, is_warc: bool) -> int:
        return int(self.value("SELECT nextval('file_numbers')"))

    def storable(self, values: Iterable[Any]) -> list[Any]:
        return [value if value is None or type(value) is int else self._storable(value) for value in values]

    def _storable(self, value: Any) -> Any:
        value = value.value if isinstance(value, Enum) else value
        if isinstance(value, str):
            if short := stand_in(value):
                self._long_texts[short] = value.encode()
            return short or value
        return int(value) if isinstance(value, bool) else self.storable(value) if isinstance(value, list) else value

    def _cursor_for(self, sql: str, values: Sequence[Any]) -> psycopg.RawCursor[Any]:
        statement, is_change, _ = _translated(sql)
        plain = self.storable(values)
        if is_change:
            self.begin()
        else:
            self._long_texts.clear()
        return self._queue(statement, plain)

    def _rows_of(self, cursor: psycopg.RawCursor[Any]) -> _Rows:
        self._send()
        rows = _Rows(cursor.fetchall())
        if has_stand_ins(rows):
            rows[:] = [tuple(self._whole(x) if type(x) is str and MARK in x else x for x in row) for row in rows]
        return rows

    def _read_whole(self, short: str) -> str:
        cursor = self._queue(b"SELECT whole FROM long_texts WHERE name = $1 LIMIT 1", [short])
        self._send()
        return bytes(cursor.fetchall()[0][0]).decode()

    def _queue(self, statement: bytes, values: Sequence[Any]) -> psycopg.RawCursor[Any]:
        """A change waits for the next statement whose result is needed, so that both take one round trip."""
        if len(self._unsent) >= _MOST_UNSENT or self.failure:
            self._send()
        with self._translating():
            self._unsent.append((cursor := psycopg.RawCursor(self._connection), statement, values))
        return cursor

    def _send(self) -> None:
        unsent, self._unsent = self._unsent, []
        with self._translating(), self._connection.pipeline() if len(unsent) > 1 else nullcontext():
            for cursor, statement, values in unsent:
                cursor.execute(statement, values)

    @contextmanager
    def _translating(self) -> Iterator[None]:
        if self.failure:
            raise self.failure
        try:
            yield
        except psycopg.Error as error:
            is_passing = isinstance(error, psycopg.OperationalError) and error.sqlstate not in _LACK_OF_SPACE
            cause = str(error).strip().partition("\n")[0]
            kind = (
                Deadlock if isinstance(error, psycopg.errors.DeadlockDetected) else Lost if is_passing else StoreError
            )
            raise self.fail(kind(f"cannot use the cluster's database: {cause}")) from error


def open_connection(address: str) -> psycopg.Connection[Any]:
    options = _TIMEOUTS | _parts_of(address) | {"client_encoding": "utf8"}
    connection = psycopg.connect(psycopg.conninfo.make_conninfo("", **options), autocommit=True)
    connection.adapters.register_dumper(int, Int8Dumper)
    connection.adapters.register_loader("numeric", IntLoader)  # of `sum`
    arrays.register(connection.adapters)
    return connection


def impatient(address: str) -> str:
    return psycopg.conninfo.make_conninfo("", **_parts_of(address) | {"connect_timeout": 2})


def _parts_of(address: str) -> dict[str, Any]:
    """libpq's own errors quote the part that they cannot read, which is usually a piece of the password."""
    with suppress(psycopg.Error):
        parts = psycopg.conninfo.conninfo_to_dict(address)
        is_cut = "@" in f"{parts.get('host')}{parts.get('dbname')}" or not re.fullmatch(
            r"[\d,]*", str(parts.get("port", ""))
        )
        if not is_cut:
            return parts
    raise UsageError(
        "`cluster.database` is not of the form postgresql://USER:PASSWORD@HOST/NAME; "
        "in a password, write @ as %40, / as %2F, % as %25 and a space as %20"
    )


@lru_cache(maxsize=512)
def _translated(sql: str) -> tuple[bytes, bool, bool]:
    """The statement, whether it needs a transaction, and whether it gives rows."""
    numbers = count(1)
    marked = re.sub(r"\?(\d*)", lambda mark: f"${mark[1] or next(numbers)}", sql.replace(AMONG, "= ANY(?)"))
    is_change = not sql.startswith("SELECT") or "FOR UPDATE" in sql or "_xact_" in sql
    return marked.encode(), is_change, sql.startswith(("SELECT", "FETCH")) or " RETURNING " in sql
