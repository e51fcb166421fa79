"""The driver: it holds the folder, begins and ends each source, watches the workers, and seals the run."""

import time
import uuid
from collections.abc import Callable
from contextlib import closing, suppress

from dcrawl.audit.status import WorkerStatus
from dcrawl.cluster import ray_cluster
from dcrawl.cluster.batches.cookies import cookie_key
from dcrawl.cluster.coordinator import LOCAL_QUEUES
from dcrawl.cluster.dismissal import dismiss, reap
from dcrawl.cluster.home.addresses import address_in
from dcrawl.cluster.home.attached import AttachedDatabase
from dcrawl.cluster.home.poolers import refuse_shared_sessions
from dcrawl.cluster.membership import Membership
from dcrawl.cluster.postgres import Lost, Postgres
from dcrawl.cluster.state import ClusterWriter
from dcrawl.cluster.worker import PATIENCE_SECONDS, WorkOrder
from dcrawl.crawl.pool.pool import Pool
from dcrawl.crawl.run.progress import Progress
from dcrawl.crawl.run.run import Run
from dcrawl.crawl.run.signals import Interruption
from dcrawl.crawl.run.source_run import SourceRun
from dcrawl.crawl.runner import collect
from dcrawl.crawl.scheduling.coordinator import Coordinator, Queues
from dcrawl.crawl.scheduling.politeness import Hosts
from dcrawl.crawl.wiring import Crawl
from dcrawl.enums import UrlOutcome
from dcrawl.errors import DcrawlError
from dcrawl.job.model import Job
from dcrawl.store.folder import Folder
from dcrawl.store.state.database import AMONG
from dcrawl.store.state.sqlite import snapshot
from dcrawl.store.state_file.pointer import is_away
from dcrawl.store.store import Store

_MOST_RESUMES = 5
_RATE_SECONDS = 10.0
_MOST_HOSTS_SHOWN = 100
_LONGEST_BETWEEN_LOOKS, _LONGEST_BETWEEN_REPORTS = 2.5, 10.0  # seconds, which a source reaches as it goes on


class Driver:
    """Leads a cluster's work on a job, from the process that holds the folder."""

    def __init__(self, job: Job) -> None:
        assert job.cluster is not None
        self._job = job
        self._lease_seconds = job.cluster.lease_seconds
        self._resumes_left = _MOST_RESUMES
        self._address = address_in(job).revealed  # A wrong one is better found before the folder is touched.
        refuse_shared_sessions(self._address)
        try:
            Postgres(self._address, "public").close()
        except Lost:
            with snapshot(Folder(job.folder)) as db:
                if not (db and is_away(db.execute)):  # Else opening the folder says what that means for its state.
                    raise

    def can_resume_after(self, failure: DcrawlError | None, interruption: Interruption) -> bool:
        """Whether the database went away while the run was being opened or closed, and is back. This waits for it."""
        deadline, self._resumes_left = time.monotonic() + PATIENCE_SECONDS, self._resumes_left - 1
        while isinstance(failure, Lost) and self._resumes_left >= 0 and time.monotonic() < deadline:
            if interruption.is_requested:
                break
            with suppress(Lost), closing(Postgres(self._address, "public", 1)):
                return True
        return False

    def collect(self, run: Run, home: Store, on_progress: Callable[[Progress], None]) -> None:
        """Returns, or raises what ended the work, with no worker left and `home` up to date."""
        attached = home.db
        assert isinstance(attached, AttachedDatabase)

        def report(progress: Progress) -> None:
            attached.keep_readers_informed()
            on_progress(progress)

        with home.writing():
            home.state.settle_buffers()  # The workers would not look there.
        run.checkpoints.commit()
        with ray_cluster.connected(self._job):
            try:
                while not self._session(run, attached, report):
                    attached.reconnect(0 if run.shutdown.is_interrupted else PATIENCE_SECONDS)
            except Lost:
                self._resumes_left = 0  # It has been waited for.
                raise
            finally:
                attached.reconnect(self._lease_seconds)
                home.tally.reload()
                with home.writing():
                    home.recover()

    def _session(self, run: Run, attached: AttachedDatabase, on_progress: Callable[[Progress], None]) -> bool:
        """Returns False if the session with the database was lost, and another is to take its place."""
        patience = 0 if run.shutdown.is_interrupted else PATIENCE_SECONDS
        with closing(Postgres(attached.address, attached.schema, patience)) as db:
            try:
                Membership(db).join(0, None)
                dismiss(db)
                store = ClusterWriter(run.store.folder, db, run.record, run.store.journal.last_contact)
                with store.writing():
                    store.recover()
                shared = Run(run.job, run.sources, store, run.shutdown.interruption)
                shared.opened_at = run.opened_at
                collect(Crawl(shared, Pool(0, 0), on_progress, DriverCoordinator(shared, store)))
                if shared.shutdown.error:
                    raise shared.shutdown.error
                store.checkpoint()
            except DcrawlError:
                if isinstance(db.failure, Lost):
                    return False
                raise
        return True


