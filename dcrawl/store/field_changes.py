"""How a job's sources differ from those that the folder has rows of, and which columns their tables then have."""

import json
from dataclasses import dataclass
from typing import Any

from dcrawl.job.sources.base import Source
from dcrawl.store.state.database import Database
from dcrawl.store.state.runs import SourceRecord
from dcrawl.tables import Column, Table, built_in_columns, records_table

_REMOVED = "No longer read, so null in later rows."


@dataclass(frozen=True)
class FieldChanges:
    """Of one source. It is false if there are none."""

    source: Source
    stored: dict[str, Column]  # the table's own columns until now, by their present names, which may differ in case
    columns: list[Column]  # from now on
    added: list[str]
    restored: list[str]  # They were removed once, and their columns are still there.
    redefined: list[str]
    retyped: list[str]
    removed: list[str]
    gains_key: bool

    def __bool__(self) -> bool:
        return bool(self.added or self.altered or self.removed or self.gains_key)

    @property
    def altered(self) -> list[str]:
        return list(dict.fromkeys([*self.restored, *self.redefined, *self.retyped]))

    @property
    def table(self) -> Table:
        return records_table(self.source.name, self.columns)

    def describe(self) -> str:
        retyped = [f'"{name}" to {self.table.types[name]}' for name in self.retyped]
        redefined = [name for name in self.redefined if name not in self.retyped]
        groups = {"added": [*self.added, *self.restored], "redefined": redefined, "removed": self.removed}
        parts = [f"{verb} {', '.join(map(_quoted, names))}" for verb, names in groups.items() if names]
        parts += [f"converted {', '.join(retyped)}"] * bool(retyped) + ["added a `key`"] * self.gains_key
        return "; ".join(parts)


def _quoted(name: str) -> str:
    return f'"{name}"'


def field_changes(db: Database, record: SourceRecord, source: Source) -> FieldChanges:
    """A removed field keeps its column, so that no history is lost."""
    wanted = {column.name: column for column in source.columns or ()}
    spelling = {name.lower(): name for name in wanted}
    own = record.records.columns[len(built_in_columns(record.records.name)) :] if record.records else ()
    stored = {spelling.get(column.name.lower(), column.name): column for column in own}
    left = {name: column._replace(description=_REMOVED) for name, column in stored.items() if name not in wanted}
    columns = wanted | left
    if {column[:2] for column in columns.values()} == {column[:2] for column in own}:  # A new order rewrites nothing.
        columns = {name: columns[name] for name in stored}
    kept = [name for name in wanted if name in stored]
    restored = [name for name in kept if stored[name].description == _REMOVED]
    before, now = record.shape["fields"], source.shape["fields"]
    has_other_rows = bool(before) and rows_before(db, source) != getattr(source, "rows", None)
    redefined = [name for name in kept if before.get(name) != now.get(name) or (has_other_rows and name in now)]
    return FieldChanges(
        source,
        stored,
        list(columns.values()),
        added=[name for name in wanted if name not in stored],
        restored=restored,
        redefined=[name for name in redefined if name not in restored],
        retyped=[name for name in kept if stored[name].type is not wanted[name].type],
        removed=[name for name in left if stored[name].description != _REMOVED],
        gains_key=bool(source.shape["key"] and not record.shape["key"]),
    )


def rows_before(db: Database, source: Source) -> str | None:
    """A site's `rows` as the last run had it. It is no part of the source's shape."""
    jobs = db.execute("SELECT job FROM runs ORDER BY id DESC") if hasattr(source, "rows") else ()
    stated = (declared_in(job, source.name) for (job,) in jobs)
    return next(filter(None, stated), {}).get("rows")


def declared_in(job: str, name: str) -> dict[str, Any]:
    """A source's keys in the JSON of a run's job; empty if that has no such source."""
    return next((source for source in json.loads(job)["sources"] if source["name"] == name), {})
