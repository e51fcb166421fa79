"""The one interface to the state database, and the SQL that both SQLite and PostgreSQL take.

`?` and `?1` mark values, a truth is 0 or 1, and `AMONG` takes a `Many`. A writer's changes are in a transaction, which
only `commit` ends.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.resources import files
from typing import Any, Protocol

from dcrawl.errors import StoreError
from dcrawl.store.layout import Layout
from dcrawl.store.signatures import Signatures, file_subject
from dcrawl.store.state.pieces import Pieces

AMONG = "IN (SELECT value FROM json_each(?))"


class Many(list[Any]):
    """A list that is passed as one value, for `AMONG`."""

    def __conform__(self, protocol: object) -> str:
        return json.dumps(self)


class Rows(Protocol):
    """What a statement gives."""

    @property
    def rowcount(self) -> int: ...
    def fetchone(self) -> Any: ...
    def fetchall(self) -> list[Any]: ...
    def __iter__(self) -> Iterator[Any]: ...


def schema() -> str:
    return files(__package__).joinpath("schema.sql").read_text()


def upsert(table: str, key: str, others: str) -> str:
    """The statement that adds a row or replaces it. Each of `key` and `others` names columns, with spaces between."""
    columns = [*key.split(), *others.split()]
    return (
        f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))}) "
        f"ON CONFLICT ({', '.join(key.split())}) DO UPDATE SET "
        + ", ".join(f"{name} = excluded.{name}" for name in others.split())
    )


class Database(ABC):
    """A session with the state database. After one failure, it refuses all use."""

    writer = 0  # marks the rows that are one writer's own; only a cluster has others

    def __init__(self) -> None:
        self.failure: StoreError | None = None
        self.before_commit: Callable[[], None] = lambda: None  # writes what is still held in memory
        self.pieces = Pieces()
        self.signatures = Signatures(self.execute)  # A cluster's database is out of a folder's reach, and has no key.

    @abstractmethod
    def execute(self, sql: str, *values: Any) -> Rows: ...

    @abstractmethod
    def execute_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None: ...

    @abstractmethod
    def insert(self, sql: str, *values: Any) -> int:
        """Returns the new row's `id`."""

    @abstractmethod
    def commit(self, *, is_routine: bool = False) -> None:
        """Only a routine commit may be lost with the machine, and only where the state is a copy of a remote one."""

    @abstractmethod
    def close(self) -> None:
        """Whatever was not committed is dropped."""

    def write_for(self, folder: Layout) -> None:  # noqa: B027
        """Name the folder whose state this is, before rows or WARC bytes are added."""

    def version(self) -> int | None:
        """A number that stays the same only while nothing in the state changes. None if others write to it too."""
        return None

    @property
    def records(self) -> "Database":
        """Where this process looks up the folder's runs and files."""
        return self

    def pending_by_host(self, source_id: int) -> dict[str, int]:
        """Of a source's frontier, with the leased entries. The hosts that have waited longest come first."""
        hosts: dict[str, int] = {}
        for state in (0, 1):
            sql = f"SELECT host, count(*) FROM frontier WHERE source = ? AND state = {state} GROUP BY host"
            for host, count in self.execute(f"{sql} ORDER BY min(id)", source_id):
                hosts[host] = hosts.get(host, 0) + count
        return hosts

    def count_pending(self, source_id: int) -> int:
        return sum(self.pending_by_host(source_id).values())

    def record_file(self, path: str, run_id: str, size: int, sha256: str | None) -> None:
        """Make a file one of a run's, which its manifest will list."""
        self.execute(upsert("files", "path", "run size sha256"), path, run_id, size, sha256)
        self.signatures.sign(file_subject(path), run_id, sha256)

    def file_number(self, run_id: str, *, is_warc: bool) -> int:
        """One that no WARC file, or no part, of the run has."""
        paths = (path for (path,) in self.execute("SELECT path FROM files WHERE run = ?", run_id))
        numbers = (
            int(path.rpartition("-")[2].partition(".")[0])
            for path in paths
            if path.startswith("warc/") == is_warc and path.rpartition("/")[2].startswith(f"{run_id}-")
        )
        return max(numbers, default=-1) + 1

    def row(self, sql: str, *values: Any) -> Any:
        return self.execute(sql, *values).fetchone()

    def value(self, sql: str, *values: Any) -> Any:
        row = self.execute(sql, *values).fetchone()
        return row[0] if row else None

    def fail(self, error: str | StoreError) -> StoreError:
        """Refuse all further use: what is in memory no longer agrees with what could be committed."""
        self.failure = self.failure or (StoreError(error) if isinstance(error, str) else error)
        return self.failure


class HeldDatabase(Database):
    """The state as the one process that holds its folder works on it."""

    @abstractmethod
    def rolled_back(self) -> Database:
        """After a failure: the runs and their counts as last committed, for reading."""

    @abstractmethod
    def scrub(self) -> None:
        """Commit, and leave nothing that was deleted in free space."""

    def note_seal(self) -> None:
        """Called once the folder's own database has committed a seal."""

    def let_go(self) -> None:
        """Called before the folder is."""
