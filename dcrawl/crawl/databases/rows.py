"""One archived page of a query's result, read for its records in an extraction process."""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

from dcrawl.extract.records import PathRule, ReadRecord, as_text, read_records
from dcrawl.protocols.databases.results import distinct_names


@dataclass(frozen=True)
class RowRules:
    """How a row becomes a record."""

    key: tuple[str, ...]
    fields: tuple[PathRule, ...]
    volatile: frozenset[str]


class ReadRows(NamedTuple):
    """A page's records, and the names that its columns have in them."""

    columns: list[str]
    renamed: list[str]  # those of them that the query gave the name of an earlier one
    records: list[ReadRecord]


def read_rows(body: bytes, rules: RowRules) -> ReadRows:
    page = json.loads(body)
    names = distinct_names(page["columns"])
    rows = [dict(zip(names, row, strict=True)) for row in page["rows"]]
    records = list(read_records(rows, None, rules.fields, rules.volatile))
    for record, row in zip(records, rows, strict=True):
        record.key = _key([row.get(name) for name in rules.key])
    return ReadRows(names, [name for name in names if name not in page["columns"]], records)


def _key(parts: list[Any]) -> str | None:
    if all(part in (None, "") for part in parts):
        return None
    return as_text(parts[0] if len(parts) == 1 else parts)
