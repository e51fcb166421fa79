"""Queueing a pass's seeds. A long list goes in a batch at a time, while the first are being fetched."""

import time
from collections.abc import Iterator

from dcrawl.crawl.run.collector import Collector
from dcrawl.crawl.run.source_run import SourceRun
from dcrawl.items import Link
from dcrawl.spooling.lists import in_batches

BATCH = 2000
_SEEDED = "seeded"  # in the source's state: the pass, and the digest of the seeds that it has whole
_SECONDS_AT_A_TIME = 0.15


class Seeder:
    """Queueing a seed again changes nothing, so after a kill it starts from the top."""

    def __init__(self, source_run: SourceRun, collector: Collector) -> None:
        self._source_run, self._collector = source_run, collector
        self._batches: Iterator[list[Link]] = iter(())
        self._mark: list[object] | None = None

    def begin(self) -> None:
        """Queue the first batch, unless this pass has all these seeds from an earlier run."""
        source_run, digest = self._source_run, self._collector.seeds_digest()
        self._mark = [source_run.record.pass_number, digest] if digest else None
        if (queued := source_run.state.value(_SEEDED)) and queued == self._mark:
            return
        if queued:
            source_run.state.save_values({_SEEDED: None})
        self._batches, source_run.is_seeding = in_batches(self._collector.seeds(), BATCH), True
        self._queue_batch()

    def go_on(self) -> None:
        until = time.monotonic() + _SECONDS_AT_A_TIME
        while self._source_run.is_seeding and time.monotonic() < until:
            self._queue_batch()

    def finish(self) -> None:
        while self._source_run.is_seeding:
            self._queue_batch()

    def _queue_batch(self) -> None:
        self._source_run.queue(batch := next(self._batches, []))
        if len(batch) < BATCH:
            self._source_run.is_seeding = False
            if self._mark:
                self._source_run.state.save_values({_SEEDED: self._mark})
