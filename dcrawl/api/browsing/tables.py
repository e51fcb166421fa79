"""A table a page at a time: sorted, filtered and searched. The same rows can be had as a file."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import duckdb
import numpy as np

from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder, unsealed_run
from dcrawl.audit.exports.export import TABLE_FORMATS, described, write_table
from dcrawl.audit.exports.selection import TableRows
from dcrawl.audit.quotes import id_of
from dcrawl.audit.redaction import refuse_half_redacted
from dcrawl.errors import StoreError, UsageError
from dcrawl.extract.cleaning import storable
from dcrawl.items import Row
from dcrawl.store.folder import Folder
from dcrawl.store.index.keys import record_id
from dcrawl.store.part_format import arrow_schema, open_part
from dcrawl.store.tables.conditions import TESTS, Clause, ColumnFilter, filtering, joined, searching
from dcrawl.store.tables.current import is_versioned
from dcrawl.store.tables.names import quoted
from dcrawl.store.tables.views import PART, ROW, with_table
from dcrawl.tables import BLOCKERS, DOCUMENTS, LEDGER, RECORD_COLUMNS, URLS, Column, Table

__all__ = ["TABLE_FORMATS", "TESTS", "ColumnFilter", "ListedRow", "TablePage", "TableQuery", "table_file", "table_page"]

PAGE_ROWS = 50
_MOST_FILTERS = 20
_BATCH_ROWS = 2048
_MAIN_COLUMNS = {
    DOCUMENTS.name: ("title", "url", "text", "source", "published", "fetched_at"),
    URLS.name: ("url", "outcome", "reason", "status", "depth", "source", "pass"),
    BLOCKERS.name: ("url", "type", "status", "evidence", "advice", "source", "pass"),
    LEDGER.name: ("evidence", "claim", "source_url", "confidence", "date_accessed", "claim_id"),
}
_LEADING_ON = {  # what is needed to open a row
    DOCUMENTS.name: ("doc_id",),
    URLS.name: ("url",),
    BLOCKERS.name: ("url",),
    LEDGER.name: ("source_url", "row_table", "row_key", "row_version", "evidence", "claim_id"),
}


@dataclass(frozen=True)
class TableQuery:
    """Which rows of which table, in which order."""

    table: str = ""  # by default the first of records that has rows, else the documents
    search: str = ""  # words, in the columns that are shown
    filters: tuple[ColumnFilter, ...] = ()
    sort: str = ""  # by default, as they were collected
    descending: bool = False
    history: bool = False  # every version, deletion and duplicate
    all_columns: bool = False


@dataclass(frozen=True)
class ListedRow:
    """A row's shown values. It leads to a document or record, or else to what became of a URL."""

    values: list[Any]
    doc: str | None = None
    quote: str | None = None
    url: str | None = None


@dataclass(frozen=True)
class TablePage:
    """One page of the rows that match."""

    tables: list[str]
    table: Table
    has_history: bool
    columns: list[Column]
    rows: list[ListedRow]
    total: int
    number: int  # counted from 1; the last if a later one was asked for
    unsealed_run: str | None  # some of whose rows may be missing

    @property
    def pages(self) -> int:
        return _pages(self.total)

    @property
    def first_row(self) -> int:
        return (self.number - 1) * PAGE_ROWS + 1


@storage_errors()
def table_page(root: Path, query: TableQuery, number: int = 1) -> TablePage:
    folder = existing_folder(root)
    tables, table = _tables(folder, query.table)
    shown, (where, order) = _shown(table, query), _clauses(table, query)
    with _opened(folder, table, query) as (db, parts):
        # Only places are sorted, and the columns are read for the few rows of the page.
        key = f", {quoted(query.sort)}" * bool(query.sort)
        db.execute(f"CREATE TEMP TABLE found AS SELECT {PART}, {ROW}{key} FROM rows WHERE {where.sql}", where.values)
        [(total,)] = db.execute("SELECT count(*) FROM found").fetchall()
        number = min(max(number, 1), _pages(total))
        rest, offset = _past_earlier(db, query, (number - 1) * PAGE_ROWS, total)
        paging = f"SELECT {PART}, {ROW} FROM found WHERE {rest} ORDER BY {order} LIMIT {PAGE_ROWS} OFFSET {offset}"
        names = [column.name for column in shown]
        leading: tuple[str, ...] = _LEADING_ON.get(table.name) or ("source", "key", "version")
        rows = _rows_at(parts, db.execute(paging).fetchall(), list(dict.fromkeys([*names, *leading])))
    listed = [_listed(table.name, row, names) for row in rows]
    return TablePage(tables, table, is_versioned(table.name), shown, listed, total, number, unsealed_run(folder))


@storage_errors()
def table_file(root: Path, query: TableQuery, form: str) -> tuple[str, BinaryIO]:
    """The table's name, and an open, nameless file: all columns of the rows that match, as `export` writes them."""
    if form not in TABLE_FORMATS:
        raise UsageError(f'there is no format "{form}" here; choose from {", ".join(TABLE_FORMATS)}')
    folder = existing_folder(root)
    _, table = _tables(folder, query.table)
    where, order = _clauses(table, query)
    with _opened(folder, table, query) as (db, _), TemporaryDirectory(prefix="dcrawl-export-") as scratch:
        select = f"SELECT {', '.join(map(quoted, table.types))} FROM rows WHERE {where.sql} ORDER BY {order}"
        found = _MatchingRows(folder, table, query.history, db.sql(select, params=where.values))
        write_table(path := Path(scratch, "rows"), form, found)
        return table.name, path.open("rb")


