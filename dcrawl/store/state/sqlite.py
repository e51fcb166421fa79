"""The state database that is part of the output folder."""

import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from dcrawl.errors import StoreError
from dcrawl.store import files
from dcrawl.store.folder import Folder, check_format
from dcrawl.store.state.database import Database, schema
from dcrawl.tables import FORMAT_VERSION

_SETUP = """
    PRAGMA auto_vacuum = INCREMENTAL;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA wal_autocheckpoint = 4000;
    PRAGMA secure_delete = OFF;  -- Some builds would write zeros over every published row. `scrub` does that job.
    PRAGMA cache_size = -32000;
"""


class Sqlite(Database):
    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        super().__init__()
        self._connection = connection
        self.path = path
        self.after_commit: Callable[[bool], None] = lambda is_routine: None

    @classmethod
    def for_writing(cls, folder: Folder) -> "Sqlite":
        path = folder.desk / folder.database.name
        connection = sqlite3.connect(path, isolation_level=None, cached_statements=256)
        try:
            version = _version(connection, folder)
            connection.executescript(_SETUP)
            if not version:
                connection.executescript(f"BEGIN; {schema()} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;")
            _supply_backlog(connection, "main")
            connection.execute("BEGIN")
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
            raise self.fail(f"cannot use {self.path}: {error}") from error

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        if self.failure:
            raise self.failure
        try:
            self._connection.executemany(sql, rows)
        except sqlite3.Error as error:
            raise self.fail(f"cannot use {self.path}: {error}") from error

    def insert(self, sql: str, *values: Any) -> int:
        return self.execute(sql, *values).lastrowid or 0

    def commit(self, *, is_routine: bool = False) -> None:
        self.before_commit()
        self.execute("COMMIT")
        self.execute("BEGIN")
        self.after_commit(is_routine)

    def rolled_back(self) -> "Sqlite":
        """After a failure: the state as last committed, for reading."""
        with suppress(sqlite3.Error):
            self._connection.rollback()
        return Sqlite(self._connection, self.path)

    def shrink(self) -> None:
        """Commit, and give back the space that staged rows took."""
        self._commit_and("PRAGMA incremental_vacuum")
        self.after_commit(False)

    def scrub(self) -> None:
        """Commit, and leave nothing that was deleted in the file's free space or its log."""
        self._commit_and("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
        self.after_commit(False)

    def empty_log(self) -> None:
        """Commit, so that the one file holds everything."""
        self._commit_and("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._connection.close()

    def _commit_and(self, script: str) -> None:
        self.before_commit()
        self.execute("COMMIT")
        try:
            self._connection.executescript(f"{script}; BEGIN;")
        except sqlite3.Error as error:
            raise self.fail(f"cannot use {self.path}: {error}") from error


@contextmanager
def snapshot(folder: Folder) -> Iterator[Database | None]:
    """The state as of the last checkpoint, read without writing a byte to the folder. None if there is none."""
    if not folder.database.is_file():
        yield None
        return
    with ExitStack() as stack:
        try:
            connection = None
            if not folder.is_remote:
                with suppress(sqlite3.OperationalError):  # A log without its index, as in a partial copy.
                    opened = stack.enter_context(closing(_connect_in_place(folder)))
                    version, connection = _version(opened, folder), opened
            if connection is None:
                scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                for path in filter(lambda path: path.exists(), (folder.database, _log(folder))):
                    (files.download if folder.is_remote else shutil.copyfile)(path, scratch / path.name)
                connection = stack.enter_context(closing(sqlite3.connect(scratch / folder.database.name)))
                version = _version(connection, folder)
            _supply_backlog(connection, "temp")
        except sqlite3.Error as error:
            raise StoreError(f"cannot read {folder.database}: {error}") from None
        yield Sqlite(connection, folder.database) if version else None


def _connect_in_place(folder: Folder) -> sqlite3.Connection:
    # An ordinary read-only connection would still create or update the log's index file.
    options = "mode=ro&readonly_shm=1" if _log(folder).exists() else "immutable=1"
    connection = sqlite3.connect(f"{folder.database.absolute().as_uri()}?{options}", uri=True, isolation_level=None)
    connection.execute("BEGIN")
    return connection


def _supply_backlog(connection: sqlite3.Connection, database: str) -> None:
    """A state of format 1 may lack this table, which is the same as having it empty. A reader's goes in `temp`."""
    if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'backlog'").fetchone():
        columns = schema().partition("CREATE TABLE backlog")[2].partition(";")[0]
        connection.execute(f"CREATE TABLE {database}.backlog {columns}")


def _log(folder: Folder) -> Path:
    return folder.state / f"{folder.database.name}-wal"


def _version(connection: sqlite3.Connection, folder: Folder) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    check_format(version, folder.root)
    return version
