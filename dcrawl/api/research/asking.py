"""Searching the web for a question, collecting the pages, and reporting."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dcrawl.api.errors import storage_errors
from dcrawl.api.research.ask_journal import journal_for
from dcrawl.api.research.claiming import Judgement, Refusal, claim_many, review_many, withdraw
from dcrawl.api.research.reporting import Gate, WrittenReport, submit, write_report
from dcrawl.api.running import RunObserver, run_job
from dcrawl.audit.summary import Summary
from dcrawl.crawl.run.signals import stopping_on_signals
from dcrawl.enums import RunOutcome
from dcrawl.errors import UsageError
from dcrawl.evidence.ask.inquiry import Inquiry
from dcrawl.evidence.ask.job import AskJob, SearchService
from dcrawl.evidence.ask.keywords import best_passages, pursue_keywords
from dcrawl.evidence.ask.progress import AskBudget, AskEvent, AskProgress
from dcrawl.evidence.ask.prompts import Roles
from dcrawl.evidence.claims.proposals import Proposal
from dcrawl.evidence.claims.standing import AssessedClaim, Verdict
from dcrawl.evidence.llm.client import LlmClient
from dcrawl.evidence.llm.endpoint import ModelSettings
from dcrawl.evidence.reports.files import destination
from dcrawl.evidence.reports.report import Findings
from dcrawl.evidence.search.passages import bare, key_words
from dcrawl.evidence.service_settings import MODEL, ServiceSettings
from dcrawl.extract.cleaning import clean_line, text_hash
from dcrawl.job.model import Job
from dcrawl.job.research import MAX_LENGTH
from dcrawl.job.sources.base import Source
from dcrawl.store.folder import Folder
from dcrawl.tables import DOCUMENTS

__all__ = ["AskBudget", "AskEvent", "AskRequest", "AskResult", "ask", "open_job"]

Depth = Literal["quick", "standard", "deep"]
DEPTHS = {"quick": AskBudget(2, 2, 60), "standard": AskBudget(3, 3, 120), "deep": AskBudget(8, 8, 300)}
PROFILES: dict[Depth, str] = {"quick": "compact", "standard": "standard", "deep": "extended"}
_POLITENESS = {"timeout": 15, "retries": 1, "backoff": 1, "max_wait": 10}  # One slow host must not use up the time.


@dataclass(frozen=True)
class AskRequest:
    """A question, with the effort and services to spend on it. The settings give those that are not named."""

    question: str
    depth: Depth = "standard"
    searches: int | None = None  # This and the next three take the place of the depth's.
    reads: int | None = None
    seconds: float | None = None
    profile: Literal["compact", "standard", "extended"] | None = None
    revisions: int | None = None
    model: str | None = None
    reasoning_effort: str | None = None
    context: int | None = None  # the model's, in tokens
    search: Literal["searxng", "tavily"] | None = None
    search_url: str | None = None
    search_terms: str | None = None  # the address of terms that invite clients, where robots.txt does not
    allow_private: bool = False
    contact: str | None = None
    output: Path | None = None


@dataclass(frozen=True)
class AskResult:
    """The report on a question, and what this asking added to its collection."""

    written: WrittenReport
    output: Path
    searches: list[str]
    reads: list[str]


@storage_errors()
def ask(
    request: AskRequest, observer: RunObserver | None = None, on_event: Callable[[AskEvent], None] = lambda event: None
) -> AskResult:
    """`observer` watches each of its runs. `on_event` is told of each step, one at a time, though not from one thread.

    A plan that is in the report folder's `job.yaml` already is followed, and not made anew.
    """
    question = clean_line(request.question) or ""
    if not key_words(question) or len(question) > MAX_LENGTH:
        raise UsageError(f"the question must have a word, and at most {MAX_LENGTH:,} characters")
    usual, settings = DEPTHS[request.depth], ServiceSettings.load()
    budget = AskBudget(
        request.searches or usual.searches, request.reads or usual.reads, request.seconds or usual.seconds
    )
    service = SearchService.of(settings, request.search, request.search_url, request.search_terms)
    name = request.model or settings.get(MODEL)
    model = ModelSettings.of(name, settings, request.reasoning_effort, request.context) if name else None
    if not model and (request.reasoning_effort or request.context):
        raise UsageError(f"--reasoning-effort and --context need a model; name one with --model or {MODEL}")
    folder = Folder(request.output or Path("out") / _name_for(question))
    job = open_job(request, question, folder, service, observer, has_model=bool(model))
    with journal_for(folder.root) as note:

        def tell(event: AskEvent) -> None:
            note(event)
            on_event(event)

        result, progress = _pursue(question, folder, job, model, budget, tell, settings.notes)
        report = result.written.report
        note(AskEvent("end", None, report.reason, progress.round, progress.spent, budget, status=report.outcome.value))
    return result


def _pursue(
    question: str,
    folder: Folder,
    job: AskJob,
    model: ModelSettings | None,
    budget: AskBudget,
    on_event: Callable[[AskEvent], None],
    notes: list[str],
) -> tuple[AskResult, AskProgress]:
    answer = None
    with stopping_on_signals() as interruption:
        progress = AskProgress(budget, on_event, lambda: interruption.is_requested)
        client = LlmClient(model, progress.is_stopped) if model else None
        for note in notes:
            progress.tell("note", None, note)
        try:
            if client:
                answer = Inquiry(folder, job, Roles(client), _Ledger(folder.root), progress).pursue()
            else:
                progress.tell("note", None, "No model is named (--model), so the report will have no written answer.")
                pursue_keywords(question, folder, job, progress)
        except KeyboardInterrupt:
            interruption.is_requested = True
    if interruption.is_requested:
        if not folder.run_ids():
            raise KeyboardInterrupt
        progress.shortfalls.append("a signal stopped it")
    for note in client.notes if client else ():
        progress.fail(None, note)
    written = write_report(folder, _findings(question, folder, progress, answer), destination(folder.root, None))
    return AskResult(written, folder.root, progress.queries, progress.urls), progress


def open_job(
    request: AskRequest,
    question: str,
    folder: Folder,
    service: SearchService,
    observer: RunObserver | None,
    *,
    has_model: bool,
) -> AskJob:
    def collect(job: Job, sources: Sequence[Source]) -> Summary:
        result = run_job(job, sources, observer=observer)
        if result.was_interrupted:
            raise KeyboardInterrupt
        return result.summary

    # A page that has opted out of use by AI is kept from the model.
    access = {"allow_private": request.allow_private, "opt_outs": "skip" if has_model else "record"}
    keys = {"contact": request.contact, "workers": 1, "access": access, "politeness": _POLITENESS}
    job = AskJob(destination(folder.root, None) / "job.yaml", folder.root, question, service, collect, **keys)
    job.plan(unless_set=True, profile=PROFILES[request.depth])
    job.plan(profile=request.profile, revisions=request.revisions, require_review=has_model or None)
    return job


class _Ledger:
    def __init__(self, root: Path) -> None:
        self._root = root

    def claim(self, proposals: Sequence[Proposal]) -> list[AssessedClaim | str]:
        return [
            each.error.partition("\n")[0] if isinstance(each, Refusal) else each.claim
            for each in claim_many(self._root, proposals)
        ]

    def review(self, reviews: Sequence[tuple[int, Verdict, str | None]], by: str) -> None:
        review_many(self._root, [Judgement(number, verdict, by, note) for number, verdict, note in reviews])

    def withdraw(self, number: int, reason: str, by: str) -> None:
        withdraw(self._root, number, reason, by)

    def submit(self) -> Gate:
        return submit(self._root)


def _findings(question: str, folder: Folder, progress: AskProgress, answer: str | None) -> Findings:
    findings, causes = Findings(answer, best_passages(question, folder), progress.failures), progress.shortfalls
    if not folder.row_count(DOCUMENTS.name):
        cause = "; ".join(dict.fromkeys(causes)) or "the searches gave no address that could be read"
        findings.shortfall = RunOutcome.FAILED, f"no page was collected: {cause}"
    elif causes or not (findings.passages or answer):
        findings.shortfall = (
            RunOutcome.PARTIAL,
            "; ".join(dict.fromkeys(causes)) or "no page has a word of the question",
        )
    return findings


def _name_for(question: str) -> str:
    start = re.sub(r"[^\w-]", "", "-".join(map(bare, key_words(question)[:5])))[:40]
    return f"ask-{start}-{text_hash(question)[:6]}"
