"""What is checked in a source's records, and what they have been like. The source's state keeps both."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Self

import orjson
from pydantic import TypeAdapter

from dcrawl.audit.alerts.drift import Usual
from dcrawl.audit.alerts.judging import Baseline, FieldBaseline
from dcrawl.items import is_filled
from dcrawl.job.sources.api import children_of
from dcrawl.job.sources.base import Source
from dcrawl.job.sources.expect import Expect, Remedies
from dcrawl.store.folder import Folder
from dcrawl.store.state.source_state import SourceState
from dcrawl.store.tables.current import current_batches
from dcrawl.tables import records_name

KEY = "key"  # stands for a field, where a record's key is read by a path of its own
MOST_MEMBERS = 200  # of a spider's items, whose members could all have names of their own
_SAMPLED_ROWS = 20_000


@dataclass(frozen=True, kw_only=True)
class Checks:
    """All that judging needs of the job, so that a run can be judged as it is sealed, whatever job seals it."""

    source: str
    expect: Expect
    remedies: Remedies
    # By child table, or "" for the source's own: each column's name in alerts. None where items have any members.
    fields: dict[str, dict[str, str]] | None
    written: list[str]  # the fields that the user wrote, and so expects to match
    counts_pages: bool  # Each of its pages should give a record.
    pass_scope: str | None
    deletes: bool
    lists_only_newest: bool
    reads_pages: bool
    follows_next_page: bool
    nested: dict[str, list[str]] = field(default_factory=dict)  # of `fields`, those that are no columns

    @classmethod
    def of(cls, source: Source) -> Self:
        fields = {"": {name: name for name in source.checked_fields or ()}}
        written = list(source.written_fields)
        for child in children_of(source):
            prefix = child.name.removeprefix(f"{source.name}__")
            fields[child.name] = {name: f"{prefix}.{name}" for name in child.declared_fields}
            written += fields[child.name].values()
        return cls(
            source=source.name,
            expect=source.expect,
            remedies=source.remedies,
            fields=None if source.checked_fields is None else fields,
            written=written,
            counts_pages=bool(source.reads_pages and source.declared_fields and source.each and source.each.source),
            pass_scope=source.pass_scope,
            deletes=source.shows_deletions,
            lists_only_newest=source.lists_only_newest,
            reads_pages=source.reads_pages,
            follows_next_page=bool(getattr(source, "next_page", None)),
            nested=source.nested_fields,
        )

    def labels(self, table: str, names: tuple[str, ...]) -> list[str]:
        """What alerts call those of a table's columns that are checked."""
        if self.fields is None:
            return list(names)
        return [label for name in names if (label := self.fields[table].get(name))]


_CHECKS, _BASELINE = TypeAdapter(Checks), TypeAdapter(Baseline)


class Expectations:
    """One source's checks and baseline in the state."""

    def __init__(self, state: SourceState) -> None:
        self._state = state

    def checks(self) -> Checks | None:
        stored = self._state.value("checks")
        return stored and _CHECKS.validate_python(stored)

    def baseline(self) -> Baseline:
        return _BASELINE.validate_python(self._state.value("baseline") or {})

    def save(self, baseline: Baseline) -> None:
        self._state.save_values({"baseline": _BASELINE.dump_python(baseline, mode="json")})

    def begin(self, checks: Checks | None, folder: Folder) -> None:
        """A table that an earlier release filled has no baseline, so its current rows are taken for one."""
        self._state.save_values({"checks": checks and _CHECKS.dump_python(checks, mode="json")})
        if checks and self._state.value("baseline") is None:
            self.save(_baseline_of_table(checks, folder))


def filled_nested(values: dict[str, Any], nested: dict[str, list[str]]) -> Iterator[str]:
    """Those that some object in a record's list has."""
    for label, (column, *names) in nested.items():
        found = [orjson.loads(value) if isinstance(value := values.get(column), str) else value]
        for name in names:
            found = [
                each.get(name) for items in found if isinstance(items, list) for each in items if isinstance(each, dict)
            ]
        if any(map(is_filled, found)):
            yield label


def _baseline_of_table(checks: Checks, folder: Folder) -> Baseline:
    rows, filled = 0, Counter[str]()
    for row in islice(_current_values(checks, folder), _SAMPLED_ROWS):
        rows += 1
        filled.update(name for name, value in row.items() if is_filled(value))
    return Baseline({name: FieldBaseline(Usual(count, rows)) for name, count in filled.most_common(MOST_MEMBERS)})


def _current_values(checks: Checks, folder: Folder) -> Iterator[dict[str, Any]]:
    columns = ["data"] if checks.fields is None else [name for name in checks.fields[""] if name not in checks.nested]
    for batch in current_batches(folder, records_name(checks.source), columns) if columns else ():
        for row in batch.to_pylist():
            yield orjson.loads(row["data"]) if checks.fields is None else row
