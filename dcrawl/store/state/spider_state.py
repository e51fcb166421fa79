"""What the add-on keeps for an ordinary spider until its pass is done."""

import json
from typing import Any

from dcrawl.store.state.database import Database, upsert

_SAVE = upsert("spider_state", "source kind name", "value")
_BATCH = 20


class NamedValues:
    """One source's values of one kind, such as its cookies."""

    def __init__(self, db: Database, source: str, kind: str) -> None:
        self._db, self._own = db, (source, kind)

    def get(self, name: str) -> Any:
        sql = "SELECT value FROM spider_state WHERE source = ? AND kind = ? AND name = ?"
        return json.loads(self._db.value(sql, *self._own, name) or "null")

    def all(self) -> list[Any]:
        sql = "SELECT value FROM spider_state WHERE source = ? AND kind = ?"
        return [json.loads(value) for (value,) in self._db.execute(sql, *self._own)]

    def save(self, name: str, value: Any) -> None:
        self._db.execute(_SAVE, *self._own, name, json.dumps(value))

    def remove(self, name: str) -> None:
        self._db.execute("DELETE FROM spider_state WHERE source = ? AND kind = ? AND name = ?", *self._own, name)

    def clear(self) -> None:
        self._db.execute("DELETE FROM spider_state WHERE source = ? AND kind = ?", *self._own)


class FeedItems:
    """One source's items, in numbered groups in the order of their commits."""

    def __init__(self, db: Database, source: str) -> None:
        self._db, self._source = db, source
        self.last: int = db.value("SELECT max(number) FROM feed_items WHERE source = ?", source) or 0

    def add(self, origin: str, items: list[Any]) -> None:
        self.last += 1
        sql = "INSERT INTO feed_items (source, number, origin, items) VALUES (?, ?, ?, ?)"
        self._db.execute(sql, self._source, self.last, origin, json.dumps(items))

    def has(self, origin: str) -> bool:
        return bool(self._db.row("SELECT 1 FROM feed_items WHERE origin = ? AND +source = ?", origin, self._source))

    def between(self, after: int, last: int) -> list[tuple[int, list[Any]]]:
        """The first few groups of those."""
        sql = "SELECT number, items FROM feed_items WHERE source = ? AND number > ? AND number <= ? ORDER BY number"
        rows = self._db.execute(f"{sql} LIMIT {_BATCH}", self._source, after, last)
        return [(number, json.loads(items)) for number, items in rows]

    def clear(self) -> None:
        self._db.execute("DELETE FROM feed_items WHERE source = ?", self._source)
        self.last = 0
