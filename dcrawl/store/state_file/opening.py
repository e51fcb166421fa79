"""Opening a folder's state database without writing a byte to the folder."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from dcrawl.errors import RECOVER, StoreError
from dcrawl.store.files import copy
from dcrawl.store.layout import Layout, check_format
from dcrawl.store.state_file.layers import assemble, layer_path


@contextmanager
def read_only(folder: Layout) -> Iterator[sqlite3.Connection | None]:
    """The state as of the last checkpoint, in the format that it has. None if there is none."""
    if not folder.database.is_file():
        yield None
        return
    with ExitStack() as stack:
        try:
            connection = None
            if not (folder.is_remote or layer_path(folder, 1).exists()):
                with suppress(sqlite3.OperationalError):  # A log without its index, as in a partial copy.
                    opened = stack.enter_context(closing(_connect_in_place(folder)))
                    version, connection = format_of(opened, folder), opened
            if connection is None:
                scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
                assemble(folder, scratch / folder.database.name)
                with suppress(FileNotFoundError):
                    copy(folder.database_log, scratch / folder.database_log.name)
                connection = stack.enter_context(closing(sqlite3.connect(scratch / folder.database.name)))
                version = format_of(connection, folder)
            yield connection if version else None
        except sqlite3.Error as error:
            raise StoreError(f"cannot read {folder.database}: {cause_of(error)}") from None


def cause_of(error: sqlite3.Error) -> str:
    is_damage = getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
    return f"{error}; {RECOVER}" if is_damage else str(error)


def format_of(connection: sqlite3.Connection, folder: Layout) -> int:
    """0 for a database without tables. A newer format is refused."""
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    check_format(version, folder.root)
    return version


def _connect_in_place(folder: Layout) -> sqlite3.Connection:
    # An ordinary read-only connection would still create or update the log's index file.
    options = "mode=ro&readonly_shm=1" if folder.database_log.exists() else "immutable=1"
    connection = sqlite3.connect(f"{folder.database.absolute().as_uri()}?{options}", uri=True, isolation_level=None)
    connection.execute("BEGIN")
    return connection
