"""Running and deleting the user's own collections, for a server."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from dcrawl.api.errors import OutsideRoot, storage_errors
from dcrawl.api.placement import discard_state
from dcrawl.api.workspace import background
from dcrawl.api.workspace.library import LibraryEntry, entry_at
from dcrawl.api.workspace.root import Root
from dcrawl.errors import DcrawlError, UsageError
from dcrawl.evidence.search.cache import drop_index
from dcrawl.job.loading import job_for_urls
from dcrawl.store.folder import Folder
from dcrawl.store.removal import remove_collection

DEMO = "out/demo"


def can_run(entry: LibraryEntry) -> bool:
    return _operation_for(entry) is not None


@storage_errors()
def start(entry: LibraryEntry, *, restart: bool = False, accept: bool = False) -> None:
    """Run or resume it in the background. The caller has told the user of any code that its job names."""
    if (operation := _operation_for(entry)) is None:
        raise UsageError(f'no job file in this workspace writes to "{entry.name}"; run it where its job is')
    background.start_in_background(entry.folder, partial(operation, restart, accept))


@storage_errors()
def start_demo(root: Root) -> LibraryEntry:
    entry = entry_at(root, DEMO)
    if entry.job_file or (entry.exists and not _is_demo(_last_job(entry.folder))):
        raise UsageError(f"the demo writes to {DEMO}, where there is another collection")
    background.start_in_background(entry.folder, partial(_demo, entry.folder, False, False))
    return entry


@storage_errors()
def delete(root: Root, name: str) -> None:
    """Its job, its reports beside it, and whatever else was put into its folder are kept. Raises FolderHeld."""
    entry = entry_at(root, name)
    if entry.name != name:
        raise OutsideRoot(f'"{name}" only leads to the collection "{entry.name}"; delete it by that name')
    if not entry.exists:
        raise UsageError(f'"{name}" has no data to delete')
    with background.forgetting(entry.folder):
        drop_index(folder := Folder(entry.folder))
        discard_state(folder)
        remove_collection(folder)
    root.path.mkdir(exist_ok=True)  # It may have been the collection.


def _operation_for(entry: LibraryEntry) -> Callable[[bool, bool], object] | None:
    if entry.job_file:
        return partial(_run, entry.job_file, None)
    job = _last_job(entry.folder)
    if _is_demo(job):
        return partial(_demo, entry.folder)
    urls = _typed_urls(job)
    return partial(_run, urls, entry.folder) if urls else None


def _last_job(path: Path) -> dict[str, Any]:
    folder = Folder(path)
    runs = (folder.run_json(run_id) or {} for run_id in reversed(folder.run_folders()))
    job = next((run.get("job") for run in runs if run.get("sources")), None)
    return job if isinstance(job, dict) else {}


def _is_demo(job: dict[str, Any]) -> bool:
    return job.get("name") == "demo" and str((job.get("origin") or {}).get("file")).endswith("configs/demo.yaml")


def _typed_urls(job: dict[str, Any]) -> tuple[str, ...]:
    """Those of `dcrawl run URL`, if that very command makes this job."""
    with suppress(DcrawlError, LookupError, TypeError, AttributeError):
        urls = tuple(job["sources"][0]["urls"])
        if all(job.get(key) == value for key, value in job_for_urls(urls).as_json().items() if key != "output"):
            return urls
    return ()


def _run(target: Path | tuple[str, ...], output: Path | None, restart: bool, accept: bool) -> None:
    from dcrawl.api import collecting  # Only the run's process needs the crawler.

    collecting.run(collecting.RunRequest(target, output, restart=restart, accept=accept))


def _demo(output: Path, restart: bool, accept: bool) -> None:
    from dcrawl.api import collecting

    collecting.demo(output)
