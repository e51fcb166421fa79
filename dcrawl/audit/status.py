"""Where a collection stands, whether or not a run is going."""

import json
from contextlib import suppress
from typing import Any

from dcrawl.audit.claims import is_claim_run
from dcrawl.audit.summary import summarise
from dcrawl.store.files import read_changing
from dcrawl.store.folder import Folder, count_rows
from dcrawl.store.lock import is_locked
from dcrawl.store.state.runs import Runs
from dcrawl.store.state.sqlite import snapshot


def status(folder: Folder) -> dict[str, Any]:
    """`state` is `running`, `resumable` (stopped before its end) or `idle`. Counts are as of the last checkpoint."""
    running, run_ids = is_locked(folder), folder.run_ids()
    run_id = next((each for each in reversed(run_ids) if not _is_sealed_claim(folder, each)), None)
    run = (folder.run_json(run_id) if run_id else None) or {}
    is_sealed = run_id is not None and folder.manifest(run_id).exists()
    progress = {} if is_sealed else _progress(folder)
    # After a start that was stopped in good order, run.json is as new as the state.
    if (live := progress.get("run")) and (running or run.get("resumes") != live["resumes"]):
        run = live | _unfinished(running)
        for source in run["sources"].values():
            source.update(outcome=None, reason=None)
    return {
        "folder": str(folder.root),
        "state": "running" if running else "idle" if is_sealed else "resumable",
        **{
            key: run.get(key)
            for key in ("run_id", "outcome", "reason", "next_step", "started_at", "ended_at", "seconds")
        },
        "counts": run.get("counts", {}),
        "sources": run.get("sources", {}),
        "workers": progress.get("workers", []) if running else [],
        "runs": len(run_ids),
        "tables": {name: count_rows(folder.parts(name)) for name in folder.table_names()},
    }


def _progress(folder: Folder) -> dict[str, Any]:
    """Of the unsealed run: as a cluster's driver last wrote it down, or else from the state."""
    with suppress(OSError, ValueError):
        return dict(json.loads(read_changing(folder.progress)))
    with snapshot(folder) as db:
        record = Runs(db).latest() if db else None
        return {"run": summarise(db, record).as_json()} if db and record and not record.sealed else {}


def _is_sealed_claim(folder: Folder, run_id: str) -> bool:
    """Such a run says nothing about how the collecting stands."""
    return is_claim_run((folder.run_json(run_id) or {}).get("job")) and folder.manifest(run_id).exists()


def _unfinished(running: bool) -> dict[str, str | None]:
    return {
        "outcome": None,
        "ended_at": None,
        "reason": None if running else "its process ended without warning",
        "next_step": None if running else "Run the same command again to resume.",
    }
