"""What a source remembers of each page, so that a later pass can ask only whether it has changed."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import orjson
from isal import isal_zlib

from dcrawl.items import Link, Role
from dcrawl.store.database import Database, upsert
from dcrawl.vocabulary import SkipReason

_ROLES = {role.value: role for role in Role}


class Memo(NamedTuple):
    rules: str | None = None
    reply: str | None = None
    etag: str | None = None
    modified: str | None = None
    lastmod: str | None = None
    leads: bytes = b""

    @property
    def validators(self) -> dict[str, str]:
        named = {"If-None-Match": self.etag, "If-Modified-Since": self.modified}
        return {name: value for name, value in named.items() if value}

    def unpacked(self) -> tuple[list[Link], list[int]]:
        links, landmarks = orjson.loads(isal_zlib.decompress(self.leads))
        return [
            Link(url, key or url, host, _ROLES[role], skip and SkipReason(skip)) for url, key, host, role, skip in links
        ], landmarks


_SAVE = upsert("pages", "source key", f"url {' '.join(Memo._fields)} input")


def packed(links: Iterable[Link], landmarks: list[int]) -> bytes:
    plain = [(link.url, link.key != link.url and link.key, link.host, link.role.value, link.skip) for link in links]
    return isal_zlib.compress(orjson.dumps([plain, landmarks]), 1)


class Pages:
    def __init__(self, db: Database, source_id: int) -> None:
        self._db = db
        self._source = source_id

    def memo(self, key: str) -> Memo | None:
        row = self._db.row(
            f"SELECT {', '.join(Memo._fields)} FROM pages WHERE source = ? AND key = ?", self._source, key
        )
        return Memo(*row) if row else None

    def save(self, key: str, url: str, memo: Memo, label: str | None) -> None:
        self._db.execute(_SAVE, self._source, key, url, *memo, label)

    def forget(self, key: str) -> None:
        self._db.execute("DELETE FROM pages WHERE source = ? AND key = ?", self._source, key)

    def distrust(self, key: str) -> None:
        """Keep only a page's address, so that it is read whole next time, and still asked for if links to it go."""
        self._db.execute("UPDATE pages SET rules = NULL WHERE source = ? AND key = ?", self._source, key)

    def missed(self) -> Iterator[tuple[str, str, str | None]]:
        """Count the pass against each page that it did not meet, and give those that are due: key, URL and input.

        A page is due after 1, 2, 4, 8... passes, so that those which have only left the front page cost ever less.
        """
        is_met = "EXISTS (SELECT 1 FROM frontier WHERE frontier.source = pages.source AND frontier.key = pages.key)"
        self._db.execute(f"UPDATE pages SET missed = 0 WHERE source = ? AND missed > 0 AND {is_met}", self._source)
        self._db.execute(f"UPDATE pages SET missed = missed + 1 WHERE source = ? AND NOT {is_met}", self._source)
        sql = "SELECT key, url, input FROM pages WHERE source = ? AND missed > 0 AND (missed & (missed - 1)) = 0"
        yield from self._db.execute(sql, self._source)

    def ask_again(self, key: str) -> None:
        """Make a missed page due in the next pass."""
        self._db.execute("UPDATE pages SET missed = 0 WHERE source = ? AND key = ?", self._source, key)
