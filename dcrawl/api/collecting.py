"""Running a job, replaying one, and the demo."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.resources import as_file, files
from pathlib import Path
from typing import Any

from dcrawl.api.errors import job_errors, storage_errors
from dcrawl.api.keeping.replaying import replay_job
from dcrawl.api.running import RunObserver, run_job
from dcrawl.audit.summary import Ending, Summary
from dcrawl.errors import UsageError
from dcrawl.job.loading import job_for_urls, load_job, select_sources
from dcrawl.job.model import Job
from dcrawl.job.sources.base import Source
from dcrawl.protocols.urls import starts_with_host
from dcrawl.store.folder import Folder
from dcrawl.store.state.runs import FETCH_SOURCE, SNOWBALL_SOURCE, RunRecord

__all__ = [
    "FinishedReplay",
    "FinishedRun",
    "Job",
    "RunRecord",
    "RunRequest",
    "Summary",
    "demo",
    "job_and_sources",
    "job_or_urls",
    "replay",
    "run",
]

_FILE_ENDINGS = (".yaml", ".yml", ".json", ".txt", ".csv", ".toml")


@dataclass(frozen=True)
class RunRequest:
    """What to run: a job file, or some URLs to crawl with the defaults."""

    target: Path | tuple[str, ...]
    output: Path | None = None  # in place of the job's
    source: str | None = None  # the only one to collect
    restart: bool = False  # drop pending work and start a new pass
    accept: bool = False  # take as real what would be an alert


@dataclass(frozen=True)
class FinishedRun:
    """How a run ended, and where its reports are. The job's secrets are masked in its texts."""

    summary: Summary
    output: str
    reason: str
    warnings: list[tuple[str, str]]  # each after its source's name
    report: str | None  # None if the run broke down before it was written
    blocker_report: str | None

    @classmethod
    def of(cls, job: Job, summary: Summary) -> "FinishedRun":
        folder, mask, has_reports = Folder(job.folder), job.secrets.mask, summary.ending is not Ending.BROKE_DOWN
        blockers = folder.run(summary.run.id) / "blockers.md"
        return cls(
            summary,
            output=job.shown(job.folder),
            reason=mask(summary.reason),
            warnings=[(source, mask(warning)) for source, warning in _warnings(summary)],
            report=job.shown(folder.report) if has_reports else None,
            blocker_report=job.shown(blockers) if has_reports and summary.counts["blocked"] else None,
        )

    def as_json(self) -> dict[str, Any]:
        return {"output": self.output, **self.summary.as_json()}


@dataclass(frozen=True)
class FinishedReplay:
    """A folder that was rebuilt from another's WARC, with a run for each pass."""

    output: Path
    passes: list[Summary]
    left_out: Sequence[str] = ()  # the sources of `dcrawl fetch` and `dcrawl snowball`, where the old folder has them

    @property
    def summary(self) -> Summary:
        """The last pass's, whose outcome is the replay's."""
        return self.passes[-1]

    @property
    def counts(self) -> dict[str, int]:
        return {name: sum(summary.counts[name] for summary in self.passes) for name in self.summary.counts}

    @property
    def warnings(self) -> list[tuple[str, str]]:
        return _warnings(self.summary)

    @property
    def earlier_faults(self) -> list[str]:
        """A job that was mended for today's pages may not fit the older ones, and the last pass does not show that."""
        first, last = dict[tuple[str, str], int](), self.warnings
        for number, summary in enumerate(self.passes[:-1], 1):
            for fault in (*((alert.source, alert.problem) for alert in summary.alerts), *_warnings(summary)):
                first.setdefault(fault, number)
        return [f"In pass {number}, {': '.join(fault)}" for fault, number in first.items() if fault not in last]

    def as_json(self) -> dict[str, Any]:
        own = {"counts": self.counts, "passes": len(self.passes), "left_out": list(self.left_out)}
        return {"output": str(self.output), **self.summary.as_json(), **own}


@storage_errors()
def run(request: RunRequest, observer: RunObserver | None = None) -> FinishedRun:
    """Run or resume it in this process, on the main thread. A signal stops it in good order."""
    job, sources = job_and_sources(request)
    ended = run_job(job, sources, restart=request.restart, accept=request.accept, observer=observer)
    return FinishedRun.of(job, ended.summary)


@storage_errors()
def replay(
    job_file: Path, new: Path, recorded: Path | None = None, observer: RunObserver | None = None
) -> FinishedReplay:
    """Build the folder `new`, offline, from the WARC in `recorded` or else in the job's output."""
    with job_errors():
        job = load_job(job_file, recorded, needs_secrets=False)
    passes = replay_job(job, new, observer)
    had = {name for run in Folder(job.folder).run_jsons() for name in run.get("sources") or ()}
    return FinishedReplay(new, passes, sorted(had & {FETCH_SOURCE, SNOWBALL_SOURCE}))


@storage_errors()
def demo(output: Path, observer: RunObserver | None = None) -> FinishedRun:
    """Serve the demo site on loopback, and collect it."""
    from dcrawl.demo.server import serving

    with (
        serving() as server,
        as_file(files("dcrawl.configs") / "demo.yaml") as job_file,
        _environment(DCRAWL_DEMO_URL=server.origin, no_proxy="127.0.0.1"),  # No proxy could reach this loopback.
    ):
        return run(RunRequest(job_file, output), observer)


def job_or_urls(typed: Sequence[str]) -> Path | tuple[str, ...]:
    """What a person means by these words, as a request's target."""
    paths = [each for each in typed if not _is_url(each)]
    if paths and len(typed) > 1:
        raise UsageError(f'"{paths[0]}" is not a URL; give one job file, or one or more URLs')
    return Path(paths[0]) if paths else tuple(typed)


def job_and_sources(request: RunRequest) -> tuple[Job, list[Source]]:
    target, output = request.target, request.output
    if not target:
        raise UsageError("give one job file, or one or more URLs")
    with job_errors():
        job = load_job(target, output) if isinstance(target, Path) else job_for_urls(target, output)
    return job, select_sources(job, request.source)


def _is_url(typed: str) -> bool:
    """A mistyped file name must not be taken for a host and crawled."""
    if "://" in typed:
        return True
    return starts_with_host(typed) and not typed.lower().endswith(_FILE_ENDINGS) and not Path(typed).is_file()


def _warnings(summary: Summary) -> list[tuple[str, str]]:
    return [(source.name, warning) for source in summary.sources for warning in source.warnings]


@contextmanager
def _environment(**variables: str) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
        os.environ.update(before)
