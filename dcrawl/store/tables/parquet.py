"""From staged JSON Lines to a Parquet file."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, BinaryIO

import orjson
import pyarrow as pa
import pyarrow.json

from dcrawl.store.part_format import arrow_schema, part_writer
from dcrawl.tables import Table

_GROUP_BYTES = 4_000_000
_ROW_BYTES = 20_000  # in which most rows end


def write_part(
    file: BinaryIO, table: Table, chunks: Iterable[bytes], on_group: Callable[[Any], None] = lambda rows: None
) -> None:
    schema = arrow_schema(table.columns)
    as_staged = pa.schema([(each.name, pa.string() if each.type == pa.date32() else each.type) for each in schema])
    with part_writer(file, table) as writer:
        for lines in _groups(chunks):
            rows = _parsed(lines, as_staged)
            writer.write_table(rows if as_staged == schema else rows.cast(schema))
            on_group(rows)
            del lines, rows  # One row may have a text of many megabytes.


def _groups(chunks: Iterable[bytes]) -> Iterator[bytes]:
    group, size = [], 0
    for lines in chunks:
        group.append(lines)
        if (size := size + len(lines)) >= _GROUP_BYTES:
            yield b"".join(group)
            group, size = [], 0
    if group:
        yield b"".join(group)


def _parsed(lines: bytes, schema: Any) -> Any:
    """Arrow reads JSON Lines without making a Python object, but refuses a line of more than a megabyte or so."""
    reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines))
    # It is quicker if the members come in the order that it expects.
    ordered = pa.schema(sorted(schema, key=lambda column: lines.find(b'"%b":' % column.name.encode(), 0, _ROW_BYTES)))
    with suppress(pa.ArrowInvalid):
        table = pyarrow.json.read_json(pa.BufferReader(lines), reading, pyarrow.json.ParseOptions(ordered))
        return table.select(schema.names)
    rows = [orjson.loads(memoryview(lines)[slice(*line.span())]) for line in re.finditer(b".+", lines)]
    staged = (pa.string() if pa.types.is_temporal(each.type) else each.type for each in schema)
    columns = [
        pa.array([row.pop(name, None) for row in rows], kind) for name, kind in zip(schema.names, staged, strict=True)
    ]
    return pa.Table.from_arrays(columns, schema.names).cast(schema)
