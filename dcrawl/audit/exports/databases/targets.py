"""The databases that can be exported to: how each is opened, names a type and takes rows in bulk."""

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import date
from pathlib import Path
from typing import Any, ClassVar

from dcrawl.audit.exports.selection import TableRows
from dcrawl.enums import FieldType
from dcrawl.errors import DcrawlError, StoreError, UsageError
from dcrawl.items import canonical_json
from dcrawl.masking import NO_SECRETS
from dcrawl.protocols.databases.addresses import Address, System, parse_address, without_passwords
from dcrawl.store.part_format import arrow_schema
from dcrawl.store.tables.names import quoted

_CHOICES = "name a file that ends in .sqlite or .duckdb, or give postgresql://USER@HOST/NAME"
_STANDARD_TYPES = {
    FieldType.STRING: "TEXT",
    FieldType.URL: "TEXT",
    FieldType.INT: "BIGINT",
    FieldType.FLOAT: "DOUBLE PRECISION",
    FieldType.BOOL: "BOOLEAN",
    FieldType.DATE: "DATE",
    FieldType.TIMESTAMP: "TIMESTAMPTZ",
    FieldType.LIST: "TEXT[]",
    FieldType.JSON: "JSON",  # PostgreSQL's JSONB would refuse \u0000, and `content_hash` is of this very text.
}


