"""What the scheduler and the middlewares ask of whatever drives a source: a job's spider, or a guest's adapter."""

import logging
from collections.abc import Iterable

from scrapy import Request
from scrapy.crawler import Crawler

from dcrawl.audit.summary import Ending
from dcrawl.crawl.run import Run
from dcrawl.crawl.source import SourceCrawl
from dcrawl.crawl.unit import Unit, running_unit
from dcrawl.enums import BlockerType, RunOutcome, SkipReason
from dcrawl.items import Block, Link, is_local
from dcrawl.job.sources.base import Source
from dcrawl.protocols.robots import Robots
from dcrawl.store.state.frontier import Entry

logger = logging.getLogger("dcrawl")
_LOGGED_COUNTS = ("new", "changed", "blocked", "skipped", "pending")


class Collector:
    crawl: SourceCrawl
    reads_refusals = False  # whether it gets a reply that could be retried, and decides that itself
    follows_redirects = False  # whether Scrapy's own middleware does
    has_all_seeds = True

    @staticmethod
    def of(crawler: Crawler) -> "Collector":
        collector = getattr(crawler, "dcrawl", None)
        if not isinstance(collector, Collector):
            raise TypeError("dcrawl's components work only under its add-on")
        return collector

    def attach(self, run: Run, source: Source, crawler: Crawler) -> None:
        self.crawl = SourceCrawl(run, source, crawler)
        self.crawl.on_block = self.blocked
        self._own_crawler = crawler
        setattr(crawler, "dcrawl", self)  # noqa: B010

    def seeds(self) -> Iterable[Link]:
        """Where the pass starts. They are asked for again at each resume."""
        return ()

    def last_links(self) -> Iterable[Link]:
        """What is left to do once nothing is pending. It is asked for once in a pass."""
        return ()

    def request_for(self, entry: Entry) -> Request:
        raise NotImplementedError

    def hop(self, entry: Entry, location: str, status: int) -> Link:
        """Judge where a redirect leads."""
        raise NotImplementedError

    def take_request(self, request: Request) -> bool:
        """A request that Scrapy wants scheduled."""
        if unit := running_unit():
            evidence = f"a component asked for {request.url}, but only a job's own spider can add to its queue"
            unit.verdict = Block(BlockerType.PROCESSING_ERROR, evidence)
        return False

    def complete(self, unit: Unit) -> None:
        """A last word on a unit, just before it is applied."""
        if unit.verdict is None and unit.reply is None and not is_local(unit.entry.host):
            unit.verdict = Block(BlockerType.PROCESSING_ERROR, "a Scrapy component answered in the server's place")

    def refusal(self, entry: Entry) -> SkipReason | None:
        """A last look at a queued entry, since the job may have changed after it was queued."""
        return None

    def must_wait(self, entry: Entry) -> bool:
        """Whether other entries must be settled first. It is not counted against a limit meanwhile."""
        return False

    def verdict_before(self, entry: Entry) -> Block | None:
        """What keeps an entry's request from being made, if anything does."""
        return None

    def recall(self, entry: Entry) -> list[Link] | None:
        """If an entry is known to be unchanged without asking, its links."""
        return None

    def blocked(self, entry: Entry, block: Block) -> None:
        """Called as an entry is given up, in the same transaction."""

    def robots_read(self, origin: str, robots: Robots) -> None:
        """Called before each request to an origin whose robots.txt is known."""

    def close_run(self) -> None:
        """For a crawler that no dcrawl command started."""
        summary = self.crawl.run.close()
        self._own_crawler.stats.set_value("dcrawl/outcome", summary.outcome.value)
        level = {RunOutcome.COMPLETE: logging.INFO, RunOutcome.PARTIAL: logging.WARNING}.get(
            summary.outcome, logging.ERROR
        )
        counts = ", ".join(f"{summary.counts[name]:,} {name}" for name in _LOGGED_COUNTS)
        has_report = summary.ending is not Ending.BROKE_DOWN
        advice = f"Report: {self.crawl.run.store.folder.report}" if has_report else summary.next_step
        logger.log(level, "Run %s is %s: %s (%s). %s", summary.run.id, summary.outcome, summary.reason, counts, advice)
        for warning in (warning for source in summary.sources for warning in source.warnings):
            logger.warning("%s", warning)
