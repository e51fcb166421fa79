"""Rows that wait to be judged: deletions, and rows that lack a field which they were expected to have.

They are staged like any others, but under a name that no table has, so they are never published as they are. Their
versions count at once, so that the rest of the pass is numbered rightly, and are undone if the rows are dropped.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import orjson

from dcrawl.store.state.versions import Identity, Version

PREFIX = "quarantine/"
_SEPARATOR = b"\t"  # JSON has none but escaped


class Quarantined(NamedTuple):
    """One version of a record. With no `identity`, it only tells of a row or page that lacks something."""

    url: str
    entry_key: str  # of the request that gave it
    input: str | None
    lacks: Sequence[str]  # none for a deletion
    identity: Identity | None = None
    number: int = 0
    change: str = ""
    before: Version | None = None
    rows: Sequence[tuple[str, bytes]] = ()  # encoded, each with its table's name

    def staged(self, source: str) -> tuple[str, bytes]:
        about = [*self[:7], self.before and tuple(self.before), [table for table, _ in self.rows]]
        return PREFIX + source, _SEPARATOR.join([orjson.dumps(about), *(row for _, row in self.rows)])

    @classmethod
    def from_line(cls, line: bytes) -> Self:
        about, *rows = line.split(_SEPARATOR)
        url, entry_key, label, lacks, identity, number, change, before, tables = orjson.loads(about)
        identity, before = identity and tuple(identity), before and Version(*before)
        return cls(url, entry_key, label, lacks, identity, number, change, before, list(zip(tables, rows, strict=True)))
