"""The driver: it holds the folder, begins and ends each source's turn, watches the workers, and seals the run."""

import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

from dcrawl.audit.summary import summarise
from dcrawl.cluster import ray_cluster, transfer
from dcrawl.cluster.membership import Membership
from dcrawl.cluster.postgres import Lost, Postgres
from dcrawl.cluster.state import ClusterWriter
from dcrawl.cluster.worker import PATIENCE_SECONDS, Order
from dcrawl.crawl import runner
from dcrawl.crawl.crew import Crew, Queues
from dcrawl.crawl.halt import Halt
from dcrawl.crawl.pool import Pool
from dcrawl.crawl.progress import Progress
from dcrawl.crawl.run import Run
from dcrawl.enums import UrlOutcome
from dcrawl.errors import DcrawlError
from dcrawl.job.model import Job
from dcrawl.job.sources.base import Source
from dcrawl.store.state.database import AMONG
from dcrawl.store.state.frontier import Frontier
from dcrawl.store.state.runs import SourceRunRecord
from dcrawl.store.store import Store

_REPORT_SECONDS = 1.0
_RATE_SECONDS = 10.0
_WAIT_PER_REPORT_SECOND = 20
_MOST_HOSTS_SHOWN = 100


class DriversRun(Run):
    def __init__(self, job: Job, sources: Sequence[Source], *, restart: bool = False) -> None:
        assert job.cluster is not None
        self.cluster = job.cluster
        self._address = job.secrets.reveal(job.cluster.database)
        try:
            Postgres(self._address, "public").close()  # A wrong address is better found before a run is begun.
            super().__init__(job, sources, restart=restart)
        except DcrawlError as error:
            raise type(error)(job.secrets.mask(str(error))) from None
        self.pool = Pool(0, 0)

    def _open_folder(self) -> Store:
        return Store(self.job.folder, self._reclaim)

    def _reclaim(self, home: Store) -> None:
        if home.loan:
            with closing(Postgres.when_ready(self._address, home.loan, self.cluster.lease_seconds)) as db:
                transfer.take_back(home, db)

    def collect(self, on_progress: Callable[[Progress], None]) -> None:
        """Like `runner.collect`, this returns with the state in the folder, and the caller closes the run."""
        try:
            self.checkpoint()
            with ray_cluster.connected(self.job):
                with closing(Postgres(self._address, transfer.schema_for(self.home))) as db:
                    transfer.lend(self.home, db)
                try:
                    while self._lead(db.schema, on_progress):
                        self.error, self.halt = None, Halt()
                finally:
                    self._come_home()
        except Exception as error:
            self.work_in(self.home, Crew())
            self.fail(error)

    def _lead(self, schema: str, on_progress: Callable[[Progress], None]) -> bool:
        """One session with the database. Returns whether it was lost, and another is to take its place."""
        with closing(Postgres.when_ready(self._address, schema, 0 if self.interrupted else PATIENCE_SECONDS)) as db:
            try:
                Membership(db).join(0, None)
                transfer.dismiss(db)
                store = ClusterWriter(self.home.folder, db, self.record, self.home.journal.last_contact)
                self.work_in(store, Foreman(self, store))
                with store.writing():
                    store.recover()
                runner.collect(self, on_progress)
                store.checkpoint()
            except DcrawlError as error:
                self.error = self.error or error
            return isinstance(db.failure, Lost)

    def _come_home(self) -> None:
        record = self.record
        self.work_in(self.home, Crew())
        self._reclaim(self.home)
        self.home.bind(record)
        with self.home.writing():
            self.home.recover()


