"""Mending a job whose site or service has changed. It makes no request, and only reads the output folder."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dcrawl.api.errors import job_errors, storage_errors
from dcrawl.api.folders import existing_folder, unsealed_run
from dcrawl.audit.repair.proposals import Checkup, RepairProposal, Unrepaired, check_source, has_selectors
from dcrawl.errors import UsageError
from dcrawl.extract.datasets.selectors import is_xpath
from dcrawl.job.editing import CannotEdit, edit_job_file
from dcrawl.job.job_file import Location, read_job_text
from dcrawl.job.loading import load_job, select_sources
from dcrawl.job.model import Job
from dcrawl.job.sources.api import ApiSource

__all__ = ["CannotEdit", "Checkup", "Repair", "RepairProposal", "Unrepaired", "repair", "write_repair"]


@dataclass(frozen=True)
class Repair:
    """What is broken in each source of a job, and the edits of the job file that mend it."""

    path: Path
    text: str  # of the job file, as it was looked at
    checkups: list[Checkup]
    edits: dict[Location, Any]
    unsealed_run: str | None

    @property
    def proposals(self) -> list[RepairProposal]:
        return [proposal for checkup in self.checkups for proposal in checkup.proposals]

    @property
    def unrepaired(self) -> list[Unrepaired]:
        return [each for checkup in self.checkups for each in checkup.unrepaired]


@storage_errors()
def repair(path: Path, source: str | None = None, output: Path | None = None) -> Repair:
    """Compare what the job reads in the newest archived replies with the current rows. Nothing is written."""
    with job_errors():
        text, job = read_job_text(path), load_job(path, output, needs_secrets=False)
    sources = list(filter(has_selectors, select_sources(job, source)))
    if not sources:
        raise UsageError(f"{job.origin}: only an `api` source, or a `site` source with `fields`, can be repaired")
    folder = existing_folder(job.folder)
    checkups = [check_source(folder, each) for each in sources]
    edits = dict(edit for checkup in checkups for proposal in checkup.proposals for edit in _edits(job, proposal))
    return Repair(path, text, checkups, edits, unsealed_run(folder))


@storage_errors()
def write_repair(found: Repair) -> None:
    """Put the proposals into the job file. Raises CannotEdit, and then leaves it as it is."""
    if found.edits:
        edit_job_file(found.path, found.edits, expected=found.text)


def _edits(job: Job, proposal: RepairProposal) -> Iterator[tuple[Location, Any]]:
    index = [source.name for source in job.sources].index(proposal.source)
    location = ("sources", index, *proposal.location)
    if proposal.keys is None:
        yield location, proposal.new
        return
    written, holder = job.file.data, dict[str, Any]()
    for at, step in enumerate(location):
        holder = written if at == len(location) - 2 else holder
        written = written[step] if isinstance(step, int) else written.get(step) if isinstance(written, dict) else None
    if not isinstance(written, str):
        yield from (((*location, key), value) for key, value in proposal.keys.items())
        return
    # A bare string stands for one key, and stays a string while that is all there is.
    is_path = isinstance(job.sources[index], ApiSource) or (len(location) > 4 and holder.get("path"))
    keys = {"path" if is_path else "xpath" if is_xpath(written) else "css": written} | proposal.keys
    given = {key: value for key, value in keys.items() if value is not None}
    is_bare = len(given) == 1 and ("xpath" not in given or is_xpath(given["xpath"]))
    yield location, next(iter(given.values())) if is_bare else given
