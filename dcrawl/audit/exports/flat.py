"""CSV and JSON Lines."""

import json
from collections.abc import Iterable
from datetime import date
from typing import Any, BinaryIO

from dcrawl.audit.csv_lines import csv_line, inert
from dcrawl.enums import FieldType
from dcrawl.items import Row, canonical_json
from dcrawl.tables import Table


def write_csv(file: BinaryIO, table: Table, names: list[str], rows: Iterable[Row]) -> None:
    """With a byte order mark, without which Excel takes UTF-8 for another encoding."""
    file.write(b"\xef\xbb\xbf" + csv_line(map(inert, names)))
    for row in rows:
        file.write(csv_line(_cell(row[name]) for name in names))


def write_jsonl(file: BinaryIO, table: Table, names: list[str], rows: Iterable[Row]) -> None:
    nested = [name for name in names if table.types.get(name) is FieldType.JSON]
    for row in rows:
        row |= {name: json.loads(row[name]) for name in nested if row[name] is not None}
        line = json.dumps(row, ensure_ascii=False, default=lambda moment: moment.isoformat())
        for separator in "\x85\u2028\u2029":  # Some readers end a line at these.
            line = line.replace(separator, f"\\u{ord(separator):04x}")
        file.write(line.encode(errors="backslashreplace") + b"\n")


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return inert(value)
    return "" if value is None else value.isoformat() if isinstance(value, date) else canonical_json(value)
