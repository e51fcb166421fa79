"""When a worker talks to the database. Each kind of round trip waits until it can serve many units, unless that would
leave this worker or another with nothing to do."""

import asyncio
import time
from contextlib import AbstractAsyncContextManager, nullcontext

from dcrawl.cluster.batches.cookies import SharedCookies
from dcrawl.cluster.batches.state import WorkerWriter
from dcrawl.cluster.leases import HeldLeases
from dcrawl.cluster.turns import Lanes, RequestTurns
from dcrawl.crawl.run.run import Run
from dcrawl.crawl.run.source_run import SourceRun
from dcrawl.crawl.scheduling.coordinator import Coordinator, Queues
from dcrawl.crawl.scheduling.host import Host
from dcrawl.crawl.scheduling.politeness import Hosts
from dcrawl.crawl.scheduling.slot import Slot
from dcrawl.store.spool import ROTATE_BYTES

LOCAL_QUEUES = 1000
_UNITS_PER_RESERVATION = 64
_MOST_BATCH_FILES = 1000
# The longest waits, in seconds:
_FOR_ANOTHERS_COMMIT = 0.05
_FOR_A_RESERVATION_IF_BUSY, _FOR_A_RESERVATION_IF_IDLE = 1.0, 0.25
_FOR_ENTRIES_IF_BUSY, _FOR_ENTRIES_IF_IDLE = 0.5, 0.1
_FOR_NEWS_IF_BUSY, _FOR_NEWS_IF_IDLE = 1.0, 0.15
_FOR_LINKS_IF_BUSY, _FOR_LINKS_IF_IDLE = 1.0, 0.25


class WorkerCoordinator(Coordinator):
    """Fetches, reserves and commits for one worker, always between units."""

    leads = False
    local_queues = LOCAL_QUEUES

    def __init__(self, run: Run, store: WorkerWriter, shift: str, lanes: Lanes, cookies: SharedCookies) -> None:
        self._run, self._store, self._shift, self._lanes = run, store, shift, lanes
        self._batch, self._reservations, self._frontier = store.db, store.state.reservations, store.state.queues
        self._leases = HeldLeases(store, run.sources[0].name, lanes, cookies)
        self._turns = RequestTurns(store.db.session)
        self._reserved_at = self._filled_at = self._heard_at = -float("inf")
        self._next_step: asyncio.Handle | None = None
        self._poll: asyncio.Handle | None = None

    def begin(self, source_run: SourceRun, queues: Queues, hosts: Hosts) -> None:
        self._queues = self._leases.queues = queues
        self._leases.hosts = hosts
        checkpoints, save_clocks = self._run.checkpoints, self._run.checkpoints.save_first

        def save_first() -> None:
            save_clocks()
            self._leases.save_cookies()

        checkpoints.save_first, self._batch.stir = save_first, self._stir

    def has_work(self) -> bool:
        return True  # until the driver closes the shift

    def holds(self, host: str) -> bool:
        return self._leases.holds(host)

    def call_for(self, host: str) -> None:
        self._leases.calls.add(host)

    def ask_for(self, host: str) -> None:
        self._leases.ask_for(host)

    def turn_of(self, slot: Slot) -> AbstractAsyncContextManager[None]:
        return self._turns.taken(slot) if slot.host.name in self._lanes.hosts else nullcontext()

    def paused(self, host: Host) -> None:
        if host.name in self._lanes.hosts:
            self._turns.share_pace(host)

    def check_leases(self) -> float | None:
        return self._batch.check_lease()

    def tend(self) -> None:
        self._step()

    def end(self) -> None:
        self._batch.stir = lambda: None
        for handle in filter(None, (self._next_step, self._poll)):
            handle.cancel()
        self._run.checkpoints.commit()
        self._leases.exchange(is_committed=True, takes_more=False)

    def _stir(self) -> None:
        self._next_step = self._next_step or asyncio.get_running_loop().call_soon(self._take_next_step)

    def _take_next_step(self) -> None:
        self._next_step = None
        self._step()

    def _step(self) -> None:
        try:
            self.check_leases()
            self._publish()
            self._fill()
            self._commit_and_hear()
            self._fill()
            self._reserve()
        except Exception as error:
            self._run.shutdown.fail(error)
            self._reservations.fail(self._run.shutdown.error or error)
        self._queues.wake()  # A unit that waits has left its place.

    @property
    def _is_stalled(self) -> bool:
        """Whether only the database can give this worker more to do."""
        return self._queues.under_way == self._reservations.waiting and self._queues.next_due is None

    def _fill(self) -> None:
        if not self._frontier.dry:
            return
        wait = _FOR_ENTRIES_IF_IDLE if self._queues.next_due is None else _FOR_ENTRIES_IF_BUSY
        if self._is_stalled or time.monotonic() - self._filled_at >= wait:
            for host in self._store.state.take_entries():
                self._queues.offer(host)
            self._filled_at = time.monotonic()

    def _commit_and_hear(self) -> None:
        leases, is_committed = self._leases, False
        is_idle = not self._frontier.has_entries
        is_listening = is_idle or leases.asks or self._run.shutdown.has_begun
        is_news_due = time.monotonic() - self._heard_at >= (_FOR_NEWS_IF_IDLE if is_listening else _FOR_NEWS_IF_BUSY)
        if (
            self._is_commit_due(is_idle=is_idle)
            or leases.is_due_to_leave
            or (is_news_due and not self._batch.has_unsent)
        ):
            self._run.checkpoints.commit()
            is_committed = True
            self._fill()
            is_news_due |= time.monotonic() - self._heard_at >= _FOR_NEWS_IF_IDLE or leases.is_due_to_leave
        if is_news_due:
            shift = leases.exchange(is_committed=is_committed, takes_more=not self._run.shutdown.has_begun)
            self._heard_at, self.is_another_seeding = time.monotonic(), leases.is_driver_seeding
            if shift != self._shift:
                self._run.shutdown.interrupt()
            if self._reservations.is_awaited or leases.is_due_to_leave:
                self._stir()

    def _is_commit_due(self, *, is_idle: bool) -> bool:
        if not self._batch.has_unsent:
            return False
        if self._reservations.is_awaited or (self._is_stalled and self._reservations.waiting_since is None):
            return True
        age = time.monotonic() - self._batch.committed_at
        if age >= self._run.job.checkpoint.seconds or (is_idle and age >= _FOR_LINKS_IF_IDLE):
            return True
        return age >= _FOR_LINKS_IF_BUSY and self._frontier.is_starved

    def _publish(self) -> None:
        if self._batch.pieces.size >= ROTATE_BYTES or self._batch.pieces.file_count >= _MOST_BATCH_FILES:
            self._run.checkpoints.commit()
            self._store.publish_all()

    def _reserve(self) -> None:
        reservations, now = self._reservations, time.monotonic()
        wait = _FOR_A_RESERVATION_IF_BUSY if self._frontier.has_entries else _FOR_A_RESERVATION_IF_IDLE
        is_due = reservations.waiting_since is not None and (
            reservations.waiting >= _UNITS_PER_RESERVATION
            or now - reservations.waiting_since >= wait
            or self._is_stalled
        )
        if is_due or (reservations.is_blocked and now - self._reserved_at >= _FOR_ANOTHERS_COMMIT):
            reservations.exchange()
            self._reserved_at = time.monotonic()
            if reservations.is_awaited:
                self._stir()
            if reservations.is_blocked:
                if self._poll:
                    self._poll.cancel()
                self._poll = asyncio.get_running_loop().call_later(1.1 * _FOR_ANOTHERS_COMMIT, self._stir)
