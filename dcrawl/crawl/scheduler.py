"""The Scrapy scheduler. It opens a unit of work for each request, and applies it when the engine is done with it."""

import asyncio
import contextvars
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Self

from scrapy import Request, Spider, signals
from scrapy.core.scheduler import BaseScheduler
from scrapy.crawler import Crawler
from twisted.python.failure import Failure

from dcrawl.crawl import internals
from dcrawl.crawl.collector import Collector
from dcrawl.crawl.dispatch import Dispatcher
from dcrawl.crawl.progress import PROGRESS, Progress
from dcrawl.crawl.unit import CURRENT, Retry, Unit, processing_error, running_unit
from dcrawl.errors import DcrawlError
from dcrawl.items import Role

_TICK_SECONDS = 0.2


class FrontierScheduler(BaseScheduler):
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._spider = Collector.of(crawler)
        self._crawl = self._spider.crawl
        self._run = self._crawl.run
        self._dispatcher = Dispatcher(self._crawl, self._spider, self._wake)
        # Units stay open while their pages are extracted. This bounds memory, and the work that a crash repeats.
        self._most_units = self._run.job.politeness.concurrency + 4 * self._run.job.worker_count
        self._alarm: asyncio.TimerHandle | None = None
        self._ticker: asyncio.TimerHandle | None = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @property
    def _leads_turn(self) -> bool:
        return self._run.crew.leads and not self._crawl.turn.ended

    def open(self, spider: Spider) -> None:
        internals.on_request_finished(self._crawler.engine, self._finished)
        self._crawler.signals.connect(self._failed, signals.spider_error)
        self._crawler.signals.connect(self._failed, signals.item_error)
        self._crawl.offer = self._dispatcher.offer
        with self._vital():
            if self._leads_turn:
                self._crawl.queue(self._spider.seeds())
                for host in self._crawl.frontier.pending_by_host():
                    self._dispatcher.offer(host)
            self._run.crew.begin(self._crawl.frontier, self._crawl.turn, self._dispatcher)
        self._tick()

    def close(self, reason: str) -> None:
        for timer in (self._alarm, self._ticker):
            if timer:
                timer.cancel()
        self._stop_reading_policies()
        run, crawl = self._run, self._crawl
        run.store.catch_up()
        if reason == "shutdown":
            run.interrupt()
        with self._vital():
            self._dispatcher.release_parked()
            run.crew.end()
            run.tick(crawl.frontier.pending, sample=True)
            if self._leads_turn and not crawl.frontier.pending:
                crawl.queue_last(self._spider.last_links)
            has_more = crawl.frontier.pending or not self._spider.has_all_seeds
            if self._leads_turn and not (run.interrupted and has_more):
                by_time = f"limits.max_seconds ({run.job.limits.max_seconds:g})" if run.out_of_time else None
                crawl.end_turn(by_time or (self._dispatcher.cut_by if reason == "finished" else f"Scrapy's {reason}"))
            run.checkpoint()

    def has_pending_requests(self) -> bool:
        self._run.store.catch_up()
        if self._run.halt.called:
            return bool(self._crawl.units)
        with self._vital():
            if self._leads_turn and not self._run.crew.has_work() and not self._crawl.frontier.pending:
                self._crawl.queue_last(self._spider.last_links)
        return self._dispatcher.has_work or self._run.crew.has_work()

    def enqueue_request(self, request: Request) -> bool:
        """A unit's own request comes back here after a retry or a redirect, which its verdict already describes."""
        with self._vital():
            return request in self._crawl.units or self._spider.take_request(request)
        return False

    def next_request(self) -> Request | None:
        CURRENT.set(None)
        if self._run.interrupted or self._run.halt.called or len(self._crawl.units) >= self._most_units:
            return None
        with self._vital():
            unit = self._dispatcher.next_unit()
            if unit is None:
                self._set_alarm()
                return None
            request = self._spider.request_for(unit.entry)
            self._crawl.units[request] = unit
            CURRENT.set(unit)
            return request
        return None

    def _finished(self, request: Request) -> None:
        """A listing's next page is asked for first, and this page's records are stored while that one is being read."""
        unit, store = self._crawl.units.pop(request), self._run.store
        store.catch_up()
        goes_on = unit.verdict is None and [link.role for link in unit.links] == [Role.CONTINUATION]
        if unit.items and goes_on and not self._run.job.cluster:
            store.owed = partial(contextvars.copy_context().run, self._finish, unit)
            with self._vital():
                self._crawl.lead_on(unit)
        else:
            self._finish(unit)

    def _finish(self, unit: Unit) -> None:
        with self._vital():
            try:
                self._apply(unit)
                added = len(unit.versions)
            finally:
                unit.let_go()
            self._dispatcher.offer(unit.entry.host)
            self._dispatcher.finished(unit)
            self._run.finished(added)
            unit.reservation.release()

    def _apply(self, unit: Unit) -> None:
        CURRENT.set(unit)
        self._spider.complete(unit)
        with self._run.store.writing():
            self._run.store.journal.end(unit.flight)
        self._crawl.apply(unit)
        if isinstance(unit.verdict, Retry):
            self._dispatcher.park(unit.entry)

    def _failed(self, failure: Failure) -> None:
        """Scrapy only logs an error in a callback or a pipeline. Here it costs its URL, or ends the run."""
        error, unit = failure.value, running_unit()
        assert error is not None
        if unit is None or isinstance(error, DcrawlError):
            self._run.fail(error)
        else:
            unit.verdict = processing_error(error)

    def _tick(self) -> None:
        self._ticker = asyncio.get_running_loop().call_later(_TICK_SECONDS, self._tick)
        if self._run.interrupted or internals.is_stopping(self._crawler.engine):
            self._run.interrupt()
        self._run.store.catch_up()
        with self._vital():
            self._run.crew.tend()
            self._run.tick(self._crawl.frontier.pending)
            progress = Progress.of(self._crawl, self._dispatcher.waiting_hosts)
            self._crawler.signals.send_catch_log(PROGRESS, progress=progress)
        if self._run.halt.called:
            self._stop_reading_policies()
        self._wake()

    def _stop_reading_policies(self) -> None:
        for task in self._crawl.policies.reading.values():
            task.cancel()

    def _set_alarm(self) -> None:
        due = self._dispatcher.next_due
        if self._alarm:
            self._alarm.cancel()
        if due is not None:
            self._alarm = asyncio.get_running_loop().call_later(max(due - time.monotonic(), 0.0), self._wake)

    def _wake(self) -> None:
        internals.wake(self._crawler.engine)

    @contextmanager
    def _vital(self) -> Iterator[None]:
        """An exception that reached the engine would be logged, and the crawl would hang or lose the request."""
        try:
            yield
        except Exception as error:
            self._run.fail(error)
            self._wake()
