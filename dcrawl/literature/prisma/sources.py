"""The sources that a collection has had, and what kind of search each is."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from dcrawl.job.recorded.sources import recorded_sources
from dcrawl.job.sources.base import Source
from dcrawl.literature.screening.protocol import Method, ReviewProtocol
from dcrawl.store.folder import Folder
from dcrawl.store.state.runs import SNOWBALL_SOURCE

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
        self._by_run: dict[str, dict[str, Source]] = {}
        self._latest: dict[str, tuple[Source | None, dict[str, Any]]] = {}
        parsed: dict[str, dict[str, Source]] = {}
        for run in (each for each in folder.run_jsons() if each.get("sources")):
            if (keys := json.dumps(run["job"]["sources"])) not in parsed:
                parsed[keys] = recorded_sources(run["job"]["sources"])
            self._by_run[run["run_id"]] = parsed[keys]
            self._latest |= {name: (parsed[keys].get(name), facts) for name, facts in run["sources"].items()}

    @property
    def names(self) -> list[str]:
        return list(self._latest)

    def in_run(self, run_id: str, name: str) -> Source | None:
        return self._by_run.get(run_id, {}).get(name)

    def for_review(
        self, protocol: ReviewProtocol, with_records: Collection[str], with_members: Collection[str]
    ) -> dict[str, ReviewSource]:
        """Of those that give references as records, or have any part in a work."""
        found = {}
        for name in dict.fromkeys([*self._latest, *with_members]):
            source, facts = self._latest.get(name, (None, {}))
            is_named, is_fed = name in protocol.sources, bool(source and source.each and source.each.source)
            is_import = bool(source and source.kind == "files")
            if name in with_records or name in with_members or is_named or (is_import and facts["counts"]["blocked"]):
                method = protocol.sources.get(name) or _method(name, source, name in with_records)
                is_search = method is not Method.IGNORED and (is_named or (name in with_records and not is_fed))
                shortfall = None if facts.get("outcome", "complete") == "complete" else facts["reason"]
                found[name] = ReviewSource(name, method, is_search, shortfall)
        return found


def _method(name: str, source: Source | None, has_records: bool) -> Method:
    kind = source.kind if source else None
    if name == SNOWBALL_SOURCE:
        return Method.CITATION_SEARCHING
    if kind == "files":
        return Method.DATABASE if has_records else Method.OTHER
    is_database = kind in _DATABASES and getattr(source, "preset", None) not in _WEB_SEARCHES
    return Method.DATABASE if is_database else Method.WEBSITE
