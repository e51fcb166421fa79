from typing import Self

from scrapy.crawler import Crawler

from dcrawl.crawl.collector import Collector
from dcrawl.crawl.source import SourceCrawl


class SourcePipeline:
    """A pipeline that works for one source's turn in a run."""

    def __init__(self, crawl: SourceCrawl) -> None:
        self.crawl = crawl
        self.source = crawl.source
        self.job = crawl.run.job

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(Collector.of(crawler).crawl)
