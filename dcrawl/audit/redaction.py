"""`dcrawl redact`. A redaction is a run with no sources, whose manifest has the new hash of each file that it rewrote.

What it is to remove is worked out and committed first, so any later process can finish it.
"""

import base64
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from dcrawl.audit.closing import reports, write_derived
from dcrawl.audit.compaction import remove_merged
from dcrawl.audit.facts import gather
from dcrawl.audit.summary import Ending, Summary, summary_from
from dcrawl.enums import RunOutcome
from dcrawl.errors import StoreError, UsageError
from dcrawl.extract.cleaning import text_hash
from dcrawl.items import Row
from dcrawl.protocols.archives.records import ForeignRecord
from dcrawl.protocols.urls import key_of, route_in, without_route
from dcrawl.store import erasing, files
from dcrawl.store.adoption import require_key
from dcrawl.store.folder import Folder, read_rows, rows_containing
from dcrawl.store.state.known_inputs import inputs_carried_from
from dcrawl.store.state.runs import REDACTION, RunRecord, Runs, is_fetch_run
from dcrawl.store.state.sqlite import snapshot
from dcrawl.store.store import Store
from dcrawl.store.tables.current import lineage_of
from dcrawl.tables import BLOCKERS, DOCUMENTS, LEDGER, URLS

_SCOPED_BY = {
    DOCUMENTS.name: ("doc_id",),
    BLOCKERS.name: ("screenshot",),
    URLS.name: ("warc_file", "warc_offset"),
}
STARTED = "redaction_started"  # the first event of its run
_URL = re.compile(r"(?:https?://|file:)[^\s<>\"]+")
BLANK_PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEAsTj2FAAAAABJRU5ErkJggg=="
)


@dataclass
class Redaction:
    """All that one redaction is to remove. It is kept in the job of the redaction's run."""

    url: str
    reason: str
    keys: list[str]  # the URL's, and those of where it redirected
    rows: int = 0
    lineages: list[str] = field(default_factory=list)
    places: list[tuple[str, int]] = field(default_factory=list)  # of replies that hold it under another address
    screenshots: list[str] = field(default_factory=list)
    runs: list[str] = field(default_factory=list)  # whose reports may quote it
    page_data: list[str] = field(default_factory=list)  # the keys of what its scripts fetched

    def covers(self, url: str | None) -> bool:
        """Also an archive's address for its copy, and its hash routes."""
        url = url or ""
        forms = (url, without_route(url), url.partition("id_/")[2], url.partition("#")[2])
        return any(key_of(each) in self.keys for each in forms if each)


def check_redactable(store: Store, url: str) -> None:
    require_key(store.folder, "redacting it")
    store.folder.require_runs()
    if store.state.runs.latest() is None:
        raise UsageError(f"{store.folder.root} has no runs")
    # A redaction that is refused must not migrate the folder. One that was stopped has files between two hashes.
    if store.migrating_from is not None and not store.state.runs.stopped_redaction():
        _scope_of(store, url, "")


def redact(store: Store, url: str, reason: str) -> tuple[Redaction, dict[str, str]]:
    """The folder's last run must be sealed. Also returns the related URLs that are kept, each with its tie."""
    latest = store.state.runs.latest()
    assert latest is not None
    redaction = _scope_of(store, url, reason)
    page_data = _page_data(store.folder, redaction)
    kept = _carriers(store, redaction) | _relatives(store.folder, redaction, page_data)
    redaction.page_data = sorted(page_data - set(map(key_of, kept)))
    run = store.state.runs.new(
        {
            "name": latest.job["name"],
            "ledger_csv": latest.job["ledger_csv"],
            "sources": [],
            REDACTION: asdict(redaction),
        },
        [],
    )
    run.starts = 1
    store.keep_redacted([(key, url, reason, run.id) for key in redaction.keys])
    store.state.runs.save(run)
    store.db.commit()
    finish_redaction(store)
    return redaction, kept


