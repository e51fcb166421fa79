"""Collecting a run's sources in order, a Scrapy crawler for each."""

import asyncio
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from dcrawl.crawl.run import Run

if TYPE_CHECKING:
    from scrapy import Spider

    from dcrawl.crawl.progress import Progress

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def collect(run: Run, on_progress: Callable[["Progress"], None], spider: "type[Spider] | None" = None) -> None:
    """Returns when the sources are done or the run is stopped. The caller closes the run.

    `spider` takes the place of those that are named after the sources' kinds.
    """
    try:
        run.pool.warm_up()
        asyncio.run(_collect(run, on_progress, spider))
    except Exception as error:
        run.fail(error)


async def _collect(run: Run, on_progress: Callable[["Progress"], None], spider: "type[Spider] | None") -> None:
    from scrapy.crawler import AsyncCrawlerRunner
    from scrapy.settings import Settings

    from dcrawl.crawl.progress import PROGRESS

    # With no Twisted reactor, which cannot be started twice, a process can run any number of jobs.
    runner = AsyncCrawlerRunner(Settings({"TWISTED_REACTOR_ENABLED": False, "SPIDER_MODULES": ["dcrawl.spiders"]}))
    try:
        for source in run.sources:
            if run.error or run.interrupted:
                break
            turn = run.store.state.runs.source_runs(run.record.id).get(source.name)
            if not (turn.ended if turn else run.out_of_time):
                crawler = runner.create_crawler(spider or source.kind)
                crawler.signals.connect(on_progress, PROGRESS)
                await runner.crawl(crawler, run=run, source=source)
    finally:
        run.pool.close()


class SignalWatch:
    """The first signal stops the run in good order. A second Ctrl-C ends the process, which loses nothing either."""

    def __init__(self) -> None:
        self._run: Run | None = None
        self._received = False

    def watch(self, run: Run) -> Run:
        self._run = run
        run.interrupted |= self._received
        return run

    def __call__(self, number: int, frame: object) -> None:
        # Only Ctrl-C counts twice: `timeout` and service managers send one SIGTERM to the process and one to its group.
        if self._received and number == signal.SIGINT and os.isatty(2):
            os.write(2, b"\x1b[?25h\n")  # Show the cursor again.
            os._exit(128 + number)
        self._received = True
        if self._run:
            self._run.interrupted = True


@contextmanager
def stopping_on_signals() -> Iterator[SignalWatch]:
    watch = SignalWatch()
    # One that is ignored, as under nohup, stays so.
    before = {
        number: signal.signal(number, watch) for number in _SIGNALS if signal.getsignal(number) is not signal.SIG_IGN
    }
    try:
        yield watch
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
