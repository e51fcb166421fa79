"""Following the references and citations of chosen works, as a run of their job."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dcrawl.api.collecting import FinishedRun
from dcrawl.api.errors import job_errors, storage_errors
from dcrawl.api.running import RunObserver, run_job
from dcrawl.api.workspace.root import is_collection
from dcrawl.audit.summary import pending_in
from dcrawl.enums import RunOutcome
from dcrawl.errors import UsageError
from dcrawl.job.approval import require_approval
from dcrawl.job.loading import load_job
from dcrawl.literature.references.values import identifiers_in
from dcrawl.literature.screening.standing import included_works
from dcrawl.literature.snowball.source import EDGES, with_snowball
from dcrawl.literature.works.model import Works
from dcrawl.literature.works.reading import read_works
from dcrawl.store.folder import Folder
from dcrawl.store.state.runs import SNOWBALL_SOURCE, Runs
from dcrawl.store.state.sqlite import snapshot
from dcrawl.tables import records_name

MAX_DEPTH = 5


@dataclass(frozen=True)
class SnowballRequest:
    """Where to start, how far to go, and how much to take in one run."""

    job: Path
    works: Sequence[str] = ()  # by id, DOI or another identifier; with none, those that are included so far
    depth: int = 1
    direction: str = "both"  # or `references`, or `citations`
    max_records: int = 1000  # works that no snowball has stored before
    restart: bool = False
    output: Path | None = None


@dataclass(frozen=True)
class FinishedSnowball:
    """How its run ended, and what that added."""

    run: FinishedRun
    chosen: int
    unidentified: list[str]  # the included works that OpenAlex cannot be asked for, each as its id and title
    new_records: int
    new_edges: int

    @property
    def outcome(self) -> RunOutcome:
        outcome = self.run.summary.outcome
        return RunOutcome.PARTIAL if self.unidentified and outcome is RunOutcome.COMPLETE else outcome

    def as_json(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("outcome", "chosen", "unidentified", "new_records", "new_edges")}
        return self.run.as_json() | own


@storage_errors()
def snowball(request: SnowballRequest, observer: RunObserver | None = None) -> FinishedSnowball:
    """Run or resume it in this process, on the main thread. It also goes on with what an earlier one left pending."""
    from dcrawl.literature.snowball.spider import Direction, Snowball, SnowballSpider

    if not 1 <= request.depth <= MAX_DEPTH or request.max_records < 1:
        raise UsageError(f"--depth must be 1 to {MAX_DEPTH}, and --max-records at least 1")
    if request.job.is_dir():
        raise UsageError(f"{request.job} is a folder; give its job file, which says how OpenAlex is to be asked")
    with job_errors():
        own = load_job(request.job, request.output)
        job, source = with_snowball(own, request.max_records)
    require_approval(own)
    folder = Folder(job.folder)
    chosen, unidentified = _named(folder, request.works) if request.works else _included(folder)
    if not chosen and (request.restart or not _has_pending(folder)):
        cause = "none of the included works has a DOI or PMID" if unidentified else "no work is included yet"
        raise UsageError(f"{cause}; name some by id or DOI, or include some with `dcrawl screen`")
    directions = tuple(each for each in Direction if request.direction in (each, "both"))
    spider = type("Chosen", (SnowballSpider,), {"snowball": Snowball(chosen, request.depth, directions)})
    summary = run_job(job, [source], restart=request.restart, observer=observer, spider=spider).summary
    added = (_new_rows(Folder(job.folder), name, summary.run.id) for name in (SNOWBALL_SOURCE, EDGES))
    return FinishedSnowball(FinishedRun.of(job, summary), len(chosen), unidentified, *added)


def _named(folder: Folder, names: Sequence[str]) -> tuple[list[str], list[str]]:
    """An identifier need not be that of a work in the collection."""
    works, chosen = read_works(folder) if is_collection(folder.root) else Works([], []), []
    for name in map(str.strip, names):
        work = works.find(name)
        stated = {} if re.fullmatch(r"[wm][0-9a-f]{12}", name) else identifiers_in([name, f"openalex.org/{name}"])
        if not (asked := _as_asked(work.identifiers if work else stated)):
            work = works.named(name)
            raise UsageError(f"{work.id} has no DOI, PMID or OpenAlex id, so OpenAlex cannot be asked for it")
        chosen.append(asked)
    return list(dict.fromkeys(chosen)), []


def _included(folder: Folder) -> tuple[list[str], list[str]]:
    works = included_works(folder, "abstract") if is_collection(folder.root) else []
    asked = {work: _as_asked(work.identifiers) for work in works}
    unidentified = [f"{work.id} {work.title or ''}".strip() for work, name in asked.items() if not name]
    return list(dict.fromkeys(filter(None, asked.values()))), unidentified


def _as_asked(identifiers: dict[str, str]) -> str | None:
    if "openalex" in identifiers:
        return identifiers["openalex"]
    if "arxiv" in identifiers:
        identifiers = {"doi": f"10.48550/arxiv.{identifiers['arxiv']}"} | identifiers
    return next(
        (f"{scheme}:{identifiers[scheme]}" for scheme in ("doi", "pmid", "pmcid") if scheme in identifiers), None
    )


def _has_pending(folder: Folder) -> bool:
    with snapshot(folder) as db:
        source = Runs(db).sources().get(SNOWBALL_SOURCE) if db else None
        return bool(db and source and pending_in(db, source))


def _new_rows(folder: Folder, source: str, run_id: str) -> int:
    return sum(row["change"] == "new" for row in folder.rows(records_name(source), ["change"], run_id))