def finish_redaction(store: Store) -> None:
    run = store.state.runs.stopped_redaction()
    if run is None:
        return
    redaction = Redaction(**run.job[REDACTION])
    store.take_up(run)
    # If the state is lost, this and `run.json` are what keeps the redaction.
    about = {"url": redaction.url, "reason": redaction.reason, "keys": redaction.keys}
    store.diagnostics.add(STARTED, **about, page_data=redaction.page_data)
    store.diagnostics.flush()
    with store.writing():
        files.remove(store.folder.set_aside)  # Nothing can be taken out of a damaged file.
        remove_merged(store.folder)  # A backup may have brought them back.
        _erase(store, redaction)
        collections = [each for each in store.state.runs.all() if each.sources]
        for earlier in (each for each in collections if each.id in redaction.runs):
            _rewrite_reports(store, earlier, redaction)
        write_derived(store, ([each for each in collections if not is_fetch_run(each.job)] or collections)[-1])
        store.db.scrub()
        summary = Summary(run, Ending.FINISHED, RunOutcome.COMPLETE, f"{redaction.url} was redacted", [])
        facts = summary.as_json() | {
            "job": {**run.job, REDACTION: None},
            REDACTION: about | {"rows": redaction.rows},
        }
        store.folder.write_json(store.folder.run(run.id) / "run.json", facts)
    store.diagnostics.add("redacted", url=redaction.url, reason=redaction.reason)
    store.seal()


def refuse_half_redacted(folder: Folder) -> None:
    """For commands that would copy what a stopped redaction has yet to remove."""
    with snapshot(folder) as db:
        if db and Runs(db).stopped_redaction():
            raise StoreError(f"a redaction of {folder.root} was stopped before its end; run it, or the job, again")


def _scope_of(store: Store, url: str, reason: str) -> Redaction:
    folder, redaction = store.folder, Redaction(url, reason, [key_of(url)])
    runs, tables, paths = set(), set(), set()
    led_to = (
        row["url"]
        for row in folder.rows(DOCUMENTS.name, ("url", "requested_url"))
        if redaction.covers(row["requested_url"])
    )
    redaction.keys = sorted({*redaction.keys, *map(key_of, led_to)})
    redaction.keys = sorted({*redaction.keys, *_asked_in_its_place(folder, redaction)})
    for table in folder.table_names():
        name = _url_column(table)
        for part in folder.parts(table):
            rows = read_rows([part], (name, "run_id", *_SCOPED_BY.get(table, ())))
            for row in (row for row in rows if redaction.covers(row[name])):
                runs.add(row["run_id"])
                tables.add(table)
                paths.add(folder.inside(row["warc_file"] or "") if table == URLS.name else part)
                redaction.rows += table not in (URLS.name, LEDGER.name)
                redaction.lineages += [lineage_of(row)] if "doc_id" in row else []
                redaction.screenshots += filter(None, [row.get("screenshot")])
                if row.get("warc_file") and "#" in row[name] and not route_in(row[name]):
                    redaction.places.append((row["warc_file"], row["warc_offset"]))
    for path in filter(None, paths):  # Once it has begun, a redaction holds up every run until it is finished.
        erasing.check_unaltered(store, path)
    folder.warcs()  # which checks them all
    for table in (table for table in tables if table.startswith("records/")):
        # A later report may show what a record was before, though its new version came from another URL.
        first = min(runs)
        later = {row["run_id"] for row in read_rows(folder.parts(table, after=first), ["run_id"])}
        runs.update(run_id for run_id in later if run_id >= first)
    redaction.runs = sorted(runs)
    return redaction


def _asked_in_its_place(folder: Folder, redaction: Redaction) -> Iterator[str]:
    """The keys of an API's or an archive's addresses for a post, whose own address leads there without a request."""
    leads, starts = defaultdict(set), []
    for row in folder.rows(URLS.name, ("url", "redirect_to", "status")):
        if row["redirect_to"]:
            leads[row["url"]].add(row["redirect_to"])
            starts += [row["url"]] * (row["status"] is None and redaction.covers(row["url"]))
    for url in starts:
        starts += (targets := leads.pop(url, set()))
        yield from map(key_of, targets)


def _page_data(folder: Folder, redaction: Redaction) -> set[str]:
    """The keys of what the page's scripts asked for, other than scripts and styles."""
    keys = set()
    for run_id in redaction.runs:
        for event in map(_event, _diagnostics(folder, run_id)):
            if event.get("event") == "page_data" and redaction.covers(event["page"]):
                keys.add(key_of(event["url"]))
    return keys


