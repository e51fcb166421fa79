"""Encoding a row for the database, where it waits to be published."""

import io
from collections.abc import Callable, Iterator
from datetime import date, datetime
from functools import lru_cache
from typing import Any

import orjson

from dcrawl.enums import FieldType
from dcrawl.extract.cleaning import SLICE_CHARACTERS, slices_of
from dcrawl.items import Row
from dcrawl.tables import RECORD_COLUMNS, Table

_KINDS = {
    FieldType.INT: int,
    FieldType.FLOAT: float,
    FieldType.BOOL: bool,
    FieldType.DATE: date,
    FieldType.TIMESTAMP: datetime,
    FieldType.LIST: list,
}
_READERS = {FieldType.DATE: date.fromisoformat, FieldType.TIMESTAMP: datetime.fromisoformat}
_FITS: dict[FieldType, Callable[[Any], bool]] = {
    FieldType.INT: range(-(2**63), 2**63).__contains__,
    FieldType.TIMESTAMP: lambda value: value.tzinfo is not None,
    FieldType.LIST: lambda value: not value or all(map(str.__instancecheck__, value)),
}


def encode_row(table: Table, row: Row) -> tuple[str, bytes]:
    """The table's name and the row's bytes. A float that is not finite becomes null.

    Raises TypeError for a row that does not fit. Once committed, such a row would make every publication fail.
    """
    for name, kind in _left_to_check(table, tuple(row), tuple(map(type, row.values()))):
        if not _FITS[kind](row[name]):
            raise _misfit(table, name, row[name])
    is_long = isinstance(text := row.get("text"), str) and len(text) > SLICE_CHARACTERS
    return table.name, _with_long_text(row) if is_long else orjson.dumps(row)


def _with_long_text(row: Row) -> bytes:
    """At one go, orjson would hold three copies of the text."""

    def pieces() -> Iterator[bytes]:
        yield orjson.dumps({name: cell for name, cell in row.items() if name != "text"} | {"text": ""})[:-2]
        yield from (orjson.dumps(part)[1:-1] for part in slices_of(row["text"]))
        yield b'"}'

    line = io.BytesIO(bytes(sum(map(len, pieces()))))  # One that grew would leave as much again in holes in the heap.
    line.writelines(pieces())
    return line.getvalue()


class RowEncoder:
    """`encode_row` for rows that all have the same columns, in one order, and other cells that are known to fit."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._left_to_check: dict[tuple[type, ...], list[tuple[str, Callable[[Any], bool]]]] = {}

    def encode(self, row: Row, shared: bytes, more: bytes = b"{}") -> tuple[str, bytes]:
        """`shared` is from `shared_cells`. `more` is a JSON object."""
        table, types = self._table, tuple(map(type, row.values()))
        if (left := self._left_to_check.get(types)) is None:
            left = [(name, _FITS[kind]) for name, kind in _left_to_check(table, tuple(row), types)]
            self._left_to_check[types] = left
        for name, fits in left:
            if not fits(row[name]):
                raise _misfit(table, name, row[name])
        if more == b"{}":
            return table.name, orjson.dumps(row)[:-1] + shared
        return table.name, b"".join((orjson.dumps(row)[:-1], b",", more[1:-1], shared))


def shared_cells(table: Table, cells: Row) -> bytes:
    """The end of each row that has these cells, of which there must be some."""
    return b"," + encode_row(table, cells)[1][1:]


def _misfit(table: Table, name: str, value: Any) -> TypeError:
    return TypeError(f'the column "{name}" of {table.name} takes {table.types[name]} values, not {value!r:.60}')


def decode_fields(table: Table, encoded: bytes) -> Row:
    """The typed values of a record's own fields."""
    cells = orjson.loads(encoded)
    return {
        name: _READERS[kind](cells[name]) if kind in _READERS and cells.get(name) else cells.get(name)
        for name, kind, _ in table.columns[len(RECORD_COLUMNS) :]
    }


@lru_cache(maxsize=4096)
def _left_to_check(table: Table, names: tuple[str, ...], types: tuple[type, ...]) -> list[tuple[str, FieldType]]:
    """Most rows have the types of an earlier one. Gives the columns for which the right type is not enough."""
    left = []
    for name, given in zip(names, types, strict=True):
        if (kind := table.types.get(name)) is None:
            raise TypeError(f'the table {table.name} has no column "{name}"')
        if given is type(None):
            continue
        if not (given is _KINDS[kind] if kind in _KINDS else issubclass(given, str)):
            raise TypeError(f'the column "{name}" of {table.name} takes {kind} values, not {given.__name__}')
        if kind in _FITS:
            left.append((name, kind))
    return left
