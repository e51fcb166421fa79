"""The state database that is part of the output folder."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from dcrawl.store.layout import Layout
from dcrawl.store.migrations.state import migrate_state, view_state
from dcrawl.store.state.database import Database, HeldDatabase, schema
from dcrawl.store.state_file.layers import flatten
from dcrawl.store.state_file.opening import cause_of, format_of, read_only
from dcrawl.tables import FORMAT_VERSION

_SETUP = """
    PRAGMA auto_vacuum = INCREMENTAL;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA wal_autocheckpoint = 4000;
    PRAGMA secure_delete = OFF;  -- Some builds would write zeros over every published row. `scrub` does that job.
    PRAGMA cache_size = -32000;
"""


class Sqlite(HeldDatabase):
    """A connection to the SQLite file, for the process that holds the folder or for a reader."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        super().__init__()
        self._connection = connection
        self.path = path
        self.after_commit: Callable[[bool], None] = lambda is_routine: None
        self._before_emptying_log: Callable[[], None] = lambda: None

    @classmethod
    def for_writing(cls, folder: Layout) -> "Sqlite":
        """An earlier format is migrated as of the first commit, so a folder that is refused before that keeps it."""
        path = folder.local_state / folder.database.name
        if not folder.is_remote:
            flatten(folder)
        connection = sqlite3.connect(path, isolation_level=None, cached_statements=256)
        try:
            version = format_of(connection, folder)
            connection.executescript(_SETUP)
            if not version:
                connection.executescript(f"BEGIN; {schema()} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;")
            connection.execute("BEGIN")
            if not folder.is_remote and connection.execute("PRAGMA application_id").fetchone()[0]:
                connection.execute("PRAGMA application_id = 0")  # No layer may ever be applied to what follows.
            if 0 < version < FORMAT_VERSION:
                migrate_state(connection, version, schema())
        except BaseException:
            connection.close()
            raise
        return cls(connection, path)

    def execute(self, sql: str, *values: Any) -> sqlite3.Cursor:
        if self.failure:
            raise self.failure
        try:
            return self._connection.execute(sql, values)
        except sqlite3.Error as error:
            raise self.fail(f"cannot use {self.path}: {cause_of(error)}") from error

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        if self.failure:
            raise self.failure
        try:
            self._connection.executemany(sql, rows)
        except sqlite3.Error as error:
            raise self.fail(f"cannot use {self.path}: {cause_of(error)}") from error

    def insert(self, sql: str, *values: Any) -> int:
        return self.execute(sql, *values).lastrowid or 0

    def commit(self, *, is_routine: bool = False) -> None:
        self.before_commit()
        self.execute("COMMIT")
        self.execute("BEGIN")
        self.after_commit(is_routine)

    def version(self) -> int:
        return self._connection.total_changes

    def roll_back(self) -> None:
        with suppress(sqlite3.Error):
            self._connection.rollback()
            self._connection.execute("BEGIN")

    def rolled_back(self) -> "Sqlite":
        with suppress(sqlite3.Error):
            self._connection.rollback()
        return Sqlite(self._connection, self.path)

    def shrink(self) -> None:
        """Commit, and give back the space that staged rows took."""
        self._commit_and("PRAGMA incremental_vacuum")
        self.after_commit(False)

    def scrub(self) -> None:
        """Nor in its log."""
        self._commit_and("VACUUM")
        self.empty_log()
        self.after_commit(False)

    def empty_log(self) -> None:
        """Commit, so that the one file holds everything."""
        self._commit_and("PRAGMA wal_checkpoint(TRUNCATE)", self._before_emptying_log)

    def keep_log(self, before_emptying: Callable[[], None]) -> None:
        """From now on only `empty_log` does that, so that the caller sees every page that is written."""
        self.execute("PRAGMA wal_autocheckpoint = 0")
        self._before_emptying_log = before_emptying

    def close(self) -> None:
        self._connection.close()

    def _commit_and(self, script: str, first: Callable[[], None] = lambda: None) -> None:
        self.before_commit()
        self.execute("COMMIT")
        first()
        try:
            self._connection.executescript(f"{script}; BEGIN;")
        except sqlite3.Error as error:
            raise self.fail(f"cannot use {self.path}: {cause_of(error)}") from error


@contextmanager
def snapshot(folder: Layout) -> Iterator[Database | None]:
    """The state as of the last checkpoint, read without writing a byte to the folder. None if there is none."""
    with read_only(folder) as connection:
        if connection and (version := format_of(connection, folder)) < FORMAT_VERSION:
            view_state(connection, version, schema())
        yield Sqlite(connection, folder.database) if connection else None
