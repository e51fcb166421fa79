"""A job's plan, as it is shown for approval, and the plan that holds for a folder."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, TypedDict, cast

from pydantic import ValidationError

from dcrawl.job.approval import Approval, approval_of, last_approval, not_approved, plan_digest, written_digest
from dcrawl.job.errors import explain, refuse
from dcrawl.job.job_file import read_job_file
from dcrawl.job.model import Job
from dcrawl.job.research import Research
from dcrawl.job.sources.base import Source
from dcrawl.job.sources.site import SiteSource
from dcrawl.protocols.nested import map_text
from dcrawl.store.folder import Folder

_MOST_FOR_A_POST = 8  # requests: two to an archive's index, and six for its captures
_REPLY_SECONDS = 0.3  # what a request is taken to cost where the delay is shorter


@dataclass(frozen=True)
class Plan:
    """The research questions that hold for a folder, and their approval."""

    research: Research | None
    approval: Approval | None = None
    job_file: Path | None = None

    @property
    def lacks_approval(self) -> bool:
        return bool(self.research and self.research.require_approval and not self.approval)

    def require_approval(self) -> None:
        if self.lacks_approval:
            raise not_approved(self.job_file or Path("JOB"))


class SubQuestionOutline(TypedDict):
    """A sub-question, with its defaults filled in."""

    id: str
    question: str
    criteria: list[str]
    depends_on: list[str]
    min_sources: int


class ResearchOutline(TypedDict):
    """A job's `research` block."""

    question: str
    constraints: list[str]
    sub_questions: list[SubQuestionOutline]
    require_approval: bool
    profile: Literal["compact", "standard", "extended"]
    require_review: bool
    revisions: int


class SourceOutline(TypedDict):
    """Where one source would go, and how far."""

    name: str
    kind: str
    hosts: dict[str, float]  # each with its delay
    other_hosts: bool  # whether its links or inputs may lead to any
    paths: list[str]  # of the local files that it reads
    robots: str
    limits: dict[str, int]
    requests: int | None  # None if nothing bounds them
    seconds: float | None


class PlanOutline(TypedDict):
    """All that someone should see before approving a job."""

    name: str
    research: ResearchOutline | None
    sources: list[SourceOutline]
    hosts: list[str]
    max_seconds: float | None
    allow_private: bool
    estimated_seconds: float | None
    digest: str
    status: Literal["approved", "void", "not approved"]
    approval: dict[str, str] | None


def collecting_runs(folder: Folder) -> Iterator[dict[str, Any]]:
    """The run.json of each run that had sources, newest first. Each is read only when it is asked for."""
    folder.require_runs()  # Else an earlier plan could pass for the present one.
    return (run for run in map(folder.needed_run_json, reversed(folder.run_ids())) if run.get("sources"))


def plan_of(folder: Folder) -> Plan:
    """That of the job file, while it is where the last run found it or is FOLDER.yaml; else the one that was recorded.

    The file is only read, never loaded as a job: that would need its secrets, and import the code that it names.
    """
    job: dict[str, Any] = next((run["job"] for run in collecting_runs(folder)), {})
    origin = job.get("origin") or {}
    recorded = Research.model_validate(job["research"]) if job.get("research") else None
    approval = Approval.model_validate(origin["approval"]) if origin.get("approval") else None
    file = (Path() if folder.is_remote else folder.root.resolve()) / (origin.get("file") or "")
    if not (file.is_file() or folder.is_remote):  # A plan may be written after the first pages were collected.
        file = Path(f"{folder.root.resolve()}.yaml")
    if not (job and file.is_file()):
        return Plan(recorded, approval)
    document = read_job_file(file := file.parent.resolve() / file.name)
    data, digest, latest = document.data, written_digest(document.data), last_approval(file)
    if not isinstance(data, dict) or (data.get("name") != job["name"] and "${" not in str(data.get("name"))):
        return Plan(recorded, approval)  # Another job has taken the file's place.
    latest = latest if latest and latest.written == digest else None
    if digest == origin.get("written"):
        return Plan(recorded, latest or approval, file)
    try:
        keys = map_text(lambda text: text.replace("$${", "${"), data.get("research"))
        return Plan(Research.model_validate(keys) if keys else None, latest, file)
    except ValidationError as error:
        errors: list[Any] = [{**each, "loc": ("research", *each["loc"])} for each in error.errors()]
        raise refuse(document, explain(data, errors)) from None


def outline_of(job: Job) -> PlanOutline:
    sources = [_source_outline(job, source) for source in job.sources]
    seconds = [source["seconds"] for source in sources]
    estimate = None if None in seconds else sum(each for each in seconds if each is not None)
    if job.limits.max_seconds:
        estimate = min(job.limits.max_seconds, job.limits.max_seconds if estimate is None else estimate)
    approval, research = approval_of(job), job.research
    is_void = research and last_approval(Path(job.origin))
    return {
        "name": job.name,
        "research": research_outline(research) if research else None,
        "sources": sources,
        "hosts": sorted({host for source in sources for host in source["hosts"]}),
        "max_seconds": job.limits.max_seconds,
        "allow_private": job.access.allow_private,
        "estimated_seconds": estimate,
        "digest": plan_digest(job),
        "status": "approved" if approval else "void" if is_void else "not approved",
        "approval": approval.model_dump() if approval else None,
    }


def research_outline(research: Research) -> ResearchOutline:
    parts = [part.model_dump() for part in research.parts]
    return cast(ResearchOutline, research.model_dump() | {"sub_questions": parts})


def _source_outline(job: Job, source: Source) -> SourceOutline:
    hosts = {host: job.pace_for(host, source)[0] for host in sorted(source.hosts | source.archive_sites)}
    is_fed = bool(source.each and source.each.source)
    roams = getattr(source, "follow_external", False) or getattr(source, "follow", False) or (is_fed and not hosts)
    requests, delay = _most_requests(source), max(hosts.values(), default=job.pace_for("", source)[0])
    return {
        "name": source.name,
        "kind": source.kind,
        "hosts": hosts,
        "other_hosts": bool(roams),
        "paths": getattr(source, "paths", []),
        "robots": getattr(source, "robots", "obey"),
        "limits": {key: most for key, (_, most) in source.limits.items() if most},
        "requests": requests,
        "seconds": None if requests is None else round(requests * max(delay, _REPLY_SECONDS), 1),
    }


def _most_requests(source: Source) -> int | None:
    """If every limit on pages is reached; None if nothing in the job bounds them."""
    limits = Counter({counted: most for counted, most in source.limits.values() if most})
    if source.each and source.each.source:
        return limits["page"] or None
    inputs = sum(1 for _ in source.each.stated_inputs(datetime.now(UTC).date())) if source.each else 1
    starts = inputs * len(source.url_templates)
    if source.kind == "post":
        return inputs * len(source.templated) * _MOST_FOR_A_POST
    if source.kind in ("database", "files"):
        return starts
    if isinstance(source, SiteSource):
        if source.max_depth == 0 and not (source.sitemaps or source.next_page):
            return min(starts, limits["page"] if "max_pages" in source.model_fields_set and limits["page"] else starts)
        by_host = 0 if source.follow_external else limits["host_page"] * len(source.hosts)
        most = min(filter(None, [limits["page"], by_host]), default=None)
        return most if most is None or "max_pages" in source.model_fields_set else max(most, starts)
    if (source.kind == "api" and not getattr(source, "paginate", None)) or (
        source.kind == "feed" and not source.reads_pages
    ):
        return starts
    return limits["input_page"] * starts or limits["page"] or None
