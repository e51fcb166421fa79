"""Gives each item its source type and its five scores."""

from functools import lru_cache, partial

from dcrawl.audit.ledger import evidence_for
from dcrawl.audit.score import Scorer, infer_source_type
from dcrawl.crawl.run.pipeline_context import PipelineContext
from dcrawl.enums import SourceType
from dcrawl.items import Document, Item

from .base import SourcePipeline

_UNKNOWN = SourceType.UNKNOWN


class ScorePipeline(SourcePipeline):
    """Sets an item's `source_type` and `scores`."""

    def __init__(self, context: PipelineContext) -> None:
        super().__init__(context)
        self._scorer = lru_cache(maxsize=8)(partial(Scorer, context.job.score))

    def process_item(self, item: Item) -> Item:
        if self.source.source_type:
            item.source_type = self.source.source_type
        elif item.source_type is _UNKNOWN:
            item.source_type = infer_source_type(item.url, item.media_type if isinstance(item, Document) else None)
        scorer = self._scorer(item.source_type, item.url, item.capture.fetched_at.date(), item.access_method)
        item.scores = scorer.score(item.title, item.published_date, evidence_for(item), bool(item.capture.warc_file))
        return item
