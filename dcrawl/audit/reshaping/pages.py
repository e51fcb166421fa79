"""A site's records, read again from the pages in the WARC."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from selectolax.lexbor import LexborHTMLParser

from dcrawl.audit.reshaping.reading import Reading, place_of
from dcrawl.extract.datasets.fields import FieldRule, PickedRow, pick_rows
from dcrawl.extract.datasets.selectors import NestedTooDeeply, parse_for_selectors
from dcrawl.extract.links import base_url
from dcrawl.items import Row, canonical_json
from dcrawl.job.sources.site import SiteSource
from dcrawl.job.sources.site_fields import SiteField
from dcrawl.protocols.urls import without_route
from dcrawl.store.field_changes import declared_in
from dcrawl.store.state.fingerprints import fingerprint_of
from dcrawl.store.state.interface import State
from dcrawl.store.warc.bodies import Bodies, Place

_OLD = "\0"  # starts the name of a field as the row's own run had it. No field's name can have one.


class _Selectors(NamedTuple):
    rows: str | None
    fields: tuple[FieldRule, ...]

    def in_encoding(self, encoding: str) -> "_Selectors":
        return _Selectors(self.rows, tuple(rule.in_encoding(encoding) for rule in self.fields))


class _Page:
    """An archived page, read both by the selectors that gave some rows and by the present ones."""

    def __init__(self, html: str, url: str, old: _Selectors, new: _Selectors, key: str | None) -> None:
        self._root, self._base = parse_for_selectors(html), base_url(LexborHTMLParser(html), url)
        self._old, self._new, self._key = old, new, key
        self._shared = sorted({rule.name for rule in old.fields} & {rule.name for rule in new.fields})

    @cached_property
    def old_rows(self) -> list[PickedRow]:
        return pick_rows(self._root, *self._old, self._base)

    def find(self, data: dict[str, Any], key: str) -> PickedRow | None:
        """The present fields of the element that gave a row."""
        marks = [("old", _texts(data, (rule.name for rule in self._old.fields))), ("key", key)]
        marks += [("new", _texts(data, self._shared))] * any(data.get(name) for name in self._shared)
        for index in self._indexes:
            if self._new.rows is None and self._old.rows is None:
                return next(iter(index.values()), None)
            if found := next(filter(None, map(index.get, marks)), None):
                return found
        return None

    def find_same(self, row: Row, names: list[str]) -> PickedRow | None:
        """The record with a row's key or, without keys, with its values."""
        by_key, by_values = self._new_rows
        if self._new.rows is None:
            return next(iter(by_key.values()), None)
        if not by_values:
            by_values |= {_texts(each.values, names): each for each in by_key.values()}
        return by_key.get(row["key"]) if self._key else by_values.get(_texts(row, names))

    @cached_property
    def _new_rows(self) -> tuple[dict[object, PickedRow], dict[str, PickedRow]]:
        rows = enumerate(pick_rows(self._root, *self._new, self._base))
        return {(self._key and row.text_of(self._key)) or number: row for number, row in rows}, {}

    @cached_property
    def _indexes(self) -> list[dict[tuple[str, str | None], PickedRow]]:
        return [self._index(rows) for rows in dict.fromkeys([self._new.rows, self._old.rows])]

    def _index(self, rows: str | None) -> dict[tuple[str, str | None], PickedRow]:
        old = tuple(replace(rule, name=_OLD + rule.name) for rule in self._old.fields)
        index: dict[tuple[str, str | None], PickedRow] = {}
        for row in pick_rows(self._root, rows, old + self._new.fields, self._base):
            index.setdefault(("old", _texts(row.data, (rule.name for rule in old))), row)
            index.setdefault(("new", _texts(row.data, self._shared)), row)
            index["key", self._key and row.text_of(self._key)] = row
        return index


