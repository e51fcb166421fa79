"""Items take one way, whoever watches: through each pipeline's `process_item`, with Scrapy's item signals."""

import asyncio
import json
import sys
from collections import Counter

import pytest
from scrapy import signals
from scrapy.crawler import AsyncCrawlerRunner
from scrapy.exceptions import DropItem
from support.in_process import in_this_process
from support.pages import page
from support.project import api, site
from support.web import as_json

pytestmark = pytest.mark.filterwarnings("ignore::scrapy.exceptions.ScrapyDeprecationWarning")


def crawl_from_a_script(project, kind):
    """Returns each item signal's name and item, and the crawler's stats."""
    heard = []
    receivers = {
        name: lambda item, name=name: heard.append((name, item))
        for name in ("item_scraped", "item_dropped", "item_error")
    }

    async def crawl():
        runner = AsyncCrawlerRunner({"TWISTED_REACTOR_ENABLED": False, "SPIDER_MODULES": ["dcrawl.spiders"]})
        crawler = runner.create_crawler(kind)
        for name, receiver in receivers.items():
            crawler.signals.connect(receiver, getattr(signals, name))
        await runner.crawl(crawler, config=str(project.file))
        return crawler.stats.get_stats()

    with in_this_process():
        return heard, asyncio.run(crawl())


def test_a_script_hears_of_each_item_that_is_stored_or_dropped(serve, project):
    server = serve({"/api": as_json({"items": [{"id": 1, "n": 7}, {"id": 2, "n": 8}]})})
    project.write(api(server.url + "/api", fields={"n": {"path": "n", "type": "int"}}))
    heard, stats = crawl_from_a_script(project, "api")
    assert [(name, item.data, item.values, item.version) for name, item in heard] == [
        ("item_scraped", {"id": 1, "n": 7}, {"n": 7}, 1),
        ("item_scraped", {"id": 2, "n": 8}, {"n": 8}, 1),
    ]
    assert stats["item_scraped_count"] == 2 and stats["dcrawl/outcome"] == "complete"
    server.routes["/api"] = as_json({"items": [{"id": 1, "n": 7}, {"id": 2, "n": 9}]})
    heard, stats = crawl_from_a_script(project, "api")
    assert [(name, item.key) for name, item in heard] == [("item_dropped", "1"), ("item_scraped", "2")]
    assert (stats["item_dropped_count"], stats["item_scraped_count"]) == (1, 1)
    project.verify()


class WithTheSpider:
    def process_item(self, item, spider):
        item.data = item.data | {"by": spider.name}
        return item


class Slow:
    async def process_item(self, item):
        await asyncio.sleep(0.001)
        if item.key == "2":
            raise DropItem("not wanted")
        item.values["n"] *= 10
        return item


class Spoiling:
    def process_item(self, item):
        item.key = 5 if item.key == "3" else item.key
        return item


class Counting:
    seen = Counter()  # noqa: RUF012

    async def process_spider_output(self, response, result):
        async for item in result:
            self.seen[item.key] += 1
            yield item


@pytest.fixture
def components(monkeypatch):
    monkeypatch.setitem(sys.modules, "components", sys.modules[__name__])


def test_other_components_see_and_change_records_and_cannot_store_one_that_does_not_fit(serve, project, components):
    server = serve({"/api": as_json({"items": [{"id": n, "n": n} for n in (1, 2, 3)]})})
    settings = {
        "ITEM_PIPELINES": {"components.WithTheSpider": 200, "components.Slow": 300, "components.Spoiling": 950},
        "SPIDER_MIDDLEWARES": {"components.Counting": 1},
    }
    project.write(api(server.url + "/api", fields={"n": {"path": "n", "type": "int"}}), settings=settings)
    heard, _ = crawl_from_a_script(project, "api")
    assert [name for name, _ in heard] == ["item_scraped", "item_dropped", "item_error"]
    [row] = project.rows("records/s0")
    assert (row["n"], json.loads(row["data"])) == (10, {"id": 1, "n": 1, "by": "api"})
    assert Counting.seen == {"1": 1, "2": 1, "3": 1}
    assert project.blocker["type"] == "processing_error" and '"key"' in project.blocker["evidence"]


class Dawdling:
    async def process_item(self, item):
        await asyncio.sleep(0.02)
        return item


def test_twins_in_flight_see_each_other_however_long_a_late_pipeline_takes(serve, project, components):
    server = serve({"*": page("Twin")})
    source = site(*(f"{server.url}/{n}" for n in range(6)))
    project.write(
        source, politeness={"concurrency_per_host": 6}, settings={"ITEM_PIPELINES": {"components.Dawdling": 750}}
    )
    project.run()
    assert Counter(row["duplicate_kind"] for row in project.rows("documents")) == {None: 1, "exact": 5}
