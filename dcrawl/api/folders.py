"""Finding the output folder that an operation is given."""

from pathlib import Path
from typing import TYPE_CHECKING

from dcrawl.api.errors import NotACollection, job_errors
from dcrawl.errors import UsageError
from dcrawl.paths import is_remote
from dcrawl.store.folder import Folder
from dcrawl.wording import plural

if TYPE_CHECKING:
    from dcrawl.job.model import Job


def existing_folder(root: Path) -> Folder:
    try:
        return Folder.existing(root)
    except UsageError as error:
        raise NotACollection(str(error)) from None


def job_or_folder(target: Path, output: Path | None) -> tuple["Job | None", Path]:
    """The job, if `target` is one and not an output folder; and the folder."""
    from dcrawl.job.loading import load_job

    with job_errors():
        job = None if is_remote(target) or target.is_dir() else load_job(target, output, needs_secrets=False)
    return job, job.folder if job else target


def unsealed_decisions(folder: Folder) -> str | None:
    """A remark on those that the workspace has saved, and that no table has yet."""
    try:
        count = len({*folder.unsealed_decisions.read_bytes().split(b"\n")[:-1]})
    except OSError:  # A reader may have no right to the state.
        return None
    waiting = plural(count, "screening decision that waits", "screening decisions that wait")
    return f"{waiting} for `dcrawl screen {folder.root} seal`" if count else None


def unsealed_run(folder: Folder) -> str | None:
    """The run that is going or was stopped, some of whose rows may not be published yet."""
    return next((run_id for run_id in folder.run_ids()[-1:] if not folder.manifest(run_id).exists()), None)
