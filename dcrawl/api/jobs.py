"""Reading a job, checking it, and showing and approving its plan. None of these makes a request."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dcrawl.api.errors import job_errors, storage_errors
from dcrawl.errors import UsageError
from dcrawl.evidence.plans import PlanOutline, SourceOutline, outline_of
from dcrawl.extract.cleaning import clean_line
from dcrawl.job.approval import approve
from dcrawl.job.loading import load_job, require_runnable
from dcrawl.job.model import Job
from dcrawl.job.sources.base import Source
from dcrawl.store.sources import check_folder

__all__ = ["CheckedJob", "CheckedSource", "PlanOutline", "SourceOutline", "approve_plan", "check", "plan"]


@dataclass(frozen=True)
class CheckedSource:
    """What one source of a valid job would do."""

    name: str
    description: str
    delay: float | None  # seconds between requests, if it makes any


@dataclass(frozen=True)
class CheckedJob:
    """A job that is valid and fits its output folder. Its secrets are masked."""

    output: str
    sources: list[CheckedSource]
    has_contact: bool
    keys: dict[str, Any]  # every key of the job, with its value or default
    field_changes: list[str]  # for each source whose stored rows the next run brings into line


@storage_errors()
def check(path: Path) -> CheckedJob:
    """Raises BadJob. It imports the code that the job names."""
    with job_errors():
        job = load_job(path)
        require_runnable(job)
        changes = [f"{each.source.name}: {each.describe()}" for each in check_folder(job)]
        mask = job.secrets.mask
        sources = [CheckedSource(each.name, mask(each.describe()), _delay(job, each)) for each in job.sources]
    return CheckedJob(job.shown(job.folder), sources, bool(job.contact), job.as_json(), changes)


def _delay(job: Job, source: Source) -> float | None:
    return None if source.kind == "files" else job.pace_for(min(source.hosts, default=""), source)[0]


@storage_errors()
def plan(path: Path) -> PlanOutline:
    with job_errors():
        return outline_of(load_job(path, needs_secrets=False))


@storage_errors()
def approve_plan(path: Path, by: str) -> PlanOutline:
    """Record, beside the job file, that someone approves this exact plan."""
    with job_errors():
        job = load_job(path, needs_secrets=False)
    if job.research is None:
        raise UsageError(f"{job.origin} has no `research` block to approve; `dcrawl init research` shows one")
    if not (name := clean_line(by, 200)):
        raise UsageError("--approve needs the name of whoever approves")
    approve(job, name)
    return outline_of(job)
