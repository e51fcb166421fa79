"""`dcrawl.Addon`: the Scrapy add-on that puts dcrawl's components into a crawler, a job's or any project's."""

import logging
from typing import Self

from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.settings import Settings

from dcrawl.api.monitoring import reporting_failure
from dcrawl.api.open_run import OpenRun
from dcrawl.audit.summary import Ending
from dcrawl.crawl.addon.settings import is_only_looking, set_essentials, set_for_job, set_for_project
from dcrawl.crawl.components import find
from dcrawl.crawl.run.signals import Interruption
from dcrawl.crawl.spiders.base import JobSpider
from dcrawl.crawl.wiring import Crawl
from dcrawl.enums import RunOutcome
from dcrawl.errors import UsageError
from dcrawl.job.approval import require_approval
from dcrawl.job.model import Job
from dcrawl.job.settings import accepts_alerts
from dcrawl.job.sources.base import Source

logger = logging.getLogger("dcrawl")
_LOGGED_COUNTS = ("new", "changed", "blocked", "skipped", "pending")
_LEVELS = {RunOutcome.COMPLETE: logging.INFO, RunOutcome.PARTIAL: logging.WARNING, RunOutcome.FAILED: logging.ERROR}


class Addon:
    """With `ADDONS = {"dcrawl.Addon": 0}` and `DCRAWL_OUTPUT`, a project's spiders get dcrawl's promises."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def update_settings(self, settings: Settings) -> None:
        spider = self._crawler.spider
        if spider is None or is_only_looking(spider):
            return
        if isinstance(spider, JobSpider):
            set_for_job(settings)
            job, source = spider.assignment
            crawl = find(self._crawler, Crawl) or self._open(job, source)
            crawl.pool.warm_up()
        else:
            crawl, source = self._open_for_project(spider, settings)
        set_essentials(settings, crawl.equip(self._crawler, source))

    def _open_for_project(self, spider: Spider, settings: Settings) -> tuple[Crawl, Source]:
        job = set_for_project(settings, spider)
        try:
            return self._open(job, job.sources[0]), job.sources[0]
        except UsageError as error:
            if not str(error).startswith(job.origin):
                raise
            raise UsageError(  # The advice for a job file does not fit a project.
                f'{job.folder} already has rows of a "{job.name}" that differs from this spider in its DCRAWL_KEY or '
                "otherwise; put the key back, or use another DCRAWL_OUTPUT"
            ) from None

    def _open(self, job: Job, source: Source) -> Crawl:
        """For a crawler that no dcrawl command started. The run lasts as long as its engine."""
        with reporting_failure(job):
            require_approval(job)
            opened = OpenRun(job, [source], Interruption(), accept=accepts_alerts(self._crawler.settings))
        self._opened = opened
        self._crawler.signals.connect(self._announce, signals.spider_opened)
        self._crawler.signals.connect(self._close, signals.engine_stopped)
        return Crawl(opened.run, opened.pool, lambda progress: None)

    def _announce(self) -> None:
        run = self._opened.run
        logger.info(
            "%s run %s in %s", "Starting" if run.record.starts == 1 else "Resuming", run.record.id, run.job.folder
        )

    def _close(self) -> None:
        summary = self._opened.close()
        self._crawler.stats.set_value("dcrawl/outcome", summary.outcome.value)
        counts = ", ".join(f"{summary.counts[name]:,} {name}" for name in _LOGGED_COUNTS)
        has_report = summary.ending is not Ending.BROKE_DOWN
        advice = f"Report: {self._opened.store.folder.report}" if has_report else summary.next_step
        facts = summary.run.id, summary.outcome, summary.reason, counts, advice
        logger.log(_LEVELS[summary.outcome], "Run %s is %s: %s (%s). %s", *facts)
        for alert in summary.alerts:
            logger.error("Alert: %s", alert.message)
        for warning in (warning for source in summary.sources for warning in source.warnings):
            logger.warning("%s", warning)
