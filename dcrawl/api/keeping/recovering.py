"""Mending a damaged collection."""

from pathlib import Path

from dcrawl.api.errors import job_errors, storage_errors
from dcrawl.api.folders import existing_folder
from dcrawl.api.locking import locked
from dcrawl.evidence.search.cache import drop_index
from dcrawl.job.loading import load_job
from dcrawl.paths import is_remote
from dcrawl.recovery.holding import mend
from dcrawl.recovery.report import Loss, Mended, Recovery
from dcrawl.recovery.sealing import report_of
from dcrawl.store.folder import Folder

__all__ = ["Loss", "Mended", "Recovery", "recover"]


@storage_errors()
def recover(target: Path, output: Path | None = None) -> tuple[str, Recovery]:
    """`target` is a job file or an output folder. Returns the folder as it may be shown, and what was done to it."""
    with job_errors():
        is_folder = is_remote(target) or target.is_dir()
        job = None if is_folder else load_job(target, output, needs_secrets=False)
    root = job.folder if job else target
    folder = Folder(root) if Folder(root).runs_with_data() else existing_folder(root)
    report = Recovery()
    if run_ids := mend(folder, job):
        with locked(root):
            drop_index(folder)
        for run_id in run_ids:
            report.extend(report_of(folder, run_id))
    return job.shown(root) if job else str(root), report
