"""What a source remembers of each page, so that a later pass can ask only whether it has changed."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import orjson
from isal import isal_zlib

from dcrawl.enums import SkipReason
from dcrawl.items import Link, Role
from dcrawl.store.state.database import Database, upsert
from dcrawl.store.state.frontier import EntryState

_ROLES = {role.value: role for role in Role}
_COUNTED = "passes counted"  # in the source's state: how many have looked for missed pages


class CachedPage(NamedTuple):
    """What was kept of a page: how it was read, its validators, and its outlinks."""

    rules: str | None = None
    reply: str | None = None
    etag: str | None = None
    modified: str | None = None
    lastmod: str | None = None
    outlinks: bytes = b""
    records: bytes | None = None

    @property
    def validators(self) -> dict[str, str]:
        named = {"If-None-Match": self.etag, "If-Modified-Since": self.modified}
        return {name: value for name, value in named.items() if value}

    def unpacked(self) -> tuple[list[Link], list[int]]:
        links, fingerprints = orjson.loads(isal_zlib.decompress(self.outlinks))
        return [
            Link(url, key or url, host, _ROLES[role], skip and SkipReason(skip)) for url, key, host, role, skip in links
        ], fingerprints


_COLUMNS = "rules reply etag modified lastmod outlinks records"
_SAVE = upsert("recrawl_cache", "source key", f"url {_COLUMNS} input")


def packed(links: Iterable[Link], fingerprints: list[int]) -> bytes:
    plain = [(link.url, link.key != link.url and link.key, link.host, link.role.value, link.skip) for link in links]
    return isal_zlib.compress(orjson.dumps([plain, fingerprints]), 1)


class RecrawlCache:
    """One source's cached pages, by key."""

    def __init__(self, db: Database, source_id: int) -> None:
        self._db = db
        self._source = source_id

    def get(self, key: str) -> CachedPage | None:
        row = self._db.row(
            f"SELECT {_COLUMNS.replace(' ', ', ')} FROM recrawl_cache WHERE source = ? AND key = ?", self._source, key
        )
        return CachedPage(*row) if row else None

    def save(self, key: str, url: str, page: CachedPage, label: str | None) -> None:
        self._db.execute(_SAVE, self._source, key, url, *page, label)

    def forget(self, key: str) -> None:
        self._db.execute("DELETE FROM recrawl_cache WHERE source = ? AND key = ?", self._source, key)

    def distrust(self, key: str) -> None:
        """Keep only a page's address, so that it is read whole next time, and still asked for if links to it go."""
        self._db.execute("UPDATE recrawl_cache SET rules = NULL WHERE source = ? AND key = ?", self._source, key)

    def missed(self, *, with_records: bool = False) -> Iterator[tuple[str, str, str | None]]:
        """Count the pass against each page that it did not meet, and give those that are due: key, URL and input.

        A page is due after 1, 2, 4, 8... passes, so that those which have only left the front page cost ever less.
        `with_records` makes every one due that had records, also if the links to it were skipped.
        """
        is_asked = f" AND (records IS NULL OR f.state != {EntryState.SKIPPED:d})" * with_records
        is_met = (
            "EXISTS (SELECT 1 FROM frontier AS f "
            f"WHERE f.source = recrawl_cache.source AND f.key = recrawl_cache.key{is_asked})"
        )
        # A row is written only when its page goes or comes back, since years of pages may have left the front page.
        now, mark = self._count_pass(), "UPDATE recrawl_cache SET missed = ? WHERE source = ?"
        self._db.execute(f"{mark} AND missed != 0 AND {is_met}", 0, self._source)
        self._db.execute(f"{mark} AND missed = 0 AND NOT {is_met}", -now, self._source)
        passes = f"({now:d} + missed + CASE WHEN missed < 0 THEN 1 ELSE 0 END)"
        is_due = f"({passes} & ({passes} - 1)) = 0" + " OR records IS NOT NULL" * with_records
        sql = f"SELECT key, url, input FROM recrawl_cache WHERE source = ? AND missed != 0 AND ({is_due})"
        yield from self._db.execute(sql, self._source)

    def _count_pass(self) -> int:
        sql = "SELECT value FROM source_state WHERE source = ? AND name = ?"
        count = int(self._db.value(sql, self._source, _COUNTED) or 0) + 1
        self._db.execute(upsert("source_state", "source name", "value"), self._source, _COUNTED, str(count))
        return count

    def ask_again(self, key: str) -> None:
        """Make a missed page due in the next pass."""
        self._db.execute("UPDATE recrawl_cache SET missed = 0 WHERE source = ? AND key = ?", self._source, key)
