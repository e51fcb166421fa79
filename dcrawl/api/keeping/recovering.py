"""Mending a damaged collection."""

from functools import partial
from pathlib import Path

from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder, job_or_folder
from dcrawl.api.locking import locked
from dcrawl.api.placement import state_reach
from dcrawl.evidence.search.cache import drop_index
from dcrawl.recovery.holding import mend
from dcrawl.recovery.report import Loss, Mended, Recovery
from dcrawl.recovery.sealing import report_of
from dcrawl.store.folder import Folder
from dcrawl.store.state.sqlite import snapshot
from dcrawl.store.state_file.pointer import read_pointer, remove_pointer

__all__ = ["Loss", "Mended", "Recovery", "recover"]


@storage_errors()
def recover(target: Path, output: Path | None = None, *, without_database: bool = False) -> tuple[str, Recovery]:
    """`target` is a job file or an output folder. Returns the folder as it may be shown, and what was done to it.

    `without_database` takes a cluster's database for lost, and does not ask it.
    """
    job, root = job_or_folder(target, output)
    folder = Folder(root) if Folder(root).runs_with_data() else existing_folder(root)
    report = Recovery()
    if run_ids := mend(folder, job, None if without_database else partial(state_reach, folder, job)):
        with locked(root, job=job):
            drop_index(folder)
        for run_id in run_ids:
            report.extend(report_of(folder, run_id))
    if without_database:
        _forget_leftover(folder)
    return job.shown(root) if job else str(root), report


def _forget_leftover(folder: Folder) -> None:
    """A stopped move's schema, which a redaction would otherwise wait to drop."""
    with snapshot(folder) as db:
        if not (pointer := db and read_pointer(db.execute)) or pointer.is_there:
            return
    with locked(folder.root) as store, store.writing():
        remove_pointer(store.own.execute)
        store.own.commit()