def _relatives(folder: Folder, redaction: Redaction, page_data: set[str]) -> dict[str, str]:
    """Other URLs that may hold the content, each with its tie to it. Whether they go is for a person to decide."""
    columns = ("url", "doc_id", "content_hash", "duplicate_of", "original_of")
    own = [row for row in folder.rows(DOCUMENTS.name, columns) if redaction.covers(row["url"])]
    hashes = {row["content_hash"] for row in own} - {None, text_hash("")}
    family = {doc_id for row in own for doc_id in _twins(row)}
    ties = {}
    for row in folder.rows(URLS.name, ("url", "redirect_to")):
        if row["redirect_to"] and redaction.covers(row["url"]):
            ties[row["redirect_to"]] = "is where it redirected"
        elif page_data and key_of(row["url"]) in page_data:
            ties[row["url"]] = "gave the page data, but has rows of its own"
    for table in (table for table in folder.table_names() if table.startswith("records/")):
        for url in {redaction.url, *redaction.keys}:
            for row in rows_containing(folder.parts(table), "data", json.dumps(url), ("data", "fetched_from")):
                ties[row["fetched_from"]] = f"gave a record of {table} that names it"
    for row in folder.rows(DOCUMENTS.name, columns):
        if row["content_hash"] in hashes:
            ties[row["url"]] = "has the same text"
        elif family & _twins(row):
            ties.setdefault(row["url"], "has nearly the same text")
    return {url: tie for url, tie in sorted(ties.items()) if not redaction.covers(url)}


def _carriers(store: Store, redaction: Redaction) -> dict[str, str]:
    """Likewise the URLs whose records were given cells from its rows, by `each.carry`."""
    inputs = {given for key in redaction.keys for given in inputs_carried_from(store.db, key)}
    return {
        row["fetched_from"]: f"gave a record of records/{source} that carries values from it"
        for source in sorted({source for source, _ in inputs})
        for row in store.folder.rows(f"records/{source}", ("key", "input", "fetched_from"))
        if {(source, row["input"]), (source, row["key"])} & inputs and not redaction.covers(row["fetched_from"])
    }


def _twins(document: Row) -> set[str]:
    return {document["doc_id"], document["duplicate_of"], *(document["original_of"] or ())} - {None}


def _url_column(table: str) -> str:
    return "source_url" if table == LEDGER.name else "fetched_from" if table.startswith("records/") else "url"


def _erase(store: Store, redaction: Redaction) -> None:
    """Rows go first, so that none ever points to a tombstone."""
    folder, places = store.folder, {tuple(place) for place in redaction.places}
    erasing.erase_state(store, set(redaction.keys), redaction.lineages)
    for table in (table for table in folder.table_names() if table.startswith("records/")):
        erasing.erase_versions(store, table, redaction.covers)
    for table in (table for table in folder.table_names() if table != URLS.name):
        name = _url_column(table)

        def is_doomed(row: Row, name: str = name) -> bool:
            return redaction.covers(row[name])

        for part in folder.parts(table):
            erasing.erase_rows(store, part, [name], is_doomed)
    for path in folder.warcs():

        def holds_it(record: ForeignRecord, name: str = folder.relative(path)) -> bool:
            is_page_data = redaction.page_data and key_of(record.url or "") in redaction.page_data
            return bool(is_page_data) or redaction.covers(record.url) or (name, record.position.offset) in places

        erasing.erase_records(store, path, holds_it)
    for name in redaction.screenshots:
        _replace(store, folder.root / name, BLANK_PNG)


def _rewrite_reports(store: Store, run: RunRecord, redaction: Redaction) -> None:
    home = store.folder.run(run.id)
    if facts := store.folder.run_json(run.id):
        for name, pieces in reports(store, summary_from(run, facts), gather(store, run.id, {})):
            _replace(store, home / name, "".join(pieces).encode(errors="replace"))
    lines = _diagnostics(store.folder, run.id)
    _replace(store, home / "diagnostics.jsonl", b"".join(line for line in lines if not _is_about(line, redaction)))


def _diagnostics(folder: Folder, run_id: str) -> Iterator[bytes]:
    with suppress(FileNotFoundError), (folder.run(run_id) / "diagnostics.jsonl").open("rb") as file:
        yield from file


def _event(line: bytes) -> dict[str, Any]:
    with suppress(ValueError):  # A full disk can leave half a line.
        return dict(json.loads(line))
    return {}


def _is_about(line: bytes, redaction: Redaction) -> bool:
    texts = (value for value in _event(line).values() if isinstance(value, str))
    return any(
        redaction.covers(url) or redaction.covers(url.rstrip(".,:;)'")) for text in texts for url in _URL.findall(text)
    )


def _replace(store: Store, path: Path, content: bytes) -> None:
    if path.exists() and path.read_bytes() != content:
        with store.parts.putting(store.folder.relative(path), store.run.id) as file:
            file.write(content)
