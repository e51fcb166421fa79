"""The records of APIs, repositories and databases, read again from `data` or, where that was XML, from the WARC."""

import json
from contextlib import suppress
from functools import lru_cache
from typing import Any

from dcrawl.audit.reshaping.reading import Reading, place_of
from dcrawl.extract.datasets.records import read_records, row_key
from dcrawl.items import Row, canonical_json
from dcrawl.job.sources.path_fields import path_rules
from dcrawl.protocols import xml
from dcrawl.protocols.path_queries import BadPath, is_element
from dcrawl.protocols.services import oai
from dcrawl.protocols.services.replies import NotAsPromised, parse_reply
from dcrawl.store.field_changes import FieldChanges
from dcrawl.store.tables.rows import decode_fields
from dcrawl.store.warc.bodies import Bodies, Place


class ListingReader:
    """Such a record's `data` does not depend on its fields."""

    def __init__(self, changes: FieldChanges, fields_before: dict[str, Any], bodies: Bodies) -> None:
        self._source, self._table, self._bodies = changes.source, changes.table, bodies
        fields, key = changes.source.declared_fields, changes.source.shape["key"]
        self._rules = path_rules(fields)
        self._key = key if changes.gains_key else None  # a path, or a database's columns
        self._as_written = {name for name in fields if fields_before.get(name, {}).get("path") == fields[name].path}
        self._elements_in = lru_cache(maxsize=2)(self._read_elements)

    def read(self, row: Row, *, is_current: bool) -> Reading | None:
        elements = self._elements_in(place_of(row))
        if (record := json.loads(row["data"]) if elements is None else elements.get(row["data"])) is None:
            return None
        path = self._key if isinstance(self._key, str) else None
        try:
            [read] = read_records([record], path, self._rules, base=row["fetched_from"])
        except BadPath:
            return None
        key = row_key(record, self._key) if isinstance(self._key, list) else read.key
        return Reading(decode_fields(self._table, read.values_json), list(read.invalid or ()), self._as_written, key)

    def data_of(self, row: Row, values: Row, reading: Reading | None) -> str:
        return str(row["data"])

    def key_of(self, row: Row, values: Row, reading: Reading | None) -> str | None:
        return reading.key if reading else None

    def _read_elements(self, place: Place) -> dict[str, Any] | None:
        """Those of a reply that may be records, by their `data`. None if it is not XML."""
        reply, is_oai = self._bodies.reply(place), self._source.kind == "oai"
        with suppress(NotAsPromised, RecursionError):
            if reply and is_oai:
                return _by_data([found.element for found in oai.read_oai(bytes(reply.body)).records])
            if reply and not reply.body.read(0, 100).lstrip().startswith((b"{", b"[")):
                document = parse_reply(bytes(reply.body), reply.head.headers.get("content-type", "")).document
                return _by_data(list(document.iter("*"))) if is_element(document) else None
        return {} if is_oai else None


def _by_data(elements: list[Any]) -> dict[str, Any]:
    return {canonical_json(xml.as_data(element)): element for element in reversed(elements)}