class DriverCoordinator(Coordinator):
    """The driver holds no host, and makes no request."""

    local_queues = LOCAL_QUEUES

    def __init__(self, run: Run, store: ClusterWriter) -> None:
        self._run, self._store, self._membership = run, store, Membership(store.db)
        self._calls: set[str] = set()
        self._is_quiet = False
        self._tasks: ray_cluster.Tasks | None = None
        self._readings: list[tuple[float, dict[int, int]]] = []

    def begin(self, source_run: SourceRun, queues: Queues, hosts: Hosts) -> None:
        self._frontier, self._queues, self._hosts, self._is_quiet = source_run.frontier, queues, hosts, False
        self._source_run = source_run
        run, shift, name = self._run, uuid.uuid4().hex, source_run.source.name
        self._membership.open_shift(shift, name, hosts.put_off)
        run.checkpoints.commit()
        last_contact = self._store.journal.last_contact
        with self._store.writing():
            key = cookie_key(self._store.folder.cookie_key, run.record.id, name)
        self._order = WorkOrder(
            run.job, name, shift, self._store.db.schema, run.record, run.opened_at, last_contact, key
        )
        self._staffed_at = self._began = self._next_look = time.monotonic()

    def has_work(self) -> bool:
        return bool(self._calls) or not self._is_quiet

    def holds(self, host: str) -> bool:
        return False

    def call_for(self, host: str) -> None:
        self._calls.add(host)

    def tend(self) -> None:
        membership, store, now = self._membership, self._store, time.monotonic()
        if now < self._next_look and not self._calls:
            return
        self._next_look = now + min((now - self._began) / 20, _LONGEST_BETWEEN_LOOKS)
        if self._calls and not self._tasks:
            self._tasks = ray_cluster.Tasks(self._order)
        self._check_tasks()
        # A paused worker may have the lock, and only this process can take it away. So it does not wait.
        may_have_lost = True
        if membership.try_to_lock_leases():
            is_quiet, may_have_lost = membership.oversee(list(self._calls), is_seeding=self._source_run.is_seeding)
            self._calls.clear()
            if is_quiet and not self._is_quiet:
                self._frontier.pending = self._frontier.count_pending()
            self._is_quiet = is_quiet and not may_have_lost
        store.checkpoint()
        for token in reap(membership, is_suspect=True) if may_have_lost else ():
            store.diagnostics.add("worker_lost", token=token)

    def seeds_queued(self) -> None:
        """Two batches in one transaction could deadlock with a worker's links."""
        self._store.checkpoint()

    def seconds_between_reports(self) -> float:
        return min(max(1.0, (time.monotonic() - self._began) / 10), _LONGEST_BETWEEN_REPORTS)

    def end(self) -> None:
        store = self._store
        store.checkpoint()
        dismiss(store.db)
        self._check_tasks()
        self._tasks = None
        with store.writing():
            if not (self._run.shutdown.is_interrupted or self._run.shutdown.error):
                self._membership.forget_cookies()
                store.folder.cookie_key.unlink(missing_ok=True)
            store.recover()
        store.tally.reload()
        self._frontier.pending = self._frontier.count_pending()
        self._hosts.put_off.update(self._membership.put_off())
        self._queues.cut_by = self._membership.shift()[1]

    def _check_tasks(self) -> None:
        if (
            self._tasks and not self._run.shutdown.is_interrupted
        ):  # A signal to the process group has ended a local Ray too.
            self._tasks.check()

    def census(self) -> list[WorkerStatus]:
        self._store.tally.reload()
        if not self._is_quiet:
            self._frontier.pending = self._frontier.count_pending()
        if workers := self._workers():
            self._staffed_at = time.monotonic()
        elif time.monotonic() - self._staffed_at > PATIENCE_SECONDS:
            raise DcrawlError(
                f"no worker has started in {PATIENCE_SECONDS:g} s; `ray status` shows whether Ray has "
                f"{self._run.job.worker_count} free CPU for one. Its machines must also reach `cluster.database`"
            )
        return workers

    def _workers(self) -> list[WorkerStatus]:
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
