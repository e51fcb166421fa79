"""Approval of one exact plan, kept in a file beside the job's."""

import json
import os
import shlex
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from dcrawl.errors import NotApproved, UsageError
from dcrawl.extract.cleaning import text_hash
from dcrawl.items import canonical_json
from dcrawl.job.model import Job
from dcrawl.job.presets import built_in
from dcrawl.job.recorded.hashing import stable_keys
from dcrawl.job.sources.base import Source
from dcrawl.paths import is_remote


class Approval(BaseModel):
    """Who approved which plan, and when."""

    by: str
    at: str
    plan: str  # the digest of the job as it runs, with its presets, environment and lists of inputs
    written: str  # the digest of the job file's own keys and values, which can be checked without any of those


def written_digest(data: Any) -> str:
    return text_hash(canonical_json(data))


def plan_digest(job: Job) -> str:
    """Where the output goes is no part of the plan. A database's host is, even if it comes from a secret."""
    listed = [source.each for source in job.sources if source.each and source.each.file]
    inputs = [[given.label for given in each.stated_inputs(date.min)] for each in listed]
    servers = [sorted(source.hosts) for source in job.sources if source.kind == "database"]
    sources = [_keys_of(source, written) for source, written in zip(job.sources, job.written["sources"], strict=True)]
    return written_digest([stable_keys(job) | {"output": None, "sources": sources}, inputs, job.written, *servers])


def _keys_of(source: Source, written: dict[str, Any]) -> dict[str, Any]:
    """A built-in preset is part of dcrawl, so a key that it gains is no edit of the plan."""
    is_built_in = str(getattr(source, "preset", None)).lower() in built_in()
    return stable_keys(source, written if is_built_in else None)


def approval_path(job_file: Path) -> Path:
    return job_file.with_name(f"{job_file.name}.approval")


def last_approval(job_file: Path) -> Approval | None:
    """Whether or not it still holds."""
    try:
        return Approval.model_validate_json(approval_path(job_file).read_bytes().removeprefix(b"\xef\xbb\xbf"))
    except (OSError, ValidationError):
        return None


def approval_of(job: Job) -> Approval | None:
    approval = last_approval(Path(job.origin)) if job.research else None
    return approval if approval and approval.plan == plan_digest(job) else None


def approve(job: Job, name: str, at: str | None = None) -> Approval:
    now = at or datetime.now(UTC).isoformat(timespec="seconds")
    approval = Approval(by=name, at=now, plan=plan_digest(job), written=written_digest(job.written))
    path = approval_path(Path(job.origin))
    try:
        path.write_text(json.dumps(approval.model_dump(), indent=1) + "\n")
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
    return approval


def not_approved(job_file: Path, written: Any = None) -> NotApproved:
    last = last_approval(job_file)
    cause = f"it has changed since {last.by} approved it" if last else "nobody has approved it"
    if last and last.written == written_digest(written):
        cause += ", not in its file but in a preset, a list of inputs or a value from the environment"
    command = f"dcrawl plan {shlex.quote(str(job_file))}"
    return NotApproved(
        f"{job_file}: the plan needs approval, and {cause}; read it with `{command}`, then add --approve NAME"
    )


def require_approval(job: Job) -> None:
    if job.research and job.research.require_approval and not origin_of(job)["approval"]:
        raise not_approved(Path(job.origin), job.written)


def origin_of(job: Job) -> dict[str, Any]:
    """What a run records so that commands on its folder can find the job file, and tell whether it was edited."""
    if job.carried_origin is not None:
        return job.carried_origin
    file, approval = Path(job.origin), approval_of(job)
    whole = file.parent.resolve() / file.name
    named = str(whole) if is_remote(job.folder) else os.path.relpath(whole, job.folder.resolve())
    return {
        "file": named if file.is_file() else None,
        "written": written_digest(job.written),
        "approval": approval and approval.model_dump(),
    }
