"""`dcrawl redact`. A redaction is a run with no sources, whose manifest has the new hash of each file that it rewrote.

What it is to remove is worked out and committed first, so any later process can finish it.
"""

import base64
import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from dcrawl.audit.closing import reports, write_derived
from dcrawl.audit.facts import gather
from dcrawl.audit.summary import Ending, Summary, summary_from
from dcrawl.errors import UsageError
from dcrawl.items import Row
from dcrawl.protocols.archive_records import ForeignRecord
from dcrawl.protocols.urls import key_of
from dcrawl.store import erasing
from dcrawl.store.current import lineage_of
from dcrawl.store.manifests import KEY_VARIABLE, signing_key
from dcrawl.store.runs import RunRecord
from dcrawl.store.store import Store
from dcrawl.tables import BLOCKERS, DOCUMENTS, LEDGER, URLS
from dcrawl.vocabulary import RunOutcome

_PLAN = "redaction"  # in a redaction run's job
_BLANK_PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEAsTj2FAAAAABJRU5ErkJggg=="
)


@dataclass
class Plan:
    url: str
    reason: str
    keys: list[str]  # the URL's, and those of where it redirected
    rows: int = 0
    lineages: list[str] = field(default_factory=list)
    places: list[tuple[str, int]] = field(default_factory=list)  # of replies that hold it under another address
    screenshots: list[str] = field(default_factory=list)
    runs: list[str] = field(default_factory=list)  # whose reports may quote it
    twins: list[str] = field(default_factory=list)  # other URLs with the same text

    def covers(self, url: str | None) -> bool:
        """Also an archive's address for its copy."""
        url = url or ""
        return any(key_of(each) in self.keys for each in (url, url.partition("id_/")[2], url.partition("#")[2]) if each)


def redact(store: Store, url: str, reason: str) -> Plan:
    """The folder's last run must be sealed."""
    latest = store.runs.latest()
    if latest is None:
        raise UsageError(f"{store.folder.root} has no runs")
    if not signing_key() and '"signature"' in store.folder.manifest(latest.id).read_text():
        raise UsageError(f"{store.folder.root} is signed, so redacting it needs its key in {KEY_VARIABLE}")
    plan = _plan(store, url, reason)
    run = store.runs.new(
        {"name": latest.job["name"], "ledger_csv": latest.job["ledger_csv"], "sources": [], _PLAN: asdict(plan)}, []
    )
    run.starts = 1
    store.keep_redacted([(key, url, reason, run.id) for key in plan.keys])
    store.runs.save(run)
    store.db.commit()
    finish_redaction(store)
    return plan


def finish_redaction(store: Store) -> None:
    run = store.runs.latest()
    if run is None or run.sealed or _PLAN not in run.job:
        return
    plan = Plan(**run.job[_PLAN])
    store.take_up(run)
    with store.writing():
        _erase(store, plan)
        collections = [each for each in store.runs.all() if each.sources]
        for earlier in (each for each in collections if each.id in plan.runs):
            _rewrite_reports(store, earlier, plan)
        write_derived(store, collections[-1])
        store.db.scrub()
        summary = Summary(run, Ending.FINISHED, RunOutcome.COMPLETE, f"{plan.url} was redacted", [])
        facts = summary.as_json() | {
            "job": {**run.job, _PLAN: None},
            _PLAN: {"url": plan.url, "reason": plan.reason, "rows": plan.rows},
        }
        store.folder.write_json(store.folder.run(run.id) / "run.json", facts)
    store.note("redacted", url=plan.url, reason=plan.reason)
    store.seal()


def _plan(store: Store, url: str, reason: str) -> Plan:
    folder, plan, runs = store.folder, Plan(url, reason, [key_of(url)]), set()
    led_to = (
        row["url"] for row in folder.rows(DOCUMENTS.name, ("url", "requested_url")) if plan.covers(row["requested_url"])
    )
    plan.keys = sorted({*plan.keys, *map(key_of, led_to)})
    hashes = set()
    for table in folder.table_names():
        name = _url_column(table)
        more = {
            DOCUMENTS.name: ("doc_id", "content_hash"),
            BLOCKERS.name: ("screenshot",),
            URLS.name: ("warc_file", "warc_offset"),
        }
        for row in folder.rows(table, (name, "run_id", *more.get(table, ()))):
            if plan.covers(row[name]):
                runs.add(row["run_id"])
                plan.rows += table not in (URLS.name, LEDGER.name)
                plan.lineages += [lineage_of(row)] if "doc_id" in row else []
                plan.screenshots += filter(None, [row.get("screenshot")])
                plan.places += (
                    [(row["warc_file"], row["warc_offset"])] if row.get("warc_file") and "#" in row[name] else []
                )
                hashes.add(row.get("content_hash"))
    twins = (
        row
        for row in folder.rows(DOCUMENTS.name, ("url", "content_hash"))
        if row["content_hash"] and row["content_hash"] in hashes
    )
    plan.twins, plan.runs = sorted({row["url"] for row in twins if not plan.covers(row["url"])}), sorted(runs)
    return plan


def _url_column(table: str) -> str:
    return "source_url" if table == LEDGER.name else "fetched_from" if table.startswith("records/") else "url"


def _erase(store: Store, plan: Plan) -> None:
    """Rows go first, so that none ever points to a tombstone."""
    folder, places = store.folder, {tuple(place) for place in plan.places}
    erasing.erase_state(store, set(plan.keys), plan.lineages)
    for table in (table for table in folder.table_names() if table != URLS.name):
        name = _url_column(table)

        def is_doomed(row: Row, name: str = name) -> bool:
            return plan.covers(row[name])

        for part in folder.parts(table):
            erasing.erase_rows(store, part, [name], is_doomed)
    for path in sorted(folder.root.glob("warc/*.warc.gz")):

        def holds_it(record: ForeignRecord, name: str = folder.relative(path)) -> bool:
            return plan.covers(record.url) or (name, record.position.offset) in places

        erasing.erase_records(store, path, holds_it)
    for name in plan.screenshots:
        _replace(store, folder.root / name, _BLANK_PNG)


def _rewrite_reports(store: Store, run: RunRecord, plan: Plan) -> None:
    home = store.folder.run(run.id)
    if facts := store.folder.run_json(run.id):
        for name, pieces in reports(store, summary_from(run, facts), gather(store, run.id, {})):
            _replace(store, home / name, "".join(pieces).encode(errors="replace"))
    lines = (home / "diagnostics.jsonl").read_bytes().splitlines(keepends=True)
    _replace(store, home / "diagnostics.jsonl", b"".join(line for line in lines if not _is_about(line, plan)))


def _is_about(line: bytes, plan: Plan) -> bool:
    with suppress(ValueError):
        event: dict[str, Any] = json.loads(line)
        return any(isinstance(value, str) and (plan.covers(value) or plan.url in value) for value in event.values())
    return False


def _replace(store: Store, path: Path, content: bytes) -> None:
    if path.exists() and path.read_bytes() != content:
        with store.parts.putting(store.folder.relative(path), store.run.id) as file:
            file.write(content)
