"""Migrating a folder's tables. A migration is a run with no sources, whose manifest vouches for what it rewrote.

Opening the folder for writing has already migrated its state, and marked this as pending. A change of fields
is a migration too; see `reshaping/`.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache, partial

from dcrawl.audit.datapackage import datapackage
from dcrawl.audit.ledger_csv import write_ledger_csv
from dcrawl.audit.summary import Ending, Summary
from dcrawl.enums import AccessMethod, RunOutcome, UrlOutcome
from dcrawl.errors import StoreError
from dcrawl.items import Row
from dcrawl.job.recorded.rules import extract_hash, recorded_extract
from dcrawl.store.folder import read_rows
from dcrawl.store.layout import EMPTY_PART
from dcrawl.store.migrations.parts import has_schema, outdated_parts, rewrite_part
from dcrawl.store.state.dedup_index import TextSource
from dcrawl.store.state.fingerprints import fingerprint_of
from dcrawl.store.state.runs import MIGRATION
from dcrawl.store.state.versions import RENDERED, Extraction, Identity, carried_hash, document_identity, lineage_of
from dcrawl.store.store import Store
from dcrawl.store.tables.parts import staged_rows
from dcrawl.tables import DOCUMENTS, FORMAT_VERSION, URLS

_RELEASE = "format-1"  # in place of a build's id
_PLACE = ("source", "warc_file", "warc_offset")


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
        _note_extractions(store)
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


def _note_extractions(store: Store) -> None:
    """Format 1 did not say, of a current version, which body it was read from and how. Its tables do."""
    keys_of = cache(partial(_keys_of, store))
    for row in _rows(store, DOCUMENTS.name, "run_id", "version", "url", "archived_at", "access_method", "body_hash"):
        moment = datetime.fromisoformat(at) if isinstance(at := row["archived_at"], str) else at
        keys = keys_of(row["run_id"], row["source"]) + RENDERED * (row["access_method"] == AccessMethod.PLAYWRIGHT)
        identity = document_identity(row["source"], row["url"], moment)
        if extraction := _note(store, identity, row, keys):
            store.state.dedup_index.note_source(lineage_of(identity), TextSource.of(row["body_hash"], extraction))
    for name, source in store.state.runs.sources().items():
        if source.records and source.shape["kind"] in ("site", "feed"):
            for row in _rows(store, source.records.name, "version", "key"):
                _note(store, (name, "record", row["key"]), row, carried_hash(""))
    for row in _rows(store, URLS.name, "url", "pass", "outcome", "status"):
        if row["status"] == 200 and row["outcome"] in (UrlOutcome.FETCHED, UrlOutcome.UNCHANGED) and row["pass"] != 1:
            _note_later_body(store, row)
    store.state.versions.buffer.settle()


def _note(store: Store, identity: Identity, row: Row, keys: str) -> Extraction | None:
    """None unless the row is current."""
    current = store.state.versions.current(identity)
    if not (current and current.digest and current.number == row["version"]):
        return None
    extraction = Extraction(_RELEASE, keys, "", row["warc_file"], row["warc_offset"])
    store.state.versions.save({identity: current._replace(extraction=extraction.packed())})
    return extraction


def _note_later_body(store: Store, visit: Row) -> None:
    """A page may since have changed where the release did not look. That is no change in the next pass."""
    identity = document_identity(visit["source"], visit["url"])
    current = store.state.versions.current(identity)
    last = store.state.revisit_index.last(fingerprint_of(visit["url"], ""))
    if not (current and last and (earlier := Extraction.of(current))) or earlier.is_rendered:
        return
    if (last.warc_file, last.warc_offset) <= (visit["warc_file"], visit["warc_offset"]):  # This visit got that body.
        later = earlier._replace(warc_file=last.warc_file, warc_offset=last.warc_offset)
        store.state.versions.save({identity: current._replace(extraction=later.packed())})


def _keys_of(store: Store, run_id: str, source: str) -> str:
    job = store.db.value("SELECT job FROM runs WHERE id = ?", run_id)
    return extract_hash(recorded_extract(json.loads(job or "{}"), source))


def _rows(store: Store, table: str, *columns: str) -> Iterator[Row]:
    """A stopped redaction leaves parts that cannot be vouched for yet. These only say which body to read again."""
    for name in store.folder.part_names(table):
        with suppress(StoreError):
            yield from read_rows([store.folder.root / name], [*_PLACE, *columns])
    yield from staged_rows(store.db, table)
