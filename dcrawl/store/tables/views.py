"""A folder's tables as views in DuckDB. It is given the vouched parts to read, and can reach no other file."""

import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

import duckdb
from fsspec import AbstractFileSystem

from dcrawl.store.folder import Folder
from dcrawl.store.index.keys import LEDGER_KIND
from dcrawl.store.index.lookup import rows_with
from dcrawl.store.tables.current import is_versioned, schema_of
from dcrawl.store.tables.names import SqlNames, quoted
from dcrawl.tables import DOCUMENTS, LEDGER

READ_ONLY = "a query can read only the collection's tables, and cannot write"
PART, ROW = '"\tpart"', '"\trow"'  # No field's name has a tab.
_PROTOCOL = "parts"
_MEMORY = "1GB"  # Past this, a sort or join goes on in temporary files.

# These two say in SQL what current.py does to a stream of rows. A test holds them together.
_CURRENT_RECORDS = """
    SELECT * FROM {history} AS own
    ANTI JOIN (SELECT key, max(version) AS version FROM {history} WHERE version > 1 GROUP BY key) AS latest
        ON latest.key = own.key AND latest.version > own.version
    WHERE own.change <> 'deleted'
"""
_CURRENT_DOCUMENTS = """
    WITH "latest versions" AS (
        SELECT lineage, lineage || '-' || max(version) AS doc_id, max(version) AS version,
            max(CASE WHEN change = 'reread' THEN 1 ELSE version END) AS edited,
            arg_max(change, version) <> 'deleted' AS is_there, arg_max_null(original_of, version) AS original_of
        FROM (SELECT regexp_replace(doc_id, '-[0-9]+$', '') AS lineage, version, change, original_of FROM {history})
        GROUP BY lineage
    )
    SELECT * FROM {history} AS own
    SEMI JOIN "latest versions" AS latest ON latest.doc_id = own.doc_id AND latest.is_there
    ANTI JOIN "latest versions" AS original
        ON original.lineage = regexp_replace(own.duplicate_of, '-[0-9]+$', '')
        AND regexp_extract(own.duplicate_of, '[0-9]+$')::BIGINT BETWEEN original.edited AND original.version
    ANTI JOIN (SELECT unnest(original_of) AS doc_id FROM "latest versions" WHERE is_there) AS outranked
        ON outranked.doc_id = own.doc_id
"""


# A decision's values are in its ledger row's `notes`, as `name=value` with the quoting of a shell.
_DECISIONS = r"""
    SELECT {columns}, string_split(said['members'], ',') AS members, date_accessed::DATE AS date, run_id, claim_id
    FROM (
        SELECT *, map_from_entries(list_transform(
            regexp_extract_all(notes, $$\w+=(?:'[^']*'|"'"|[^ '"])+$$),
            lambda pair: (
                split_part(pair, '=', 1),
                replace(regexp_replace(pair, $$(?s)^\w+='?(.*?)'?$$ || '$', '\1'), $$'"'"'$$, $$'$$)
            )
        )) AS said
        FROM ({ledger}) WHERE starts_with(claim_id, 'D-')
    )
"""
_DECISION_COLUMNS = {"work": "work_id", "verdict": "decision", "by": "reviewer"}
_DECISION_VALUES = "topic work stage verdict reason by settles via sheet study protocol others note".split()


