"""A query's result as it is archived: pages of JSON, in which every value keeps its meaning."""

import base64
import json
import math
from collections.abc import Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from dcrawl.enums import FieldType
from dcrawl.protocols.services.replies import MAX_DEPTH

MEDIA_TYPE = "application/json"
_TYPES = {
    bool: FieldType.BOOL,
    int: FieldType.INT,
    float: FieldType.FLOAT,
    Decimal: FieldType.FLOAT,
    date: FieldType.DATE,
    datetime: FieldType.TIMESTAMP,
    dict: FieldType.JSON,
    list: FieldType.JSON,
    bytes: FieldType.JSON,
}


def encode_row(row: Sequence[Any]) -> bytes:
    return _encoded([_plain(value) for value in row])


def encode_page(columns: Sequence[str], rows: Sequence[bytes]) -> bytes:
    return b'{"columns":%s,"rows":[\n%s\n]}\n' % (_encoded(columns), b",\n".join(rows))


def read_json(text: str | bytes) -> Any:
    """A JSON column's value. A number that a float would round is kept whole, and too deep a value stays text."""

    def number(written: str) -> float | str:
        return float(written) if Decimal(repr(float(written))) == Decimal(written) else written

    text = text if isinstance(text, str) else text.decode()
    try:
        value = json.loads(text, parse_float=number)
    except (ValueError, ArithmeticError, RecursionError):
        return text
    return value if text.count("[") + text.count("{") < MAX_DEPTH or _depth(value) < MAX_DEPTH else text


def field_type(values: Sequence[Any]) -> FieldType:
    """The one that suits a column with these values, as the driver gave them."""
    types = {_TYPES.get(type(value), FieldType.STRING) for value in values if value is not None}
    if len(types) == 1:
        return types.pop()
    return FieldType.FLOAT if types == {FieldType.INT, FieldType.FLOAT} else FieldType.STRING


def distinct_names(columns: Sequence[str]) -> list[str]:
    """A second `id` becomes `id_2`, unless another column has that name."""
    names: list[str] = []
    for column in columns:
        name, number = column, 1
        while name in names or (number > 1 and name in columns):
            name = f"{column}_{(number := number + 1)}"
        names.append(name)
    return names


def _plain(value: Any) -> Any:
    match value:
        case None | str() | int():
            return value
        case float():
            return value if math.isfinite(value) else json.dumps(value)
        case Decimal():
            return format(value, "f")
        case datetime():
            return (value.astimezone(UTC) if value.tzinfo else value).isoformat()
        case bytes():
            return {"base64": base64.b64encode(value).decode()}
        case list():
            return [_plain(each) for each in value]
        case dict():
            return value
    return str(value)


def _depth(value: Any) -> int:
    level, depth = [value], 0
    while level := [each for each in level if isinstance(each, dict | list)]:
        level = [inner for each in level for inner in (each.values() if isinstance(each, dict) else each)]
        depth += 1
    return depth


def _encoded(data: Any) -> bytes:
    return json.dumps(data, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")
