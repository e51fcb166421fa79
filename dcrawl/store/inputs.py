"""The values that `each.source` takes from an earlier source's rows."""

import json
from collections.abc import Iterator
from datetime import date
from typing import Any

from dcrawl.enums import Change, FieldType
from dcrawl.extract.datasets.records import as_text
from dcrawl.items import Row
from dcrawl.job.each import Each
from dcrawl.job.sources.base import Source
from dcrawl.store.folder import read_rows
from dcrawl.store.state.source_state import SourceState
from dcrawl.store.state.versions import document_identity
from dcrawl.store.writer import Writer
from dcrawl.tables import DOCUMENTS


def take_new_rows(store: Writer, source_state: SourceState, earlier: Source, each: Each, request_hash: str) -> int:
    """Add as inputs the values of the current rows that were added since the last call. Returns how many there were."""
    field = each.field
    table = next(table for table in earlier.tables if field is None or field in table.types)
    identifier = "url" if table is DOCUMENTS else "key"
    column = field or identifier
    store.publish(only=table.name)
    name = f"read {request_hash} {earlier.name} {table.name} {column} {each.regex}"
    last_read = source_state.value(name) or ""
    parts = store.folder.parts(table.name, after=last_read)

    def is_current(row: Row) -> bool:
        if table is DOCUMENTS:
            current = store.state.versions.current(document_identity(earlier.name, row["url"], row["archived_at"]))
        else:
            current = store.state.versions.current((earlier.name, "record", row["key"]))
        return current is None or current.number == row["version"]

    rows = read_rows(
        parts, list({"source", "change", "version", identifier, column} | {"archived_at"} & table.types.keys())
    )
    cells = (
        row[column]
        for row in rows
        if row["source"] == earlier.name and row["change"] != Change.DELETED and is_current(row)
    )
    is_json = table.types[column] is FieldType.JSON
    values = (value for cell in cells for value in _flat(json.loads(cell) if is_json and cell else cell))
    count = source_state.add_inputs(filter(None, map(each.wanted_part, values)))
    source_state.save_values({name: parts[-1].name} if parts else {})
    return count


def _flat(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _flat(item)
    elif value is not None and (text := value.isoformat() if isinstance(value, date) else as_text(value).strip()):
        yield text
