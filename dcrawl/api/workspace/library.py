"""The jobs and collections under a root. Files are only read, so no secret is needed and no code is imported."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dcrawl.api.errors import job_errors, storage_errors
from dcrawl.api.workspace.hidden_secrets import HiddenSecrets
from dcrawl.api.workspace.root import Root, is_collection
from dcrawl.errors import DcrawlError
from dcrawl.job.job_file import parse_job_file, read_job_file, read_job_text
from dcrawl.job.settings import code_in
from dcrawl.paths import locate
from dcrawl.store.folder import Folder

MOST_DEPTH = 4
MOST_FOLDERS = 5000
_LARGEST_JOB = 1_000_000
_JOB_ENDINGS = (".yaml", ".yml", ".json")
_NEVER_ENTERED = ("node_modules", "__pycache__", "site-packages")


@dataclass(frozen=True)
class LibraryEntry:
    """A collection, or the place of one whose job has not run yet."""

    name: str  # its path from the root
    folder: Path
    job_file: Path | None  # None if there is none inside the root
    exists: bool


@storage_errors()
def library(root: Root) -> list[LibraryEntry]:
    """By name. A job whose output is outside the root is left out."""
    jobs: dict[Path, Path] = {}
    folders = set[Path]()
    for path in _walk(root):
        if path.is_dir():
            folders.add(path)
        elif (output := output_of(path)) and output in root:
            jobs.setdefault(output.resolve(), path)
    return [_entry(root, folder, jobs.get(folder)) for folder in sorted(folders | jobs.keys())]


@storage_errors()
def entry_at(root: Root, name: str) -> LibraryEntry:
    """`name` is the path of a collection or of its job file. Neither need exist."""
    path = root.inside(name)
    if path.is_file() and (output := output_of(path)):
        folder = root.inside(output)
        return LibraryEntry(root.name_of(folder), folder, path, is_collection(folder))
    if (entry := _entry(root, path, None)).job_file:
        return entry
    return next((each for each in library(root) if each.folder == path), entry)


def job_to_edit(root: Root, entry: LibraryEntry) -> Path | None:
    """Its job file, also if a mistake keeps that from being read as a job."""
    usual = (entry.exists and _recorded_job_file(entry.folder), entry.folder.parent / f"{entry.folder.name}.yaml")
    broken = (file for file in usual if file and file.suffix in _JOB_ENDINGS and file in root and file.is_file())
    return entry.job_file or next((root.inside(file) for file in broken if not output_of(file)), None)


def output_of(job_file: Path) -> Path | None:
    """None if it is no job, or if only the environment can tell."""
    with suppress(DcrawlError, OSError, ValueError, RuntimeError):
        is_job = job_file.suffix in _JOB_ENDINGS and job_file.is_file() and job_file.stat().st_size <= _LARGEST_JOB
        data = read_job_file(job_file).data if is_job and "sources" in read_job_text(job_file) else None
        if isinstance(data, dict) and isinstance(data.get("name"), str) and isinstance(data.get("sources"), list):
            written = data.get("output") or f"out/{data['name']}"
            return locate(written, job_file.parent) if isinstance(written, str) and "${" not in written else None
    return None


@storage_errors()
def code_named_by(job_file: Path) -> list[str]:
    """A line for each of its settings that may load Python code or start a program. Raises BadJob."""
    with job_errors():
        return code_in_text(read_job_text(job_file), job_file)


def code_in_text(text: str, job_file: Path) -> list[str]:
    """Likewise for a text that may not be saved yet. A setting that is a secret is hidden."""
    data = parse_job_file(text, job_file).data
    settings = data.get("settings") if isinstance(data, dict) else None
    named = list(code_in(settings)) if isinstance(settings, dict) else []
    return list(map(HiddenSecrets(text, job_file).mask, named)) if named else []


def _entry(root: Root, folder: Path, found: Path | None) -> LibraryEntry:
    exists = is_collection(folder)
    for file in (_recorded_job_file(folder) if exists else None, found, folder.parent / f"{folder.name}.yaml"):
        if file and file in root and (output := output_of(file)) and output in root and output.resolve() == folder:
            return LibraryEntry(root.name_of(folder), folder, file.resolve(), exists)
    return LibraryEntry(root.name_of(folder), folder, None, exists)


def _recorded_job_file(path: Path) -> Path | None:
    folder = Folder(path)
    runs = (folder.run_json(run_id) or {} for run_id in reversed(folder.run_folders()))
    job: Any = next((run.get("job") for run in runs if run.get("sources")), None)
    with suppress(LookupError, TypeError):  # The file may be damaged.
        return Path(path, job["origin"]["file"])
    return None


def _walk(root: Root) -> Iterator[Path]:
    """The collections, and the files that may be jobs, nearest first. No link is followed."""
    waiting = [(root.path, 0)]
    for folder, depth in waiting:
        with suppress(OSError):
            if is_collection(folder):
                yield folder
                continue
            with os.scandir(folder) as entries:
                visible = sorted((each for each in entries if each.name[0] != "."), key=lambda each: each.name)
            for each in visible:
                if each.is_file(follow_symlinks=False) and each.name.endswith(_JOB_ENDINGS):
                    yield Path(each.path)
                elif each.is_dir(follow_symlinks=False) and each.name not in _NEVER_ENTERED:
                    waiting += [(Path(each.path), depth + 1)] * (depth < MOST_DEPTH and len(waiting) < MOST_FOLDERS)
