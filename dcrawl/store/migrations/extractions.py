"""Format 1 did not say, of a current version, which body it was read from and how. The tables do."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import cache, partial

from dcrawl.enums import AccessMethod, UrlOutcome
from dcrawl.errors import StoreError
from dcrawl.items import Row
from dcrawl.job.recorded.rules import extract_hash, recorded_extract
from dcrawl.store.folder import read_rows
from dcrawl.store.state.fingerprints import fingerprint_of
from dcrawl.store.state.versions import RENDERED, Extraction, Identity, carried_hash, document_identity
from dcrawl.store.store import Store
from dcrawl.store.tables.parts import staged_rows
from dcrawl.tables import DOCUMENTS, URLS

_RELEASE = "format-1"  # in place of a build's id
_PLACE = ("source", "warc_file", "warc_offset")


def note_extractions(store: Store) -> None:
    keys_of = cache(partial(_keys_of, store))
    for row in _rows(store, DOCUMENTS.name, "run_id", "version", "url", "archived_at", "access_method"):
        moment = datetime.fromisoformat(at) if isinstance(at := row["archived_at"], str) else at
        keys = keys_of(row["run_id"], row["source"]) + RENDERED * (row["access_method"] == AccessMethod.PLAYWRIGHT)
        _note(store, document_identity(row["source"], row["url"], moment), row, keys)
    for name, source in store.state.runs.sources().items():
        if source.records and source.shape["kind"] in ("site", "feed"):
            for row in _rows(store, source.records.name, "version", "key"):
                _note(store, (name, "record", row["key"]), row, carried_hash(""))
    for row in _rows(store, URLS.name, "url", "pass", "outcome", "status"):
        if row["pass"] > 1 and row["status"] == 200 and row["outcome"] in (UrlOutcome.FETCHED, UrlOutcome.UNCHANGED):
            _note_later_body(store, row)
    store.state.versions.buffer.settle()


def _note(store: Store, identity: Identity, row: Row, keys: str) -> None:
    current = store.state.versions.current(identity)
    if current and current.digest and current.number == row["version"]:
        extraction = Extraction(_RELEASE, keys, "", row["warc_file"], row["warc_offset"])
        store.state.versions.save({identity: current._replace(extraction=extraction.packed())})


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
