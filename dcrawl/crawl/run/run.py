"""A run, as one process works on it."""

import time
from collections.abc import Sequence

from dcrawl.crawl.run.checkpoints import Checkpoints
from dcrawl.crawl.run.shutdown import Shutdown
from dcrawl.crawl.run.signals import Interruption
from dcrawl.enums import UrlOutcome
from dcrawl.job.model import Job
from dcrawl.job.sources.base import Source
from dcrawl.store.state.runs import Sample, SourceRunRecord
from dcrawl.store.writer import Writer


class Run:
    """The job's sources that are being collected, the writer that is bound to the run, and the run's time."""

    def __init__(self, job: Job, sources: Sequence[Source], store: Writer, interruption: Interruption) -> None:
        self.job = job
        self.sources = sources
        self.store = store
        self.record = store.run
        self.opened_at = time.time()
        self.shutdown = Shutdown(store.db, interruption)
        self.checkpoints = Checkpoints(store, job.checkpoint)
        self._timed_at = time.monotonic()
        self._next_sample = 0.0

    @property
    def is_out_of_time(self) -> bool:
        limit = self.job.limits.max_seconds
        return limit is not None and self.record.seconds >= limit

    def has_finished(self, source: Source) -> bool:
        record = self._record_of(source)
        return record is not None and record.ended

    def is_due(self, source: Source) -> bool:
        """One that was begun is always ended, even if the time is up."""
        record = self._record_of(source)
        return not (record.ended if record else self.is_out_of_time)

    def keep_time(self, pending: int, *, sample: bool = False) -> None:
        """Add the time since the last call, sample the counts for the report's chart, and stop at the time limit."""
        now, record, runs, tally = time.monotonic(), self.record, self.store.state.runs, self.store.tally
        record.seconds += now - self._timed_at
        self._timed_at = now
        runs.save_seconds(record)
        if sample or record.seconds >= self._next_sample:
            done = tally.total(UrlOutcome.FETCHED, UrlOutcome.UNCHANGED)
            runs.add_sample(record.id, Sample(record.seconds, done, tally.total("blocked"), pending))
            self._next_sample = record.seconds * 1.02 + 0.1  # ever sparser, so that a month's run has few
        if self.is_out_of_time:
            self.shutdown.begin()

    def _record_of(self, source: Source) -> SourceRunRecord | None:
        return self.store.state.runs.source_runs(self.record.id).get(source.name)
