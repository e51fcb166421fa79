"""A run: what its sources share, from taking the folder to sealing it."""

import asyncio
import logging
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from dcrawl.audit.claims import finish_claim
from dcrawl.audit.closing import write_outputs, write_run_json
from dcrawl.audit.redaction import finish_redaction
from dcrawl.audit.summary import Ending, Summary, summarise
from dcrawl.crawl.books import Books
from dcrawl.crawl.crew import Crew
from dcrawl.crawl.exchange import Reply
from dcrawl.crawl.halt import GRACE_SECONDS, Halt
from dcrawl.crawl.pacing import Host, Hosts
from dcrawl.crawl.pool import Pool
from dcrawl.crawl.recording import Recording
from dcrawl.crawl.webhook import notify
from dcrawl.enums import UrlOutcome
from dcrawl.errors import DcrawlError, UsageError
from dcrawl.job.approval import origin_of, require_approval
from dcrawl.job.model import Job
from dcrawl.job.sources.base import Source
from dcrawl.protocols.urls import site_of
from dcrawl.store.sources import check_shapes, declare_sources
from dcrawl.store.state.frontier import Frontier
from dcrawl.store.state.runs import RunRecord, Sample
from dcrawl.store.store import Store
from dcrawl.store.writer import Writer

if TYPE_CHECKING:  # Extraction processes start before Scrapy is loaded.
    from dcrawl.crawl.unit import Unit

logger = logging.getLogger(__name__)


