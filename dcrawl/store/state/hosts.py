"""What is known about hosts from one process to the next: their clocks and their policy files."""

import time
from typing import NamedTuple

from dcrawl.store.state.database import Database, upsert


class Clock(NamedTuple):
    """Times are seconds since the epoch."""

    last_sent: float = 0.0
    paused_until: float = 0.0
    asked_delay: float = 0.0
    crawl_delay: float = 0.0
    slowdown: float = 0.0
    credentials: str = ""  # the names of those that the job had for it
    is_silent: int = 0  # whether its last request went unanswered
    timeouts: int = 0  # since its last whole reply
    served_in: str = ""  # the last run in which it answered a request from the queue


class PolicyFiles(NamedTuple):
    """An origin's robots.txt and TDMRep file, as they were read."""

    read_at: float
    summary: str  # what the request for robots.txt came to
    robots: bytes
    tdm: bytes | None  # None if it was not asked for


_CLOCK_GRAIN = 1.0
_SAVE_CLOCK = upsert("hosts", "name", " ".join(Clock._fields))
_SAVE_FILES = upsert("policies", "origin", " ".join(PolicyFiles._fields))


class HostRecords:
    """The state's tables of hosts and origins."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def clock(self, host: str) -> Clock:
        clock = self._saved_clock(host)
        # A last request that lies ahead was timed by a fast clock, as was its pause, which then starts now.
        if (ahead := clock.last_sent - time.time()) > _CLOCK_GRAIN:
            clock = clock._replace(last_sent=clock.last_sent - ahead, paused_until=clock.paused_until - ahead)
            self.save_clock(host, clock)
        return clock

    def save_clock(self, host: str, clock: Clock) -> None:
        self._db.execute(_SAVE_CLOCK, host, *clock)

    def silent(self, run_id: str) -> list[str]:
        """The silent hosts that have served nothing in a run; none, unless there is another that has ever served."""
        if not self._db.row("SELECT 1 FROM hosts WHERE served_in != '' AND is_silent = 0 LIMIT 1"):
            return []
        sql = "SELECT name FROM hosts WHERE is_silent = 1 AND served_in != ?"
        return [name for (name,) in self._db.execute(sql, run_id)]

    def assume_contact(self, moment: float) -> None:
        """After a crash, any host may have been contacted as late as this."""
        self._db.execute("UPDATE hosts SET last_sent = ?1 WHERE last_sent < ?1", moment)

    def policy_files(self, origin: str) -> PolicyFiles | None:
        row = self._db.row("SELECT read_at, summary, robots, tdm FROM policies WHERE origin = ?", origin)
        return PolicyFiles(*row) if row else None

    def save_policy_files(self, origin: str, policy: PolicyFiles) -> None:
        self._db.execute(_SAVE_FILES, origin, *policy)

    def _saved_clock(self, host: str) -> Clock:
        return Clock(*self._db.row(f"SELECT {', '.join(Clock._fields)} FROM hosts WHERE name = ?", host) or ())
