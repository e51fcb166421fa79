"""Counts how often each field is filled, and marks the records that lack one which they should have."""

from collections.abc import Mapping
from typing import Any

from dcrawl.crawl.run.changes import FilledFields
from dcrawl.crawl.run.expectations.checks import KEY, MOST_MEMBERS, filled_nested
from dcrawl.crawl.run.pipeline_context import PipelineContext
from dcrawl.crawl.run.unit import current_changes
from dcrawl.enums import Flag
from dcrawl.items import Item, Record, is_filled

from .base import SourcePipeline

_MOST_REMEMBERED = 10_000


class ExpectPipeline(SourcePipeline):
    """It comes before dedup, since an unchanged record shows a field to match as well as any."""

    def __init__(self, context: PipelineContext) -> None:
        super().__init__(context)
        self._checks, self._watched = context.checks, dict(context.watched_fields)
        self._members = set(self._watched)
        self._lacks: dict[FilledFields, tuple[str, ...]] = {}

    def process_item(self, item: Item) -> Item:
        if isinstance(item, Record) and not item.deleted:
            names = self._filled_members(item.data) if self._checks.fields is None else _filled_fields(item)
            if self._checks.nested:
                names += tuple(filled_nested(item.values, self._checks.nested))
            filled = item.child_table or "", names
            current_changes().filled[filled] += 1
            if self._watched:
                item.lacks = self._lacks[filled] if filled in self._lacks else self._missing_from(filled)
        return item

    def _filled_members(self, data: Mapping[Any, Any]) -> tuple[str, ...]:
        names, known = [str(name) for name, value in data.items() if is_filled(value)], self._members
        known.update([name for name in names if name not in known][: max(MOST_MEMBERS - len(known), 0)])
        return tuple(name for name in names if name in known)

    def _missing_from(self, filled: FilledFields) -> tuple[str, ...]:
        fields, has = self._checks.fields, self._checks.labels(*filled)
        proved = [name for name in has if self._watched.get(name)]  # A sparse field that matches has not stopped.
        for name in proved:
            del self._watched[name]
        if proved or len(self._lacks) > _MOST_REMEMBERED:
            self._lacks.clear()
        own = self._watched if fields is None else fields[filled[0]].values()
        self._lacks[filled] = tuple(name for name in own if name in self._watched and name not in has)
        return self._lacks[filled]


def _filled_fields(record: Record) -> tuple[str, ...]:
    names = record.filled_fields()
    return names if record.flags and Flag.NO_KEY in record.flags else (*names, KEY)
