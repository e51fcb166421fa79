"""Staged JSON Lines as an Arrow table."""

import re
import struct
from contextlib import suppress
from typing import Any

import orjson
import pyarrow as pa
import pyarrow.json

_ROW_BYTES = 20_000  # in which most rows end
_LINES = re.compile(rb"(?P<long>.{500000,})\n?|(?:.{1,499999}(?:\n|\Z)){1,1000}")
_TEXT_MEMBER = re.compile(rb'[{,]"(\w+)":"')  # Within a string, those quotes would be escaped.
# The next piece of a JSON string, which ends within no character, escape or pair of surrogates.
_TEXT_PIECE = re.compile(rb'(?:[^"\\]{1,1024}[\x80-\xbf]*|\\u[dD][89abAB]..\\u....|\\u....|\\.){1,256}')


def parsed(lines: bytes, schema: Any) -> Any:
    """Arrow reads them without making a Python object, but refuses a line of more than a megabyte or so."""
    with suppress(pa.ArrowInvalid):
        return _by_arrow(lines, schema)
    view = memoryview(lines)
    return pa.concat_tables(
        _long_row(view[slice(*found.span())], schema) if found.lastgroup else _short_rows(found[0], schema)
        for found in _LINES.finditer(lines)
    )


def _by_arrow(lines: bytes, schema: Any) -> Any:
    reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines))
    # It is quicker if the members come in the order that it expects.
    ordered = pa.schema(sorted(schema, key=lambda column: lines.find(b'"%b":' % column.name.encode(), 0, _ROW_BYTES)))
    table = pyarrow.json.read_json(pa.BufferReader(lines), reading, pyarrow.json.ParseOptions(ordered))
    return table.select(schema.names)


def _short_rows(lines: bytes, schema: Any) -> Any:
    with suppress(pa.ArrowInvalid):  # A list may be too long for it still.
        return _by_arrow(lines, schema)
    rows = list(map(orjson.loads, lines.splitlines()))
    staged = (pa.string() if pa.types.is_temporal(each.type) else each.type for each in schema)
    columns = [pa.array([row.get(name) for row in rows], kind) for name, kind in zip(schema.names, staged, strict=True)]
    return pa.Table.from_arrays(columns, schema.names).cast(schema)


def _long_row(line: memoryview, schema: Any) -> Any:
    """Its texts are read apart, in pieces. To read one as a `str` would take up to eight times its size."""
    names = {each.name.encode() for each in schema if each.type == pa.string()}
    texts, rest, end, room = {}, [], 0, pa.allocate_buffer(len(line))
    while member := _TEXT_MEMBER.search(line, end):
        rest.append(line[end : member.end()])
        end = member.end()
        if member[1] in names:
            texts[member[1].decode()], end = _text_at(line, end, room)
    row = _short_rows(b"".join([*rest, line[end:]]), schema)
    for name, text in texts.items():
        row = row.set_column(schema.get_field_index(name), name, text)
    return row


def _text_at(line: memoryview, start: int, room: Any) -> tuple[Any, int]:
    """An array of that one string, and where its closing quote is. It gets the same place in `room` as in the line."""
    position = end = start
    while piece := _TEXT_PIECE.match(line, position):
        text = orjson.loads(b'"%b"' % piece[0]).encode()
        memoryview(room).cast("B")[end : end + len(text)] = text
        position, end = piece.end(), end + len(text)
    offsets = pa.py_buffer(struct.pack("2i", 0, end - start))
    return pa.StringArray.from_buffers(1, offsets, room[start:end]), position
