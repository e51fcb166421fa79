"""Writes the ledger's claim for each record, and for each document that is no duplicate."""

from dcrawl.audit.ledger import ItemClaims
from dcrawl.crawl.run.pipeline_context import PipelineContext
from dcrawl.items import Document, Item

from .base import SourcePipeline


class LedgerPipeline(SourcePipeline):
    """Sets an item's `claim`."""

    def __init__(self, context: PipelineContext) -> None:
        super().__init__(context)
        self._claims = ItemClaims(context.source, context.run_id)

    def process_item(self, item: Item) -> Item:
        if not (isinstance(item, Document) and item.duplicate_of):
            item.set_claim(*self._claims.of(item))
        return item
