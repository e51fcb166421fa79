"""`kind: post`: single public posts, by their URLs."""

from typing import Any

from scrapy.crawler import Crawler

from dcrawl.crawl.spiders.base import JobSpider


class LazyPostSpider(JobSpider):
    """Scrapy imports every spider for any crawl, so this one loads its code only when it is used."""

    name = "post"

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Any:
        from dcrawl.literature.posts.spider import PostSpider

        return PostSpider.from_crawler(crawler, *args, **kwargs)
