"""Searching and reading, within the budget."""

import time
from collections.abc import Iterator, Mapping, Sequence

from dcrawl.audit.summary import Ending, Summary
from dcrawl.enums import BlockerType, SkipReason, UrlOutcome
from dcrawl.errors import StoreError
from dcrawl.evidence.ask.job import AskJob, SearchLink, as_query
from dcrawl.evidence.ask.preference import preferred_first
from dcrawl.evidence.ask.progress import AskProgress
from dcrawl.evidence.search.passages import words
from dcrawl.items import Row
from dcrawl.protocols.post_urls import is_on_closed_platform
from dcrawl.protocols.urls import key_of
from dcrawl.store.folder import Folder
from dcrawl.tables import BLOCKERS, URLS


class Collecting:
    """Runs the searches of several sub-questions together, and then their reads. Each keeps its own results."""

    def __init__(self, folder: Folder, job: AskJob, progress: AskProgress, share: float) -> None:
        """It may use the first `share` of the time."""
        self._folder, self._job, self._progress, self._share = folder, job, progress, share
        self._earlier = job.searches()  # from earlier askings, which any sub-question may read from
        self._searches: dict[str, list[str]] = {}  # by sub-question, its sources
        self.queries: dict[str, list[str]] = {}

    def has_time(self) -> bool:
        """The very first search is made in any case, so that there is a folder to report on."""
        return self._progress.has_time(self._share) or not self._folder.run_ids()

    def tried(self) -> list[str]:
        return list(dict.fromkeys([*self._job.answered_queries(), *self._progress.queries]))

    def untried(self, proposed: Sequence[str], besides: Sequence[str] = ()) -> list[str]:
        tried = {query.casefold() for query in (*self.tried(), *besides)}
        fresh = {
            query.casefold(): query
            for query in map(as_query, proposed)
            if words(query) and query.casefold() not in tried
        }
        return list(fresh.values())

    def search(self, queries: Mapping[str, Sequence[str]]) -> None:
        """`queries` are by sub-question."""
        wanted = [(part, query) for part, own in queries.items() for query in own][: self._progress.searches_left]
        if not (wanted and self.has_time()):
            return
        names = self._job.add_searches([query for _, query in wanted])
        for (part, query), name in zip(wanted, names, strict=True):
            self._progress.queries.append(query)
            self.queries.setdefault(part, []).append(query)
            self._searches.setdefault(part, []).append(name)
            self._progress.tell("search", part, f"Searching: {query}")
        summary = self._run(names)
        parts = {name: part for (part, _), name in zip(wanted, names, strict=True)}
        for row in self._folder.rows(BLOCKERS.name, ("source", "type", "evidence"), summary.run.id):
            hint = "; for a server of your own, add --search-terms URL" if row["type"] == BlockerType.ROBOTS else ""
            cause = f"({row['type']}: {row['evidence']}){hint}"
            self._progress.fail(parts.get(row["source"]), f"A search failed {cause}", f"a search failed {cause}")
        self._check_finished(summary)

    def read(self, shares: Mapping[str, int], official_sites: Mapping[str, Sequence[str]]) -> None:
        """Up to so many of each sub-question's best results. They take turns, so a small budget reaches them all."""
        chosen: dict[str, tuple[str, SearchLink]] = {}
        links = {part: self.links(part, official_sites.get(part, ())) for part in shares}
        for turn in range(max(shares.values(), default=0)):
            for part in (part for part, share in shares.items() if turn < share):
                link = next((each for each in links[part] if key_of(each.url) not in chosen), None)
                if link and len(chosen) < self._progress.reads_left:
                    chosen[key_of(link.url)] = part, link
        if not (chosen and self.has_time()):
            return
        for part, link in chosen.values():
            self._progress.urls.append(link.url)
            self._progress.tell("read", part, f"Reading: {link.url}", url=link.url)
        summary = self._run(self._job.add_reads([link for _, link in chosen.values()]))
        for row in self._attempts(summary.run.id):
            part = chosen[key][0] if (key := key_of(row["url"])) in chosen else ""
            if row["reason"] == SkipReason.PRIVATE_ADDRESS:
                self._progress.fail(
                    part or None, "A result at a private address was not read; --allow-private permits that."
                )
            elif row["reason"]:  # The report lists blockers itself.
                text = f"Not read ({row['reason']}): {row['url']}"
                self._progress.tell("read", part or None, text, url=row["url"], status=row["outcome"])
        self._check_finished(summary)

    def links(self, part: str, official_sites: Sequence[str] = ()) -> list[SearchLink]:
        """Its untried results. Each query gives its best before any gives its second, the newest query first."""
        tried = {key_of(row["url"]) for row in self._attempts()}
        tried |= set(map(key_of, self._progress.urls))
        places: list[tuple[bool, int, SearchLink]] = []
        for name in reversed([*self._earlier, *self._searches.get(part, ())]):
            for results in self._job.results(name):
                ranked = (results[place] for place in preferred_first(results, official_sites))
                untried = (url for url in ranked if key_of(url) not in tried and not is_on_closed_platform(url))
                places += [(name in self._earlier, rank, SearchLink(name, url)) for rank, url in enumerate(untried)]
        return [link for *_, link in sorted(places, key=lambda place: place[:2])]

    def _attempts(self, *run_ids: str) -> Iterator[Row]:
        """The rows of results and of where they redirected. A page's links have rows too, though none is followed."""
        rows = self._folder.rows(URLS.name, ("url", "outcome", "reason", "depth"), *run_ids)
        return (row for row in rows if not row["depth"] or row["outcome"] != UrlOutcome.SKIPPED)

    def _run(self, names: Sequence[str]) -> Summary:
        summary = self._job.run(names, self._progress.deadline(self._share) - time.monotonic())
        if summary.ending is Ending.BROKE_DOWN:
            raise StoreError(summary.reason)
        return summary

    def _check_finished(self, summary: Summary) -> None:
        if summary.counts["pending"] and self.has_time():
            self._progress.shortfalls.append(summary.reason)
