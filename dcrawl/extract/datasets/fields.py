"""Records picked out of a page by selectors, and by paths into the JSON that it embeds."""

import json
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from dcrawl.enums import FieldType
from dcrawl.extract.cleaning import clean_line, storable
from dcrawl.extract.datasets.embedded_json import documents_in
from dcrawl.extract.datasets.records import PathRule, as_text, typed_value
from dcrawl.extract.datasets.selectors import node_text, select, select_xpath
from dcrawl.extract.datasets.values import convert, matches
from dcrawl.protocols.path_queries import BadPath, find
from dcrawl.protocols.urls import in_page_encoding

if TYPE_CHECKING:
    from parsel import Selector


@dataclass(frozen=True)
class FieldRule:
    """How one field is read from a page. One that is nested in a field with a `path` has only a path itself."""

    name: str
    css: str | None = None
    type: FieldType = FieldType.STRING
    regex: str | None = None
    locale: str | None = None
    xpath: str | None = None
    path: str | None = None
    fields: tuple["FieldRule", ...] = ()
    encoding: str = "utf-8"  # the page's, which a link's query is sent in

    def in_encoding(self, encoding: str) -> "FieldRule":
        return replace(self, encoding=encoding, fields=tuple(inner.in_encoding(encoding) for inner in self.fields))


@dataclass(slots=True)
class PickedRow:
    """The fields that selectors found in one row of a page."""

    data: dict[str, Any] = field(default_factory=dict)  # each field's text or JSON as it came; None if it has no match
    values: dict[str, Any] = field(default_factory=dict)
    invalid: list[str] = field(default_factory=list)  # fields whose text did not fit

    def text_of(self, name: str) -> str | None:
        """A field as text: its value or, if that did not fit, what came."""
        value = self.data[name] if self.values[name] is None else self.values[name]
        return None if value is None else ", ".join(map(as_text, value)) if isinstance(value, list) else str(value)


def pick_rows(page: "Selector", rows: str | None, rules: tuple[FieldRule, ...], base: str) -> list[PickedRow]:
    """A record for each match of `rows`, or for the page. Links are made absolute against `base`."""
    return _rows_in(select(page, rows) if rows else [page], rules, base)


def _rows_in(scopes: list[Any], rules: tuple[FieldRule, ...], base: str) -> list[PickedRow]:
    """A scope is an element, or a value of embedded JSON. One in which no field is found is no row."""
    picked = (_pick(scope, rules, base) for scope in scopes)
    return [row for row in picked if any(came is not None for came in row.data.values())]


def _pick(scope: Any, rules: tuple[FieldRule, ...], base: str) -> PickedRow:
    row = PickedRow()
    for rule in rules:
        row.data[rule.name] = row.values[rule.name] = None
        found = scope.css(rule.css) if rule.css else select_xpath(scope, rule.xpath) if rule.xpath else None
        try:
            if rule.path:
                documents = [scope] if found is None else [d for m in found for d in documents_in(node_text(m.root))]
                _read_json(
                    row, rule, _at_path(documents, rule.path, every=rule.type is FieldType.LIST), rule.path, base
                )
            elif rule.fields:
                _read_nested(row, rule, found or [], base)
            else:
                _read_text(row, rule, [match.root for match in found or ()], base)
        except (ValueError, OverflowError, RecursionError):
            row.invalid.append(rule.name)
    return row


def _read_text(row: PickedRow, rule: FieldRule, nodes: list[Any], base: str) -> None:
    if rule.type is FieldType.URL and not rule.regex:
        references = [found for node in nodes if (found := _reference_in(node))]
        if not references:  # An element's own text is a link only if it is a whole address.
            base = ""
        texts = references or _texts(nodes)
    else:
        texts = _texts(nodes)
    if not texts:
        return
    wanted = [part for text in texts for part in matches(rule.regex, text)] if rule.regex else texts
    is_list = rule.type is FieldType.LIST
    row.data[rule.name] = texts if is_list else next(text for text in texts if not wanted or wanted[0] in text)
    if not wanted:
        raise ValueError("the expression is not found")
    if rule.type is FieldType.URL and base:
        wanted = [in_page_encoding(wanted[0], rule.encoding)]
    row.values[rule.name] = wanted if is_list else convert(wanted[0], rule.type, rule.locale, base)


def _texts(nodes: list[Any]) -> list[str]:
    return [text for node in nodes if (text := clean_line(node_text(node)))]


def _reference_in(node: Any) -> str:
    """An attribute or text node itself; of an element, its own `href` or `src`, else the first below it."""
    if hasattr(node, "xpath"):
        node = node.xpath("string((@href | @src)[1])") or node.xpath("string((.//@href | .//@src)[1])")
    return storable(node_text(node)).strip()


def _at_path(documents: list[Any], path: str, *, every: bool) -> Any:
    """What the path finds in the first document that has it, or as one list in all of them."""
    found = []
    for document in documents:
        with suppress(BadPath):  # A page's other scripts have other shapes.
            if (value := find(path, document)) not in (None, "", []):
                if not every:
                    return value
                found += value if isinstance(value, list) else [value]
    return found or None


def _read_json(row: PickedRow, rule: FieldRule, found: Any, path: str, base: str) -> None:
    if rule.fields:
        _read_nested(row, rule, found if isinstance(found, list) else [found], base)
    else:
        row.data[rule.name] = found
        row.values[rule.name] = typed_value(found, PathRule(rule.name, path, rule.type, rule.regex, rule.locale), base)


def _read_nested(row: PickedRow, rule: FieldRule, scopes: list[Any], base: str) -> None:
    if not (nested := _rows_in(scopes, rule.fields, base)):
        return
    for each in nested:
        for inner in rule.fields:
            if inner.type is FieldType.JSON and each.values[inner.name]:
                each.values[inner.name] = json.loads(each.values[inner.name])
    objects = json.dumps([each.values for each in nested], ensure_ascii=False, default=lambda day: day.isoformat())
    row.data[rule.name], row.values[rule.name] = [each.data for each in nested], storable(objects)
    if any(each.invalid for each in nested):
        row.invalid.append(rule.name)
