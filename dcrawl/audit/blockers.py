"""A run's blockers, grouped by host and type."""

import base64
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from dcrawl.enums import BlockerType
from dcrawl.items import LOCAL
from dcrawl.protocols.databases.addresses import is_database_url
from dcrawl.protocols.file_urls import is_file_url
from dcrawl.protocols.urls import host_of
from dcrawl.store.folder import Folder
from dcrawl.tables import BLOCKERS
from dcrawl.wording import plural

_COLUMNS = ("type", "advice", "url", "attempts", "status", "evidence", "found_on", "fallback", "screenshot")


@dataclass(frozen=True)
class Blocker:
    """A blocked URL as a report shows it."""

    type: str
    advice: str
    url: str
    attempts: int
    status: int | None
    evidence: str
    found_on: str | None
    fallback: str | None
    screenshot: str | None

    @property
    def tried(self) -> str:
        if is_file_url(self.url):
            return "reading it on this machine"
        if self.attempts and is_database_url(self.url):
            return f"{plural(self.attempts, 'request')} to the database"
        if self.attempts:
            last = f"HTTP {self.status}" if self.status else "no reply"
            return f"{plural(self.attempts, 'request')}, which {'got' if self.attempts == 1 else 'ended in'} {last}"
        if self.status:
            return "reading an archive file"
        asked_robots = self.type in (BlockerType.ROBOTS, BlockerType.ROBOTS_UNREACHABLE, BlockerType.TLS)
        return "only robots.txt; the URL itself was not requested" if asked_robots else "no request that was completed"


@dataclass(frozen=True)
class BlockerGroup:
    """A run's blockers of one type on one host."""

    host: str
    type: str
    advice: str
    count: int
    _db: sqlite3.Connection

    def blockers(self, limit: int = -1) -> Iterator[Blocker]:
        sql = f"SELECT {', '.join(_COLUMNS)} FROM blockers WHERE host = ? AND type = ? ORDER BY url LIMIT ?"
        return (Blocker(*row) for row in self._db.execute(sql, (self.host, self.type, limit)))


class GroupedBlockers:
    """A run's blockers by host and type, read as a report needs them."""

    def __init__(self, db: sqlite3.Connection, folder: Folder) -> None:
        self._db = db
        self._folder = folder

    def picture(self, blocker: Blocker) -> str | None:
        """Its screenshot as a data URL."""
        path = self._folder.inside(blocker.screenshot or "")
        return (
            f"data:image/png;base64,{base64.b64encode(path.read_bytes()).decode()}" if path and path.is_file() else None
        )

    def groups(self, limit: int = -1) -> Iterator[BlockerGroup]:
        """The host with the most blockers first, and within it the commonest type."""
        sql = """
            SELECT host, type, advice, count(*), sum(count(*)) OVER (PARTITION BY host) AS on_host FROM blockers
            GROUP BY host, type ORDER BY on_host DESC, host, count(*) DESC, type LIMIT ?
        """
        for host, kind, advice, count, _ in self._db.execute(sql, (limit,)):
            yield BlockerGroup(host, kind, advice, count, self._db)


@contextmanager
def grouped_blockers(folder: Folder, run_id: str) -> Iterator[GroupedBlockers]:
    """Sorted in a temporary database, since a run can have more blockers than memory holds."""
    with closing(sqlite3.connect("")) as db:
        db.execute(f"CREATE TABLE blockers (host, {', '.join(_COLUMNS)})")
        rows = (
            (host_of(row["url"]) or LOCAL, *map(row.get, _COLUMNS))
            for row in folder.rows(BLOCKERS.name, _COLUMNS, run_id)
        )
        db.executemany(f"INSERT INTO blockers VALUES (?{', ?' * len(_COLUMNS)})", rows)
        db.execute("CREATE INDEX groups ON blockers (host, type, url)")
        yield GroupedBlockers(db, folder)
