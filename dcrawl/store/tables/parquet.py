"""From staged JSON Lines to a Parquet file."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, BinaryIO

import pyarrow as pa

from dcrawl.store.part_format import arrow_schema, part_writer
from dcrawl.store.tables.json_lines import parsed
from dcrawl.tables import Table

_GROUP_BYTES = 4_000_000


def write_part(
    file: BinaryIO, table: Table, chunks: Iterable[bytes], on_group: Callable[[Any], None] = lambda rows: None
) -> None:
    schema = arrow_schema(table.columns)
    as_staged = pa.schema([(each.name, pa.string() if each.type == pa.date32() else each.type) for each in schema])
    with part_writer(file, table) as writer:
        # One row may have a text of many megabytes, so no name holds its lines while it is written.
        for rows in map(partial(parsed, schema=as_staged), iter(partial(_next_group, iter(chunks)), b"")):
            writer.write_table(rows if as_staged == schema else rows.cast(schema))
            on_group(rows)
            del rows


def _next_group(chunks: Iterator[bytes]) -> bytes:
    group, size = [], 0
    for lines in chunks:
        group.append(lines)
        if (size := size + len(lines)) >= _GROUP_BYTES:
            break
    return b"".join(group)
