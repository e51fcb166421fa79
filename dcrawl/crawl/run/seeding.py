"""Queueing a pass's seeds. A long list goes in a batch at a time, while the first are being fetched."""

import time
from collections.abc import Callable, Iterator

from dcrawl.crawl.run.collector import Collector
from dcrawl.crawl.run.source_run import SourceRun
from dcrawl.items import Link
from dcrawl.spooling.lists import in_batches
from dcrawl.store.state.source_state import SEEDED

BATCH = 1000
_SECONDS_AT_A_TIME, _REST_SECONDS = 0.1, 0.05


class Seeder:
    """Queueing a seed again changes nothing, so after a kill it starts from the top."""

    def __init__(self, source_run: SourceRun, collector: Collector, on_batch: Callable[[], None]) -> None:
        self._source_run, self._collector, self._on_batch = source_run, collector, on_batch
        self._batches: Iterator[list[Link]] = iter(())
        self._digest: str | None = None
        self._rests_until = 0.0

    def begin(self) -> None:
        """Queue the first batch, unless this pass has all these seeds from an earlier run."""
        source_run, self._digest = self._source_run, self._collector.seeds_digest()
        if (queued := source_run.state.value(SEEDED)) and queued == self._digest:
            return
        source_run.state.save_values({SEEDED: False})
        self._batches, source_run.is_seeding = in_batches(self._collector.seeds(), BATCH), True
        self._queue_batch()

    def go_on(self, *, is_idle: bool = False) -> None:
        """A request takes dozens of the event loop's rounds, so it rests in between, unless none is under way."""
        if not is_idle and time.monotonic() < self._rests_until:
            return
        until = time.monotonic() + _SECONDS_AT_A_TIME
        while self._source_run.is_seeding and time.monotonic() < until:
            self._queue_batch()
        self._rests_until = time.monotonic() + _REST_SECONDS

    def finish(self) -> None:
        while self._source_run.is_seeding:
            self._queue_batch()

    def _queue_batch(self) -> None:
        self._source_run.queue(batch := next(self._batches, []))
        if len(batch) < BATCH:
            self._source_run.is_seeding = False
            self._source_run.state.save_values({SEEDED: self._digest})
        self._on_batch()
