"""Each private part of Scrapy that dcrawl uses still does what dcrawl needs of it."""

import asyncio
import time

import pytest
import scrapy
from scrapy.core.downloader.handlers.base import BaseDownloadHandler
from scrapy.crawler import AsyncCrawlerRunner
from scrapy.downloadermiddlewares import cookies
from scrapy.exceptions import DontCloseSpider, ScrapyDeprecationWarning
from scrapy.http import TextResponse

from dcrawl.crawl import internals


def crawl(spider, **settings):
    async def run():
        quiet = {"TWISTED_REACTOR_ENABLED": False, "REMOTE_CONTROL_ENABLED": False}
        await AsyncCrawlerRunner(quiet | settings).crawl(spider)

    asyncio.run(asyncio.wait_for(run(), 30))


def test_a_request_is_finished_once_after_its_items_have_left_the_pipelines():
    events = []

    class SlowPipeline:
        async def process_item(self, item):
            await asyncio.sleep(0.01)
            events.append("item")
            return item

    async def finished(request):
        await asyncio.sleep(0.01)
        events.append(request.url)

    class Spider(scrapy.Spider):
        name = "finishing"

        async def start(self):
            internals.on_request_finished(self.crawler.engine, finished)
            yield scrapy.Request("data:,first")

        def parse(self, response):
            yield from ({}, {})

    crawl(Spider, ITEM_PIPELINES={SlowPipeline: 1})
    assert events == ["item", "item", "data:,first"]


def test_what_the_downloader_middlewares_made_of_a_request_is_seen_before_the_spider_sees_it():
    events = []

    class Refusing:
        def process_response(self, request, response):
            raise ValueError("refused")

    class Spider(scrapy.Spider):
        name = "downloading"

        async def start(self):
            internals.on_downloaded(self.crawler.engine, lambda request, result: events.append(str(result.value)))
            yield scrapy.Request("data:,first", errback=lambda failure: events.append("errback"))

    crawl(Spider, DOWNLOADER_MIDDLEWARES={Refusing: 1})
    assert events == ["refused", "errback"]


def test_waking_the_engine_makes_it_ask_the_scheduler_before_its_heartbeat():
    asked = []

    class Spider(scrapy.Spider):
        name = "waking"

        async def start(self):
            self.crawler.signals.connect(self.idle, scrapy.signals.spider_idle)
            for _ in ():
                yield

        def idle(self):
            asked.append(time.monotonic())
            if len(asked) < 20:  # By heartbeats alone this would outlast the timeout.
                asyncio.get_running_loop().call_later(0.01, internals.wake, self.crawler.engine)
                raise DontCloseSpider

    crawl(Spider)
    assert len(asked) >= 20


def test_an_engine_is_stopping_from_when_it_is_told_to_and_not_before_it_starts():
    answers = []

    class Spider(scrapy.Spider):
        name = "stopping"

        @classmethod
        def from_crawler(cls, crawler):
            spider = super().from_crawler(crawler)
            crawler.signals.connect(spider.look, scrapy.signals.spider_opened)
            return spider

        def look(self):
            answers.append(internals.is_stopping(self.crawler.engine))

        async def start(self):
            yield scrapy.Request("data:,first")

        async def parse(self, response):
            self.look()
            self.stop = asyncio.create_task(self.crawler.stop_async())
            await asyncio.sleep(0.01)
            self.look()

    crawl(Spider)
    assert answers == [False, False, True]


def test_lifting_the_download_limits_lets_any_number_of_requests_be_open():
    together, bodies = asyncio.Barrier(3), []

    class Handler(BaseDownloadHandler):
        async def download_request(self, request):
            return TextResponse(request.url, body=b"%d" % await together.wait())

    class Spider(scrapy.Spider):
        name = "lifting"

        async def start(self):
            internals.lift_download_limits(self.crawler.engine)
            for number in range(3):
                yield scrapy.Request(f"data:,{number}", lambda response: bodies.append(response.text))

    crawl(Spider, CONCURRENT_REQUESTS=1, CONCURRENT_REQUESTS_PER_DOMAIN=1, DOWNLOAD_HANDLERS={"data": Handler})
    assert sorted(bodies) == ["0", "1", "2"]


def test_cookies_use_the_bundled_suffix_list():
    assert "_split_domain" in cookies._is_public_domain.__code__.co_names
    internals.use_bundled_suffix_list()
    assert not cookies._split_domain.suffix_list_urls
    assert cookies._is_public_domain("co.uk") and not cookies._is_public_domain("example.co.uk")


def test_the_pipelines_and_the_receivers_of_a_signal_can_be_listed():
    seen = {}

    class Adding:
        def process_item(self, item):
            return [*item, "added"]

    class Naming:
        def process_item(self, item, spider):
            return [*item, spider.name]

    class Spider(scrapy.Spider):
        name = "listing"

        async def start(self):
            add, name = internals.item_steps(self.crawler.engine.scraper.itemproc)
            seen["item"] = name(add([]))
            for signal in ("item_scraped", "item_error"):
                seen[signal] = internals.has_receivers(self.crawler.signals, getattr(scrapy.signals, signal))
            yield scrapy.Request("data:,first", callback=lambda response: None)

    with pytest.warns(ScrapyDeprecationWarning):
        crawl(Spider, ITEM_PIPELINES={Naming: 2, Adding: 1})
    assert seen == {"item": ["added", "listing"], "item_scraped": True, "item_error": False}


def test_the_scraper_passes_a_response_on_without_reading_its_body():
    seen = []

    class Unreadable(scrapy.http.Response):
        body = property(lambda response: seen.append("read") or b"")

    class Answering:
        def process_response(self, request, response):
            return Unreadable(request.url)

    class Spider(scrapy.Spider):
        name = "unread"

        async def start(self):
            internals.leave_bodies_unread(self.crawler.engine)
            yield scrapy.Request("data:,first", lambda response: seen.append(response.url))

    crawl(Spider, DOWNLOADER_MIDDLEWARES={Answering: 1})
    assert seen == ["data:,first"]
