"""Making a change of fields in the folder, as a migration: a run whose manifest vouches for what it rewrote.

Every new part is written beside the state first. One commit then records them all, with the run, the sources' new
shapes and the versions. So a kill leaves the folder as it was, or with moves that recovery finishes without the job.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from dcrawl.audit.migration import finish_migration
from dcrawl.audit.reshaping.restating import Refused, Restatement
from dcrawl.enums import Change, Flag
from dcrawl.extract.cleaning import text_hash
from dcrawl.items import Row
from dcrawl.job.model import Job
from dcrawl.job.secret_scopes import SecretScopes
from dcrawl.store import files
from dcrawl.store.field_changes import FieldChanges
from dcrawl.store.folder import count_rows
from dcrawl.store.migrations.parts import has_schema
from dcrawl.store.part_format import arrow_schema, open_part, part_writer
from dcrawl.store.sources import refusal
from dcrawl.store.state import aliases
from dcrawl.store.state.runs import MIGRATION, RunRecord
from dcrawl.store.state.versions import Version
from dcrawl.store.store import Store
from dcrawl.tables import RECORD_COLUMNS
from dcrawl.wording import plural

_GROUP_ROWS = 2000


def reshape(store: Store, job: Job, changed: list[FieldChanges], check: Callable[[], None]) -> list[str]:
    """The last run must be sealed. Returns a line on each source. Where no part differs, it adds no run."""
    with ExitStack() as held:
        tables = [held.enter_context(closing(Restatement(store, each, SecretScopes(job)))) for each in changed]
        for table in tables:
            try:
                table.work_out(check)
            except Refused as cause:
                raise refusal(job, table.changes.source, "fields", f"and {cause}") from None
        run, names = store.state.runs.new(job.as_json(), []), list[str]()
        for table in tables:
            names += _stage_parts(store, table, check)
            _update_versions(store, table)
            names += _stage_moves(store, table, run)
            source = table.changes.source
            store.state.runs.declare_source(source.name, source.shape, table.changes.columns)
        lines = list(map(_describe, tables))
    if names:
        run.job[MIGRATION], run.starts = {"fields": lines}, 1
        store.state.runs.save(run)
        _commit(store, names, run.id)
        finish_migration(store)
    return lines


def _commit(store: Store, names: list[str], run_id: str) -> None:
    files.sync(store.folder.staging)
    for name in names:
        staged = store.folder.staged(name)
        store.db.record_file(name, run_id, staged.stat().st_size, files.sha256_of(staged))
    store.db.commit()
    for name in names:
        files.move_into_place(store.folder.staged(name), store.folder.root / name)


def _describe(table: Restatement) -> str:
    counts = table.counts
    facts = [f"{counts['updated']:,} of {plural(counts['rows'], 'stored row')} got other values"]
    more = {
        "moved": "now under their key",
        "misfits": "with a value that did not fit its type",
        "unread": "not found in the WARC",
    }
    facts += [f"{counts[name]:,} {words}" for name, words in more.items() if counts[name]]
    return f"{table.changes.source.name}: {table.changes.describe()} ({', '.join(facts)})"


def _stage_parts(store: Store, table: Restatement, check: Callable[[], None]) -> Iterator[str]:
    start = 0
    for part in table.parts:
        check()
        count, name = count_rows([part]), store.folder.relative(part)
        if table.has_cells(start, count) or not has_schema(part, table.changes.table):
            with files.creating(store.folder.staged(name)) as file:
                _rewrite(part, table, start, file)
            yield name
        start += count


def _rewrite(part: Path, table: Restatement, start: int, file: BinaryIO) -> None:
    changes = table.changes
    with open_part(part) as old:
        groups = range(old.group_count)
    kept = {column.name: column.name for column in RECORD_COLUMNS}
    kept |= {name: column.name for name, column in changes.stored.items() if name not in changes.retyped}
    with part_writer(file, changes.table) as writer:
        for group in groups:  # Opened each time, so that a failure to write is not taken for one to read.
            with open_part(part) as old:
                rows = old.group(group, list(kept.values()))
            cells, columns = table.cells(start, len(rows)), []
            for field in writer.schema:
                column = rows[kept[field.name]] if field.name in kept else pa.nulls(len(rows), field.type)
                columns.append(_with_cells(column, field, cells))
            writer.write_table(pa.Table.from_arrays(columns, schema=writer.schema))
            start += len(rows)


def _with_cells(column: Any, field: Any, cells: dict[int, Row]) -> Any:
    if not (own := {place: row[field.name] for place, row in cells.items() if field.name in row}):
        return column
    return pa.array([own.get(place, value) for place, value in enumerate(column.to_pylist())], field.type)


def _update_versions(store: Store, table: Restatement) -> None:
    source = table.changes.source.name
    store.state.versions.buffer.settle()
    aliases.undo_all(store.db, source)
    for key, digest, is_keyless in table.digests():
        if is_keyless:
            aliases.add(store.db, source, key, digest)
        elif (version := store.state.versions.current((source, "record", key))) and version.digest != "redacted":
            store.state.versions.save({(source, "record", key): version._replace(digest=digest)})


def _stage_moves(store: Store, table: Restatement, run: RunRecord) -> Iterator[str]:
    """A row's own key cannot change, since the ledger and claims name it. So it ends, and a copy goes on."""
    rows, own = _moved_rows(store, table, run.id), table.changes.table
    if (first := next(rows, None)) is None:
        return
    name, group = f"{own.name}/{run.id}-000000.parquet", [first]
    with files.creating(store.folder.staged(name)) as file, part_writer(file, own) as writer:
        for row in rows:
            if len(group) == _GROUP_ROWS:
                writer.write_table(pa.Table.from_pylist(group, arrow_schema(own.columns)))
                group.clear()
            group.append(row)
        writer.write_table(pa.Table.from_pylist(group, arrow_schema(own.columns)))
    yield name


def _moved_rows(store: Store, table: Restatement, run_id: str) -> Iterator[Row]:
    source, versions = table.changes.source.name, store.state.versions
    for key, moves in groupby(table.moves(), itemgetter(0)):
        for place, (_, move) in enumerate(moves):
            row: Row = {column.name: move["before"][column.name] for column in RECORD_COLUMNS} | {"run_id": run_id}
            was = versions.current((source, "record", row["key"])) or Version(row["version"], None, row["pass"])
            versions.save({(source, "record", row["key"]): Version(was.number + 1, None, 0)})
            gone = {"version": was.number + 1, "change": Change.DELETED, "flags": [Flag.REKEYED]}
            yield row | gone | {"data": "null", "content_hash": text_hash("null")}
            table.counts["moved"] += 1
            other = versions.current((source, "record", key))
            if place or (other and other.pass_number >= row["pass"]):
                continue
            after, number = move["after"], other.number + 1 if other else 1
            digest = was.digest if after["data"] == row["data"] else move["digest"]
            versions.save({(source, "record", key): was._replace(number=number, digest=digest)})
            change = Change.CHANGED if other and other.digest else Change.NEW
            yield (
                row
                | after
                | {"key": key, "version": number, "change": change, "flags": [*after["flags"], Flag.REKEYED]}
            )
