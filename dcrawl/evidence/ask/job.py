"""The job that `ask` writes as it goes: a source for each round of searches, and one for the pages chosen from it."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from dcrawl.audit.summary import Summary
from dcrawl.errors import UsageError
from dcrawl.evidence.reports.files import write_file
from dcrawl.extract.cleaning import clean_line
from dcrawl.job.job_file import read_job_file
from dcrawl.job.loading import load_job
from dcrawl.job.model import Job
from dcrawl.job.sources.base import Source
from dcrawl.protocols.nested import map_text
from dcrawl.protocols.urls import resolve
from dcrawl.store.folder import Folder
from dcrawl.tables import URLS, records_name

Collect = Callable[[Job, Sequence[Source]], Summary]
_QUERY_LENGTH = 380  # Tavily takes fewer than 400 characters.


@dataclass(frozen=True)
class SearchService:
    """Where searches are sent: a preset, and the address and terms of its server."""

    preset: str
    base_url: str | None = None
    terms: str | None = None

    def source(self, name: str, queries: Sequence[str]) -> dict[str, Any]:
        source: dict[str, Any] = {"name": name, "kind": "api", "preset": self.preset, "each": {"values": list(queries)}}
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
    """Adds a source to the job file for each step of an inquiry, and runs it."""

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
        fresh = {"name": "ask", "research": {"question": _literal(question)}, "sources": []}
        # `str` takes off the marks of how a value was quoted.
        self._job: dict[str, Any] = map_text(str, earlier) if earlier and self._folder.run_ids() else fresh
        self._job |= {"output": os.path.relpath(output.resolve(), file.parent.resolve()), **keys}

    @property
    def has_plan(self) -> bool:
        return bool(self._job["research"].get("sub_questions"))

    def set_plan(self, questions: Sequence[str]) -> None:
        self._job["research"]["sub_questions"] = list(map(_literal, questions))

    def search(self, queries: Sequence[str], seconds: float) -> Summary:
        return self._run([self._service.source(self._next_name("search"), queries)], seconds)

    def read(self, links: Sequence[SearchLink], seconds: float) -> Summary:
        """The addresses are taken from the search's rows and not written as `urls`: a host that a job names may be
        private, and these are only a server's word."""
        sources = []
        for number, search in enumerate(dict.fromkeys(link.source for link in links)):
            chosen = "|".join(re.escape(link.url) for link in links if link.source == search)
            each = {"source": search, "field": "link", "regex": f"^(?:{chosen})$"}
            name = self._next_name("read", number)
            sources.append({"name": name, "kind": "site", "each": each, "max_depth": 0, "max_pages": None})
        return self._run(sources, seconds)

    def answered_queries(self) -> list[str]:
        return list(dict.fromkeys(row["input"] for name in self._searches() for row in self._results(name)))

    def untried_links(self) -> list[SearchLink]:
        """The results that were not tried yet: the newest round's first, and by their rank within it."""
        settled = self._folder.rows(URLS.name, ("url",))
        seen, links = {found.key for row in settled if (found := resolve(row["url"]))}, []
        for name in reversed(self._searches()):
            by_query: dict[str, list[str]] = {}
            for row in self._results(name):
                by_query.setdefault(row["input"], []).append(row["link"])
            for url in (url for rank in zip_longest(*by_query.values()) for url in rank if url):
                if (found := resolve(url)) and found.key not in seen and "~secret." not in url.lower():
                    seen.add(found.key)
                    links.append(SearchLink(name, url))
        return links

    def _results(self, name: str) -> list[dict[str, Any]]:
        return list(self._folder.rows(records_name(name), ("input", "link")))

    def _searches(self) -> list[str]:
        return [source["name"] for source in self._job["sources"] if source["name"].startswith("search-")]

    def _next_name(self, kind: str, skipped: int = 0) -> str:
        return f"{kind}-{1 + skipped + sum(source['name'].startswith(kind) for source in self._job['sources'])}"

    def _run(self, sources: list[dict[str, Any]], seconds: float) -> Summary:
        self._job["sources"] += sources
        self._job["limits"] = {"max_seconds": round(max(seconds, 0.1), 1)}
        write_file(self._file, [yaml.safe_dump(self._job, sort_keys=False, allow_unicode=True, width=120)])
        job = load_job(self._file, self._folder.root)
        return self._collect(job, job.sources[-len(sources) :])
