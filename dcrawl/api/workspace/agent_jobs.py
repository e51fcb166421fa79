"""Saving, trying and running jobs for an agent. Each is judged when it is saved, and again when it runs."""

import json
import textwrap
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from dcrawl.api.errors import BadJob, job_errors, storage_errors
from dcrawl.api.run_process import call_in_process
from dcrawl.api.workspace import background
from dcrawl.api.workspace.job_policy import confined_job
from dcrawl.api.workspace.library import LibraryEntry, library, output_of
from dcrawl.api.workspace.permissions import Permissions
from dcrawl.api.workspace.root import Root, in_turn, is_collection
from dcrawl.crawl.shared_clocks import SharedClocks
from dcrawl.errors import FolderHeld, UsageError
from dcrawl.evidence.plans import PlanOutline, outline_of, plan_of
from dcrawl.job.approval import require_approval
from dcrawl.job.job_file import parse_job_file, read_job_file, read_job_text, tidied
from dcrawl.job.loading import name_for, select_sources
from dcrawl.job.model import Job
from dcrawl.paths import notes_on
from dcrawl.store.files import replacing
from dcrawl.store.folder import Folder
from dcrawl.store.lock import is_locked
from dcrawl.store.sources import check_folder

if TYPE_CHECKING:
    from dcrawl.api.trying import TriedJob

MARK = "# Written by an agent. Delete this line to keep agents from replacing the file."
MOST_RUNS = 4
_LONGEST_JOB = 200_000
_REQUIREMENTS = ("require_approval", "require_review")
_TRUE = ("true", "yes", "on", "1", "t", "y")


@dataclass(frozen=True)
class SavedJob:
    """A collection's job file."""

    file: Path
    text: str
    outline: PlanOutline


