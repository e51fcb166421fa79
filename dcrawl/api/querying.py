"""Asking a collection a question in SQL."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb

from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder, unsealed_decisions, unsealed_run
from dcrawl.audit.redaction import refuse_half_redacted
from dcrawl.errors import DcrawlError, StoreError, UsageError
from dcrawl.extract.cleaning import storable
from dcrawl.protocols.decoding import UTF_8, decode
from dcrawl.store.tables.views import READ_ONLY, with_views

__all__ = ["QueryRefused", "QueryResult", "query", "query_in"]

_BATCH_ROWS = 1000
_READING = (duckdb.StatementType.SELECT, duckdb.StatementType.MULTI)  # PIVOT is of the second kind.


class QueryRefused(UsageError):
    """A query that DuckDB refuses, or that is not one that reads."""


@dataclass(frozen=True)
class QueryResult:
    """A query's rows, as values that JSON has. They are found as they are read."""

    columns: list[str]  # No two are the same.
    rows: Iterator[list[Any]]
    unsealed_run: str | None  # some of whose rows may be missing
    unsealed_decisions: str | None


@contextmanager
def query(root: Path, sql: str, *, seconds: float | None = None) -> Iterator[QueryResult]:
    """In DuckDB's dialect. It can change nothing, and can read no file but the collection's tables."""
    views: list[str] = []
    try:
        with storage_errors():
            folder = existing_folder(root)
            refuse_half_redacted(folder)
            with with_views(folder) as (db, views), _time_limit(db, seconds):
                db.execute(_only_statement(db, storable(sql)))
                columns = _distinct([column[0] for column in db.description])
                yield QueryResult(columns, _rows(db), unsealed_run(folder), unsealed_decisions(folder))
    except duckdb.Error as error:
        raise _explained(error, views, seconds) from None
    except RuntimeError as error:  # DuckDB's way to pass on Ctrl-C
        raise error.__cause__ if isinstance(error.__cause__, KeyboardInterrupt) else error from None


def query_in(saved: bytes) -> str:
    text, is_doubtful = decode(saved, UTF_8)
    if is_doubtful:
        raise QueryRefused("the query is not UTF-8; save it as UTF-8")
    return text


def _only_statement(db: duckdb.DuckDBPyConnection, sql: str) -> str:
    """It is the connection that keeps a query from writing. This spares people a change that would seem to work."""
    statements = db.extract_statements(sql)
    if len(statements) != 1:
        raise QueryRefused(f"give one query, not {len(statements)}; `SHOW TABLES` lists what there is")
    if statements[0].type not in _READING:
        raise QueryRefused("a query can only read, as with SELECT, DESCRIBE or SUMMARIZE; `dcrawl export` writes files")
    return sql


@contextmanager
def _time_limit(db: duckdb.DuckDBPyConnection, seconds: float | None) -> Iterator[None]:
    ended = threading.Event()

    def interrupt() -> None:
        wait = seconds
        while not ended.wait(wait):  # One that comes between two calls of DuckDB is lost.
            db.interrupt()
            wait = 0.1

    (watch := threading.Thread(target=interrupt, daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        watch.join()


def _explained(error: duckdb.Error, views: list[str], seconds: float | None) -> DcrawlError:
    if isinstance(error, duckdb.InterruptException):
        return DcrawlError(f"the query was stopped after {seconds:g} s" if seconds else "the query was stopped")
    cause = str(error).strip().splitlines()[-1]  # An error in opening a part comes after its traceback.
    is_from_storage = str(error).startswith("Traceback")
    if isinstance(error, duckdb.PermissionException) or cause.endswith(READ_ONLY):
        return QueryRefused(READ_ONLY)
    if is_from_storage or not views or isinstance(error, duckdb.OperationalError | duckdb.InternalError):
        return StoreError(f"the query could not be finished: {cause if is_from_storage else error}")
    if isinstance(error, duckdb.CatalogException) and "Table with name" in str(error):
        return QueryRefused(f"{str(error).splitlines()[0].rstrip('!')}; there are {', '.join(views)}")
    return QueryRefused(str(error))


def _distinct(names: list[str]) -> list[str]:
    """A join may give one name twice, and a row in JSON would keep only one of them."""
    columns: list[str] = []
    for name in names:
        others = (f"{name}_{number}" for number in range(1, len(names) + 1))
        columns.append(next(each for each in others if each not in (*columns, *names)) if name in columns else name)
    return columns


def _rows(db: duckdb.DuckDBPyConnection) -> Iterator[list[Any]]:
    while batch := db.fetchmany(_BATCH_ROWS):
        yield from (list(map(_plain, row)) for row in batch)


def _plain(value: Any) -> Any:
    match value:
        case None | str() | int():
            return value
        case float():
            return value if math.isfinite(value) else str(value)
        case Decimal():  # as text where a float would lose digits
            exact = int(value) if value == value.to_integral_value() else float(value)
            return exact if Decimal(str(exact)) == value else str(value)
        case date() | time():
            return value.isoformat()
        case bytes():
            return value.hex()
        case list() | tuple():
            return list(map(_plain, value))
        case dict():
            return {str(_plain(name)): _plain(each) for name, each in value.items()}
    return str(value)
