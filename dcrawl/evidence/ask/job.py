"""The job that `ask` writes as it goes: a source for each search, and one for the pages chosen from it."""

import os
import re
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from dcrawl.audit.summary import Summary
from dcrawl.errors import UsageError
from dcrawl.evidence.reports.files import write_file
from dcrawl.evidence.service_settings import SEARXNG_TERMS, SEARXNG_URL, TAVILY_KEY, ServiceSettings, checked_address
from dcrawl.extract.cleaning import clean_line
from dcrawl.job.approval import approval_of, approve
from dcrawl.job.job_file import JobFile, read_job_file
from dcrawl.job.loading import job_from
from dcrawl.job.model import Job
from dcrawl.job.research import Research
from dcrawl.job.sources.base import Source
from dcrawl.protocols.nested import map_text
from dcrawl.protocols.urls import resolve
from dcrawl.store.folder import Folder
from dcrawl.tables import records_name

Collect = Callable[[Job, Sequence[Source]], Summary]
_QUERY_LENGTH = 380  # Tavily takes fewer than 400 characters.


@dataclass(frozen=True)
class SearchService:
    """Where searches are sent: a preset, with the address and terms of its server, or its key."""

    preset: str
    base_url: str | None = None
    terms: str | None = None
    key: str = field(default="", repr=False)

    @classmethod
    def of(
        cls, settings: ServiceSettings, preset: str | None = None, url: str | None = None, terms: str | None = None
    ) -> "SearchService":
        if preset is None:
            preset = "tavily" if not url and settings.first_of(SEARXNG_URL, TAVILY_KEY) == TAVILY_KEY else "searxng"
        key = settings.get(TAVILY_KEY) if preset == "tavily" else None
        url = url or (settings.get(SEARXNG_URL) if preset == "searxng" else None)
        if not (key if preset == "tavily" else url):
            raise UsageError(
                f"ask needs a search service: a SearXNG server's address in --search-url or {SEARXNG_URL}, or a key "
                f"for Tavily in {TAVILY_KEY}. `dcrawl ask --setup` saves either"
            )
        if url:  # As it is copied from a browser, it may hold a search.
            url = (
                checked_address("the search service's address", url.partition("?")[0])
                .rstrip("/")
                .removesuffix("/search")
            )
            terms = terms or (settings.get_for(SEARXNG_TERMS, SEARXNG_URL, url) if preset == "searxng" else None)
        if terms:
            checked_address("--search-terms", terms.partition("?")[0])
        return cls(preset, url, terms and _literal(terms), key or "")

    def source(self, name: str, query: str) -> dict[str, Any]:
        source: dict[str, Any] = {"name": name, "kind": "api", "preset": self.preset, "each": {"values": [query]}}
        if self.preset == "tavily":
            source["body"] = {"query": "{{value}}"}
        else:
            source |= {"params": {"q": "{{value}}"}, "paginate": None}
        source |= {"base_url": self.base_url} if self.base_url else {}
        return source | ({"robots": "not_applicable", "terms": self.terms} if self.terms else {})


class SearchLink(NamedTuple):
    """A search's result, with the source that has its row."""

    source: str
    url: str


def as_query(text: str) -> str:
    """Without what a job would read as a placeholder or secret, or SearXNG as an order to send the search elsewhere."""
    return clean_line(re.sub(r"[{}~]|(?<![^\s{}~])[!:<]+", " ", clean_line(text) or ""), _QUERY_LENGTH) or ""


def _literal(text: str) -> str:
    return re.sub(r"\$(?=\{(?:env:)?[A-Za-z_]\w*\})", "$$", text, flags=re.ASCII)


