"""The state database. The writer is always inside a transaction, which only a checkpoint commits."""

import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from dcrawl.errors import StoreError
from dcrawl.store.folder import Folder, check_format
from dcrawl.tables import FORMAT_VERSION

_SETUP = """
    PRAGMA auto_vacuum = INCREMENTAL;
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = FULL;
    PRAGMA wal_autocheckpoint = 4000;
    PRAGMA cache_size = -32000;
"""


class Database:
    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection = connection
        self._path = path
        self.failure: StoreError | None = None
        self.before_commit: Callable[[], None] = lambda: None  # writes what is still held in memory

    @classmethod
    def for_writing(cls, folder: Folder) -> "Database":
        connection = sqlite3.connect(folder.database, isolation_level=None, cached_statements=256)
        try:
            version = _version(connection, folder)
            connection.executescript(_SETUP)
            if not version:
                schema = files(__package__).joinpath("schema.sql").read_text()
                connection.executescript(f"BEGIN; {schema} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;")
            connection.execute("BEGIN")
        except BaseException:
            connection.close()
            raise
        return cls(connection, folder.database)

    def execute(self, sql: str, *values: Any) -> sqlite3.Cursor:
        if self.failure:
            raise self.failure
        try:
            return self._connection.execute(sql, values)
        except sqlite3.Error as error:
            raise self.fail(f"cannot use {self._path}: {error}") from error

    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        if self.failure:
            raise self.failure
        try:
            self._connection.executemany(sql, rows)
        except sqlite3.Error as error:
            raise self.fail(f"cannot use {self._path}: {error}") from error

    def row(self, sql: str, *values: Any) -> Any:
        return self.execute(sql, *values).fetchone()

    def value(self, sql: str, *values: Any) -> Any:
        row = self.row(sql, *values)
        return row[0] if row else None

    def commit(self) -> None:
        self.before_commit()
        self.execute("COMMIT")
        self.execute("BEGIN")

    def fail(self, message: str) -> StoreError:
        """Refuse all further use: what is in memory no longer agrees with what could be committed."""
        self.failure = self.failure or StoreError(message)
        return self.failure

    def rolled_back(self) -> "Database":
        """After a failure: the state as last committed, for reading."""
        with suppress(sqlite3.Error):
            self._connection.rollback()
        return Database(self._connection, self._path)

    def shrink(self) -> None:
        """Commit, and give back the space that staged rows took."""
        self.before_commit()
        try:
            self._connection.executescript("PRAGMA incremental_vacuum; BEGIN;")
        except sqlite3.Error as error:
            raise self.fail(f"cannot use {self._path}: {error}") from error

    def scrub(self) -> None:
        """Commit, and leave nothing that was deleted in the file's free space or its log."""
        self.before_commit()
        try:
            self._connection.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE); BEGIN;")
        except sqlite3.Error as error:
            raise self.fail(f"cannot use {self._path}: {error}") from error

    def close(self) -> None:
        """Whatever was not committed is dropped."""
        self._connection.close()


@contextmanager
def snapshot(folder: Folder) -> Iterator[Database | None]:
    """The state as of the last checkpoint, read without writing a byte to the folder. None if there is none."""
    if not folder.database.is_file():
        yield None
        return
    with ExitStack() as stack:
        try:
            try:
                connection = stack.enter_context(closing(_connect_in_place(folder)))
                version = _version(connection, folder)
            except sqlite3.OperationalError:  # A log without its index, as in a partial copy, needs recovery.
                scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                for path in (folder.database, _log(folder)):
                    if path.exists():
                        shutil.copyfile(path, scratch / path.name)
                connection = stack.enter_context(closing(sqlite3.connect(scratch / folder.database.name)))
                version = _version(connection, folder)
        except sqlite3.Error as error:
            raise StoreError(f"cannot read {folder.database}: {error}") from None
        yield Database(connection, folder.database) if version else None


def _connect_in_place(folder: Folder) -> sqlite3.Connection:
    # An ordinary read-only connection would still create or update the log's index file.
    options = "mode=ro&readonly_shm=1" if _log(folder).exists() else "immutable=1"
    connection = sqlite3.connect(f"{folder.database.absolute().as_uri()}?{options}", uri=True, isolation_level=None)
    connection.execute("BEGIN")
    return connection


def _log(folder: Folder) -> Path:
    return folder.database.with_name(folder.database.name + "-wal")


def _version(connection: sqlite3.Connection, folder: Folder) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    check_format(version, folder.root)
    return version
