"""A source's page limits in one run. They are counted in the database, so a resumed run has what was left."""

from dcrawl.crawl.source import SourceCrawl
from dcrawl.items import Role
from dcrawl.store.frontier import Entry

_TAKEN = "taken"


class PageBudget:
    def __init__(self, crawl: SourceCrawl) -> None:
        source = crawl.source
        self._books = crawl.books
        self._counts = crawl.run.store.tally.by_source[source.name]
        self._given = source.model_fields_set
        self._limits = {"max_pages": source.max_pages, "max_pages_per_host": source.per_host_limit}

    def limit_against(self, entry: Entry) -> str | None:
        """The limit that keeps an entry in the queue, if one does."""
        if _is_free(entry):
            return None
        for name, counter in self._counters(entry):
            limit = self._limits[name]
            # A default never cuts a URL that the job lists.
            if limit and self._counts[counter] >= limit and (name in self._given or entry.role is not Role.LISTED):
                return f"{name} ({limit:,})"
        return None

    def charge(self, entry: Entry) -> None:
        if not _is_free(entry):
            for name, counter in self._counters(entry):
                if self._limits[name]:
                    self._books.count(counter)

    def _counters(self, entry: Entry) -> tuple[tuple[str, str], ...]:
        return ("max_pages", _TAKEN), ("max_pages_per_host", f"{_TAKEN}:{entry.host}")


def _is_free(entry: Entry) -> bool:
    return entry.charged or entry.role is Role.SITEMAP
