"""Getting pages for a study: one by its address, or by letting `ask` search in a process of its own."""

from dataclasses import dataclass
from functools import partial

from dcrawl.api.errors import storage_errors
from dcrawl.api.research.ask_journal import read_journal
from dcrawl.api.research.asking import PROFILES, AskRequest, ask
from dcrawl.api.research.confined_reports import report_home
from dcrawl.api.research.fetching import FetchRequest, fetch
from dcrawl.api.run_process import call_in_process
from dcrawl.api.workspace import background
from dcrawl.api.workspace.library import LibraryEntry
from dcrawl.api.workspace.permissions import Permissions
from dcrawl.api.workspace.root import Root
from dcrawl.errors import DcrawlError, FolderHeld, UsageError
from dcrawl.evidence.ask.job import SearchService
from dcrawl.evidence.reports.files import destination
from dcrawl.evidence.service_settings import MODEL, ServiceSettings
from dcrawl.job.approval import require_approval
from dcrawl.job.loading import load_job
from dcrawl.protocols.urls import host_of, with_scheme


@dataclass(frozen=True)
class AskSetup:
    """What `ask` would use."""

    model: str | None
    problem: str | None  # why it cannot search


def ask_setup() -> AskSetup:
    model = None
    try:
        model = (settings := ServiceSettings.load()).get(MODEL)
        SearchService.of(settings)
    except DcrawlError as error:
        return AskSetup(model, str(error))
    return AskSetup(model, None)


def can_ask(entry: LibraryEntry) -> bool:
    """`ask` rewrites its job, so it is let at no other than the one in the report's folder."""
    return entry.job_file == destination(entry.folder, None) / "job.yaml"


def require_idle(entry: LibraryEntry) -> None:
    """Between its runs `ask` holds no lock, and would fail if it met one."""
    started, journal = background.poll(entry.folder), read_journal(entry.folder)
    if (started and started.is_going) or (journal and journal.is_going):
        raise FolderHeld("a run is going; wait for it to end, or stop it")


@storage_errors()
def start_asking(root: Root, entry: LibraryEntry, *, allow_private: bool) -> None:
    """In the background. The caller has told the user of any code that the job names."""
    job = load_job(entry.job_file, needs_secrets=False) if entry.job_file and can_ask(entry) else None
    if job is None or job.research is None:
        raise UsageError("only a study that was begun with “New research” or `dcrawl ask` can search by itself")
    require_approval(job)
    require_idle(entry)
    if problem := ask_setup().problem:
        raise UsageError(problem)
    report_home(root, entry.folder)
    depth = next(depth for depth, profile in PROFILES.items() if profile == job.research.profile)
    keys = {"allow_private": allow_private, "contact": job.written.get("contact"), "output": entry.folder}
    background.start_in_background(entry.folder, partial(_ask, AskRequest(job.research.question, depth, **keys)))


@storage_errors()
def fetch_page(root: Root, entry: LibraryEntry, url: str) -> str:
    """In a process of its own. Gives the document's id, or raises DcrawlError with the cause and advice."""
    require_idle(entry)
    # As in a job, a host that the user names may be private. Where it redirects to may not.
    host = host_of(with_scheme(url.strip().strip("<>")))
    permissions = Permissions.given([host] if host else [])
    request = FetchRequest(entry.job_file or entry.folder, url, permissions, neighbours=root.path)
    page = call_in_process(partial(fetch, request))
    if page.doc_id is None:
        cause = ": ".join(filter(None, [(page.reason or page.outcome).replace("_", " "), page.evidence]))
        raise DcrawlError(f"{page.url} was not collected ({cause})\n{page.advice or ''}")
    return page.doc_id


def _ask(request: AskRequest) -> None:
    try:
        ask(request)
    except KeyboardInterrupt:  # It was stopped before it had collected anything.
        return
