"""What every kind of spider shares: its place in a run, and the way that its requests and replies go."""

from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from twisted.python.failure import Failure

from dcrawl.audit.summary import BROKEN_LISTINGS
from dcrawl.crawl.fetching import exact_request
from dcrawl.crawl.halt import NotNow
from dcrawl.crawl.pool import ExtractionFailed
from dcrawl.crawl.run import Run
from dcrawl.crawl.source import SourceCrawl
from dcrawl.crawl.unit import Retry, Unit, current_unit, verdict_for
from dcrawl.errors import UsageError
from dcrawl.items import LOCAL, Block, Item, Link
from dcrawl.job.each import Input
from dcrawl.job.loading import load_job, select_sources
from dcrawl.job.settings import scrapy_settings
from dcrawl.job.source import Source
from dcrawl.protocols.robots import Robots
from dcrawl.store.frontier import Entry
from dcrawl.vocabulary import BlockerType, SkipReason

_T = TypeVar("_T")
# These work on requests that a spider yields. A job's spider gives its links to the frontier in one batch instead.
_IDLE_MIDDLEWARES = (
    "depth.DepthMiddleware",
    "httperror.HttpErrorMiddleware",
    "metacopy.MetaCopyDetectionMiddleware",
    "referer.RefererMiddleware",
    "start.StartSpiderMiddleware",
    "urllength.UrlLengthMiddleware",
)


class JobSpider(Spider):
    """Collects one source of a job. A subclass is named after the source's `kind`."""

    crawl: SourceCrawl
    reads_refusals = False  # whether `read` gets a reply that could be retried, and decides that itself

    @classmethod
    def open_run(cls, config: str | None = None, source: str | None = None, **others: str) -> Run:
        """The run that a spider's `-a` arguments ask for."""
        if others or not config:
            unknown = f'unknown argument "{next(iter(others))}"; ' if others else ""
            raise UsageError(f"{unknown}the {cls.name} spider takes -a config=JOB and, optionally, -a source=NAME")
        job = load_job(Path(config))
        return Run(job, select_sources(job, source, kind=cls.name))

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        """Takes the `run` and `source` of a caller that closes the run itself, or else the arguments of `open_run`."""
        spider = super().from_crawler(crawler)
        run: Run = kwargs.get("run") or cls.open_run(**kwargs)
        if "run" not in kwargs:
            crawler.signals.connect(spider._close_run, signals.engine_stopped)
        source: Source = kwargs["source"] if "run" in kwargs else run.sources[0]
        settings = crawler.settings
        settings.setdict(scrapy_settings(run.job), "spider")
        settings["ADDONS"]["dcrawl.crawl.addon.Addon"] = 0
        settings["SPIDER_MIDDLEWARES"].update(
            {f"scrapy.spidermiddlewares.{n}": None for n in _IDLE_MIDDLEWARES}, "addon"
        )
        spider.crawl = SourceCrawl(run, source, crawler)
        spider.crawl.on_block = spider.blocked
        spider.prepare()
        return spider

    def prepare(self) -> None:
        """Called once `crawl` is set."""

    def seeds(self) -> Iterable[Link]:
        """Where the pass starts. They are asked for again at each resume."""
        raise NotImplementedError

    async def read(self, response: Response, unit: Unit) -> Sequence[Item]:
        """A reply's items. Its links go on the unit. A refusal comes too, with the unit's verdict set."""
        raise NotImplementedError

    def hop(self, entry: Entry, location: str, status: int) -> Link:
        """Judge where a redirect leads."""
        raise NotImplementedError

    def refusal(self, entry: Entry) -> SkipReason | None:
        """A last look at a queued entry, since the job may have changed after it was queued."""
        return None

    def has_already(self, entry: Entry) -> bool:
        """Whether an earlier pass collected what an entry names, and it cannot have changed."""
        return False

    def blocked(self, entry: Entry, block: Block) -> None:
        """Called as an entry is given up, in the same transaction."""

    def listing_broke(self) -> None:
        self.crawl.books.count(BROKEN_LISTINGS)

    def variables(self, given: Input) -> dict[str, Any]:
        return {"now": self.crawl.now, **given.variables}

    def robots_read(self, origin: str, robots: Robots) -> None:
        """Called before each request to an origin whose robots.txt is known."""

    def request_options(self, entry: Entry) -> dict[str, Any]:
        """The request's method, headers and body, where they are not the usual ones."""
        return {}

    def request_for(self, entry: Entry) -> Request:
        return exact_request(
            "http://files.invalid/" if entry.host == LOCAL else entry.url,
            callback=self.parse,
            errback=self._download_failed,
            **self.request_options(entry),
        )

    async def extract(self, function: Callable[..., _T], *arguments: Any, shared: object) -> _T:
        """Call a pure function in an extraction process."""
        async with self.crawl.run.halt.abortable():
            return await self.crawl.run.pool.call(function, *arguments, shared=shared)

    async def parse(self, response: Response) -> AsyncIterator[Item]:
        unit = current_unit()
        if unit.reply is None and unit.entry.host != LOCAL:
            return
        try:
            for item in await self.read(response, unit):
                yield item
        except ExtractionFailed as error:
            unit.verdict = Block(BlockerType.PROCESSING_ERROR, str(error))
        except NotNow:
            unit.verdict = Retry()

    def _download_failed(self, failure: Failure) -> None:
        unit = current_unit()
        assert isinstance(failure.value, Exception)
        unit.verdict = unit.verdict or verdict_for(failure.value)

    def _close_run(self) -> None:
        self.crawler.stats.set_value("dcrawl/outcome", self.crawl.run.close().outcome.value)
