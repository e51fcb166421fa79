"""Which of a run's sources made a request. The WARC does not say, but the sources take their turns in order."""

from bisect import bisect_right
from itertools import accumulate

from dcrawl.protocols.file_urls import is_file_url
from dcrawl.recovery.rows.exchanges import FirstRecord
from dcrawl.recovery.rows.remains import Remains
from dcrawl.store.warc.bodies import Place

_OFF_THE_WEB = ("files", "database")


class Turns:
    """Where `run.json` has counted as many requests as the WARC has, its counts say where each turn began."""

    def __init__(self, remains: Remains, run_id: str) -> None:
        past = remains.past
        self._kinds = {name: past.owner(run_id, name).kind for name in past.passes(run_id)}
        self._web = [name for name, kind in self._kinds.items() if kind not in _OFF_THE_WEB]
        stated = (past.facts(run_id) or {}).get("sources", {})
        counts = [stated.get(name, {}).get("counts", {}).get("requests", 0) for name in self._web]
        firsts, total = list(accumulate(counts[:-1])), 0
        self._starts: list[Place] | None = []  # of each turn on the web but the first
        for exchange in remains.exchanges.of_run(run_id):
            if exchange.type != "conversion" and _kind_of(exchange) is None:
                self._starts += [exchange.place] * firsts.count(total)
                total += 1
        self._starts = self._starts if total == sum(counts) else None
        self._last = next(iter(self._kinds))

    def source_of(self, exchange: FirstRecord, named: list[str]) -> tuple[str, bool]:
        """And whether that is certain. Call it in order. `named` are the sources of the rows that point to it."""
        kind = _kind_of(exchange)
        fitting = named or ([name for name, own in self._kinds.items() if own == kind] if kind else self._web)
        if not kind and self._starts is not None and len(named) != 1:
            fitting = [self._web[bisect_right(self._starts, exchange.place)]]
        self._last = self._last if self._last in fitting or not fitting else fitting[0]
        return self._last, len(fitting) == 1


def _kind_of(exchange: FirstRecord) -> str | None:
    return None if exchange.url.startswith("http") else "files" if is_file_url(exchange.url) else "database"