@dataclass
class _MatchingRows(TableRows):
    relation: Any

    def batches(self) -> Iterator[Any]:
        schema = arrow_schema(self.table.columns)
        return (batch.cast(schema) for batch in self.relation.to_arrow_reader(_BATCH_ROWS))


@contextmanager
def _opened(folder: Folder, table: Table, query: TableQuery) -> Iterator[tuple[duckdb.DuckDBPyConnection, list[Path]]]:
    refuse_half_redacted(folder)
    try:
        with with_table(folder, table.name, history=query.history) as opened:
            yield opened
    except duckdb.Error as error:
        raise StoreError(f"{table.name} cannot be read: {str(error).strip().splitlines()[-1]}") from None


def _tables(folder: Folder, name: str) -> tuple[list[str], Table]:
    present = folder.table_names()
    tables = {table.name: table for table in described(folder)[1] if table.name in present}
    records = sorted(each for each in tables if each not in _MAIN_COLUMNS)
    name = name or next(filter(folder.row_count, records), DOCUMENTS.name)
    if name not in tables:
        raise UsageError(f'there is no table "{name}"; choose from {", ".join(tables)}')
    return [*records, *(each for each in _MAIN_COLUMNS if each in tables)], tables[name]


def _shown(table: Table, query: TableQuery) -> list[Column]:
    columns = {column.name: column for column in table.columns}
    fields = [column.name for column in table.columns[len(RECORD_COLUMNS) :]]
    main = _MAIN_COLUMNS.get(table.name) or ("key", *(fields or ["data"]), "fetched_at")
    versions = ("version", "change") if query.history and is_versioned(table.name) else ()
    asked = (name for name in (query.sort, *(each.column for each in query.filters)) if name in columns)
    return [columns[name] for name in dict.fromkeys([*main, *versions, *(columns if query.all_columns else asked)])]


def _clauses(table: Table, query: TableQuery) -> tuple[Clause, str]:
    """The condition and the order. Rows that tie stay as they were collected, so that none is on two pages."""
    for name in (*(each.column for each in query.filters), *[query.sort] * bool(query.sort)):
        if name not in table.types:
            raise UsageError(f'{table.name} has no column "{name}"')
    if len(query.filters) > _MOST_FILTERS:
        raise UsageError(f"there may be at most {_MOST_FILTERS} filters")
    filters = [filtering(each._replace(value=storable(each.value)), table.types[each.column]) for each in query.filters]
    words = searching(storable(query.search), {column.name: column.type for column in _shown(table, query)})
    key = f"{quoted(query.sort)} {'DESC' if query.descending else 'ASC'} NULLS LAST, " if query.sort else ""
    return joined("AND", [*filters, words]), f"{key}{PART}, {ROW}"


def _past_earlier(db: duckdb.DuckDBPyConnection, query: TableQuery, offset: int, total: int) -> tuple[str, int]:
    """A condition that leaves out most rows before a page, so that they are not sorted; and the new offset."""
    if not (query.sort and offset):
        return "true", offset
    key, share = quoted(query.sort), max(offset - 2, 0) / total
    db.execute(
        f"CREATE TEMP TABLE bound AS SELECT quantile_disc({key}, {1 - share if query.descending else share}) FROM found"
    )
    earlier = f"{key} {'>' if query.descending else '<'} (FROM bound)"
    [(count,)] = db.execute(f"SELECT count(*) FROM found WHERE {earlier}").fetchall()
    return (f"({earlier}) IS NOT true", offset - count) if count <= offset else ("true", offset)


def _rows_at(parts: list[Path], places: list[tuple[int, int]], columns: list[str]) -> list[Row]:
    by_part, found = defaultdict(list), dict[tuple[int, int], Row]()
    for part, row in places:
        by_part[part].append(row)
    for part, numbers in by_part.items():
        with open_part(parts[part]) as file:
            for group, (start, end) in enumerate(file.group_spans()):
                if own := [number for number in numbers if start <= number < end]:
                    rows = file.rows_at(group, np.array(own) - start, columns)
                    found |= {(part, number): row for number, row in zip(own, rows, strict=True)}
    return [found[place] for place in places]


def _listed(table: str, row: Row, names: list[str]) -> ListedRow:
    values = [row[name] for name in names]
    if table == DOCUMENTS.name:
        return ListedRow(values, row["doc_id"])
    if is_versioned(table):
        return ListedRow(values, id_of(row | {"data": None}))
    if table != LEDGER.name:
        return ListedRow(values, url=row["url"])
    about, quote = row["row_table"] or "", row["evidence"] if row["claim_id"].startswith("Q-") else None
    if about == DOCUMENTS.name:
        return ListedRow(values, row["row_key"], quote)
    if is_versioned(about):
        return ListedRow(values, record_id(about.partition("/")[2], row["row_key"], row["row_version"]), quote)
    return ListedRow(values, url=row["source_url"])


def _pages(total: int) -> int:
    return max(-(-total // PAGE_ROWS), 1)