class Target(ABC):
    """A database that is written to in one transaction."""

    types: ClassVar[dict[FieldType, str]] = _STANDARD_TYPES
    differs: ClassVar[str] = "{0} IS DISTINCT FROM {1}"
    longest_name: ClassVar[int] = 1000  # bytes
    mark: ClassVar[str] = "?"  # for a parameter
    _db: Any

    def __init__(self, shown: str, file: Path | None = None) -> None:
        self.shown, self.file = shown, file

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Nothing is kept unless the block ends well."""
        made = self.file if self.file and not self.file.exists() else None
        errors = self._errors()
        try:
            if made:
                made.parent.mkdir(parents=True, exist_ok=True)
            with closing(self._begin()) as self._db:
                yield
                self._db.execute("COMMIT")
                made = None
        except errors as error:
            raise StoreError(f"cannot write to {self.shown}: {str(error).strip()}") from None
        finally:
            if made:
                made.unlink(missing_ok=True)

    def execute(self, sql: str, values: Sequence[Any] | None = None) -> Any:
        return self._db.execute(sql, values) if values else self._db.execute(sql)

    def columns_of(self, table: str) -> list[str]:
        """There are none if there is no such table or view."""
        sql = (
            "SELECT column_name FROM information_schema.columns "
            f"WHERE table_schema = current_schema() AND lower(table_name) = lower({self.mark})"
        )
        return [name for (name,) in self.execute(sql, [table]).fetchall()]

    @abstractmethod
    def load(self, table: str, selection: TableRows, key: Sequence[str]) -> None:
        """Fill a new table, which is then to be joined by `key`."""

    @abstractmethod
    def _begin(self) -> Any: ...

    @abstractmethod
    def _errors(self) -> type[Exception]: ...


class SqliteTarget(Target):
    """Times are ISO 8601 text, and lists JSON."""

    types: ClassVar = dict.fromkeys(FieldType, "TEXT") | {
        FieldType.INT: "INTEGER",
        FieldType.BOOL: "BOOLEAN",
        FieldType.FLOAT: "REAL",
    }
    differs = "{0} IS NOT {1}"

    def columns_of(self, table: str) -> list[str]:
        return [name for (name,) in self.execute("SELECT name FROM pragma_table_info(?)", [table])]

    def load(self, table: str, selection: TableRows, key: Sequence[str]) -> None:
        rows = (list(map(_for_sqlite, row.values())) for row in selection.rows())
        self._db.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(selection.table.columns))})", rows)
        if key:
            self.execute(f"CREATE INDEX dcrawl_by_key ON {table} ({', '.join(map(quoted, key))})")

    def _begin(self) -> Any:
        db = sqlite3.connect(str(self.file), timeout=30, isolation_level=None)
        db.execute("PRAGMA secure_delete = ON")  # A row may be leaving because it was redacted.
        db.execute("BEGIN IMMEDIATE")
        return db

    def _errors(self) -> type[Exception]:
        return sqlite3.Error


class DuckdbTarget(Target):
    """No other program may have the file open."""

    def load(self, table: str, selection: TableRows, key: Sequence[str]) -> None:
        import pyarrow as pa

        failures: list[DcrawlError] = []

        def batches() -> Iterator[Any]:  # DuckDB would pass on only the text of an error.
            try:
                yield from selection.batches()
            except DcrawlError as error:
                failures.append(error)

        rows = pa.RecordBatchReader.from_batches(arrow_schema(selection.table.columns), batches())
        self._db.from_arrow(rows).insert_into(table)
        if failures:
            raise failures[0]

    def _begin(self) -> Any:
        import duckdb

        return duckdb.connect(str(self.file), config={"autoinstall_known_extensions": False}).begin()

    def _errors(self) -> type[Exception]:
        import duckdb

        return duckdb.Error


class PostgresTarget(Target):
    """Tables go into the first schema of the search path."""

    differs = "{0}::text IS DISTINCT FROM {1}::text"  # JSON has no equality.
    longest_name = 63
    mark = "%s"

    def __init__(self, shown: str, address: Address) -> None:
        super().__init__(shown)
        self._address = address

    def load(self, table: str, selection: TableRows, key: Sequence[str]) -> None:
        with self._db.cursor().copy(f"COPY {table} FROM STDIN") as copy:
            for row in selection.rows():
                copy.write_row(list(row.values()))
        self.execute(f"ANALYZE {table}")

    def _begin(self) -> Any:
        import psycopg

        to = self._address
        given = {"host": to.host, "port": to.port, "user": to.user, "password": to.password, "dbname": to.name}
        options: dict[str, Any] = {"connect_timeout": 30} | {name: value for name, value in given.items() if value}
        options |= to.options | {"client_encoding": "utf8"}
        db = psycopg.connect(**options)
        db.execute("SELECT pg_advisory_xact_lock(hashtext('dcrawl export'))")  # Two at once would add each row twice.
        return db

    def _errors(self) -> type[Exception]:
        try:
            import psycopg
        except ImportError:
            raise UsageError(
                "PostgreSQL needs the extra dcrawl[databases]: "
                'in dcrawl\'s source folder, run pip install ".[databases]"'
            ) from None
        return psycopg.Error


def target_at(written: str) -> Target:
    """A file that exists goes by what it is, and a new one by its name."""
    scheme, is_url, rest = written.partition("://")
    if not is_url:
        return _file_target(Path(written).expanduser())
    if scheme.lower() == "duckdb" and rest.startswith("/") and rest[1:]:
        return _file_target(Path(rest[1:]).expanduser(), DuckdbTarget)
    with suppress(ValueError):
        address = parse_address(written, NO_SECRETS, Path())
        if address.system is System.SQLITE:
            return _file_target(Path(address.name), SqliteTarget)
        if address.system is System.POSTGRESQL:
            return PostgresTarget(without_passwords(written), address)
    raise UsageError(f"that {scheme}:// address is no database that can be exported to; {_CHOICES}")


def _file_target(path: Path, kind: type[Target] | None = None) -> Target:
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            start = file.read(16)
        kind = SqliteTarget if start == b"SQLite format 3\0" else DuckdbTarget if start[8:12] == b"DUCK" else None
    elif path.exists() and not path.is_file():
        kind = None
    elif kind is None:
        ending = path.suffix.lower()
        kind = SqliteTarget if ending in (".sqlite", ".sqlite3", ".db") else None
        kind = DuckdbTarget if ending in (".duckdb", ".ddb") else kind
    if kind is None:
        problem = "is neither a SQLite nor a DuckDB file" if path.exists() else "does not say which database it is"
        raise UsageError(f"{path} {problem}; {_CHOICES}")
    return kind(str(path), path.resolve())


def _for_sqlite(value: Any) -> Any:
    return value.isoformat() if isinstance(value, date) else canonical_json(value) if isinstance(value, list) else value
