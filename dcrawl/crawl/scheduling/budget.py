"""A source's limits in one run. They are counted in the state, so a resumed run has what was left."""

from collections.abc import Iterator
from typing import NamedTuple

from dcrawl.crawl.run.source_run import Pass
from dcrawl.items import Role
from dcrawl.job.sources.base import Counted, Source
from dcrawl.store.state.frontier import Entry
from dcrawl.store.state.runs import Tally

RECORDS_READ = "records_read"
TAKEN = "taken"


class Cut(NamedTuple):
    """A limit that has been reached."""

    limit: str
    spares_others: bool  # Entries behind it in the queue may still go.


class PageBudget:
    """Counts entries against a source's limits."""

    def __init__(self, source: Source, this_pass: Pass, tally: Tally) -> None:
        self._name = source.name
        self._given = source.model_fields_set
        self._run_id, self._limits = this_pass.run_id, this_pass.limits
        self._tally = tally

    def limit_against(self, entry: Entry) -> Cut | None:
        """The limit that keeps an entry in the queue, if one does."""
        for name, counted, limit in self._limits_on(entry):
            used = self._used(counted, entry)
            if used >= limit and self._holds_for(name, entry):
                return Cut(f"{name} ({limit:,})", spares_others=counted == "input_page")
        return None

    def pages_left(self, entry: Entry) -> int | None:
        """None if the source's limit on pages cannot keep this entry back."""
        for name, counted, limit in self._limits_on(entry):
            if counted == "page" and self._holds_for(name, entry):
                return limit - self._used(counted, entry)
        return None

    def charge(self, entry: Entry) -> bool:
        """Count an entry against the limits, unless other workers have the places that are left."""
        limits = {counted: limit for _, counted, limit in self._limits_on(entry) if counted in ("page", "host_page")}
        if not limits or entry.role is Role.SITEMAP:
            return True
        if self.pages_left(entry) is not None and not self._tally.may_add(self._name, TAKEN, limits["page"]):
            return False
        for counted in limits:
            self._tally.add(self._name, _counter(counted, entry))
        return True

    def _holds_for(self, limit: str, entry: Entry) -> bool:
        """A default never cuts a URL that the job lists."""
        return limit in self._given or entry.role is not Role.LISTED

    def _used(self, counted: Counted, entry: Entry) -> int:
        if counted == "input_page":
            return pages_in_run(entry, self._run_id)
        return self._tally.current(self._name, _counter(counted, entry))

    def _limits_on(self, entry: Entry) -> Iterator[tuple[str, Counted, int]]:
        if not (entry.charged or (entry.role is Role.SITEMAP and not entry.data.is_held) or entry.data.is_free):
            yield from ((name, counted, limit) for name, (counted, limit) in self._limits.items() if limit)


def pages_in_run(entry: Entry, run_id: str) -> int:
    counted_in, pages = entry.data.pages_in_run or (None, 0)
    return pages if counted_in == run_id else 0


def host_counter(host: str) -> str:
    return f"{TAKEN}:{host}"


def _counter(counted: Counted, entry: Entry) -> str:
    return {"page": TAKEN, "record": RECORDS_READ}.get(counted) or host_counter(entry.host)
