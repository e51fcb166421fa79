"""Reading the plan that holds for a collection, and writing one into a job file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dcrawl.api.errors import job_errors, storage_errors
from dcrawl.api.folders import existing_folder
from dcrawl.errors import UsageError
from dcrawl.evidence.plans import ResearchOutline, plan_of, research_outline
from dcrawl.job.editing import edit_job_file
from dcrawl.job.job_file import Location, parse_job_file, read_job_text
from dcrawl.job.research import Research

__all__ = ["ResearchOutline", "read_plan", "write_plan"]


@storage_errors()
def read_plan(root: Path) -> ResearchOutline | None:
    research = plan_of(existing_folder(root)).research
    return research_outline(research) if research else None


@storage_errors()
def write_plan(job_file: Path, research: Mapping[str, Any]) -> ResearchOutline:
    """Replace the job's `research` block, and nothing else. The job is loaded, with any code that it names.

    A plan that required approval still does, and has none now: lifting that takes an edit by hand.
    """
    with job_errors():
        text = read_job_text(job_file)
        data = parse_job_file(text, job_file).data
    before = data.get("research") if isinstance(data, dict) else None
    needs_approval = isinstance(before, dict) and before.get("require_approval")
    keys = {**research, **({"require_approval": needs_approval} if needs_approval else {})}
    try:
        checked = Research.model_validate(keys)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, ('research', *each['loc'])))}: {each['msg']}" for each in error.errors())
        raise UsageError("; ".join(faults).replace("Value error, ", "")) from None
    edits: dict[Location, Any] = {("research",): keys}
    if isinstance(before, dict) and before.keys() <= keys.keys():  # What stays the same keeps its comments.
        edits = {("research", key): value for key, value in keys.items() if value != before.get(key)}
    if edits:
        edit_job_file(job_file, edits, expected=text)
    return research_outline(checked)