class Run:
    home: Store  # the folder, which this process holds unless it is a cluster's worker
    store: Writer  # where it works: that, or a cluster's database

    def __init__(
        self, job: Job, sources: Sequence[Source], *, restart: bool = False, recording: Recording | None = None
    ) -> None:
        self.job = job
        self.recording = recording  # if it stands in for the web
        self.sources = sources
        self.opened_at = time.time()
        self.halt = Halt()
        self.interrupted = False
        self.error: DcrawlError | None = None
        readers = {"dcrawl.extract.page" if source.reads_pages else "dcrawl.extract.listings" for source in sources}
        self.pool = Pool(job.worker_count, job.limits.max_parse_seconds, readers)
        # Held from a unit's first look at the dedup index until its rows are applied, so that twins see each other.
        self.dedup_lock = asyncio.Lock()
        self.named_sites = set[str]().union(*(source.sites | source.archive_sites for source in job.sources))
        self._uncommitted = 0
        self._checkpointed_at = self._ticked_at = time.monotonic()
        self._next_sample = 0.0
        self._open(restart)

    def _open(self, restart: bool) -> None:
        if self.recording is None:
            require_approval(self.job)
        self.home = self._open_folder()
        self.work_in(self.home, Crew())
        try:
            check_shapes(self.home.db, self.job)
            with self.home.writing():
                self._take_up(restart)
        except BaseException:
            self.home.close()
            raise

    def _open_folder(self) -> Store:
        if self.job.cluster:
            raise UsageError(f"{self.job.line_of('cluster')}: a job with a `cluster` is started by `dcrawl run`")
        return Store(self.job.folder)

    def work_in(self, store: Writer, crew: Crew) -> None:
        self.store, self.crew, self.hosts = store, crew, Hosts(self.job, store, crew)

    @property
    def record(self) -> RunRecord:
        return self.store.run

    @property
    def out_of_time(self) -> bool:
        limit = self.job.limits.max_seconds
        return limit is not None and self.record.seconds >= limit

    def is_guarded(self, host: str) -> bool:
        """Whether a host may be fetched only at a public address."""
        return not self.job.access.allow_private and site_of(host) not in self.named_sites

    def sending(self) -> None:
        """Raises StoreError once the folder cannot be written: a reply that cannot be kept is not asked for."""
        with self.store.writing():
            self.store.journal.touch()
        self.crew.check_leases()

    def reserve(self, unit: "Unit", names: Sequence[int]) -> None:
        """Keep other writers from what a unit is about to compare its items with, until it is committed."""
        unit.reservation.add(names)

    def observe(self, host: Host, reply: Reply, latency: float) -> None:
        if self.recording:
            return
        self.hosts.changed(host)
        head, block = (None, None) if reply.is_history else (reply.head, reply.block)
        if pause := host.observe(head, block, latency):
            self.store.diagnostics.add("host_paused", host=host.name, seconds=round(pause, 3))
            self.checkpoint()  # so that the pause holds even if the process dies now

    def finished(self, items: int) -> None:
        """Count a unit of work towards the next checkpoint."""
        self._uncommitted += max(items, 1)
        if self._uncommitted >= self.store.state.items_per_commit(self.job.checkpoint.items):
            self.checkpoint()

    def checkpoint(self) -> None:
        self.hosts.save()
        self.store.publish_large()
        self._uncommitted, self._checkpointed_at = 0, time.monotonic()

    def tick(self, pending: int, *, sample: bool = False) -> None:
        """Keep the time, the chart's samples and timed checkpoints."""
        now = time.monotonic()
        self.record.seconds += now - self._ticked_at
        self._ticked_at = now
        self.store.state.runs.save_seconds(self.record)
        if sample or self.record.seconds >= self._next_sample:
            tally = self.store.tally
            done = tally.total(UrlOutcome.FETCHED, UrlOutcome.UNCHANGED)
            self.store.state.runs.add_sample(
                self.record.id, Sample(self.record.seconds, done, tally.total("blocked"), pending)
            )
            self._next_sample = self.record.seconds * 1.02 + 0.1  # ever sparser, so that a month's run has few
        if now - self._checkpointed_at >= self.job.checkpoint.seconds:
            self.checkpoint()
        if self.out_of_time:
            self.halt.call(GRACE_SECONDS)

    def interrupt(self) -> None:
        self.interrupted = True
        self.halt.call(GRACE_SECONDS)

    def fail(self, error: BaseException) -> None:
        """End the run as failed. Nothing more is committed, so the next run resumes from the last checkpoint."""
        if self.error is None:
            if not isinstance(error, DcrawlError):
                logger.error("Unexpected error", exc_info=error)
                error = DcrawlError(f"unexpected {traceback.format_exception_only(error)[-1].strip()}")
            self.error = error
            self.store.db.fail(str(error))
        self.halt.call(0)

    def has_finished(self, source: Source) -> bool:
        turn = self.store.state.runs.source_runs(self.record.id).get(source.name)
        return turn is not None and turn.ended

    def close(self) -> Summary:
        """Publish everything, write the reports, seal the run unless it is to be resumed, and let go of the folder."""
        summary = self._close()
        if self.job.webhook and (problem := notify(self.job, summary)):
            summary.sources[-1].warnings.append(problem)
        return summary

    def _close(self) -> Summary:
        self.pool.close()
        try:
            if self.error is None:
                self.hosts.save()
                resumable = self.interrupted and not all(map(self.has_finished, self.sources))
                return conclude(self.home, Ending.INTERRUPTED if resumable else Ending.FINISHED)
            return self._report_failure()
        except Exception as error:
            self.fail(error)
            return self._report_failure()
        finally:
            self.home.has_saved_clocks = self.error is None
            self.home.close()

    def _take_up(self, restart: bool) -> None:
        """Resume the unsealed run if it had the same sources. Otherwise seal it as it stands, and start a new one."""
        store, names = self.home, [source.name for source in self.sources]
        finish_redaction(store)
        finish_claim(store)
        record = store.state.runs.latest()
        if record and not record.sealed and (restart or record.sources != names):
            supersede(store, record)
        if record is None or record.sealed:
            record = store.state.runs.new({}, names)
        declare_sources(store, self.job)
        if restart:
            for name, source in store.state.runs.sources().items():
                if name in names:
                    frontier = Frontier(store.db, source.id)
                    store.state.source_state(source.id).begin_pass(frontier.pending_inputs(), carried=False)
                    frontier.begin_pass(keep_pending=False)
        record.job = self.job.as_json() | {"origin": origin_of(self.job)}
        record.starts += 1
        store.take_up(record)
        if record.starts == 1:
            store.diagnostics.add("run_started", sources=names)
        else:
            store.diagnostics.add(
                "run_resumed", requests_returned=store.returned_leases, warc_bytes_removed=store.torn_bytes
            )

    def _report_failure(self) -> Summary:
        assert self.error is not None
        summary = summarise(
            self.home.db.rolled_back(), self.record, Ending.BROKE_DOWN, self.job.secrets.mask(str(self.error))
        )
        with suppress(Exception):  # The storage may be what failed.
            self.store.folder.manifest(self.record.id).unlink(missing_ok=True)
            write_run_json(self.store.folder, summary)
        return summary


def supersede(store: Store, record: RunRecord) -> None:
    """Seal an unfinished run as it stands."""
    store.take_up(record)
    sources = store.state.runs.sources()
    for turn in store.state.runs.source_runs(record.id).values():
        if not turn.ended:
            Books(store, turn, Frontier(store.db, sources[turn.source].id)).report_held()
    conclude(store, Ending.SUPERSEDED)


def conclude(store: Store, ending: Ending) -> Summary:
    store.publish_all()
    summary = summarise(store.db, store.run, ending)
    store.diagnostics.add("run_ended", outcome=summary.outcome, reason=summary.reason)
    with store.writing():
        write_outputs(store, summary)
    if ending is not Ending.INTERRUPTED:
        store.seal()
    else:
        store.diagnostics.flush()
        with store.writing():
            store.db.commit()
    return summary
