"""Running a job in this process."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from dcrawl.api.monitoring import report_run, reporting_failure
from dcrawl.api.open_run import OpenRun
from dcrawl.audit.summary import Ending, Summary
from dcrawl.crawl.run.log import logging_to
from dcrawl.crawl.run.progress import Progress as Progress
from dcrawl.crawl.run.signals import Interruption, stopping_on_signals
from dcrawl.errors import DcrawlError
from dcrawl.job.approval import require_approval
from dcrawl.job.loading import require_runnable
from dcrawl.job.model import Job
from dcrawl.job.settings import accepts_alerts
from dcrawl.job.sources.base import Source
from dcrawl.store.state.runs import RunRecord

if TYPE_CHECKING:  # Extraction processes are started before Scrapy is loaded, so that both load side by side.
    from scrapy import Spider
    from scrapy.crawler import CrawlerProcessBase

    from dcrawl.crawl.pool.pool import Pool
    from dcrawl.crawl.run.run import Run
    from dcrawl.crawl.spiders.base import JobSpider
    from dcrawl.crawl.wiring import Crawl


class RunObserver:
    """Is told how a run goes. This one ignores it all."""

    show_log: Callable[[str], None] | None = None  # is given Scrapy's whole log, a line at a time

    @contextmanager
    def watching(self, job: Job, run: RunRecord) -> Iterator[None]:
        """Surrounds the collecting: from when the folder is taken until the run is closed."""
        yield

    def moving(self, line: str) -> None:
        """Called before the state is moved into a cluster's database, or out of it."""

    def fields_changed(self, line: str) -> None:
        """Called before the collecting, for each source whose stored rows were brought into line with the job."""

    def progress(self, progress: Progress) -> None:
        """Called a few times a second."""


@dataclass(frozen=True)
class EndedRun:
    """How a run ended."""

    summary: Summary
    was_interrupted: bool  # by a signal, even if nothing was left to do


def run_job(
    job: Job,
    sources: Sequence[Source],
    *,
    restart: bool = False,
    accept: bool = False,
    observer: RunObserver | None = None,
    spider: "type[Spider] | None" = None,
    crawl: "Callable[[Run, Pool, Callable[[Progress], None]], Crawl] | None" = None,
) -> EndedRun:
    """Run or resume some of a job's sources. A signal stops it in good order.

    `spider` takes the place of those that are named after the sources' kinds, and `crawl` of the usual `Crawl`.
    """
    observer = observer or RunObserver()
    with reporting_failure(job), stopping_on_signals() as interruption:
        require_runnable(job)
        require_approval(job)
        if job.cluster:
            return _run_in_cluster(job, sources, interruption, observer, restart=restart, accept=accept)
        opened = OpenRun(job, sources, interruption, restart=restart, accept=accept, on_move=observer.moving)
        with watched(opened, observer):
            opened.pool.warm_up()
            from dcrawl.crawl.runner import collect
            from dcrawl.crawl.wiring import Crawl

            collect((crawl or Crawl)(opened.run, opened.pool, observer.progress), spider)
        return closed(opened)


def run_in_scrapy(
    process: "CrawlerProcessBase", spider: "type[JobSpider]", arguments: dict[str, str], observer: RunObserver
) -> tuple[Job, EndedRun]:
    """Run the source that a spider's arguments name, in Scrapy's own process and with its handling of signals."""
    from dcrawl.crawl.components import provide
    from dcrawl.crawl.wiring import Crawl

    job, source = assignment = spider.assignment_for(**arguments)
    with reporting_failure(job):
        require_approval(job)
        opened = OpenRun(
            job, [source], Interruption(), accept=accepts_alerts(process.settings), on_move=observer.moving
        )
    with watched(opened, observer):
        crawler = process.create_crawler(spider)
        provide(crawler, Crawl(opened.run, opened.pool, observer.progress), assignment)
        process.crawl(crawler)
        process.start()
        if process.bootstrap_failed:
            raise DcrawlError("Scrapy could not start the crawl; see its log")
        if opened.run.shutdown.error is None and not opened.run.has_finished(source):
            opened.run.shutdown.interrupt()
    return job, closed(opened)


def _run_in_cluster(
    job: Job,
    sources: Sequence[Source],
    interruption: Interruption,
    observer: RunObserver,
    *,
    restart: bool,
    accept: bool,
) -> EndedRun:
    from dcrawl.cluster.driver import Driver

    with _masking(job):
        driver = Driver(job)
    while True:
        try:
            with _masking(job):
                opened = OpenRun(
                    job, sources, interruption, restart=restart, accept=accept, is_driver=True, on_move=observer.moving
                )
        except DcrawlError as error:
            if driver.can_resume_after(error, interruption):
                continue
            raise
        with watched(opened, observer):
            driver.collect(opened.run, opened.store, observer.progress)
        summary, restart = opened.end(), False
        if not (summary.ending is Ending.BROKE_DOWN and driver.can_resume_after(opened.store.db.failure, interruption)):
            report_run(job, summary)
            return EndedRun(summary, interruption.is_requested)


@contextmanager
def _masking(job: Job) -> Iterator[None]:
    try:
        yield
    except DcrawlError as error:
        raise type(error)(job.secrets.mask(str(error))) from None


@contextmanager
def watched(opened: OpenRun, observer: RunObserver) -> Iterator[None]:
    """An error inside the block fails the run, which is still to be closed."""
    run = opened.run
    for line in opened.field_changes:
        observer.fields_changed(line)
    with (
        observer.watching(run.job, run.record),
        logging_to(opened.store.diagnostics, run.job.secrets, observer.show_log),
    ):
        try:
            yield
        except Exception as error:
            run.shutdown.fail(error)


def closed(opened: OpenRun) -> EndedRun:
    return EndedRun(opened.close(), opened.run.shutdown.is_interrupted)
