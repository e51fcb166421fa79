"""What takes the place of a run's own files. Its `run.json` is made again; its reports and diagnostics cannot be."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from dcrawl.audit.claims import NUMBER, Claim
from dcrawl.audit.redaction import BLANK_PNG
from dcrawl.audit.summary import COUNTS, Ending, SourceSummary, Summary, summarise
from dcrawl.enums import RunOutcome
from dcrawl.recovery.past import RECOVERED
from dcrawl.recovery.report import Loss, Mended
from dcrawl.recovery.rows.remains import Remains
from dcrawl.store import files
from dcrawl.store.layout import is_run_file, json_text
from dcrawl.store.state.runs import REDACTION, RunRecord
from dcrawl.tables import LEDGER

_REASON = "its own account of how it went is lost"
_ZEROS = dict.fromkeys(COUNTS, 0)
_STAND_INS = {
    "png": BLANK_PNG,
    "json": b"[]\n",
    "jsonl": b'{"event": "lost"}\n',
    "html": b"<!doctype html><title>Lost</title><p>This report was lost; <code>dcrawl status</code> has the counts.\n",
    "md": b"This report was lost; `dcrawl status` has the counts.\n",
}


def stage_run_files(remains: Remains) -> Iterator[Mended]:
    runs = {run.id: run for run in remains.state.runs.all()}
    for name, damage in ((name, damage) for name, damage in remains.damage.broken.items() if is_run_file(name)):
        if is_facts := name.endswith("/run.json"):
            content = json_text(_facts_of(remains, runs[name.split("/")[1]])).encode()
        else:
            content = _STAND_INS.get(name.rpartition(".")[2], b"")
        with files.creating(remains.folder.staged(name)) as file:
            file.write(content)
        yield Mended(name, damage, "written again" if is_facts else "replaced by a note that it is lost")


def lost_run_files(remains: Remains) -> Iterator[Loss]:
    damage, past, names = remains.damage, remains.past, defaultdict(list)
    for name in filter(is_run_file, damage.broken):
        names[name.split("/")[1]].append(name.split("/", 2)[2])
    for run_id in sorted({*names, *damage.seals.relisted}):
        home, is_sealed = f"runs/{run_id}", run_id not in damage.seals.adopted or past.has_ended(run_id)
        has_log = f"{home}/diagnostics.jsonl" in damage.files
        if has_log and not is_sealed and run_id == past.ids[-1] and past.passes(run_id):
            yield Loss("rows", home, "what this stopped run had not published yet; the next run collects that again")
        elif not has_log:
            yield Loss("files", home, "the run's reports and diagnostics, and how it ended")
        elif names[run_id] and is_sealed:
            yield Loss("files", home, f"the run's own {', '.join(sorted(names[run_id]))}")
    for run_id, dropped in damage.seals.dropped.items():
        if any(not is_run_file(name) for name in dropped):
            which = "any of its rows that the signed ledger.csv lacks" if run_id in past.ids else "all its rows"
            yield Loss("rows", f"runs/{run_id}", f"{which}; no signature covers its files, so they are set aside")
    for url in remains.redactions.stopped:
        yield Loss("redaction", "state", f"a redaction of {url} was stopped; run `dcrawl redact` for it again")


def _facts_of(remains: Remains, run: RunRecord) -> dict[str, object]:
    job = json.loads(json.dumps(remains.past.job(run.id))) | _highest_claim(remains, run.id)
    more = {}
    if stated := job.get(REDACTION):
        job[REDACTION], more = None, {REDACTION: {name: stated[name] for name in ("url", "reason", "rows", "keys")}}
    remains.state.runs.save(replace(run, job=run.job | _highest_claim(remains, run.id)))
    if remains.damage.state.fault:
        counts = _counts_of(remains, run.id)
        passes = remains.past.passes(run.id).items()
        sources = [SourceSummary(name, number, RunOutcome.PARTIAL, _REASON, counts[name]) for name, number in passes]
        summary = Summary(
            run, Ending.FINISHED, RunOutcome.PARTIAL if sources else RunOutcome.COMPLETE, _REASON, sources
        )
    else:
        summary = summarise(remains.state.db, run)
    return summary.as_json() | {"job": job, RECOVERED: True} | more


def _highest_claim(remains: Remains, run_id: str) -> dict[str, int]:
    """Later claims are numbered from it."""
    if remains.past.job(run_id)["sources"] or NUMBER in remains.past.job(run_id):
        return {}
    rows = (row for row in remains.all_rows(LEDGER.name, ("claim_id", "notes")) if row["run_id"] <= run_id)
    numbers = [(Claim(row).number, row["run_id"]) for row in rows if not row["claim_id"].startswith(("C-", "B-"))]
    return {NUMBER: max(numbers)[0]} if any(own == run_id for _, own in numbers) else {}


def _counts_of(remains: Remains, run_id: str) -> dict[str, dict[str, int]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for table in remains.tables.keys() - {LEDGER.name, "blockers"}:
        for row in remains.stock.of_run(table, run_id):
            source = remains.past.owner(run_id, row["source"])
            names = [row["outcome"]] if table == "urls" else [table.partition("/")[0], row["change"]]
            counts[source.name].update(map(str, names))
    return defaultdict(lambda: dict(_ZEROS), {name: _ZEROS | own for name, own in counts.items()})
