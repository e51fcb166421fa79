"""Where a collection stands, whether or not a run is going."""

import json
from contextlib import suppress
from typing import Any, Literal, TypedDict

from dcrawl.audit.claims import is_passed_over
from dcrawl.audit.summary import summarise
from dcrawl.store.files import read_changing
from dcrawl.store.folder import Folder
from dcrawl.store.lock import is_locked
from dcrawl.store.state.runs import Runs, is_fetch_run
from dcrawl.store.state.sqlite import snapshot


class WaitingHost(TypedDict):
    """A host that is not due yet."""

    host: str
    seconds: float


class LiveProgress(TypedDict):
    """What a run is doing now, as it last published it."""

    at: str
    source: str
    done: int
    blocked: int
    pending: int
    rate: float  # URLs a second, of late
    hosts_put_off: int
    hosts_waiting: int
    longest_waits: list[WaitingHost]
    stopping: bool


class WorkerStatus(TypedDict):
    """One worker of a cluster."""

    host: str
    pid: int
    hosts_leased: int
    hosts: list[str]
    rate: float


class Status(TypedDict):
    """Where a collection stands. The counts are live during a run, and otherwise those that were committed."""

    folder: str
    state: Literal["running", "resumable", "idle"]  # resumable: it was stopped before its end
    run_id: str | None
    outcome: str | None
    reason: str | None
    next_step: str | None
    started_at: str | None
    ended_at: str | None
    seconds: float | None
    counts: dict[str, int]
    alerts: list[dict[str, Any]]  # These two are as in `run.json`.
    sources: dict[str, dict[str, Any]]
    progress: LiveProgress | None
    workers: list[WorkerStatus]
    runs: int
    tables: dict[str, int]


def status(folder: Folder) -> Status:
    running, run_ids = is_locked(folder), folder.run_ids()
    run_id = _telling_run(folder, run_ids)
    folder.require_runs(*filter(None, [run_id]))
    run = (folder.run_json(run_id) if run_id else None) or {}
    is_sealed = run_id is not None and folder.manifest(run_id).exists()
    published = {} if is_sealed else _unsealed(folder, running)
    # After a start that was stopped in good order, run.json is as new as the state.
    if (live := published.get("run")) and (running or run.get("resumes") != live["resumes"]):
        run = live | _unfinished(running)
        for source in run["sources"].values():
            source.update(outcome=None, reason=None)
    return Status(
        folder=str(folder.root),
        state="running" if running else "idle" if is_sealed else "resumable",
        run_id=run.get("run_id"),
        outcome=run.get("outcome"),
        reason=run.get("reason"),
        next_step=run.get("next_step"),
        started_at=run.get("started_at"),
        ended_at=run.get("ended_at"),
        seconds=run.get("seconds"),
        counts=run.get("counts", {}),
        alerts=run.get("alerts", []),
        sources=run.get("sources", {}),
        progress=published.get("progress") if running else None,
        workers=published.get("workers", []) if running else [],
        runs=len(run_ids),
        tables={name: folder.row_count(name) for name in folder.table_names()},
    )


def _unsealed(folder: Folder, running: bool) -> dict[str, Any]:
    """The run as it last published itself, or as it last committed itself if that was later or it is dead."""
    published: dict[str, Any] = {}
    with suppress(OSError, ValueError):
        published = dict(json.loads(read_changing(folder.progress)))
    if "workers" in published:  # A cluster's state cannot be seen, and it publishes only what it has committed.
        return published
    with snapshot(folder) as db:
        record = Runs(db).latest() if db else None
        if db is None or record is None or record.sealed:
            return {}
        if running and published and published["run"]["seconds"] > round(record.seconds, 3):
            return published
        return published | {"run": summarise(db, record).as_json()}


def _telling_run(folder: Folder, run_ids: list[str]) -> str | None:
    """A sealed claim or migration says nothing about how the collecting stands, nor does a fetch beside a job's run."""
    last_fetch = None
    for run_id in reversed(run_ids):
        job = (folder.run_json(run_id) or {}).get("job")
        if not ((is_passed_over(job) or is_fetch_run(job)) and folder.manifest(run_id).exists()):
            return run_id
        if is_fetch_run(job):
            last_fetch = last_fetch or run_id
    return last_fetch


def _unfinished(running: bool) -> dict[str, str | None]:
    return {
        "outcome": None,
        "ended_at": None,
        "reason": None if running else "its process ended without warning",
        "next_step": None if running else "Run the same command again to resume.",
    }
