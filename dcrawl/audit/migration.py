"""Migrating a folder's tables. A migration is a run with no sources, whose manifest vouches for what it rewrote.

Opening the folder for writing has already migrated its state, and marked this as pending. A change of fields
is a migration too; see `reshaping/`.
"""

from dcrawl.audit.datapackage import datapackage
from dcrawl.audit.ledger_csv import write_ledger_csv
from dcrawl.audit.summary import Ending, Summary
from dcrawl.enums import RunOutcome
from dcrawl.store.layout import EMPTY_PART
from dcrawl.store.migrations.extractions import note_extractions
from dcrawl.store.migrations.parts import has_schema, outdated_parts, rewrite_part
from dcrawl.store.state.runs import MIGRATION
from dcrawl.store.store import Store
from dcrawl.tables import FORMAT_VERSION


def finish_migration(store: Store) -> None:
    """Begin one if it is pending. A stopped run of any kind stays open, and can be finished afterwards."""
    if (version := store.migrating_from) is not None:
        _begin(store, version)
    run = store.state.runs.stopped_migration()
    if run is None:
        return
    folder, last = store.folder, store.state.runs.latest()
    stopped = last if last and last.id != run.id else None
    if stopped:  # A process that died while sealing may have left one, which would no longer follow from the last.
        folder.manifest(stopped.id).unlink(missing_ok=True)
    store.take_up(run)
    _rewrite_tables(store, stopped.id if stopped else None)
    newest = next(reversed(folder.inventories.current().chain.manifests.values()), None)
    if folder.key and folder.ledger_csv.exists() and not (newest and newest.has_right_signature):
        write_ledger_csv(folder, folder.key)  # This seal will be signed, so the CSV must be too.
    if folder.datapackage.exists():
        folder.write_json(folder.datapackage, datapackage(folder, run.job["name"], store.tables()))
    if stopped and (facts := folder.run_json(stopped.id)):  # Earlier versions go by the newest of these.
        folder.write_json(folder.run(stopped.id) / "run.json", facts | {"format_version": FORMAT_VERSION})
    fields = run.job[MIGRATION].get("fields")
    formats = "the folder was migrated from format {from} to {to}"
    reason = f"fields were changed in {'; '.join(fields)}" if fields else formats.format_map(run.job[MIGRATION])
    summary = Summary(run, Ending.FINISHED, RunOutcome.COMPLETE, reason, [])
    folder.write_json(folder.run(run.id) / "run.json", summary.as_json())
    store.diagnostics.add("migrated", **run.job[MIGRATION])
    store.seal()


def _begin(store: Store, version: int) -> None:
    runs = store.state.runs
    if version == 1:
        note_extractions(store)
    if last := runs.latest():
        job = {name: last.job[name] for name in ("name", "ledger_csv")}
        job |= {"sources": [], MIGRATION: {"from": version, "to": FORMAT_VERSION}}
        # Runs are sealed in the order of their ids.
        run = runs.new(job, []) if last.sealed else runs.new_before(last, job)
        run.starts = 1
        runs.save(run)
    else:
        _rewrite_tables(store, None)
    store.db.execute("DELETE FROM pending_migration")
    store.db.commit()


def _rewrite_tables(store: Store, stopped_id: str | None) -> None:
    """What a stopped run wrote stays that run's, for its own manifest to list."""
    for table in store.tables():
        for name, run_id in outdated_parts(store.folder, table):
            with store.parts.putting(name, run_id if run_id == stopped_id else store.run.id) as file:
                rewrite_part(store.folder.root / name, table, file)
        store.parts.create(table, replace=not has_schema(store.folder.root / table.name / EMPTY_PART, table))
