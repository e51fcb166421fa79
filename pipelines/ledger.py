"""Writes the ledger's claim for each record, and for each document that is no duplicate."""

from dcrawl.audit.ledger import item_claim
from dcrawl.items import Document, Item

from .base import SourcePipeline


class LedgerPipeline(SourcePipeline):
    """Sets an item's `claim`."""

    def process_item(self, item: Item) -> Item:
        if not (isinstance(item, Document) and item.duplicate_of):
            item.claim = item_claim(item, self.source, self.context.run_id)
        return item
