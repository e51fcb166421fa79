"""How a run is going: for whoever started it, and in `state/progress.json` for everyone else."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

from dcrawl.audit.status import LiveProgress, WaitingHost, WorkerStatus
from dcrawl.audit.summary import LiveCounts, summarise
from dcrawl.crawl.run.run import Run
from dcrawl.crawl.run.source_run import SourceRun
from dcrawl.enums import UrlOutcome

_RATE_SECONDS = 10
_WAIT_PER_WRITING_SECOND = 20
_MOST_HOSTS_SHOWN = 10

Waits = Callable[[], list[tuple[str, float]]]  # each host that is not due, with the seconds to go, longest first


@dataclass(frozen=True)
class Progress:
    """One reading of the source that is being collected."""

    source: str
    seconds: float
    done: int
    blocked: int
    pending: int
    rate: float  # URLs a second, of late
    put_off: int
    stopping: bool
    waiting_hosts: Waits  # costly with many hosts, so only on demand


class ProgressReporter:
    """Takes readings of a source's progress, hands each to a listener, and publishes about one a second."""

    def __init__(
        self,
        run: Run,
        source_run: SourceRun,
        listener: Callable[[Progress], None],
        census: Callable[[], list[WorkerStatus] | None],
        least_seconds_between: Callable[[], float],
    ) -> None:
        """`census` brings the counts up to date with a cluster's workers, and lists them."""
        self._run = run
        self._store = run.store
        self._name = source_run.source.name
        self._frontier = source_run.frontier
        self._listener = listener
        self._census, self._least_seconds_between = census, least_seconds_between
        self._pending: dict[str, int] = {}
        self._readings: deque[tuple[float, int]] = deque()
        self._due = 0.0

    def report(self, waiting_hosts: Waits, put_off: int) -> None:
        began = time.monotonic()
        is_due = began >= self._due
        workers = self._census() if is_due else None
        progress = self._reading(waiting_hosts, put_off)
        self._listener(progress)
        if is_due:
            self._publish(progress, workers)
            now = time.monotonic()
            self._due = now + max(self._least_seconds_between(), _WAIT_PER_WRITING_SECOND * (now - began))

    def _reading(self, waiting_hosts: Waits, put_off: int) -> Progress:
        counts, seconds = self._store.tally.by_source[self._name], self._run.record.seconds
        done, blocked = counts[UrlOutcome.FETCHED] + counts[UrlOutcome.UNCHANGED], counts[UrlOutcome.BLOCKED]
        self._readings.append((seconds, done + blocked))
        while self._readings[0][0] < seconds - _RATE_SECONDS:
            self._readings.popleft()
        then, settled = self._readings[0]
        rate = (done + blocked - settled) / max(seconds - then, 1)
        stopping = self._run.shutdown.has_begun
        return Progress(
            self._name, seconds, done, blocked, self._frontier.pending, rate, put_off, stopping, waiting_hosts
        )

    def _publish(self, progress: Progress, workers: list[WorkerStatus] | None) -> None:
        store, waits = self._store, progress.waiting_hosts()
        self._pending[self._name] = progress.pending
        run = summarise(store.db, store.run, live=LiveCounts(store.tally, self._pending)).as_json()
        del run["job"]
        live = LiveProgress(
            at=datetime.now(UTC).isoformat(),
            source=progress.source,
            done=progress.done,
            blocked=progress.blocked,
            pending=progress.pending,
            rate=round(progress.rate, 2),
            hosts_put_off=progress.put_off,
            hosts_waiting=len(waits),
            longest_waits=[WaitingHost(host=host, seconds=round(wait, 2)) for host, wait in waits[:_MOST_HOSTS_SHOWN]],
            stopping=progress.stopping,
        )
        published = {"run": run, "progress": live} | ({} if workers is None else {"workers": workers})
        with store.writing():
            store.folder.write_json(store.folder.progress, published)