class _SharedFile:
    """Several of DuckDB's threads seek and then read in one open file, so each has a position of its own."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._lock = file, threading.Lock()
        self._positions: dict[int, int] = {}  # Python forgets the locals of a foreign thread between two calls.

    def seek(self, position: int) -> None:
        self._positions[threading.get_ident()] = position

    def tell(self) -> int:
        return self._positions.get(threading.get_ident(), 0)

    def read(self, size: int = -1) -> bytes:
        with self._lock:
            self._file.seek(self.tell())
            data = self._file.read(size)
        self.seek(self.tell() + len(data))
        return data

    def close(self) -> None:
        self._file.close()


class _PartFiles(AbstractFileSystem):  # type: ignore[misc]
    """Serves parts by number. DuckDB can write to any path that it may read, and takes `[` in one for a pattern."""

    protocol = _PROTOCOL
    cachable = False

    def __init__(self) -> None:
        super().__init__()
        self._paths: dict[str, Path] = {}
        self._held: list[list[Path]] = []  # A folder's list of parts keeps them from being compacted away.

    def add(self, parts: list[Path]) -> list[str]:
        self._held.append(parts)
        added = {f"{number}.parquet": part for number, part in enumerate(parts, len(self._paths))}
        self._paths |= added
        return [f"{_PROTOCOL}://{name}" for name in added]

    def info(self, path: str, **options: Any) -> dict[str, Any]:
        return {"name": path, "size": self._part(path).stat().st_size, "type": "file"}

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(0, UTC)

    def _open(self, path: str, mode: str = "rb", **options: Any) -> _SharedFile:
        if mode != "rb":
            raise PermissionError(READ_ONLY)
        return _SharedFile(self._part(path).open("rb"))

    def _part(self, path: str) -> Path:
        if (part := self._paths.get(self._strip_protocol(path))) is None:
            raise FileNotFoundError(path)
        return part


@contextmanager
def with_views(folder: Folder) -> Iterator[tuple[duckdb.DuckDBPyConnection, list[str]]]:
    """A connection whose settings cannot be changed, and the names of its views."""
    with _connection() as (db, parts):
        yield db, _create_views(db, folder, parts)


@contextmanager
def with_table(folder: Folder, table: str, *, history: bool) -> Iterator[tuple[duckdb.DuckDBPyConnection, list[Path]]]:
    """One table as the view `rows`, and its parts. The columns PART and ROW say where in these each row is."""
    with _connection() as (db, files):
        parts = folder.parts(table)
        stored = f"read_parquet({_listed(files.add(parts))})"  # All have one schema, and to unite them opens each.
        # By other names at first, or a field could hide one of DuckDB's two own columns.
        names = db.sql(f"FROM {stored}").columns
        own = ", ".join(f"c{number} AS {quoted(name)}" for number, name in enumerate(names))
        numbered = ", ".join(f"c{number}" for number in range(len(names)))
        placed = f"SELECT {own}, file_index AS {PART}, file_row_number AS {ROW} FROM {stored} AS stored({numbered})"
        rows = f"{_no_rows(db, folder, table)} UNION ALL BY NAME {placed}"
        current = _CURRENT_DOCUMENTS if table == DOCUMENTS.name else _CURRENT_RECORDS
        select = current.format(history=f"({rows})") if is_versioned(table) and not history else rows
        db.execute(f"CREATE VIEW rows AS {select}")
        yield db, parts


@contextmanager
def _connection() -> Iterator[tuple[duckdb.DuckDBPyConnection, _PartFiles]]:
    with tempfile.TemporaryDirectory(prefix="dcrawl-sql-") as scratch:
        settings: dict[str, Any] = {
            "temp_directory": scratch,
            "memory_limit": _MEMORY,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
        }
        with closing(duckdb.connect(config=settings)) as db:
            db.register_filesystem(parts := _PartFiles())
            db.execute(f"SET GLOBAL TimeZone = 'UTC'; SET allowed_directories = ['{_PROTOCOL}://']")
            db.execute("SET http_proxy = ''")  # It is the environment's, whose password a query could read.
            db.execute("SET enable_progress_bar = false; SET enable_external_access = false")
            db.execute("SET lock_configuration = true")
            yield db, parts


def _create_views(db: duckdb.DuckDBPyConnection, folder: Folder, parts: _PartFiles) -> list[str]:
    tables = folder.table_names()
    names = SqlNames(tables)
    rows = {table: _all_rows(db, folder, table, parts) for table in tables}
    in_documents = f"SELECT DISTINCT source FROM ({rows[DOCUMENTS.name]}) ORDER BY source"
    pages = {source: names.for_pages_of(source) for (source,) in db.execute(in_documents).fetchall()}
    views: dict[str, str] = {}
    for table in tables:
        if not is_versioned(table):
            views[names[table]] = rows[table]
            continue
        history = names.for_history_of(names[table])
        current = _CURRENT_DOCUMENTS if table == DOCUMENTS.name else _CURRENT_RECORDS
        views |= {history: rows[table], names[table]: current.format(history=f"({rows[table]})")}
    for source, name in pages.items():
        if name:
            of_source = f"WHERE source = {_text(source)}"
            views[names.for_history_of(name)] = f"SELECT * FROM ({rows[DOCUMENTS.name]}) {of_source}"
            views[name] = f"SELECT * FROM ({views[DOCUMENTS.name]}) {of_source}"
    if any(rows_with(folder, LEDGER.name, LEDGER_KIND, ["D"])):
        columns = (f"said['{name}'] AS {quoted(_DECISION_COLUMNS.get(name, name))}" for name in _DECISION_VALUES)
        views[names.for_derived("decisions")] = _DECISIONS.format(columns=", ".join(columns), ledger=rows[LEDGER.name])
    for name, select in views.items():
        db.execute(f"CREATE VIEW {quoted(name)} AS {select}")
    return sorted(views)


def _all_rows(db: duckdb.DuckDBPyConnection, folder: Folder, table: str, parts: _PartFiles) -> str:
    """With null for a column that an earlier format lacks."""
    files = _listed(parts.add(folder.parts(table)))
    return f"{_no_rows(db, folder, table)} UNION ALL BY NAME FROM read_parquet({files}, union_by_name = true)"


def _no_rows(db: duckdb.DuckDBPyConnection, folder: Folder, table: str) -> str:
    declared = db.from_arrow(schema_of(folder, table).empty_table())
    columns = (f"NULL::{kind} AS {quoted(name)}" for name, kind in zip(declared.columns, declared.types, strict=True))
    return f"SELECT {', '.join(columns)} WHERE false"


def _listed(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(_text, texts))}]"


def _text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"
