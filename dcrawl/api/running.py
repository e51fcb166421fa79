"""Running a job in this process."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from dcrawl.api.monitoring import reporting_failure
from dcrawl.api.open_run import OpenRun
from dcrawl.audit.redaction import refuse_half_redacted
from dcrawl.audit.summary import Ending, Summary
from dcrawl.crawl.run.log import logging_to
from dcrawl.crawl.run.progress import Progress as Progress
from dcrawl.crawl.run.signals import Interruption, stopping_on_signals
from dcrawl.errors import DcrawlError, StoreError, UsageError
from dcrawl.job.approval import require_approval
from dcrawl.job.loading import require_runnable
from dcrawl.job.model import Job
from dcrawl.job.settings import accepts_alerts
from dcrawl.job.sources.base import Source
from dcrawl.store.folder import Folder
from dcrawl.store.inputs import repeat_recorded_inputs
from dcrawl.store.state.runs import ACCEPT, RunRecord
from dcrawl.store.state.sqlite import snapshot

if TYPE_CHECKING:  # Extraction processes are started before Scrapy is loaded, so that both load side by side.
    from scrapy import Spider
    from scrapy.crawler import CrawlerProcessBase

    from dcrawl.crawl.pool.pool import Pool
    from dcrawl.crawl.replay.index import ReplayIndex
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
        opened = OpenRun(job, sources, interruption, restart=restart, accept=accept)
        with _watched(opened, observer):
            opened.pool.warm_up()
            from dcrawl.crawl.runner import collect
            from dcrawl.crawl.wiring import Crawl

            collect((crawl or Crawl)(opened.run, opened.pool, observer.progress), spider)
        return _closed(opened)


def run_in_scrapy(
    process: "CrawlerProcessBase", spider: "type[JobSpider]", arguments: dict[str, str], observer: RunObserver
) -> tuple[Job, EndedRun]:
    """Run the source that a spider's arguments name, in Scrapy's own process and with its handling of signals."""
    from dcrawl.crawl.components import provide
    from dcrawl.crawl.wiring import Crawl

    job, source = assignment = spider.assignment_for(**arguments)
    with reporting_failure(job):
        require_approval(job)
        opened = OpenRun(job, [source], Interruption(), accept=accepts_alerts(process.settings))
    with _watched(opened, observer):
        crawler = process.create_crawler(spider)
        provide(crawler, Crawl(opened.run, opened.pool, observer.progress), assignment)
        process.crawl(crawler)
        process.start()
        if process.bootstrap_failed:
            raise DcrawlError("Scrapy could not start the crawl; see its log")
        if opened.run.shutdown.error is None and not opened.run.has_finished(source):
            opened.run.shutdown.interrupt()
    return job, _closed(opened)


def replay_job(job: Job, new: Path, observer: RunObserver | None = None) -> list[Summary]:
    """Build a new folder from the WARC in the job's own, with a run for each pass. It is there whole or not at all."""
    from dcrawl.crawl.replay.index import ReplayIndex

    old = Folder.existing(job.folder)
    refuse_half_redacted(old)
    is_inside = not old.is_remote and new.resolve().is_relative_to(old.root.resolve())
    if is_inside or (new.exists() and (new.is_file() or any(new.iterdir()))):
        problem = f"is part of {old.root}" if is_inside else "is a file" if new.is_file() else "is not empty"
        raise UsageError(f"{new} {problem}; replay writes a new folder, outside {old.root}")
    offline = job.offline(new.resolve().with_name(f".{new.resolve().name}.replaying"))
    require_runnable(offline)
    shutil.rmtree(offline.folder, ignore_errors=True)
    with snapshot(old) as db:
        redactions = db.execute("SELECT * FROM redactions").fetchall() if db else []
    summaries, accepted = [], _accepted_passes(old)
    try:
        with stopping_on_signals() as interruption, closing(ReplayIndex(old)) as index:
            passes = {source.name: index.passes(source) for source in job.sources}
            for source in job.sources:  # Under a limit, one pass may span several of the earlier source's.
                if source.each and source.each.source:
                    passes[source.name] = max(passes[source.name], passes[job.owner_of(source.each.source).name])
            for index.pass_number in range(1, max(passes.values()) + 1):
                sources = [source for source in job.sources if passes[source.name] >= index.pass_number]
                opened = OpenRun(offline, sources, interruption, accept=index.pass_number in accepted)
                opened.store.keep_redacted(redactions)
                repeat_recorded_inputs(opened.store, old, sources, index.pass_number)
                result = _replay_pass(opened, index, observer or RunObserver())
                if result.was_interrupted or result.summary.ending is not Ending.FINISHED:
                    raise StoreError(f"the replay was not finished, so {new} was not written: {result.summary.reason}")
                summaries.append(result.summary)
        offline.folder.replace(new)
    finally:
        shutil.rmtree(offline.folder, ignore_errors=True)
    return summaries


def _accepted_passes(folder: Folder) -> set[int]:
    runs = (run for run in map(folder.run_json, folder.run_ids()) if run and ACCEPT in run["job"])
    return {source["pass"] for run in runs for source in run["sources"].values()}


def _replay_pass(opened: OpenRun, index: "ReplayIndex", observer: RunObserver) -> EndedRun:
    from dcrawl.crawl.replay.crawl import ReplayCrawl
    from dcrawl.crawl.runner import collect

    with _watched(opened, observer):
        collect(ReplayCrawl(opened.run, opened.pool, observer.progress, index))
    return _closed(opened)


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

    try:
        driver = Driver(job)
        opened = OpenRun(job, sources, interruption, restart=restart, accept=accept, reclaim=driver.reclaim)
    except DcrawlError as error:
        raise type(error)(job.secrets.mask(str(error))) from None
    with _watched(opened, observer):
        driver.collect(opened.run, opened.store, observer.progress)
    return _closed(opened)


@contextmanager
def _watched(opened: OpenRun, observer: RunObserver) -> Iterator[None]:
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


def _closed(opened: OpenRun) -> EndedRun:
    return EndedRun(opened.close(), opened.run.shutdown.is_interrupted)
