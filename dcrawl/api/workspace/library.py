"""The jobs and collections under a root. Files are only read, so no secret is needed and no code is imported."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from dcrawl.api.errors import OutsideRoot, job_errors, storage_errors
from dcrawl.api.workspace.hidden_secrets import HiddenSecrets
from dcrawl.api.workspace.root import Root, is_collection
from dcrawl.errors import DcrawlError, UsageError
from dcrawl.job.job_file import parse_job_file, read_job_text
from dcrawl.job.settings import code_in
from dcrawl.paths import locate
from dcrawl.store.folder import Folder

MOST_DEPTH = 4
MOST_FOLDERS = 5000
_LARGEST_JOB = 1_000_000
_JOB_ENDINGS = (".yaml", ".yml", ".json")
_NEVER_ENTERED = ("node_modules", "__pycache__", "site-packages")
_LONGEST_TITLE = 100
_TOP_KEY = re.compile(r"""(?m)^(name|output|sources):[ \t]*["']?([^#"'\r\n]*)""")
_SOURCE_KEY = re.compile(r"\b(kind|preset):")


@dataclass(frozen=True)
class LibraryEntry:
    """A collection, or the place of one whose job has not run yet."""

    name: str  # its path from the root
    folder: Path
    job_file: Path | None  # None if there is none inside the root
    exists: bool
    title: str  # its job's name, or else its folder's
    broken_job: Path | None = None  # the file that would be its job, but for a mistake


class _JobHead(NamedTuple):
    name: str
    output: Path
    is_broken: bool  # It cannot be read as a job, so the other two are only what its lines say.


@storage_errors()
def library(root: Root, *, with_broken_jobs: bool = False) -> list[LibraryEntry]:
    """By name. A job whose output is outside the root, or hidden, is left out."""
    jobs: dict[Path, list[Path]] = {}
    for path in _walk(root):
        if path.is_dir():
            jobs.setdefault(path, [])
        elif (head := _head_of(path)) and (with_broken_jobs or not head.is_broken):
            with suppress(OutsideRoot):
                jobs.setdefault(root.inside(head.output), []).append(path)
    return [_entry(root, folder, *jobs[folder]) for folder in sorted(jobs)]


@storage_errors()
def entry_at(root: Root, name: str) -> LibraryEntry:
    """`name` is the path of a collection or of its job file. Neither need exist."""
    path = root.inside(name)
    if (head := _head_of(path)) and not head.is_broken:
        folder = root.inside(head.output)
        return LibraryEntry(root.name_of(folder), folder, path, is_collection(folder), _title(head.name, folder))
    if (entry := _entry(root, path)).job_file:
        return entry
    return next((each for each in library(root, with_broken_jobs=True) if each.folder == path), entry)


def job_to_edit(root: Root, entry: LibraryEntry) -> Path | None:
    """Its job file, also if a mistake keeps that from being read as a job."""
    recorded = _recorded_job(entry.folder)[1] if entry.exists else None
    usual = (recorded, entry.broken_job, entry.folder.parent / f"{entry.folder.name}.yaml")
    broken = (file for file in usual if file and file.suffix in _JOB_ENDINGS and file in root and file.is_file())
    return entry.job_file or next((root.inside(file) for file in broken if not output_of(file)), None)


def output_of(job_file: Path) -> Path | None:
    """None if it is no job, or if only the environment can tell."""
    head = _head_of(job_file)
    return head.output if head and not head.is_broken else None


@storage_errors()
def code_named_by(job_file: Path) -> list[str]:
    """A line for each of its settings that may load Python code or start a program. Raises BadJob."""
    with job_errors():
        return code_in_text(read_job_text(job_file), job_file)


def secrets_written_in(job_file: Path) -> HiddenSecrets | None:
    with suppress(DcrawlError, OSError):
        return HiddenSecrets(read_job_text(job_file), job_file)
    return None


def code_in_text(text: str, job_file: Path) -> list[str]:
    """Likewise for a text that may not be saved yet. A setting that is a secret is hidden."""
    data = parse_job_file(text, job_file).data
    settings = data.get("settings") if isinstance(data, dict) else None
    named = list(code_in(settings)) if isinstance(settings, dict) else []
    return list(map(HiddenSecrets(text, job_file).mask, named)) if named else []


def _head_of(file: Path) -> _JobHead | None:
    with suppress(DcrawlError, OSError, ValueError, RuntimeError):
        is_job = file.suffix in _JOB_ENDINGS and file.is_file() and file.stat().st_size <= _LARGEST_JOB
        if not is_job or "sources" not in (text := read_job_text(file)):
            return None
        try:
            keys = parse_job_file(text, file).data
        except UsageError:
            keys = None
        is_read = isinstance(keys, dict) and isinstance(keys.get("name"), str) and isinstance(keys.get("sources"), list)
        if not is_read:
            keys = {key: value.strip() for key, value in _TOP_KEY.findall(text)}
            if not (keys.get("name") and "sources" in keys and _SOURCE_KEY.search(text)):
                return None
        written = keys.get("output") or f"out/{keys['name']}"
        if isinstance(written, str) and "${" not in written:
            return _JobHead(keys["name"], locate(written, file.parent), not is_read)
    return None


def _entry(root: Root, folder: Path, *found: Path) -> LibraryEntry:
    try:
        exists = is_collection(folder)
        name, recorded = _recorded_job(folder) if exists else (None, None)
    except OSError:  # Whoever opens it is told the cause.
        exists, name, recorded = True, None, None
    broken = None
    for file in (recorded, *found, folder.parent / f"{folder.name}.yaml"):
        if (
            file
            and file in root
            and (head := _head_of(file))
            and head.output in root
            and head.output.resolve() == folder
        ):
            if not head.is_broken:
                return LibraryEntry(root.name_of(folder), folder, file.resolve(), exists, _title(head.name, folder))
            broken, name = broken or file.resolve(), name or head.name
    return LibraryEntry(root.name_of(folder), folder, None, exists, _title(name, folder), broken)


def _title(name: Any, folder: Path) -> str:
    """It must be fit to type, since that confirms deleting."""
    is_plain = isinstance(name, str) and name.isprintable() and 0 < len(name.strip()) <= _LONGEST_TITLE
    return str(name).strip() if is_plain else folder.name


def _recorded_job(path: Path) -> tuple[Any, Path | None]:
    """The name and the file of the job that last ran."""
    folder, name = Folder(path), None
    runs = (folder.run_json(run_id) or {} for run_id in reversed(folder.run_folders()))
    job: Any = next((run.get("job") for run in runs if run.get("sources")), None)
    with suppress(LookupError, TypeError):  # The file may be damaged.
        name = job["name"]
        return name, Path(path, job["origin"]["file"])
    return name, None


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
