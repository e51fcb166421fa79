"""Collecting a run's sources in order, a Scrapy crawler for each."""

import asyncio

from scrapy import Spider
from scrapy.crawler import AsyncCrawlerRunner
from scrapy.settings import Settings

from dcrawl.crawl.components import provide
from dcrawl.crawl.spiders.base import Assignment
from dcrawl.crawl.wiring import Crawl


def collect(crawl: Crawl, spider: type[Spider] | None = None) -> None:
    """Returns when the sources are done or the run is stopped. An error is left in the run's shutdown.

    `spider` takes the place of those that are named after the sources' kinds.
    """
    try:
        asyncio.run(_collect(crawl, spider))
    except Exception as error:
        crawl.run.shutdown.fail(error)


async def _collect(crawl: Crawl, spider: type[Spider] | None) -> None:
    # With no Twisted reactor, which cannot be started twice, a process can run any number of jobs.
    runner = AsyncCrawlerRunner(Settings({"TWISTED_REACTOR_ENABLED": False, "SPIDER_MODULES": ["dcrawl.spiders"]}))
    run = crawl.run
    try:
        for source in run.sources:
            if run.shutdown.error or run.shutdown.is_interrupted:
                break
            if run.is_due(source):
                crawler = runner.create_crawler(spider or source.kind)
                provide(crawler, crawl, Assignment(run.job, source))
                await runner.crawl(crawler)
    finally:
        crawl.pool.close()
