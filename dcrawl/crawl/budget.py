"""A source's limits in one run. They are counted in the database, so a resumed run has what was left."""

from collections.abc import Iterator
from typing import NamedTuple

from dcrawl.crawl.source import SourceCrawl
from dcrawl.items import FREE, Role
from dcrawl.job.sources.base import Counted
from dcrawl.store.state.frontier import Entry

RECORDS_READ = "records_read"
# In an entry's data: a run's id, and the pages that the listing had in that run before this one.
PAGES_IN_RUN = "pages_in_run"
HELD = "held"  # In a sitemap's data: it is not counted, but waits once a limit is reached.
_TAKEN = "taken"


class Cut(NamedTuple):
    limit: str
    spares_others: bool  # Entries behind it in the queue may still go.


class PageBudget:
    def __init__(self, crawl: SourceCrawl) -> None:
        source = crawl.source
        self._books = crawl.books
        self._run_id = crawl.turn.run
        self._name = source.name
        self._store = crawl.run.store
        self._given = source.model_fields_set
        self._limits = {} if crawl.run.recording else source.limits

    def limit_against(self, entry: Entry) -> Cut | None:
        """The limit that keeps an entry in the queue, if one does."""
        for name, counted, limit in self._limits_on(entry):
            used = self._used(counted, entry)
            # A default never cuts a URL that the job lists.
            if used >= limit and (name in self._given or entry.role is not Role.LISTED):
                return Cut(f"{name} ({limit:,})", spares_others=counted == "input_page")
        return None

    def charge(self, entry: Entry) -> bool:
        """Count an entry against the limits, unless another worker has just taken the last place."""
        counters = [each for each in self._limits_on(entry) if each[1] in ("page", "host_page")]
        if not counters or entry.role is Role.SITEMAP:
            return True
        left = min((limit - self._used(each, entry) for _, each, limit in counters if each == "page"), default=1 << 62)
        with self._store.state.counting_pages(left) as is_contended:
            if is_charged := not (is_contended and self.limit_against(entry)):
                for _, counted, _ in counters:
                    self._books.count(_counter(counted, entry))
        return is_charged

    def _used(self, counted: Counted, entry: Entry) -> int:
        if counted == "input_page":
            return pages_in_run(entry, self._run_id)
        return self._store.tally.current(self._name, _counter(counted, entry))

    def _limits_on(self, entry: Entry) -> Iterator[tuple[str, Counted, int]]:
        if not (entry.charged or (entry.role is Role.SITEMAP and HELD not in entry.data) or entry.data.get(FREE)):
            yield from ((name, counted, limit) for name, (counted, limit) in self._limits.items() if limit)


def pages_in_run(entry: Entry, run_id: str) -> int:
    counted_in, pages = entry.data.get(PAGES_IN_RUN, (None, 0))
    return int(pages) if counted_in == run_id else 0


def _counter(counted: Counted, entry: Entry) -> str:
    return {"page": _TAKEN, "record": RECORDS_READ}.get(counted) or f"{_TAKEN}:{entry.host}"
