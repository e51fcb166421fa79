"""The Scrapy scheduler. It opens a unit of work for each request, and commits it when the engine is done with it."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

from scrapy import Request, Spider, signals
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from twisted.python.failure import Failure

from dcrawl.crawl import internals
from dcrawl.crawl.components import Provided
from dcrawl.crawl.run.changes import Changes
from dcrawl.crawl.run.collector import Collector
from dcrawl.crawl.run.commit import Committer
from dcrawl.crawl.run.results import Redirect, Retry, processing_error
from dcrawl.crawl.run.run import Run
from dcrawl.crawl.run.unit import CURRENT, Unit, running_unit
from dcrawl.crawl.scheduling.admission import Admission
from dcrawl.crawl.scheduling.dispatcher import Dispatcher
from dcrawl.crawl.scheduling.open_units import OpenUnits
from dcrawl.crawl.scheduling.politeness import Hosts
from dcrawl.crawl.scheduling.supervisor import Supervisor
from dcrawl.enums import BlockerType
from dcrawl.errors import DcrawlError
from dcrawl.items import Block

_TICK_SECONDS = 0.2


class FrontierScheduler(Provided, BaseScheduler):
    """Between Scrapy's engine and the dispatcher."""

    def __init__(
        self,
        crawler: Crawler,
        run: Run,
        collector: Collector,
        *,
        supervisor: Supervisor,
        dispatcher: Dispatcher,
        committer: Committer,
        admission: Admission,
        hosts: Hosts,
        units: OpenUnits,
    ) -> None:
        self._crawler, self._collector, self._supervisor = crawler, collector, supervisor
        self._store, self._shutdown, self._checkpoints = run.store, run.shutdown, run.checkpoints
        self._dispatcher, self._committer, self._admission = dispatcher, committer, admission
        self._hosts, self._capacity, self._units = hosts, hosts.capacity, units
        # Units stay open while their pages are extracted. This bounds memory, and the work that a crash repeats.
        self._most_units = run.job.politeness.concurrency + 4 * run.job.worker_count
        # Held from a unit's first look at the versions until it is committed, so that twins in flight see each other.
        self._dedup_lock = asyncio.Lock()
        self._journal_slots: dict[Unit, int] = {}
        self._alarm: asyncio.TimerHandle | None = None
        self._ticker: asyncio.TimerHandle | None = None

    def open(self, spider: Spider) -> None:
        internals.on_request_finished(self._crawler.engine, self._finish)
        self._crawler.signals.connect(self._failed, signals.spider_error)
        self._crawler.signals.connect(self._failed, signals.item_error)
        internals.lift_download_limits(self._crawler.engine)
        self._dispatcher.wake = self._capacity.on_room = self._wake
        with self._failing_the_run():
            self._supervisor.begin()
        self._tick()

    def close(self, reason: str) -> None:
        for timer in filter(None, (self._alarm, self._ticker)):
            timer.cancel()
        if reason == "shutdown":
            self._shutdown.interrupt()
        with self._failing_the_run():
            self._supervisor.end(None if reason == "finished" else f"Scrapy's {reason}")

    def has_pending_requests(self) -> bool:
        with self._failing_the_run():
            if not self._shutdown.has_begun:
                return self._supervisor.has_work()
        return bool(self._units)

    def enqueue_request(self, request: Request) -> bool:
        """A unit's own request comes back here after a retry or a redirect, which its verdict already describes."""
        with self._failing_the_run():
            if request in self._units or self._collector.take_request(request):
                return True
        if unit := running_unit():
            evidence = f"a component asked for {request.url}, but only a job's own spider can add to its queue"
            unit.record_failure(Block(BlockerType.PROCESSING_ERROR, evidence))
        return False

    def next_request(self) -> Request | None:
        CURRENT.set(None)
        if self._shutdown.is_interrupted or self._shutdown.has_begun or not self._has_room():
            return None
        if self._units.bytes.is_spent:
            return None
        with self._failing_the_run():
            if (lease := self._dispatcher.next_lease()) is None:
                self._set_alarm()
                return None
            entry, store = lease.entry, self._store
            unit = Unit(entry, lease.opt_outs, Changes(entry.input, self._dedup_lock, store.state.reservation()))
            self._note_in_flight(unit, True)
            lease.slot.on_aside = lambda is_aside: self._set_aside(unit, is_aside)
            request = self._collector.request_for(entry)
            self._units.add(request, unit, lease.slot)
            CURRENT.set(unit)
            return request
        return None

    def _has_room(self) -> bool:
        waiting = self._capacity.set_aside + self._store.state.waiting_units
        return self._capacity.has_place and len(self._units) - waiting < self._most_units

    def _set_aside(self, unit: Unit, is_aside: bool) -> None:
        """A request that only waits is no suspect if the process dies."""
        with self._failing_the_run():
            self._note_in_flight(unit, not is_aside)

    def _note_in_flight(self, unit: Unit, is_in_flight: bool) -> None:
        with self._store.writing():
            if is_in_flight and unit not in self._journal_slots:
                self._journal_slots[unit] = self._store.journal.begin(self._admission.fingerprint(unit.entry))
            elif not is_in_flight and unit in self._journal_slots:
                self._store.journal.end(self._journal_slots.pop(unit))

    async def _finish(self, request: Request) -> None:
        unit = self._units[request]
        CURRENT.set(unit)
        with self._failing_the_run():
            try:
                await self._collector.complete(unit)
                self._commit(unit)
                rows = unit.changes.added_count
            finally:
                self._units.remove(request)
            self._dispatcher.finished(unit.entry)
            self._checkpoints.count(rows)

    def _commit(self, unit: Unit) -> None:
        self._note_in_flight(unit, False)
        verdict = self._committer.commit(unit)
        if isinstance(verdict, Retry):
            self._dispatcher.park(unit.entry)
        else:
            self._hosts.settled(unit.entry.host, verdict, unit.reply)
        if isinstance(verdict, Redirect) and not verdict.target.skip:
            self._dispatcher.follow(verdict.target.host)

    def _failed(self, failure: Failure) -> None:
        """Scrapy only logs an error in a callback or a pipeline. Here it costs its URL, or ends the run."""
        error, unit = failure.value, running_unit()
        assert error is not None
        if unit is None or isinstance(error, DcrawlError):
            self._shutdown.fail(error)
        else:
            unit.record_failure(processing_error(error))

    def _tick(self) -> None:
        self._ticker = asyncio.get_running_loop().call_later(_TICK_SECONDS, self._tick)
        if self._shutdown.is_interrupted or internals.is_stopping(self._crawler.engine):
            self._shutdown.interrupt()
        with self._failing_the_run():
            self._units.bytes.tend()
            self._supervisor.tend()
        self._wake()

    def _set_alarm(self) -> None:
        due = self._dispatcher.next_due
        if self._alarm:
            self._alarm.cancel()
        if due is not None:
            self._alarm = asyncio.get_running_loop().call_later(max(due - time.monotonic(), 0.0), self._wake)

    def _wake(self) -> None:
        internals.wake(self._crawler.engine)

    @contextmanager
    def _failing_the_run(self) -> Iterator[None]:
        """An exception that reached the engine would be logged, and the crawl would hang or lose the request."""
        try:
            yield
        except Exception as error:
            self._shutdown.fail(error)
            self._wake()
