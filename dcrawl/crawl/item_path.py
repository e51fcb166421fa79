"""The way of every item: from the spider middlewares through each pipeline's `process_item` to Scrapy's item signals.

Scrapy's own parts for this cost several times what dcrawl's pipelines do, mostly in tasks and log messages for each
item. These stand in for them through public settings, and do the same work without those.
"""

from collections.abc import AsyncIterator, Callable, Sequence
from functools import cached_property
from inspect import isawaitable
from typing import Any, Self

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DropItem
from scrapy.extensions.corestats import CoreStats
from scrapy.http import Response
from scrapy.logformatter import LogFormatter
from scrapy.pipelines import ItemPipelineManager
from scrapy.utils.defer import ensure_awaitable

from dcrawl.crawl import internals

PIPELINES = {
    "dcrawl.pipelines.mask.MaskPipeline": 0,
    "dcrawl.pipelines.clean.CleanPipeline": 100,
    "dcrawl.pipelines.dedup.DedupPipeline": 700,
    "dcrawl.pipelines.score.ScorePipeline": 800,
    "dcrawl.pipelines.ledger.LedgerPipeline": 900,
    "dcrawl.pipelines.store.StorePipeline": 1000,
}


async def through_pipelines(item: Any, steps: Sequence[Callable[[Any], Any]]) -> Any:
    """Each step is a pipeline's `process_item`."""
    for step in steps:
        if (output := step(item)) is not item:
            item = await ensure_awaitable(output) if isawaitable(output) else output
    return item


class ItemProcessor(ItemPipelineManager):
    """Calls the pipelines, and counts the items in the crawler's stats."""

    @cached_property
    def _steps(self) -> list[Callable[[Any], Any]]:
        return internals.item_steps(self)

    async def process_item_async(self, item: Any) -> Any:
        assert self.crawler is not None
        count = self.crawler.stats.inc_value
        try:
            item = await through_pipelines(item, self._steps)
        except DropItem as drop:
            count("item_dropped_count")
            count(f"item_dropped_reasons_count/{type(drop).__name__}")
            raise
        count("item_scraped_count")
        return item


class ItemsInOrderMiddleware:
    """The last spider middleware. It hands each item to Scrapy's scraper at once, and not through a queue of tasks."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_spider_output(self, response: Response, result: AsyncIterator[Any]) -> AsyncIterator[Request]:
        scrape = self._crawler.engine.scraper.start_itemproc_async
        async for output in result:
            if isinstance(output, Request):
                yield output
            elif output is not None:
                await scrape(output, response=response)


class StatsWithoutItems(CoreStats):
    """A receiver of item signals costs a task for each item, so `ItemProcessor` counts those."""

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        stats = super().from_crawler(crawler)
        crawler.signals.disconnect(stats.item_scraped, signals.item_scraped)
        crawler.signals.disconnect(stats.item_dropped, signals.item_dropped)
        return stats


class LogWithoutItems(LogFormatter):
    """Scrapy's log would have the whole text of every item."""

    def scraped(self, item: Any, response: Any, spider: Spider) -> None:  # type: ignore[override]
        return None

    def dropped(self, item: Any, exception: BaseException, response: Any, spider: Spider) -> None:  # type: ignore[override]
        return None