class Foreman(Crew):
    """The driver holds no host, and makes no request."""

    def __init__(self, run: DriversRun, store: ClusterWriter) -> None:
        self._run, self._store, self._membership = run, store, Membership(store.db)
        self._calls: set[str] = set()
        self._is_quiet = False
        self._tasks: ray_cluster.Tasks | None = None
        self._report_due = 0.0
        self._readings: list[tuple[float, dict[int, int]]] = []

    def begin(self, frontier: Frontier, turn: SourceRunRecord, queues: Queues) -> None:
        self._frontier, self._queues, self._is_quiet = frontier, queues, False
        run, shift = self._run, uuid.uuid4().hex
        self._membership.open_shift(shift, turn.source)
        run.checkpoint()
        last_contact = self._store.journal.last_contact
        self._order = Order(run.job, turn.source, shift, self._store.db.schema, run.record, run.opened_at, last_contact)
        self._staffed_at = time.monotonic()

    def has_work(self) -> bool:
        return bool(self._calls) or not self._is_quiet

    def holds(self, host: str) -> bool:
        return False

    def call_for(self, host: str) -> None:
        self._calls.add(host)

    def tend(self) -> None:
        membership, store = self._membership, self._store
        store.checkpoint()
        for token in transfer.reap(membership, is_suspect=True):
            store.diagnostics.add("worker_lost", token=token)
        if self._calls and not self._tasks:
            self._tasks = ray_cluster.Tasks(self._order)
        self._check_tasks()
        # A paused worker may have the turn, and only this process can take it away. So it does not wait.
        if membership.try_turn():
            membership.call(list(self._calls))
            self._calls.clear()
            was_quiet, self._is_quiet = self._is_quiet, membership.is_quiet()
            store.checkpoint()
            if self._is_quiet and not was_quiet:
                self._frontier.pending = self._frontier.count_pending()
        store.checkpoint()
        if time.monotonic() >= self._report_due:
            self._report()

    def end(self) -> None:
        store = self._store
        store.checkpoint()
        transfer.dismiss(store.db)
        self._check_tasks()
        self._tasks = None
        with store.writing():
            store.recover()
        store.tally.reload()
        self._frontier.pending = self._frontier.count_pending()
        self._run.hosts.put_off.update(self._membership.put_off())
        self._queues.cut_by = self._membership.shift()[1]

    def _check_tasks(self) -> None:
        if self._tasks and not self._run.interrupted:  # A signal to the process group has ended a local Ray too.
            self._tasks.check()

    def _report(self) -> None:
        """For `dcrawl status`, which needs only the folder."""
        store, began = self._store, time.monotonic()
        store.tally.reload()
        summary, workers = summarise(store.db, store.run), self._workers()
        if not self._is_quiet:
            self._frontier.pending = next(s.counts["pending"] for s in summary.sources if s.name == self._order.source)
        with store.writing():
            store.folder.write_json(store.folder.progress, {"run": summary.as_json(), "workers": workers})
        now = time.monotonic()
        self._report_due = now + max(_REPORT_SECONDS, _WAIT_PER_REPORT_SECOND * (now - began))
        if workers:
            self._staffed_at = now
        elif now - self._staffed_at > PATIENCE_SECONDS:
            raise DcrawlError(
                f"no worker has started in {PATIENCE_SECONDS:g} s; `ray status` shows whether Ray has "
                f"{self._run.job.worker_count} free CPU for one. Its machines must also reach `cluster.database`"
            )

    def _workers(self) -> list[dict[str, Any]]:
        sql = f"SELECT writer, sum(value) FROM counts WHERE run = ? AND name {AMONG} GROUP BY writer"
        outcomes = [outcome for outcome in UrlOutcome if outcome is not UrlOutcome.SKIPPED]
        now, settled = time.monotonic(), dict(self._store.db.execute(sql, self._store.run.id, outcomes))
        recent = [reading for reading in self._readings if reading[0] > now - _RATE_SECONDS]
        self._readings = [*(recent or self._readings[-1:]), (now, settled)]
        then, before = self._readings[0]
        return [
            {
                "host": host,
                "pid": pid,
                "hosts_leased": len(hosts),
                "hosts": hosts[:_MOST_HOSTS_SHOWN],
                "rate": round((settled.get(token, 0) - before.get(token, 0)) / max(now - then, 1e-3), 2),
            }
            for token, host, pid, hosts in self._membership.workers()
        ]
