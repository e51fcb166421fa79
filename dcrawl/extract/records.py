"""A record's typed fields, read by path from JSON or XML."""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from dcrawl.extract.cleaning import clean_line, storable
from dcrawl.extract.values import convert, matches
from dcrawl.protocols import xml
from dcrawl.protocols.paths import BadPath, find, find_one, is_element, plain, tag_anywhere
from dcrawl.vocabulary import FieldType

# Looking a member up in its enum takes as long as reading a field.
_STRING, _INT, _BOOL, _LIST = FieldType.STRING, FieldType.INT, FieldType.BOOL, FieldType.LIST


@dataclass(frozen=True)
class PathRule:
    name: str
    path: str
    type: FieldType = FieldType.STRING
    regex: str | None = None
    locale: str | None = None
    item: str | None = None
    join: str | None = None


@dataclass(slots=True)
class ReadRecord:
    key: str | None
    data: Any
    values: dict[str, Any] = field(default_factory=dict)
    invalid: list[str] = field(default_factory=list)  # fields whose value did not fit
    is_deleted: bool = False
    was_repaired: bool = False
    essence: str | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Several times faster than how a dataclass is pickled."""
        flags = self.is_deleted, self.was_repaired
        return ReadRecord, (self.key, self.data, self.values, self.invalid, *flags, self.essence)


def read_records(records: Iterable[Any], key_path: str | None, rules: tuple[PathRule, ...]) -> Iterator[ReadRecord]:
    """Most fields are a plain path to a value of their own type, and those are taken without further ado."""
    plans = [
        (rule, None, None)
        if rule.regex or rule.item or rule.join is not None
        else (rule, rule.type, tag_anywhere(rule.path) if rule.type in (_STRING, _LIST) else None)
        for rule in rules
    ]
    tags = [tag for *_, tag in plans if tag]
    for record in records:
        key, in_xml = find_one(key_path, record) if key_path else None, is_element(record)
        texts: dict[str, list[str]] = {tag: [] for tag in tags} if in_xml else {}
        values: dict[str, Any] = {}
        data, invalid = xml.as_data(record, texts) if in_xml else record, []
        for rule, kind, tag in plans:
            if tag in texts:
                lines = texts[tag] and list(filter(None, map(clean_line, texts[tag])))
                values[rule.name] = (lines if kind is _LIST else lines[0]) if lines else None
                continue
            try:
                # A record that is a bare string, such as an id, is its own only value.
                found = record if rule.path == "." and isinstance(record, str) else find(rule.path, record)
                is_ready = kind is _STRING and type(found) is str and not in_xml
                values[rule.name] = storable(found) if is_ready else _value(found, rule, in_xml=in_xml)
            except (ValueError, OverflowError, BadPath):
                values[rule.name] = None
                invalid.append(rule.name)
        yield ReadRecord(None if key in (None, "", [], {}) else as_text(key), data, values, invalid)


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON, with every digit."""
    if isinstance(value, str):
        return storable(value)
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    return storable(json.dumps(value, ensure_ascii=False, allow_nan=False))


def _value(found: Any, rule: PathRule, *, in_xml: bool) -> Any:
    if not (rule.regex or rule.item or rule.join is not None):
        if type(found) is int and rule.type is _INT and -(2**63) <= found < 2**63:
            return found
        if type(found) is bool and rule.type is _BOOL:
            return found
    if rule.type is FieldType.JSON and not in_xml:
        return None if found is None else storable(json.dumps(found, ensure_ascii=False, allow_nan=False))
    items = found if isinstance(found, list) else [found]
    if rule.item:
        items = [find_one(rule.item, item) for item in items]
    if rule.type is FieldType.JSON:
        data = [xml.as_data(item) if is_element(item) else item for item in items]
        return json.dumps(data[0] if len(data) == 1 else data, ensure_ascii=False) if data else None
    if in_xml:
        items = [clean_line(item) if isinstance(item, str) else item for item in map(plain, items)]
    items = [item for item in items if item is not None and (item != "" or rule.type is FieldType.STRING)]
    if rule.regex and items and not (items := [part for item in items for part in matches(rule.regex, as_text(item))]):
        raise ValueError("the expression is not found")
    if rule.type is FieldType.LIST:
        return [as_text(item) for item in items] if items or (found == [] and not in_xml) else None
    if rule.join is not None and items:
        items = [rule.join.join(map(as_text, items))]
    if len(items) > 1 and not (in_xml or rule.regex):  # Taking the first of a JSON list would silently drop the rest.
        items = [items]
    return _typed(items[0], rule) if items else None


def _typed(value: Any, rule: PathRule) -> Any:
    if rule.type is FieldType.STRING:
        return as_text(value)
    if isinstance(value, dict | list):
        raise ValueError("not a single value")
    if isinstance(value, str):
        return convert(value.strip(), rule.type, rule.locale)
    if rule.type is FieldType.FLOAT and not isinstance(value, bool) and math.isfinite(value):
        return float(value)
    is_time = rule.type in (FieldType.DATE, FieldType.TIMESTAMP)
    return convert(as_text(int(value) if is_time and not isinstance(value, bool) else value), rule.type)
