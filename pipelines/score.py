"""Gives each item its source type and its five scores."""

from dcrawl.audit.ledger import anchor, evidence_for
from dcrawl.audit.score import infer_source_type, score
from dcrawl.enums import SourceType
from dcrawl.items import Document, Item

from .base import SourcePipeline

_UNKNOWN = SourceType.UNKNOWN


class ScorePipeline(SourcePipeline):
    """Sets an item's `source_type` and `scores`."""

    def process_item(self, item: Item) -> Item:
        if self.source.source_type:
            item.source_type = self.source.source_type
        elif item.source_type is _UNKNOWN:
            item.source_type = infer_source_type(item.url, item.media_type if isinstance(item, Document) else None)
        item.scores = score(
            self.context.job.score,
            source_type=item.source_type,
            url=item.url,
            title=item.title,
            published=item.published_date,
            accessed=item.capture.fetched_at.date(),
            access_method=item.access_method,
            anchor=anchor(item.capture.warc_file, item.capture.warc_offset),
            evidence=evidence_for(item),
        )
        return item
