"""What every kind of spider shares: its place in a run, and the way that its requests and replies go."""

from collections.abc import AsyncIterator, Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from twisted.python.failure import Failure

from dcrawl.audit.summary import BROKEN_LISTINGS
from dcrawl.crawl.collector import Collector
from dcrawl.crawl.direct import DirectPipelines, has_onlookers
from dcrawl.crawl.fetching import exact_request
from dcrawl.crawl.halt import NotNow
from dcrawl.crawl.pool import ExtractionFailed
from dcrawl.crawl.records import unpack
from dcrawl.crawl.run import Run
from dcrawl.crawl.unit import Retry, Unit, current_unit, verdict_for
from dcrawl.enums import BlockerType
from dcrawl.errors import UsageError
from dcrawl.items import Block, Item, Record, is_local
from dcrawl.job.each import Input
from dcrawl.job.loading import load_job, require_runnable, select_sources
from dcrawl.job.settings import scrapy_settings
from dcrawl.job.sources.base import Source
from dcrawl.store.state.frontier import Entry

_T = TypeVar("_T")


class JobSpider(Spider, Collector):
    """Collects one source of a job. A subclass is named after the source's `kind`."""

    @classmethod
    def open_run(cls, config: str | None = None, source: str | None = None, **others: str) -> Run:
        """The run that a spider's `-a` arguments ask for."""
        others = {name: value for name, value in others.items() if not name.startswith("_")}  # Scrapyd adds `_job`.
        if others or not config:
            unknown = f'unknown argument "{next(iter(others))}"; ' if others else ""
            raise UsageError(f"{unknown}the {cls.name} spider takes -a config=JOB and, optionally, -a source=NAME")
        job = load_job(Path(config))
        require_runnable(job)
        return Run(job, select_sources(job, source, kind=cls.name))

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        """Takes the `run` and `source` of a caller that closes the run itself, or else the arguments of `open_run`."""
        spider = super().from_crawler(crawler)
        run: Run = kwargs.get("run") or cls.open_run(**kwargs)
        if "run" not in kwargs:
            crawler.signals.connect(spider.close_run, signals.engine_stopped)
        source: Source = kwargs["source"] if "run" in kwargs else run.sources[0]
        settings = crawler.settings
        settings.setdict(scrapy_settings(run.job), "spider")
        settings["ADDONS"]["dcrawl.Addon"] = 0
        spider.attach(run, source, crawler)
        run.pool.warm_up()
        spider.prepare()
        return spider

    def prepare(self) -> None:
        """Called once `crawl` is set."""

    async def read(self, response: Response, unit: Unit) -> Sequence[Item]:
        """A reply's items. Its links go on the unit. A refusal comes too, with the unit's verdict set."""
        raise NotImplementedError

    def listing_broke(self) -> None:
        self.crawl.books.count(BROKEN_LISTINGS)

    def variables(self, given: Input) -> dict[str, Any]:
        return {"now": self.crawl.now, **given.variables}

    def request_options(self, entry: Entry) -> dict[str, Any]:
        """The request's method, headers and body, where they are not the usual ones."""
        return {}

    def request_for(self, entry: Entry) -> Request:
        return exact_request(
            "http://files.invalid/" if is_local(entry.host) else entry.url,
            callback=self.parse,
            errback=self._download_failed,
            **self.request_options(entry),
        )

    async def extract(self, function: Callable[..., _T], *arguments: Any, shared: object) -> _T:
        """Call a pure function in an extraction process."""
        async with self.crawl.run.halt.abortable():
            result = self.crawl.run.pool.call(function, *arguments, shared=shared)
            self.crawl.run.store.catch_up()
            return await result

    def complete(self, unit: Unit) -> None:
        super().complete(unit)
        if self._direct and unit.items:
            self.crawler.stats.inc_value("item_scraped_count", self._direct.take(unit.items, unit))

    @cached_property
    def _direct(self) -> DirectPipelines | None:
        return None if has_onlookers(self.crawler.settings) else DirectPipelines(self.crawl)

    async def parse(self, response: Response) -> AsyncIterator[Item]:
        unit = current_unit()
        if unit.reply is None and not is_local(unit.entry.host):
            return
        try:
            items = await self.read(response, unit)
            if self._direct:
                unit.items = items
                return
            for item in items:
                if isinstance(item, Record) and self.crawl.records:
                    unpack(item, self.crawl.records)
                yield item
        except ExtractionFailed as error:
            unit.verdict = Block(BlockerType.PROCESSING_ERROR, str(error))
        except NotNow:
            unit.verdict = Retry()

    def _download_failed(self, failure: Failure) -> None:
        unit = current_unit()
        assert isinstance(failure.value, Exception)
        unit.verdict = unit.verdict or verdict_for(failure.value)