class PageReader:
    """A row is found in its page by the selectors of its own run, so it is found after any number of changes."""

    def __init__(self, source: SiteSource, state: State, bodies: Bodies) -> None:
        self._source, self._state, self._bodies = source, state, bodies
        self._new = _Selectors(source.rows, source.field_rules)
        self._selectors_of = lru_cache(maxsize=64)(self._read_selectors)
        self._page = lru_cache(maxsize=4)(self._read_page)
        self._redesign_of = lru_cache(maxsize=2)(self._find_redesign)

    def read(self, row: Row, *, is_current: bool) -> Reading | None:
        old, url = self._selectors_of(row["run_id"]), row["fetched_from"]
        page = self._page(place_of(row), url, old)
        if page is None or (picked := page.find(json.loads(row["data"]), row["key"])) is None:
            return None
        places = {_place_in_row(rule) for rule in old.fields} if old.rows == self._new.rows else set()
        reading = self._reading(picked, {rule.name for rule in self._new.fields if _place_in_row(rule) in places})
        if is_current and self._differing(old) - self._added_since(old):
            latest = self._redesign_of(page, place_of(row), url, old)
            shared = [rule.name for rule in self._new.fields if rule.name in row]
            reading.is_redesigned = latest is not None
            if same := latest and latest.find_same(row, shared):
                reading.latest = self._reading(same, set())
        return reading

    def data_of(self, row: Row, values: Row, reading: Reading | None) -> str:
        old, stored = self._selectors_of(row["run_id"]), json.loads(row["data"])
        removed = {rule.name for rule in old.fields} - self._source.fields.keys()
        data = dict.fromkeys(self._source.fields) | {name: stored[name] for name in stored.keys() - removed}
        # Where a value has only moved, as into an attribute, its text may differ though the record does not.
        for each in filter(None, [reading, reading and reading.latest]):
            data |= {name: each.data[name] for name in self._differing(old) if each.values[name] == values[name]}
        return canonical_json(data)

    def key_of(self, row: Row, values: Row, reading: Reading | None) -> str | None:
        key = self._source.key
        return PickedRow(json.loads(self.data_of(row, values, reading)), values).text_of(key) if key else None

    def _reading(self, picked: PickedRow, as_written: set[str]) -> Reading:
        values, data = ({name: part[name] for name in self._source.fields} for part in (picked.values, picked.data))
        return Reading(values, [name for name in picked.invalid if name in values], as_written, data=data)

    def _differing(self, old: _Selectors) -> set[str]:
        return {rule.name for rule in self._new.fields if rule not in old.fields or old.rows != self._new.rows}

    def _added_since(self, old: _Selectors) -> set[str]:
        return self._source.fields.keys() - {rule.name for rule in old.fields}

    def _find_redesign(self, page: _Page, place: Place, url: str, old: _Selectors) -> _Page | None:
        """The page as it was last served, if a field that most of its rows had is missing from most now."""
        newest = self._last_served(url)
        if newest and self._is_rendered(place):
            newest = self._bodies.last_dom_of(url)
        if not newest or newest == place or (latest := self._page(newest, url, old)) is None:
            return None
        usual = (rule.name for rule in old.fields if _share_with(rule.name, page.old_rows) >= 0.5)
        return latest if any(_share_with(name, latest.old_rows) < 0.25 for name in usual) else None

    def _read_page(self, place: Place, url: str, old: _Selectors) -> _Page | None:
        with suppress(NestedTooDeeply):
            if (html := self._bodies.html(place, url)) is not None:
                served = (self._is_rendered(place) and self._last_served(url)) or place
                encoding = self._bodies.encoding(served, url)
                return _Page(html, url, old.in_encoding(encoding), self._new.in_encoding(encoding), self._source.key)
        return None

    def _last_served(self, url: str) -> Place | None:
        last = self._state.revisit_index.last(fingerprint_of(without_route(url), ""))
        return Place(last.warc_file, last.warc_offset) if last else None

    def _is_rendered(self, place: Place) -> bool:
        record = self._bodies.record(place)
        return record is not None and record.headers.get("WARC-Type") == "conversion"

    def _read_selectors(self, run_id: str) -> _Selectors:
        job = self._state.db.value("SELECT job FROM runs WHERE id = ?", run_id)
        keys = declared_in(job, self._source.name) if job else {}
        fields = keys.get("fields", {}).items()
        return _Selectors(keys.get("rows"), tuple(SiteField.model_validate(each).rule(name) for name, each in fields))


def is_found_again(values: Row, reading: Reading | None, source: SiteSource) -> bool:
    """Not where a record has moved to another page, or its page has not been fetched since the redesign."""
    newest = reading.latest if reading and reading.is_redesigned else reading
    return newest is not None and all(newest.values[name] == values[name] for name in source.fields)


def _texts(data: dict[str, Any], names: Iterable[str]) -> str:
    return canonical_json([data.get(name) for name in names])


def _place_in_row(rule: FieldRule) -> tuple[str | None, ...]:
    return rule.name, rule.css, rule.xpath, rule.path


def _share_with(name: str, rows: list[PickedRow]) -> float:
    return sum(row.values[name] is not None for row in rows) / len(rows) if rows else 0.0
