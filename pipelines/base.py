"""What the pipelines share."""

from typing import Self

from scrapy.crawler import Crawler

from dcrawl.crawl.components import require
from dcrawl.crawl.run.pipeline_context import PipelineContext


class SourcePipeline:
    """A pipeline that works for one source in a run. What it makes of an item goes into `current_changes()`."""

    def __init__(self, context: PipelineContext) -> None:
        self.context = context
        self.source = context.source

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(require(crawler, PipelineContext))
