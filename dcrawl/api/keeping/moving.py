"""Moving a collection's state from a cluster's database back into its folder."""

from dataclasses import dataclass
from pathlib import Path

from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder, job_or_folder
from dcrawl.api.locking import locked
from dcrawl.api.placement import bring_state_back, drop_leftover
from dcrawl.errors import UsageError
from dcrawl.store.adoption import require_key
from dcrawl.store.manifests import KEY_VARIABLE
from dcrawl.store.state.sqlite import snapshot
from dcrawl.store.state_file.pointer import is_away, moved_to


@dataclass(frozen=True)
class StateMove:
    """What `move_state` did."""

    output: str  # the folder, as it may be shown
    moved: bool  # False if the state was in the folder already
    pending: int  # URLs


@storage_errors()
def move_state(target: Path, output: Path | None = None) -> StateMove:
    """`target` is a job file or an output folder. A stopped run stays as it is, to be resumed."""
    job, root = job_or_folder(target, output)
    require_key(folder := existing_folder(root), "moving its state")
    with snapshot(folder) as db:
        was_away = db is not None and is_away(db.execute)
        if db and (pointer := moved_to(db.execute)) and pointer.needs_another_key(db.execute, folder.key):
            raise UsageError(f"{folder.root} is signed, so moving its state needs the same key in {KEY_VARIABLE}")
    with locked(folder.root, job=job) as store, store.writing():
        bring_state_back(store, job)
        drop_leftover(store, job)
        pending = sum(store.db.count_pending(source.id) for source in store.state.runs.sources().values())
    return StateMove(job.shown(root) if job else str(root), was_away, pending)
