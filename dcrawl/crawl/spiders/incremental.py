"""An incremental listing's watermark from pass to pass, which a wrong clock must not carry past an unread record."""

from datetime import datetime

from dcrawl.crawl.run.results import Result
from dcrawl.crawl.spiders.history import History
from dcrawl.extract.datasets import watermarks
from dcrawl.job.sources.api import Incremental

_CONFIRMED = "confirmed "  # begins the name of a watermark's copy, if the service's own clock had reached it


class Watermark:
    """That of one input."""

    def __init__(self, incremental: Incremental, history: History, name: str) -> None:
        self._incremental, self._start, self._history, self._name = incremental, incremental.start, history, name

    def since(self, now: datetime) -> str:
        mark = self._history.value(self._name)
        if watermarks.lies_after(self._start, mark, now) and mark != self._history.value(_CONFIRMED + self._name):
            mark = None  # A fast clock set it, and how far the listing was really read is not known.
        return watermarks.since(self._start, mark, self._incremental.overlap)

    def move(self, result: Result, since: str | None, newest: str | None, began: str, served_at: str | None) -> None:
        """After a whole listing, which began at one time by this machine's clock and at another by the service's."""
        start, served = self._start, datetime.fromisoformat(served_at) if served_at else None
        now = watermarks.trusted_time(datetime.fromisoformat(began), served)
        before = None if since == start else self._history.value(self._name)
        if served and before and watermarks.lies_after(start, since, served + watermarks.WRONG_BY):
            result.warn("{{since}} was in the service's future, so the next pass reads all from `start` again")
            result.values[self._name] = None
            return
        if served and watermarks.lies_after(start, before, now) and not watermarks.lies_after(start, before, served):
            return  # This machine's clock is slow.
        reached = newest if self._incremental.path else watermarks.mark_at(start, now)
        result.values[self._name] = watermarks.newest(start, [reached, before], now)
        if served:
            result.values[_CONFIRMED + self._name] = result.values[self._name]