@dataclass(frozen=True)
class AgentJobs:
    """The jobs under a root, as far as an agent may use them."""

    root: Root
    permissions: Permissions

    def require_place(self, entry: LibraryEntry) -> None:
        """A new collection must not be mixed with another, or with the user's files."""
        above = (folder for folder in entry.folder.parents if folder in self.root)
        if holder := next(filter(is_collection, above), None):
            raise UsageError(f'"{entry.name}" would be inside the collection "{self.root.name_of(holder)}"; use that')
        if entry.exists or entry.job_file or (entry.folder / "state/lock").exists():
            return
        is_taken = entry.folder.exists() and (entry.folder.is_file() or any(entry.folder.iterdir()))
        if is_taken or entry.folder == self.root.path or entry.folder.suffix in (".yaml", ".yml", ".json", ".approval"):
            raise UsageError(f'"{entry.name}" is no collection and cannot become one; choose a new, plain name')

    @storage_errors()
    def read(self, entry: LibraryEntry) -> SavedJob:
        job = self._load(entry)
        return SavedJob(Path(job.origin), read_job_text(Path(job.origin)), outline_of(job))

    @storage_errors()
    def save(self, entry: LibraryEntry, text: str) -> SavedJob:
        """`name`, `output` and an empty `sources` are added where they lack. A job that is refused is not written."""
        self.require_place(entry)
        elsewhere = entry.exists and not entry.job_file and plan_of(Folder(entry.folder)).job_file
        if elsewhere or entry.folder == self.root.path:
            raise UsageError(f'the job of "{entry.name}" is out of this server\'s reach; only the user can edit it')
        file = entry.job_file or self.root.inside(entry.folder.with_name(f"{entry.folder.name}.yaml"))
        if file.exists() and not (entry.job_file and MARK in read_job_text(file)):
            raise UsageError(f"{file} is the user's own file; ask them to edit it, or use another collection")
        if is_locked(Folder(entry.folder)):
            raise FolderHeld(f'a run of "{entry.name}" is going; wait for it to end, or stop it')
        name = self._recorded_name(entry)
        with job_errors():
            text = self._completed(text, file, entry, name)
            job = confined_job(parse_job_file(text, file), file, self.root, self.permissions)
            if job.folder.resolve() != entry.folder or job.name != (name or job.name):
                raise UsageError(f'{file}: "output" and "name" must be those of "{entry.name}"; leave them out')
            self._keep_requirements(entry, job)
            check_folder(job)
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file, file.parent) as saved:
            saved.write(text.encode(errors="replace"))
        return SavedJob(file, text, outline_of(job))

    @storage_errors()
    def try_job(self, entry: LibraryEntry, source: str | None, rows: int) -> "TriedJob":
        """In a process of its own."""
        self._runnable(entry, source)
        with in_turn(self.root.path, SharedClocks.REQUESTS):
            return call_in_process(partial(self._try_here, entry, source, rows), self.permissions.environment())

    @storage_errors()
    def start(self, entry: LibraryEntry, source: str | None = None, *, restart: bool = False) -> None:
        """Run or resume it in the background. Runs do not share their delays, so no two may name one site."""
        job = self._runnable(entry, source)
        sites = set[str]().union(*(each.sites | each.archive_sites for each in select_sources(job, source)))
        with in_turn(self.root.path, "runs"):
            going = [each for each in library(self.root) if (run := background.poll(each.folder)) and run.is_going]
            for other in (each for each in going if each.folder != entry.folder):
                theirs = file.read_text().split() if (file := notes_on(other.folder) / "sites").exists() else []
                if shared := sorted(sites.intersection(theirs)):
                    raise FolderHeld(f'the run of "{other.name}" is asking {shared[0]} too; wait for it, or stop it')
            if len(going) >= MOST_RUNS:
                raise FolderHeld(f"{MOST_RUNS} runs are going, which is the most; wait for one to end")
            operation = partial(self._run_here, entry, source, restart)
            background.start_in_background(entry.folder, operation, self.permissions.environment())
            (notes_on(entry.folder) / "sites").write_text("\n".join(sites))

    def _load(self, entry: LibraryEntry) -> Job:
        if entry.job_file is None:
            raise UsageError(f'"{entry.name}" has no job file inside {self.root.path}; write one with `plan`')
        with job_errors():
            document = read_job_file(entry.job_file)
        return confined_job(document, entry.job_file, self.root, self.permissions)

    def _runnable(self, entry: LibraryEntry, source: str | None) -> Job:
        self.require_place(entry)
        job = self._load(entry)
        require_approval(job)
        with job_errors():
            select_sources(job, source)
            self._keep_requirements(entry, job)
            check_folder(job)
        return job

    def _try_here(self, entry: LibraryEntry, source: str | None, rows: int) -> "TriedJob":
        from dcrawl.api.trying import try_loaded_job

        return try_loaded_job(self._runnable(entry, source), source, rows, clocks=SharedClocks(self.root.path))

    def _run_here(self, entry: LibraryEntry, source: str | None, restart: bool) -> None:
        from dcrawl.api.running import run_job

        job, clocks = self._runnable(entry, source), SharedClocks(self.root.path)
        with storage_errors():
            run_job(job, select_sources(job, source), restart=restart, crawl=clocks.crawl)
            with in_turn(self.root.path, SharedClocks.REQUESTS):
                clocks.take(Folder(job.folder))

    def _completed(self, text: str, file: Path, entry: LibraryEntry, name: str | None) -> str:
        """What is added goes last, so that a mistake's line is that of the agent's own text."""
        if len(text) > _LONGEST_JOB:
            raise UsageError(f"a job may have at most {_LONGEST_JOB:,} characters")
        text = textwrap.dedent(tidied(text)).replace(MARK, "").rstrip()
        data = parse_job_file(text, file).data
        if not isinstance(data, dict):
            raise UsageError("a job is a YAML map with `research`, `sources` or both")
        if text.lstrip().startswith("{"):
            try:
                text = yaml.safe_dump(json.loads(text), sort_keys=False, allow_unicode=True).rstrip()
            except ValueError:
                raise UsageError("write the job as JSON, or as YAML with each top key on a line of its own") from None
        output = Path(*[".."] * len(file.parent.relative_to(self.root.path).parts), entry.name)
        usual: dict[str, Any] = {
            "name": name or name_for(entry.folder.name),
            "output": entry.folder.name if entry.folder.parent == file.parent else str(output),
            "sources": [],
        }
        usual |= {"contact": self.permissions.contact} if self.permissions.contact else {}
        usual |= {"politeness": {"delay": self.permissions.delay}} if self.permissions.delay is not None else {}
        added = {key: value for key, value in usual.items() if key not in data}
        return f"{text}\n{yaml.safe_dump(added, sort_keys=False, allow_unicode=True) if added else ''}{MARK}\n"

    def _recorded_name(self, entry: LibraryEntry) -> str | None:
        """A folder knows its job file by the job's name."""
        folder = Folder(entry.folder)
        jobs = ((folder.run_json(run_id) or {}).get("job") for run_id in reversed(folder.run_folders()))
        return next((str(job["name"]) for job in jobs if job), None)

    def _keep_requirements(self, entry: LibraryEntry, job: Job) -> None:
        """Of the plan that holds for the folder, and of the file that is to be replaced."""
        earlier = [plan_of(Folder(entry.folder)).research] if entry.exists else []
        required = {key for each in earlier if each for key in _REQUIREMENTS if getattr(each, key, False)}
        if entry.job_file and output_of(entry.job_file):
            research = read_job_file(entry.job_file).data.get("research")
            stated = research if isinstance(research, dict) else {}
            required |= {key for key in _REQUIREMENTS if str(stated.get(key)).lower() in _TRUE}
        for key in sorted(required):
            if not getattr(job.research, key, False):
                raise BadJob(f'the plan of "{entry.name}" has `{key}: true`, which only the user may take away')
