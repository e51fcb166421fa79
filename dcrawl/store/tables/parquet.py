"""From staged JSON Lines to a Parquet file."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, BinaryIO

import orjson
import pyarrow as pa
import pyarrow.json

from dcrawl.items import Row
from dcrawl.store.part_format import arrow_schema, part_writer
from dcrawl.tables import Table

_GROUP_BYTES = 4_000_000
_ROW_BYTES = 20_000  # in which most rows end
_TEXT_MEMBER = re.compile(rb'[{,]"(\w+)":"')  # Within a string, those quotes would be escaped.
# The next part of a JSON string, which ends within no character, escape or pair of surrogates.
_TEXT_PIECE = re.compile(rb'(?:[^"\\]{1,1024}[\x80-\xbf]*|\\u[dD][89abAB]..\\u....|\\u....|\\.){1,256}')


def write_part(
    file: BinaryIO, table: Table, chunks: Iterable[bytes], on_group: Callable[[Any], None] = lambda rows: None
) -> None:
    schema = arrow_schema(table.columns)
    as_staged = pa.schema([(each.name, pa.string() if each.type == pa.date32() else each.type) for each in schema])
    with part_writer(file, table) as writer:
        # One row may have a text of many megabytes, so no name holds its lines while it is written.
        for rows in map(partial(_parsed, schema=as_staged), iter(partial(_next_group, iter(chunks)), b"")):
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


def _parsed(lines: bytes, schema: Any) -> Any:
    """Arrow reads JSON Lines without making a Python object, but refuses a line of more than a megabyte or so."""
    reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines))
    # It is quicker if the members come in the order that it expects.
    ordered = pa.schema(sorted(schema, key=lambda column: lines.find(b'"%b":' % column.name.encode(), 0, _ROW_BYTES)))
    with suppress(pa.ArrowInvalid):
        table = pyarrow.json.read_json(pa.BufferReader(lines), reading, pyarrow.json.ParseOptions(ordered))
        return table.select(schema.names)
    rows = [_row(memoryview(lines)[slice(*line.span())]) for line in re.finditer(b".+", lines)]
    staged = (pa.string() if pa.types.is_temporal(each.type) else each.type for each in schema)
    columns = [
        pa.array([row.pop(name, None) for row in rows], kind) for name, kind in zip(schema.names, staged, strict=True)
    ]
    return pa.Table.from_arrays(columns, schema.names).cast(schema)


def _row(line: memoryview) -> Row:
    """Its texts stay UTF-8. Reading a long one as `str` would take up to eight times its size."""
    texts, rest, end = {}, [], 0
    while member := _TEXT_MEMBER.search(line, end):
        rest.append(line[end : member.end()])
        text, end = bytearray(), member.end()
        while piece := _TEXT_PIECE.match(line, end):
            text += orjson.loads(b'"%b"' % piece[0]).encode()
            end = piece.end()
        texts[member[1].decode()] = text
    return {**orjson.loads(b"".join([*rest, line[end:]])), **texts}
