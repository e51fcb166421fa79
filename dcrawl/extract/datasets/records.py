"""A record's typed fields, read by path from JSON or XML."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import Any

import orjson

from dcrawl.enums import FieldType
from dcrawl.extract.cleaning import clean_line, storable
from dcrawl.extract.datasets.values import convert, matches
from dcrawl.items import canonical_json, filled_in
from dcrawl.protocols import xml
from dcrawl.protocols.path_queries import BadPath, find_one, finder, is_element, plain, tag_anywhere

# Looking a member up in its enum takes as long as reading a field.
_STRING, _INT, _BOOL, _LIST, _JSON = FieldType.STRING, FieldType.INT, FieldType.BOOL, FieldType.LIST, FieldType.JSON
_TIMES = (FieldType.DATE, FieldType.TIMESTAMP)
_READY_TYPES = {_STRING: str, _INT: int, _BOOL: bool, _LIST: list}
_converted_time = lru_cache(maxsize=16_384)(convert)


@dataclass(frozen=True)
class PathRule:
    """How one field is read from a JSON or XML record."""

    name: str
    path: str
    type: FieldType = FieldType.STRING
    regex: str | None = None
    locale: str | None = None
    item: str | None = None
    join: str | None = None

    @cached_property
    def is_plain(self) -> bool:
        return not (self.regex or self.item or self.join is not None)

    @cached_property
    def ready_type(self) -> object:
        """A value of this type needs no converting."""
        return _READY_TYPES.get(self.type) if self.is_plain else None

    @property
    def is_plain_text(self) -> bool:
        return self.is_plain and self.type in (_STRING, _LIST)


@dataclass(slots=True)
class ReadRecord:
    """It is mostly JSON, as it will be stored, so that the crawl process has little to unpack and pack again."""

    key: str | None
    data_json: str
    values_json: bytes  # an object of the typed fields, which may leave out those that are null
    filled: tuple[str, ...]  # the names of those that are not empty
    title: str | None  # These two are for the ledger, from fields with the usual names.
    published: str | None
    invalid: Mapping[str, str] | None = None  # by field: what came, where that did not fit
    is_deleted: bool = False
    was_repaired: bool = False
    essence: str | None = None  # JSON of what must differ for it to count as changed, where that is not all of it
    opt_outs: Sequence[str] = ()  # that it states itself
    children: "Mapping[str, Sequence[ReadRecord]] | None" = None  # by the name of their list in the job

    @classmethod
    def of(cls, key: str | None, data: Any, values: dict[str, Any], invalid: Mapping[str, str]) -> "ReadRecord":
        title, published = values.get("title"), values.get("published") or values.get("date") or values.get("year")
        title, published = title if isinstance(title, str) else None, str(published) if published else None
        return cls(
            key, canonical_json(data), orjson.dumps(values), filled_in(values), title, published, invalid or None
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Several times faster than how a dataclass is pickled."""
        return ReadRecord, _MEMBERS(self)


_MEMBERS = attrgetter(*(member.name for member in fields(ReadRecord)))


def read_records(
    records: Iterable[Any],
    key_path: str | None,
    rules: tuple[PathRule, ...],
    volatile: frozenset[str] = frozenset(),
    base: str = "",
) -> Iterator[ReadRecord]:
    # Such a field's text is picked up while an XML record is turned into data, which spares a search.
    tagged = [(rule, tag) for rule in rules if rule.is_plain_text and (tag := tag_anywhere(rule.path))]
    finders = [(rule, finder(rule.path)) for rule in rules]
    untagged, find_key = [each for each in finders if each[0] not in dict(tagged)], finder(key_path or "@")
    for record in records:
        in_xml = is_element(record)
        key = (find_one(key_path, record) if in_xml else find_key(record)) if key_path else None
        values: dict[str, Any] = {}
        data, invalid = record, {}
        is_bare = isinstance(record, str)  # such as an id, which is its own only value
        if in_xml:
            texts: dict[str, list[str]] = {tag: [] for _, tag in tagged}
            data = xml.as_data(record, texts)
            for rule, tag in tagged:
                if texts[tag] and (lines := [line for text in texts[tag] if (line := clean_line(text))]):
                    values[rule.name] = lines if rule.type is _LIST else lines[0]
        for rule, find_in in untagged if in_xml else finders:
            found = None
            try:
                found = record if is_bare and rule.path == "." else find_in(record)
                if (value := typed_value(found, rule, base, in_xml=in_xml)) is not None:
                    values[rule.name] = value
            except (ValueError, OverflowError, BadPath):
                invalid[rule.name] = as_found(found)
        read = ReadRecord.of(None if key in (None, "", [], {}) else as_text(key), data, values, invalid)
        if volatile:
            read.essence = essence_of(data, volatile)
        yield read