class AskJob:
    """Adds sources to the job file for each step of an inquiry, and runs them."""

    def __init__(
        self, file: Path, output: Path, question: str, service: SearchService, collect: Collect, **keys: Any
    ) -> None:
        """Goes on with the job in `file` if that is about the same question. `keys` are the job's own."""
        self._file, self._folder, self._service, self._collect = file, Folder(output), service, collect
        earlier = read_job_file(file).data if file.exists() else None
        research = earlier.get("research") if isinstance(earlier, dict) else None
        is_same = isinstance(research, dict) and research.get("question") == _literal(question)
        if not is_same and (file.exists() or self._folder.run_ids()):
            raise UsageError(f"{output} or {file} holds other work; ask this question into another folder, with -o")
        # A mistake in someone's edit is named by its line, before the file is written again.
        self._approval = approval_of(self._load()) if earlier else None
        # `str` takes off the marks of how a value was quoted.
        self._job: dict[str, Any] = {"name": "ask", "research": {"question": _literal(question)}}
        self._job |= map_text(str, earlier or {})
        self._job |= {"output": os.path.relpath(output.resolve(), file.parent.resolve()), **keys}
        self._job["sources"] = self._job.get("sources") or [] if self._folder.run_ids() else []

    @property
    def research(self) -> Research:
        plan = {name: self._job[name] for name in ("name", "research")}
        research = job_from(JobFile(str(self._file), {**plan, "sources": []}), self._file.parent, {}).research
        assert research is not None
        return research

    def plan(self, *, unless_set: bool = False, **keys: Any) -> None:
        """Sets keys of the `research` block, but for those that are None."""
        given, own = {name: value for name, value in keys.items() if value is not None}, self._job["research"]
        before = self.research.model_dump(exclude={"require_review"})
        own |= {name: map_text(_literal, value) for name, value in given.items() if not (unless_set and name in own)}
        if self._approval and self.research.model_dump(exclude={"require_review"}) != before:
            self._approval = None
        if self._folder.run_ids():
            self._write()

    def add_searches(self, queries: Sequence[str]) -> list[str]:
        """A source for each, since one source keeps a result only for the first query that gave it."""
        return [self._add("search", partial(self._service.source, query=query)) for query in queries]

    def add_reads(self, links: Sequence[SearchLink]) -> list[str]:
        """The addresses are taken from the search's rows and not written as `urls`: a host that a job names may be
        private, and these are only a server's word."""

        def source(name: str, search: str) -> dict[str, Any]:
            chosen = "|".join(re.escape(link.url) for link in links if link.source == search)
            each = {"source": search, "field": "link", "regex": f"^(?:{chosen})$"}
            return {"name": name, "kind": "site", "each": each, "max_depth": 0, "max_pages": None}

        searches = dict.fromkeys(link.source for link in links)
        return [self._add("read", partial(source, search=search)) for search in searches]

    def run(self, names: Sequence[str], seconds: float) -> Summary:
        self._job["limits"] = {"max_seconds": round(max(seconds, 0.1), 1)}
        self._write()
        job = self._load()
        return self._collect(job, [source for source in job.sources if source.name in names])

    def searches(self) -> list[str]:
        return [source["name"] for source in self._job["sources"] if source["name"].startswith("search-")]

    def answered_queries(self) -> list[str]:
        rows = (row for name in self.searches() for row in self._folder.rows(records_name(name), ("input",)))
        return list(dict.fromkeys(row["input"] for row in rows))

    def results(self, search: str) -> list[list[str]]:
        """For each of a source's queries, the addresses that can be read, by rank."""
        by_query: dict[str, list[str]] = {}
        for row in self._folder.rows(records_name(search), ("input", "link")):
            if (url := row["link"]) and resolve(url) and "~secret." not in url.lower():
                by_query.setdefault(row["input"], []).append(url)
        return list(by_query.values())

    def _add(self, kind: str, make: Callable[[str], dict[str, Any]]) -> str:
        taken = {source["name"] for source in self._job["sources"]}
        name = next(name for number in count(1) if (name := f"{kind}-{number}") not in taken)
        self._job["sources"].append(make(name))
        return name

    def _load(self) -> Job:
        """An earlier asking's searches may name Tavily's key, though none is set now and they are not run again."""
        variables = {**os.environ, TAVILY_KEY: self._service.key or secrets.token_hex()}
        return job_from(read_job_file(self._file), self._file.parent, variables, self._folder.root)

    def _write(self) -> None:
        write_file(self._file, [yaml.safe_dump(self._job, sort_keys=False, allow_unicode=True, width=120)])
        if self._approval:  # Searching for a plan's questions is carrying it out, and no change to it.
            approve(self._load(), self._approval.by, self._approval.at)
