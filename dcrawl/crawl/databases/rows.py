"""One archived page of a query's result, read for its records in an extraction process."""

import json
from dataclasses import dataclass
from typing import NamedTuple

from dcrawl.extract.datasets.records import PathRule, ReadRecord, read_records, row_key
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
        record.key = row_key(row, rules.key)
    return ReadRows(names, [name for name in names if name not in page["columns"]], records)
