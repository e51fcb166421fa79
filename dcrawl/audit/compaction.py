"""`dcrawl compact`. A compaction is a run with no sources, whose files each hold the rows of several earlier parts.

A merged part's name says which those are, so it takes their place as soon as it is recorded and in its table. Whatever
a kill interrupts, all that is left to do is to remove those, and to seal the run.
"""

import json
from contextlib import ExitStack
from dataclasses import dataclass

from dcrawl.audit.datapackage import datapackage
from dcrawl.audit.summary import Ending, Summary
from dcrawl.enums import RunOutcome
from dcrawl.errors import FolderHeld, StoreError
from dcrawl.store import files
from dcrawl.store.chain.part_lock import PartLock
from dcrawl.store.folder import Folder
from dcrawl.store.index.ledger_end import LedgerEnd
from dcrawl.store.layout import PART_NAME, is_merged, merged_name, superseded
from dcrawl.store.migrations.parts import has_schema
from dcrawl.store.state.runs import COMPACTION, RunRecord
from dcrawl.store.state.source_state import READ_UP_TO
from dcrawl.store.store import Store
from dcrawl.store.tables.merging import series_of, write_merged
from dcrawl.tables import LEDGER, Table
from dcrawl.wording import plural


@dataclass(frozen=True)
class PartCounts:
    """How many parts with rows a table had, and has now."""

    before: int
    after: int


@dataclass(frozen=True)
class Compaction:
    """What `compact` did."""

    run_id: str | None  # None if there was nothing to merge, since then no run is added
    tables: dict[str, PartCounts]
    leftovers: int  # files that an earlier compaction had merged, and that were there again


def compact(store: Store) -> Compaction:
    """The folder's last run must be sealed."""
    folder, tables = store.folder, store.tables()
    before = {table.name: len(folder.part_hashes(table.name)) for table in tables}
    work = [(table, series) for table in tables for series in _series_in(store, table)]
    leftovers, run = remove_merged(folder), None
    if work and (latest := store.state.runs.latest()):
        job = {name: latest.job[name] for name in ("name", "ledger_csv")}
        run = store.state.runs.new({**job, "sources": [], COMPACTION: True}, [])
        run.starts = 1
        store.take_up(run)
        try:
            with store.writing():
                for table, series in work:
                    _merge(store, table, series)
        except FolderHeld:
            _seal(store, run)
            raise
        _seal(store, run)
    counts = {name: PartCounts(count, len(folder.part_hashes(name))) for name, count in before.items()}
    return Compaction(run.id if run else None, counts, leftovers)


def finish_compaction(store: Store) -> None:
    """Seal a stopped one with what it has merged."""
    run = store.state.runs.latest()
    if run and not run.sealed and COMPACTION in run.job:
        store.take_up(run)
        _seal(store, run)


def _series_in(store: Store, table: Table) -> list[list[str]]:
    """Raises StoreError for a damaged table: a new hash must not vouch for changed rows, nor hide lost ones."""
    folder = store.folder
    parts = {folder.relative(part): part for part in folder.checked(folder.part_hashes(table.name))}
    inventory = folder.sound_inventory()
    marks = store.db.execute(f"SELECT value FROM source_state WHERE substr(name, 1, {len(READ_UP_TO)}) = ?", READ_UP_TO)
    sizes = {name: inventory.records_of(name)[0].size for name in parts}
    found = list(series_of(sizes, {json.loads(mark) for (mark,) in marks}))
    for name in (name for series in found for name in series if not has_schema(parts[name], table)):
        raise StoreError(f"{parts[name]} has other columns than its table; run the job, then compact again")
    return found


def _merge(store: Store, table: Table, series: list[str]) -> None:
    folder, name = store.folder, merged_name(series[0], series[-1])
    parts, ledger = folder.checked(series), folder.part_hashes(LEDGER.name)
    with ExitStack() as swapping:
        swapping.callback(_drop_unrecorded, store, name)
        with store.parts.putting(name, store.run.id) as file:
            write_merged(file, table, parts)
            if swapping.enter_context(PartLock.exclusive(folder)).is_refused:
                raise FolderHeld(
                    f"another command is still reading {folder.root}; compact it again when that has ended"
                )
        for part in parts:
            part.unlink(missing_ok=True)
    if table is LEDGER:
        _carry_ledger_end(folder, ledger)


def _drop_unrecorded(store: Store, name: str) -> None:
    if not store.db.failure and not store.db.row("SELECT 1 FROM files WHERE path = ?", name):
        store.folder.staged(name).unlink(missing_ok=True)


def _carry_ledger_end(folder: Folder, parts_before: dict[str, str]) -> None:
    """`ledger.csv` has the same rows as before, so the next run need not write it again."""
    end = LedgerEnd.read(folder, folder.key)
    if end and end.part_count == len(parts_before) and end.begins(parts_before):
        end.cover(folder.part_hashes(LEDGER.name))
        end.write(folder, folder.key)


def remove_merged(folder: Folder) -> int:
    """Returns how many there were."""
    left: list[str] = []
    for table, names in folder.sound_inventory().places.items():
        if merged := list(filter(is_merged, names)):
            there = {f"{table}/{name}" for name in files.entries_in(folder.root / table) if PART_NAME.fullmatch(name)}
            left += (name for name in there - {*names} if name in superseded([*merged, name]))
    if not left:
        return 0
    with PartLock.exclusive(folder):  # No reader of dcrawl's has listed these since they were merged.
        for name in left:
            (folder.root / name).unlink(missing_ok=True)
    return len(left)


def _seal(store: Store, run: RunRecord) -> None:
    folder = store.folder
    with store.writing():
        remove_merged(folder)
        made = [name for (name,) in store.db.execute("SELECT path FROM files WHERE run = ?", run.id)]
        for table in {name.rpartition("/")[0] for name in made}:
            files.sync(folder.root / table)
        if folder.datapackage.exists():
            folder.write_json(folder.datapackage, datapackage(folder, run.job["name"], store.tables()))
        reason = f"small parts were merged into {plural(len(made), 'part')}"
        summary = Summary(run, Ending.FINISHED, RunOutcome.COMPLETE, reason, [])
        folder.write_json(folder.run(run.id) / "run.json", summary.as_json())
    store.diagnostics.add("compacted", parts=made)
    store.seal()
