"""How a study stands: its plan, each sub-question's coverage and spending, and its report."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder
from dcrawl.api.research import reporting
from dcrawl.api.research.ask_journal import AskJournal, read_journal
from dcrawl.api.research.confined_reports import report_home
from dcrawl.api.workspace.hidden_secrets import HiddenSecrets
from dcrawl.api.workspace.library import LibraryEntry
from dcrawl.api.workspace.root import Root
from dcrawl.audit.documents.lookup import row_named
from dcrawl.audit.quotes import id_of, url_of
from dcrawl.errors import DcrawlError, UsageError
from dcrawl.evidence.gate.coverage import Coverage
from dcrawl.evidence.gate.gate import Gate
from dcrawl.evidence.plans import Plan, plan_of
from dcrawl.evidence.reports.answers import read_answer
from dcrawl.evidence.reports.checking import Objection
from dcrawl.evidence.reports.files import KEPT_ANSWER
from dcrawl.extract.datasets.selectors import parse_for_selectors
from dcrawl.extract.inert.markup import inert_page
from dcrawl.job.approval import last_approval, written_digest
from dcrawl.job.job_file import read_job_file, read_job_text
from dcrawl.job.loading import load_job
from dcrawl.store.folder import Folder

REPORT_FILES = {"html": "HTML", "md": "Markdown", "docx": "Word", "pdf": "PDF"}


@dataclass(frozen=True)
class StudyStanding:
    """A collection that has no folder yet has no gate, and all its sub-questions are missing."""

    plan: Plan
    gate: Gate | None
    coverage: list[Coverage]
    journal: AskJournal | None  # of the last asking

    @property
    def is_asking(self) -> bool:
        return bool(self.journal and self.journal.is_going)

    @property
    def needs_confirming(self) -> bool:
        """While `ask` adds a search to the job, the approval is void for a moment."""
        return self.plan.lacks_approval and not self.is_asking


@dataclass(frozen=True)
class QuotedPage:
    """The version of a document or record that a claim would quote."""

    id: str
    url: str
    opt_outs: list[str]


@dataclass(frozen=True)
class KeptReport:
    """The last report that was written, by whomever."""

    files: dict[str, Path]  # by their endings
    answer: str
    objections: list[Objection]  # to that answer, as the claims stand now
    is_outdated: bool  # A run or a claim has been added since.

    @property
    def version(self) -> str:
        return hashlib.sha256(self.answer.encode(errors="replace")).hexdigest()


@storage_errors()
def study_standing(entry: LibraryEntry) -> StudyStanding:
    folder, journal = Folder(entry.folder), read_journal(entry.folder)
    gate = reporting.gate(entry.folder) if entry.exists and folder.run_ids() else None
    plan = gate.plan if gate else plan_of(folder) if entry.exists else Plan(None)
    if entry.job_file and not plan.job_file:  # No run has recorded this file yet.
        plan = _plan_in(entry.job_file)
    parts = plan.research.parts if plan.research else []
    coverage = gate.coverage if gate and gate.coverage else [Coverage(each, "missing", [], [], 0, []) for each in parts]
    is_of_this = journal and (journal.is_going or entry.exists)  # and not of a collection that was deleted
    return StudyStanding(plan, gate, coverage, journal if is_of_this else None)


@storage_errors()
def quoted_page(entry: LibraryEntry, doc: str) -> QuotedPage:
    """`doc` is the id of a document or record, or a URL."""
    row = row_named(existing_folder(entry.folder), doc)
    return QuotedPage(id_of(row), url_of(row), row.get("opt_outs") or [])


@storage_errors()
def kept_report(root: Root, entry: LibraryEntry) -> KeptReport:
    home, folder = report_home(root, entry.folder), Folder(entry.folder)
    files = {kind: path for kind in REPORT_FILES if (path := home / f"report.{kind}").is_file()}
    answer = read_answer(home / KEPT_ANSWER) if (home / KEPT_ANSWER).is_file() else ""
    written = files["html"].stat().st_mtime_ns if "html" in files else None
    # A Word or PDF file that was not made again is of an earlier report.
    files = {kind: path for kind, path in files.items() if written and path.stat().st_mtime_ns >= written}
    objections, changes = [], [folder.manifest(run_id) for run_id in folder.run_ids()[-1:]] if entry.exists else []
    with suppress(UsageError):  # The report itself says why an answer cannot be read.
        objections = reporting.check_answer(entry.folder, answer) if answer and entry.exists else []
    changes += [entry.job_file] if entry.job_file else []
    is_outdated = bool(written and any(not each.exists() or each.stat().st_mtime_ns > written for each in changes))
    return KeptReport(files, answer, objections, is_outdated)


@storage_errors()
def shown_report(root: Root, entry: LibraryEntry) -> str:
    """Anyone may have written the file, so it is made as safe as an archived page."""
    html = (report_home(root, entry.folder) / "report.html").read_text("utf-8", "replace")
    return inert_page(parse_for_selectors(html).root)


def _plan_in(file: Path) -> Plan:
    try:
        research = load_job(file, needs_secrets=False).research if read_job_file(file).data.get("research") else None
    except DcrawlError as error:
        raise UsageError(HiddenSecrets(read_job_text(file), file).mask(str(error))) from None
    approval = last_approval(file)
    is_approved = approval and approval.written == written_digest(read_job_file(file).data)
    return Plan(research, approval if is_approved else None, file)
