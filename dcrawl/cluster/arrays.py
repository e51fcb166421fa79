"""A column of values as one parameter, in PostgreSQL's binary form. psycopg's own lists cost five times as much."""

import struct
from collections.abc import Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple

from psycopg import adapt, postgres, pq


class Array(bytes):
    """A packed array. Each type of element has a subclass, by which psycopg finds its dumper."""


class _Type(NamedTuple):
    name: str
    oid: int
    array: type[Array]
    code: str | None  # for `struct`, if the size is fixed


_TYPES = {
    kind: _Type(name, postgres.types[name].oid, type(f"{name}_array", (Array,), {}), code)
    for kind, name, code in (
        ("INTEGER", "int8", "q"),
        ("REAL", "float8", "d"),
        ("TEXT", "text", None),
        ("BLOB", "bytea", None),
    )
}
_LENGTH, _NULL = struct.Struct(">i").pack, b"\xff\xff\xff\xff"


class _Dumper(adapt.Dumper):
    format = pq.Format.BINARY

    def dump(self, obj: Array) -> bytes:
        return obj


def register(adapters: adapt.AdaptersMap) -> None:
    for each in _TYPES.values():
        dumper = type(f"{each.name}_dumper", (_Dumper,), {"oid": postgres.types[each.name].array_oid})
        adapters.register_dumper(each.array, dumper)


def packed(kind: str, values: Sequence[Any]) -> Array:
    """`kind` is a type of the state's schema."""
    _, oid, array, code = _TYPES[kind]
    has_null = None in values
    head = struct.pack(">iiIii", 1, has_null, oid, len(values), 1)
    if code and not has_null:
        return array(head + struct.pack(f">{('i' + code) * len(values)}", *chain.from_iterable(zip(repeat(8), values))))
    if code:
        pack = struct.Struct(f">i{code}").pack
        return array(head + b"".join([_NULL if value is None else pack(8, value) for value in values]))
    encoded = [value and value.encode() for value in values] if kind == "TEXT" else values
    return array(head + b"".join([_NULL if each is None else _LENGTH(len(each)) + (each or b"") for each in encoded]))