def essence_of(data: Any, volatile: frozenset[str]) -> str | None:
    return canonical_json({name: data[name] for name in data.keys() - volatile}) if isinstance(data, dict) else None


def compared_part(data: Any, path: str) -> str | None:
    """An essence by a source's `compare`. None if the record has nothing there, so that no edit is overlooked."""
    part = finder(path)(data)
    has_some = any(each is not None for each in part) if isinstance(part, list) else part is not None
    return canonical_json(part) if has_some else None


def compared_json(data_json: str, volatile: frozenset[str], path: str | None) -> str:
    """What a stored record is compared by."""
    data = json.loads(data_json) if volatile or path else None
    return (path and compared_part(data, path)) or (essence_of(data, volatile) if volatile else None) or data_json


def row_key(row: dict[str, Any], columns: Iterable[str]) -> str | None:
    """The key that some columns of a database's row make."""
    parts = [row.get(name) for name in columns]
    if all(part in (None, "") for part in parts):
        return None
    return as_text(parts[0] if len(parts) == 1 else parts)


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON, with every digit."""
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    return storable(json.dumps(value, ensure_ascii=False, allow_nan=False))


def as_found(found: Any) -> str:
    """What a path or selector found, to show to a person."""
    items = list(map(plain, found if isinstance(found, list) else [found]))
    shown = items[0] if len(items) == 1 else items
    return storable(shown if isinstance(shown, str) else json.dumps(shown, ensure_ascii=False, default=str))


def typed_value(found: Any, rule: PathRule, base: str, *, in_xml: bool = False) -> Any:
    """What a path found, as the field's type. A URL is made absolute against `base`."""
    given = type(found)
    # Most fields are a plain path to a value of their own type. XML's texts are still to be cleaned.
    if given is rule.ready_type and (not in_xml or given is bool):
        if given is str:
            return found if found.isascii() else storable(found)
        if given is not list and -(2**63) <= found < 2**63:
            return found
        if given is list and all(map(str.__instancecheck__, found)):
            return list(map(storable, filter(None, found))) or (None if found else [])
    kind = rule.type
    if given is str and kind in _TIMES and found and rule.is_plain and not in_xml:
        return _converted_time(found.strip(), kind, rule.locale)
    if kind is _JSON and not in_xml:
        return None if found is None else storable(json.dumps(found, ensure_ascii=False, allow_nan=False))
    items = found if isinstance(found, list) else [found]
    if rule.item:
        items = [find_one(rule.item, item) for item in items]
    if kind is _JSON:
        data = [xml.as_data(item) if is_element(item) else item for item in items]
        return json.dumps(data[0] if len(data) == 1 else data, ensure_ascii=False) if data else None
    if in_xml:
        items = [clean_line(item) if isinstance(item, str) else item for item in map(plain, items)]
    items = [item for item in items if item is not None and (item != "" or kind is _STRING)]
    if rule.regex and items and not (items := [part for item in items for part in matches(rule.regex, as_text(item))]):
        raise ValueError("the expression is not found")
    if kind is _LIST:
        return list(map(as_text, items)) if items or (found == [] and not in_xml) else None
    if rule.join is not None and items:
        items = [rule.join.join(map(as_text, items))]
    if len(items) > 1 and not (in_xml or rule.regex):  # Taking the first of a JSON list would silently drop the rest.
        items = [items]
    return _typed(items[0], rule, base) if items else None


def _typed(value: Any, rule: PathRule, base: str) -> Any:
    if rule.type is _STRING:
        return as_text(value)
    if isinstance(value, dict | list):
        raise ValueError("not a single value")
    if isinstance(value, str):
        return convert(value.strip(), rule.type, rule.locale, base)
    if rule.type is FieldType.FLOAT and not isinstance(value, bool) and math.isfinite(value):
        return float(value)
    is_time = rule.type in _TIMES
    return convert(as_text(int(value) if is_time and not isinstance(value, bool) else value), rule.type)
