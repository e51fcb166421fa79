"""One API's inputs, shared among workers under the host's one rate limit.

Such a host has a lease for each of several *lanes*, and an input belongs to one lane. No lease then says who may send,
so every request takes a *turn* in the database, where the host's clock is.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

from dcrawl.cluster.postgres import Postgres
from dcrawl.crawl.run.shutdown import NotNow
from dcrawl.crawl.scheduling.host import Host
from dcrawl.crawl.scheduling.slot import Slot
from dcrawl.errors import StoreError
from dcrawl.job.sources.base import Source

MOST_LANES = 32
_LEAST_WAIT, _LONGEST_WAIT = 0.005, 1.0
_LOCK = "SELECT pg_advisory_xact_lock(hashtext(current_schema()), 3)"  # so that turns appear in the order of their ids
_SECONDS = "date_part('epoch', clock_timestamp())"
_AHEAD = (
    "SELECT count(*), count(*) FILTER (WHERE is_sent = 0), "
    f"coalesce((SELECT {_SECONDS} - last_sent FROM paces WHERE host = ?1), 'infinity'), "
    f"coalesce((SELECT due - {_SECONDS} FROM paces WHERE host = ?1), 0) FROM request_turns WHERE host = ?1 AND id < ?2"
)
_PACE = (
    f"INSERT INTO paces VALUES (?1, {_SECONDS} - ?2::float, {_SECONDS} + ?3::float) ON CONFLICT (host) DO UPDATE "
    "SET last_sent = greatest(paces.last_sent, excluded.last_sent), due = greatest(paces.due, excluded.due)"
)


class Lanes:
    """Names the leases on a source's hosts. The first lane's is the host's own name."""

    def __init__(self, source: Source, workers: int) -> None:
        self.count = min(workers, MOST_LANES)
        self.hosts = frozenset(source.hosts if source.kind == "api" and source.each and self.count > 1 else ())
        self._lanes = {name: (host, lane) for host in self.hosts for lane, name in enumerate(self.leases_on(host))}

    def leases_on(self, host: str) -> list[str]:
        return [host, *(f"{host} {lane}" for lane in range(1, self.count) if host in self.hosts)]

    def host_of(self, lease: str) -> str:
        return self._lanes.get(lease, (lease,))[0]

    def lane_of(self, lease: str) -> int | None:
        """None if its host has only the one lease."""
        return self._lanes[lease][1] if lease in self._lanes else None


class RequestTurns:
    """First come, first served. The times in the database are by its own clock."""

    def __init__(self, db: Postgres) -> None:
        self._db = db

    @asynccontextmanager
    async def taken(self, slot: Slot) -> AsyncIterator[None]:
        """Raises NotNow if another worker was told to leave the host alone for a while."""
        db, host = self._db, slot.host
        db.later(_LOCK)
        added = db.later("INSERT INTO request_turns (host, worker) VALUES (?, ?) RETURNING id", host.name, db.writer)
        db.commit()
        [(turn,)] = added()
        try:
            while wait := self._wait_for(host, turn):
                await asyncio.sleep(wait)
            if host.delay and host.concurrency > 1:
                slot.on_sent = partial(self._end_with, "UPDATE request_turns SET is_sent = 1 WHERE id = ?", turn, host)
            yield
        finally:
            with suppress(StoreError):  # The next use of the database raises it again.
                self._end_with("DELETE FROM request_turns WHERE id = ?", turn, host)

    def share_pace(self, host: Host) -> None:
        now = time.monotonic()
        self._db.execute(_PACE, host.name, now - host.last_sent, host.due - now)
        self._db.commit()

    def _end_with(self, sql: str, turn: int, host: Host) -> None:
        self._db.execute(sql, turn)
        self.share_pace(host)

    def _wait_for(self, host: Host, turn: int) -> float:
        ahead, unsent, rested, due = self._db.row(_AHEAD, host.name, turn)
        if due > host.delay + _LONGEST_WAIT:
            host.rest(due)
            raise NotNow
        wait = max(due, host.delay - rested, 0.0)
        if ahead >= host.concurrency or (unsent and host.delay):
            pace = max(host.delay, host.latency / host.concurrency)
            wait = max(wait, (ahead - host.concurrency + 0.5) * pace / 2, _LEAST_WAIT)
        return float(min(wait, _LONGEST_WAIT))
