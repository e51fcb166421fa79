"""A worker: the crawl process of one machine, which starts requests only to the hosts that it has leased."""

import os
import socket
import sys
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import islice

from dcrawl.cluster.membership import Membership, News
from dcrawl.cluster.postgres import Lost, Postgres
from dcrawl.cluster.state import ClusterWriter
from dcrawl.crawl.pool.pool import Pool
from dcrawl.crawl.run.log import logging_to
from dcrawl.crawl.run.run import Run
from dcrawl.crawl.run.signals import Interruption
from dcrawl.crawl.run.source_run import SourceRun
from dcrawl.crawl.runner import collect
from dcrawl.crawl.scheduling.coordinator import Coordinator, Queues
from dcrawl.crawl.scheduling.politeness import Hosts
from dcrawl.crawl.wiring import Crawl
from dcrawl.errors import StoreError
from dcrawl.job.model import Cluster, Job
from dcrawl.store.folder import Folder
from dcrawl.store.state.runs import RunRecord

PATIENCE_SECONDS = 300.0  # for a database that is away
LOCAL_QUEUES = 1000
_COOKIE_SECONDS = 3.0  # A host that has set a cookie may be about to get a redirect back, which needs it.
_TRUSTED_SHARE = 0.8  # of a lease; the rest allows for clocks that drift


@dataclass(frozen=True)
class WorkOrder:
    """All that a worker is told."""

    job: Job
    source: str
    shift: str
    schema: str
    run: RunRecord
    opened_at: float
    last_contact: float | None
    folder: str = field(default_factory=os.getcwd)
    import_paths: list[str] = field(default_factory=lambda: list(sys.path))

    @property
    def cluster(self) -> Cluster:
        assert self.job.cluster is not None
        return self.job.cluster

    def connect(self, seconds: float = 0) -> Postgres:
        return Postgres.when_ready(self.job.secrets.reveal(self.cluster.database), self.schema, seconds)


def work(order: WorkOrder) -> None:
    """Work until the shift is closed, in a new session whenever one is lost."""
    with suppress(OSError):  # Only a job with relative paths needs it.
        os.chdir(order.folder)
    sys.path += [path for path in order.import_paths if path not in sys.path]
    if not (folder := Folder(order.job.folder)).is_remote and not folder.staging.is_dir():
        raise StoreError(
            f"{socket.gethostname()} has no {folder.root}; `output` must be a URL or a folder that all share"
        )
    while True:
        with suppress(Lost), closing(order.connect(PATIENCE_SECONDS)) as db:
            asked_at = time.monotonic(), time.time()
            if not (
                db.value("SELECT current_schema()") and Membership(db).join(order.cluster.lease_seconds, order.shift)
            ):
                return
            _session(order, db, asked_at)


def _session(order: WorkOrder, db: Postgres, asked_at: tuple[float, float]) -> None:
    has_ended_well = False
    try:
        with closing(Heartbeat(order, db.writer, asked_at)) as heartbeat:
            _collect(order, db, heartbeat)
            has_ended_well = True
    finally:
        db.close()
        with suppress(StoreError), closing(order.connect(order.cluster.lease_seconds)) as other:
            other.limit_pauses(order.cluster.lease_seconds)
            Membership(other).disconnect([db.writer])
            Membership(other).strike(db.writer, was_cut_off=not has_ended_well)


def _collect(order: WorkOrder, db: Postgres, heartbeat: "Heartbeat") -> None:
    job, store = order.job, ClusterWriter(Folder(order.job.folder), db, order.run, order.last_contact)
    run = Run(job, [source for source in job.sources if source.name == order.source], store, Interruption())
    run.opened_at = order.opened_at
    coordinator = WorkerCoordinator(run, order.shift, Membership(db), heartbeat)
    try:
        with logging_to(store.diagnostics, job.secrets):
            collect(Crawl(run, Pool.for_sources(job, run.sources), lambda progress: None, coordinator))
        if run.shutdown.error:
            raise db.failure or run.shutdown.error
        run.checkpoints.save_first()
        store.publish_all()
    finally:
        store.parts.abandon()


class Heartbeat:
    """Renews a worker's lease from a thread and a connection of its own, so that a long write does not cost it."""

    def __init__(self, order: WorkOrder, token: int, asked_at: tuple[float, float]) -> None:
        self._seconds = order.cluster.lease_seconds
        self._asked_at = asked_at
        self._db = order.connect()
        self._db.act_for(token)
        self._ended = threading.Event()
        threading.Thread(target=self._beat, daemon=True).start()

    def check(self) -> None:
        """The monotonic clock stands still while a machine is suspended, and the other may be set back."""
        monotonic, wall = self._asked_at
        if max(time.monotonic() - monotonic, time.time() - wall) > _TRUSTED_SHARE * self._seconds:
            raise Lost("the worker's lease has run out")

    def close(self) -> None:
        self._ended.set()

    def _beat(self) -> None:
        membership = Membership(self._db)
        with suppress(StoreError), closing(self._db):
            while not self._ended.wait(self._seconds / 8):
                asked_at = time.monotonic(), time.time()
                if not membership.renew(self._seconds):
                    return
                self._asked_at = asked_at
                if expired := membership.expired():  # The driver itself may be waiting for one of them.
                    membership.disconnect(expired)


