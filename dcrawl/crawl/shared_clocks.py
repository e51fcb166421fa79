"""Hosts' clocks that an agent's runs under one root share, so that a delay or a pause holds from one to the next."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from dcrawl.paths import notes_on
from dcrawl.store.files import replacing
from dcrawl.store.folder import Folder
from dcrawl.store.state.database import Database
from dcrawl.store.state.hosts import Clock, HostRecords
from dcrawl.store.state.sqlite import snapshot

if TYPE_CHECKING:
    from dcrawl.crawl.pool.pool import Pool
    from dcrawl.crawl.run.progress import Progress
    from dcrawl.crawl.run.run import Run
    from dcrawl.crawl.wiring import Crawl

_KEPT_SECONDS = 3600.0


class SharedClocks:
    """Whoever changes them holds the root's turn at `REQUESTS`."""

    REQUESTS = "requests"

    def __init__(self, root: Path) -> None:
        self._file = notes_on(root) / "hosts.json"

    def crawl(self, run: "Run", pool: "Pool", on_progress: "Callable[[Progress], None]") -> "Crawl":
        """The usual crawl, which starts from these clocks."""
        from dcrawl.crawl.wiring import Crawl

        self.lend(run.store.db)
        return Crawl(run, pool, on_progress)

    def lend(self, db: Database) -> None:
        """Before a run's first request."""
        records = HostRecords(db)
        for host, clock in self._read().items():
            records.save_clock(host, _merged(records.clock(host), clock))

    def take(self, folder: Folder) -> None:
        """After its last."""
        clocks, since = self._read(), time.time() - _KEPT_SECONDS
        with snapshot(folder) as db:
            sql = "SELECT name FROM hosts WHERE last_sent > ?1 OR paused_until > ?1"
            for (host,) in db.execute(sql, since).fetchall() if db else ():
                assert db is not None
                clocks[host] = _merged(HostRecords(db).clock(host), clocks.get(host, Clock()))
        recent = {
            host: each._asdict() for host, each in clocks.items() if max(each.last_sent, each.paused_until) > since
        }
        with replacing(self._file, self._file.parent) as file:
            file.write(json.dumps(recent).encode())

    def _read(self) -> dict[str, Clock]:
        try:
            clocks = {host: Clock(**clock) for host, clock in json.loads(self._file.read_bytes()).items()}
        except (OSError, ValueError, TypeError):
            return {}
        return {host: each for host, each in clocks.items() if each.last_sent < time.time() + 1}  # Else it ran fast.


def _merged(one: Clock, other: Clock) -> Clock:
    later, pausing = (
        max(one, other, key=lambda each: each.last_sent),
        max(one, other, key=lambda each: each.paused_until),
    )
    return later._replace(paused_until=pausing.paused_until, credentials=pausing.credentials, served_in=one.served_in)
