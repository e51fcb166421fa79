"""`dcrawl ask`."""

import os
import re
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from dcrawl.api.claiming import claim
from dcrawl.api.running import run_job
from dcrawl.audit.summary import Summary
from dcrawl.cli.answering import deliver
from dcrawl.cli.display import Display
from dcrawl.cli.printing import say, tell
from dcrawl.errors import UsageError
from dcrawl.evidence.ask_job import AskJob, Engine
from dcrawl.evidence.asking import DEPTHS, Budget, Inquiry
from dcrawl.evidence.llm_client import LlmClient
from dcrawl.evidence.passages import bare, key_words
from dcrawl.evidence.prompts import Proposer
from dcrawl.evidence.report import Report, destination
from dcrawl.extract.cleaning import clean_line, text_hash
from dcrawl.job.model import Job
from dcrawl.job.research import MAX_LENGTH
from dcrawl.job.sources.base import Source
from dcrawl.protocols.urls import resolve, with_scheme
from dcrawl.store.folder import Folder

_POLITENESS = {"timeout": 15, "retries": 1, "backoff": 1, "max_wait": 10}  # One slow host must not use up the time.


def ask(arguments: Namespace) -> int:
    question = clean_line(" ".join(arguments.question)) or ""
    if not key_words(question) or len(question) > MAX_LENGTH:
        raise UsageError(f"the question must have a word, and at most {MAX_LENGTH:,} characters")
    preset = DEPTHS[arguments.depth]
    budget = Budget(
        arguments.searches or preset.searches, arguments.reads or preset.reads, arguments.seconds or preset.seconds
    )
    model = arguments.model or os.environ.get("OPENAI_MODEL", "").strip()
    engine, proposer = _engine(arguments), Proposer(LlmClient(model), question) if model else None
    folder = Folder(arguments.output or Path("out") / _name_for(question))
    home = destination(folder.root, None)
    # A page that has opted out of use by AI is kept from the model.
    access = {"allow_private": arguments.allow_private, "opt_outs": "skip" if proposer else "record"}
    keys = {"contact": arguments.contact, "workers": 1, "access": access, "politeness": _POLITENESS}
    ask_job = AskJob(home / "job.yaml", folder.root, question, engine, _collect, **keys)
    if not proposer:
        tell("No model is named (--model), so the report will hold passages and no written answer.")
    inquiry = Inquiry(
        question, folder, ask_job, proposer, budget, lambda proposal: claim(folder.root, proposal).claim, tell
    )
    made = Report(folder, inquiry.pursue())
    if not arguments.json:
        shown = [made.answer.text.expandtabs(), ""] if made.answer else []
        shown += [f"[{claim.number}] {claim.row['claim']} <{claim.row['source_url']}>" for claim in made.claims]
        shown += [f"{' '.join(hit.passage.split())} <{hit.url}>" for hit in made.passages[:3]]
        say([*shown, ""] if shown else [])
    return deliver(made, home, arguments, output=str(folder.root), searches=inquiry.queries, reads=inquiry.urls)


def _engine(arguments: Namespace) -> Engine:
    searxng, has_key = os.environ.get("SEARXNG_URL", "").strip(), bool(os.environ.get("TAVILY_API_KEY", "").strip())
    preset = arguments.search or ("tavily" if has_key and not (arguments.search_url or searxng) else "searxng")
    url = arguments.search_url or (searxng if preset == "searxng" else None)
    if not (has_key if preset == "tavily" else url):
        raise UsageError(
            "ask needs a search service: a SearXNG server's address in --search-url or SEARXNG_URL, or a key for "
            "Tavily in TAVILY_API_KEY"
        )
    for name, given in (("the search service's address", url), ("--search-terms", arguments.search_terms)):
        if given and (re.search(r"[@{]", given) or resolve(with_scheme(given)) is None):
            raise UsageError(f"{name} must be an http or https address, with no password")
    return Engine(preset, url and url.rstrip("/").removesuffix("/search"), arguments.search_terms)


def _name_for(question: str) -> str:
    start = re.sub(r"[^\w-]", "", "-".join(map(bare, key_words(question)[:5])))[:40]
    return f"ask-{start}-{text_hash(question)[:6]}"


def _collect(job: Job, sources: Sequence[Source]) -> Summary:
    result = run_job(job, sources, observer=Display(announces=False))
    if result.was_interrupted:
        raise KeyboardInterrupt
    return result.summary
