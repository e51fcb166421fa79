"""Encoding a row for the database, where it waits to be published."""

import math
from collections.abc import Callable
from datetime import date, datetime
from typing import Any

import orjson

from dcrawl.items import Row
from dcrawl.tables import Table
from dcrawl.vocabulary import FieldType


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _is_int(value: Any) -> bool:
    return type(value) is int and -(2**63) <= value < 2**63


_FITS: dict[FieldType, Callable[[Any], bool]] = {
    FieldType.STRING: _is_text,
    FieldType.JSON: _is_text,
    FieldType.INT: _is_int,
    FieldType.FLOAT: lambda value: type(value) is float and math.isfinite(value),
    FieldType.BOOL: lambda value: isinstance(value, bool),
    FieldType.DATE: lambda value: type(value) is date,
    FieldType.TIMESTAMP: lambda value: isinstance(value, datetime) and value.tzinfo is not None,
    FieldType.LIST: lambda value: isinstance(value, list) and all(map(_is_text, value)),
}


def encode_row(table: Table, row: Row) -> tuple[str, bytes]:
    """The table's name and the row's bytes.

    Raises TypeError for a row that does not fit. Once committed, such a row would make every publication fail.
    """
    types = table.types
    for name, value in row.items():
        if name not in types:
            raise TypeError(f'the table {table.name} has no column "{name}"')
        if value is not None and not _FITS[types[name]](value):
            raise TypeError(f'the column "{name}" of {table.name} takes {types[name]} values, not {value!r:.60}')
    return table.name, orjson.dumps(row)
