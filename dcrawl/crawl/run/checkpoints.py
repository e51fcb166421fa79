"""When to commit."""

import time
from collections.abc import Callable

from dcrawl.job.model import Checkpoint
from dcrawl.store.writer import Writer


class Checkpoints:
    """Commits after so many URLs or rows, or so many seconds. Use it only between units of work."""

    def __init__(self, store: Writer, wanted: Checkpoint) -> None:
        self.save_first: Callable[[], None] = lambda: None  # writes what the crawl holds in memory
        self._store = store
        self._items = store.state.items_per_commit(wanted.items)
        self._seconds = wanted.seconds
        self._uncommitted = 0
        self._last = time.monotonic()

    def count(self, rows: int = 0) -> None:
        """Count a settled URL, or the rows that it gave, towards the next checkpoint."""
        self._uncommitted += max(rows, 1)
        if self._uncommitted >= self._items or self._store.parts.with_long_rows:
            self.commit()

    def commit_if_due(self) -> None:
        if time.monotonic() - self._last >= self._seconds:
            self.commit()

    def commit(self) -> None:
        self.save_first()
        self._store.publish_large()
        self._uncommitted, self._last = 0, time.monotonic()
