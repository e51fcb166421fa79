"""The sources that a collection has had, and what kind of search each is."""

import json
from dataclasses import dataclass
from typing import Any

from dcrawl.job.recorded.sources import recorded_sources
from dcrawl.job.sources.base import Source
from dcrawl.job.sources.files import may_have_references
from dcrawl.literature.screening.protocol import Method, ReviewProtocol
from dcrawl.literature.works.members import work_tables
from dcrawl.literature.works.model import Works
from dcrawl.protocols.file_urls import is_file_url
from dcrawl.store.folder import Folder
from dcrawl.store.state.runs import SNOWBALL_SOURCE
from dcrawl.tables import BLOCKERS, records_name

_DATABASES = ("api", "oai", "database")
_WEB_SEARCHES = ("searxng", "tavily")


@dataclass(frozen=True)
class ReviewSource:
    """A source as a review reports it."""

    name: str
    method: Method
    is_search: bool  # If not, it only adds to what others have found, such as their PDFs.
    shortfall: str | None  # why its last run was not complete


class SourceHistory:
    """The sources of every run, as that run recorded them."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._by_run: dict[str, dict[str, Source]] = {}
        self._latest: dict[str, tuple[Source | None, dict[str, Any]]] = {}
        parsed: dict[str, dict[str, Source]] = {}
        runs = list(folder.run_jsons())
        redacted = (run["redaction"]["url"] for run in runs if (run.get("redaction") or {}).get("rows"))
        self.redacted_exports = {url for url in redacted if is_file_url(url) and may_have_references(url)}
        for run in (each for each in runs if each.get("sources")):
            if (keys := json.dumps(run["job"]["sources"])) not in parsed:
                parsed[keys] = recorded_sources(run["job"]["sources"])
            self._by_run[run["run_id"]] = parsed[keys]
            self._latest |= {name: (parsed[keys].get(name), facts) for name, facts in run["sources"].items()}

    @property
    def names(self) -> list[str]:
        return list(self._latest)

    def in_run(self, run_id: str, name: str) -> Source | None:
        return self._by_run.get(run_id, {}).get(name)

    def for_review(self, protocol: ReviewProtocol, works: Works) -> dict[str, ReviewSource]:
        """Those that give references as records, have any part in a work, or are named by the protocol."""
        found, tables = {}, (table.removeprefix(records_name("")) for table in work_tables(self._folder))
        with_records = [name for name in tables if not self._has_only_documents(name)]
        with_members = dict.fromkeys(member.source for work in works for member in work.members)
        for name in dict.fromkeys([*self._latest, *with_members]):
            source, facts = self._latest.get(name, (None, {}))
            is_named, is_fed = name in protocol.sources, bool(source and source.each and source.each.source)
            if name in with_records or name in with_members or is_named:
                method = protocol.sources.get(name) or _method(name, source, name in with_records)
                is_search = method is not Method.IGNORED and (is_named or (name in with_records and not is_fed))
                shortfall = None if facts.get("outcome", "complete") == "complete" else facts["reason"]
                found[name] = ReviewSource(name, method, is_search, shortfall)
        return found

    def _has_only_documents(self, name: str) -> bool:
        """A folder of PDFs has a table for references too."""
        source, _ = self._latest.get(name, (None, {}))
        if not (source and source.kind == "files") or self._folder.row_count(records_name(name)):
            return False
        blocked = (row["url"] for row in self._folder.rows(BLOCKERS.name, ("source", "url")) if row["source"] == name)
        return not any(may_have_references(url.partition("#")[0]) for url in blocked)


def _method(name: str, source: Source | None, has_records: bool) -> Method:
    kind = source.kind if source else None
    if name == SNOWBALL_SOURCE:
        return Method.CITATION_SEARCHING
    if kind == "files":
        return Method.DATABASE if has_records else Method.OTHER
    is_database = kind in _DATABASES and getattr(source, "preset", None) not in _WEB_SEARCHES
    return Method.DATABASE if is_database else Method.WEBSITE