class WorkerCoordinator(Coordinator):
    """Takes and gives back leases on hosts, so that each worker has its share of those with work."""

    leads = False
    local_queues = LOCAL_QUEUES

    def __init__(self, run: Run, shift: str, membership: Membership, heartbeat: Heartbeat) -> None:
        self._run, self._shift, self._membership, self._heartbeat = run, shift, membership, heartbeat
        self._held: dict[str, float] = {}  # since when
        self._wanted: set[str] = set()  # by another worker
        self._leaving: set[str] = set()  # held only until their open requests end
        self._calls: set[str] = set()
        self._asks: set[str] = set()
        self._told_put_off: set[str] = set()

    def begin(self, source_run: SourceRun, queues: Queues, hosts: Hosts) -> None:
        self._queues, self._hosts = queues, hosts

    def has_work(self) -> bool:
        return True  # until the driver closes the shift

    def holds(self, host: str) -> bool:
        return host in self._held and host not in self._leaving

    def call_for(self, host: str) -> None:
        self._calls.add(host)

    def ask_for(self, host: str) -> None:
        if host not in self._held:
            self._asks.add(host)

    def check_leases(self) -> None:
        try:
            self._heartbeat.check()
        except Lost as error:
            raise self._run.store.db.fail(error) from None

    def tend(self) -> None:
        run, membership = self._run, self._membership
        self.check_leases()
        run.checkpoints.commit()
        if membership.shift()[0] != self._shift:
            run.shutdown.interrupt()
            return
        membership.lock_leases()
        self._report()
        self._give_back()
        # Silent hosts are no work, and would in the end take up all of a worker's share of a long list.
        silent = len(self._hosts.capacity.silent) + sum(self._hosts[name].is_silent for name in self._held)
        share = membership.share() + silent
        news = membership.take(share - len(self._held), list(self._asks))
        run.store.checkpoint()
        self._hear(news)
        if (surplus := len(self._held) - len(self._leaving) - share) > 0:
            kept = self._leaving | self._queues.unready_hosts()
            spare = (name for name in sorted(self._held, reverse=True) if name not in kept and self._can_spare(name))
            self._leaving.update(islice(spare, surplus))

    def _can_spare(self, name: str) -> bool:
        """A listing may page by a cookie, which only this process has."""
        host = self._hosts[name]
        return not host.waiters and (self._run.sources[0].reads_pages or not host.has_cookies)

    def end(self) -> None:
        self._membership.lock_leases()
        self._report()
        self._run.store.checkpoint()

    def _report(self) -> None:
        put_off = {host: why for host, why in self._hosts.put_off.items() if host not in self._told_put_off}
        self._told_put_off.update(put_off)
        self._membership.call(list(self._calls))
        self._calls.clear()
        self._membership.ask(list(self._asks))
        self._membership.report(is_busy=self._queues.has_work, put_off=put_off, cut_by=self._queues.cut_by)

    def _give_back(self) -> None:
        busy, now, given = self._queues.busy_hosts(), time.monotonic(), []
        for name in self._wanted | self._leaving | (self._held.keys() - busy):
            host = self._hosts[name]
            if host.waiters and host.last_sent < self._held[name]:  # Two workers must not just pass it to and fro.
                self._leaving.discard(name)
                continue
            if name in self._wanted:
                self._leaving.add(name)
            is_needed = host.waiters or (host.has_cookies and now - host.last_sent < _COOKIE_SECONDS)
            if not host.open and (name in self._leaving or not is_needed):
                given.append((name, name in self._leaving, min(now - host.last_sent, 1e9)))
                del self._held[name]
                self._wanted.discard(name)
                self._leaving.discard(name)
        self._membership.give_back(given)

    def _hear(self, news: list[News]) -> None:
        run = self._run
        if any(each.host not in self._held for each in news):
            run.store.journal.reload()
        for name, is_wanted, rested, put_off in news:
            if name not in self._held:
                clock = run.store.state.hosts.clock(name)
                last_sent = clock.last_sent or run.store.journal.last_contact or 0.0
                self._hosts[name].set_clock(
                    clock._replace(last_sent=last_sent if rested is None else time.time() - rested)
                )
                self._held[name] = time.monotonic()
                self._asks.discard(name)
            if is_wanted:
                self._wanted.add(name)
            if put_off:
                self._hosts.put_off.setdefault(name, put_off)
            self._queues.offer(name)
