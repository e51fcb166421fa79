"""A worker: the crawl process of one machine, which starts requests only to the hosts that it has leased."""

import os
import socket
import sys
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass, field

from dcrawl.cluster.batch_files import BatchFiles
from dcrawl.cluster.batches.batch import Batch
from dcrawl.cluster.batches.cookies import SharedCookies
from dcrawl.cluster.batches.state import WorkerState, WorkerWriter
from dcrawl.cluster.coordinator import WorkerCoordinator
from dcrawl.cluster.membership import Membership
from dcrawl.cluster.postgres import Lost, Postgres
from dcrawl.cluster.turns import Lanes
from dcrawl.crawl.pool.pool import Pool
from dcrawl.crawl.run.log import logging_to
from dcrawl.crawl.run.run import Run
from dcrawl.crawl.run.signals import Interruption
from dcrawl.crawl.runner import collect
from dcrawl.crawl.wiring import Crawl
from dcrawl.errors import StoreError
from dcrawl.job.model import Cluster, Job
from dcrawl.s3.outages import waiting_for_s3
from dcrawl.store.folder import Folder
from dcrawl.store.spool import Spool
from dcrawl.store.state.runs import RunRecord

PATIENCE_SECONDS = 300.0  # for a database that is away
_TRUSTED_SHARE = 0.8  # of a lease; the rest allows for clocks that drift
_DELIVERED_SHARE = 0.9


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
    cookie_key: bytes = field(repr=False)
    folder: str = field(default_factory=os.getcwd)
    import_paths: list[str] = field(default_factory=lambda: list(sys.path))

    @property
    def cluster(self) -> Cluster:
        assert self.job.cluster is not None
        return self.job.cluster

    def connect(self, seconds: float = 0) -> Postgres:
        return Postgres(self.job.secrets.reveal(self.cluster.database), self.schema, seconds)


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
        with (
            closing(Heartbeat(order, db.writer, asked_at)) as heartbeat,
            waiting_for_s3(order.job.folder, heartbeat.check),
        ):
            try:
                _collect(order, db, heartbeat)
            except (StoreError, OSError):
                heartbeat.check()  # What a worker met while it was cut off is no reason to end the run.
                raise
            has_ended_well = True
    finally:
        db.close()
        with suppress(StoreError, OSError), closing(order.connect(order.cluster.lease_seconds)) as other:
            other.limit_pauses(order.cluster.lease_seconds)
            Membership(other).disconnect([db.writer])
            Membership(other).strike(db.writer, was_cut_off=not has_ended_well)
            if not has_ended_well:
                BatchFiles(Folder(order.job.folder), other).remove_unused(db.writer)


def _collect(order: WorkOrder, db: Postgres, heartbeat: "Heartbeat") -> None:
    job, batch = order.job, Batch(db, heartbeat.check)
    [source] = [source for source in job.sources if source.name == order.source]
    lanes = Lanes(source, order.cluster.workers)
    state = WorkerState(batch, job, source, order.run.id, lanes.count)
    store = WorkerWriter(Folder(job.folder), state, order.run, order.last_contact)
    cookies = SharedCookies(batch, order.cookie_key)
    run = Run(job, [source], store, Interruption())
    run.opened_at = order.opened_at
    coordinator = WorkerCoordinator(run, store, order.shift, lanes, cookies)
    try:
        with logging_to(store.diagnostics, job.secrets):
            collect(Crawl(run, Pool.for_sources(job, run.sources), lambda progress: None, coordinator, cookies.jar))
        if run.shutdown.error:
            if not isinstance(db.failure, Lost):
                _keep_diagnostics(order, store)
            raise db.failure or run.shutdown.error
        run.checkpoints.save_first()
        store.publish_all()
    finally:
        store.parts.abandon()
        state.dedup_index.close()


def _keep_diagnostics(order: WorkOrder, store: WorkerWriter) -> None:
    """A failed session commits nothing more, and the traceback that says why would be lost."""
    with suppress(StoreError), closing(order.connect()) as other:
        other.limit_pauses(order.cluster.lease_seconds)
        store.diagnostics.save_to(Spool(store.folder, other, store.parts))
        other.commit()


class Heartbeat:
    """Renews a worker's lease from a thread and a connection of its own, so that a long write does not cost it."""

    def __init__(self, order: WorkOrder, token: int, asked_at: tuple[float, float]) -> None:
        self._seconds = order.cluster.lease_seconds
        self._asked_at = asked_at
        self._db = order.connect()
        self._db.act_for(token)
        self._ended = threading.Event()
        threading.Thread(target=self._beat, daemon=True).start()

    def check(self) -> float:
        """Returns the seconds that a request has to reach its server.

        The monotonic clock stands still while a machine is suspended, and the other may be set back.
        """
        monotonic, wall = self._asked_at
        if (age := max(time.monotonic() - monotonic, time.time() - wall)) > _TRUSTED_SHARE * self._seconds:
            raise Lost("the worker's lease has run out")
        return _DELIVERED_SHARE * self._seconds - age

    def close(self) -> None:
        self._ended.set()

    def _beat(self) -> None:
        membership = Membership(self._db)
        with suppress(StoreError), closing(self._db):
            while not self._ended.wait(self._seconds / 8):
                asked_at = time.monotonic(), time.time()
                if (expired := membership.renew(self._seconds)) is None:
                    return
                self._asked_at = asked_at
                if expired:  # The driver itself may be waiting for one of them.
                    membership.disconnect(expired)
