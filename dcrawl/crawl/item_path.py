"""The way of every item: from the spider middlewares through each pipeline's `process_item` to Scrapy's item signals.

Scrapy's scraper would add a queue, tasks and a log message for each item, which cost several times what dcrawl's
pipelines do. So the last spider middleware takes the items that way itself.
"""

import logging
from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from types import CoroutineType
from typing import Any, Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DropItem
from scrapy.extensions.corestats import CoreStats
from scrapy.http import Response
from scrapy.utils.defer import ensure_awaitable
from twisted.python.failure import Failure

from dcrawl.crawl import internals

logger = logging.getLogger("dcrawl")
PIPELINES = {
    "dcrawl.pipelines.mask.MaskPipeline": 0,
    "dcrawl.pipelines.clean.CleanPipeline": 100,
    "dcrawl.pipelines.expect.ExpectPipeline": 699,
    "dcrawl.pipelines.dedup.DedupPipeline": 700,
    "dcrawl.pipelines.score.ScorePipeline": 800,
    "dcrawl.pipelines.ledger.LedgerPipeline": 900,
    "dcrawl.pipelines.store.StorePipeline": 1000,
}
_SIGNALS = (signals.item_scraped, signals.item_dropped, signals.item_error)


async def through_pipelines(item: Any, steps: Sequence[Callable[[Any], Any]]) -> Any:
    """Each step is a pipeline's `process_item`."""
    for step in steps:
        if (output := step(item)) is not item:
            item = await (output if isinstance(output, CoroutineType) else ensure_awaitable(output))
    return item


class ItemPathMiddleware:
    """Takes a reply's items through the crawler's pipelines one after another, and signals and counts each."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_spider_output(self, response: Response, result: AsyncIterator[Any]) -> AsyncIterator[Request]:
        crawler, counts, scraped = self._crawler, Counter[str](), 0
        steps = internals.item_steps(crawler.engine.scraper.itemproc)
        heard = [signal for signal in _SIGNALS if internals.has_receivers(crawler.signals, signal)]
        try:
            async for item in result:
                if isinstance(item, Request):
                    yield item
                elif item is not None:
                    try:
                        output = await through_pipelines(item, steps)
                    except Exception as error:
                        signal, facts = _refusal(item, error, counts)
                    else:
                        scraped += 1
                        if not heard:
                            continue
                        signal, facts = signals.item_scraped, {"item": output}
                    if signal in heard:
                        await crawler.signals.send_catch_log_async(
                            signal, response=response, spider=crawler.spider, **facts
                        )
        finally:
            for name, count in (counts + Counter(item_scraped_count=scraped)).items():
                crawler.stats.inc_value(name, count)


def _refusal(item: Any, error: Exception, counts: Counter[str]) -> tuple[object, dict[str, Any]]:
    """The signal that says so, and its arguments. Call it while the error is being handled."""
    if isinstance(error, DropItem):
        counts["item_dropped_count"] += 1
        counts[f"item_dropped_reasons_count/{type(error).__name__}"] += 1
        return signals.item_dropped, {"item": item, "exception": error}
    logger.exception("A pipeline failed on an item from %s", getattr(item, "url", "a spider middleware"))
    return signals.item_error, {"item": item, "failure": Failure()}  # type: ignore[no-untyped-call]


class StatsWithoutItems(CoreStats):
    """A receiver of item signals costs a task for each item, so `ItemPathMiddleware` counts those."""

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        stats = super().from_crawler(crawler)
        crawler.signals.disconnect(stats.item_scraped, signals.item_scraped)
        crawler.signals.disconnect(stats.item_dropped, signals.item_dropped)
        return stats
