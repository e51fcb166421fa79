"""Searching the web for a question, collecting the pages, and reporting."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dcrawl.api.errors import storage_errors
from dcrawl.api.research.claiming import claim
from dcrawl.api.research.reporting import WrittenReport, write_report
from dcrawl.api.running import RunObserver, run_job
from dcrawl.audit.summary import Summary
from dcrawl.errors import UsageError
from dcrawl.evidence.ask.inquiry import DEPTHS, AskBudget, Inquiry
from dcrawl.evidence.ask.job import AskJob, SearchService
from dcrawl.evidence.ask.prompts import Proposer
from dcrawl.evidence.llm.client import LlmClient
from dcrawl.evidence.reports.files import destination
from dcrawl.evidence.search.passages import bare, key_words
from dcrawl.extract.cleaning import clean_line, text_hash
from dcrawl.job.model import Job
from dcrawl.job.research import MAX_LENGTH
from dcrawl.job.sources.base import Source
from dcrawl.protocols.urls import resolve, with_scheme
from dcrawl.store.folder import Folder

_POLITENESS = {"timeout": 15, "retries": 1, "backoff": 1, "max_wait": 10}  # One slow host must not use up the time.


@dataclass(frozen=True)
class AskRequest:
    """A question, with the effort and services to spend on it. The environment gives those that are not named."""

    question: str
    depth: Literal["quick", "standard", "deep"] = "standard"
    searches: int | None = None  # This and the next two take the place of the depth's.
    reads: int | None = None
    seconds: float | None = None
    model: str | None = None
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
    request: AskRequest, observer: RunObserver | None = None, on_step: Callable[[str], None] = lambda step: None
) -> AskResult:
    """`observer` watches each of its runs, and `on_step` is told of each search, read, claim and failure."""
    question = clean_line(request.question) or ""
    if not key_words(question) or len(question) > MAX_LENGTH:
        raise UsageError(f"the question must have a word, and at most {MAX_LENGTH:,} characters")
    usual = DEPTHS[request.depth]
    budget = AskBudget(
        request.searches or usual.searches, request.reads or usual.reads, request.seconds or usual.seconds
    )
    model = request.model or os.environ.get("OPENAI_MODEL", "").strip()
    service, proposer = _search_service(request), Proposer(LlmClient(model), question) if model else None
    folder = Folder(request.output or Path("out") / _name_for(question))
    home = destination(folder.root, None)

    def collect(job: Job, sources: Sequence[Source]) -> Summary:
        result = run_job(job, sources, observer=observer)
        if result.was_interrupted:
            raise KeyboardInterrupt
        return result.summary

    # A page that has opted out of use by AI is kept from the model.
    access = {"allow_private": request.allow_private, "opt_outs": "skip" if proposer else "record"}
    keys = {"contact": request.contact, "workers": 1, "access": access, "politeness": _POLITENESS}
    job = AskJob(home / "job.yaml", folder.root, question, service, collect, **keys)
    if not proposer:
        on_step("No model is named (--model), so the report will hold passages and no written answer.")
    inquiry = Inquiry(question, folder, job, proposer, budget, lambda each: claim(folder.root, each).claim, on_step)
    return AskResult(write_report(folder, inquiry.pursue(), home), folder.root, inquiry.queries, inquiry.urls)


def _search_service(request: AskRequest) -> SearchService:
    searxng, has_key = os.environ.get("SEARXNG_URL", "").strip(), bool(os.environ.get("TAVILY_API_KEY", "").strip())
    preset = request.search or ("tavily" if has_key and not (request.search_url or searxng) else "searxng")
    url = request.search_url or (searxng if preset == "searxng" else None)
    if not (has_key if preset == "tavily" else url):
        raise UsageError(
            "ask needs a search service: a SearXNG server's address in --search-url or SEARXNG_URL, or a key for "
            "Tavily in TAVILY_API_KEY"
        )
    for name, given in (("the search service's address", url), ("--search-terms", request.search_terms)):
        if given and (re.search(r"[@{]", given) or resolve(with_scheme(given)) is None):
            raise UsageError(f"{name} must be an http or https address, with no password")
    return SearchService(preset, url and url.rstrip("/").removesuffix("/search"), request.search_terms)


def _name_for(question: str) -> str:
    start = re.sub(r"[^\w-]", "", "-".join(map(bare, key_words(question)[:5])))[:40]
    return f"ask-{start}-{text_hash(question)[:6]}"
