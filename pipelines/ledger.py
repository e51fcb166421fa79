"""Writes the ledger's claim for each record, and for each document that is no duplicate."""

import orjson

from dcrawl.audit.ledger import item_claim
from dcrawl.items import Document, Item

from .base import SourcePipeline


class LedgerPipeline(SourcePipeline):
    def process_item(self, item: Item) -> Item:
        self.claim(item)
        if item.claim and item.claim_json:
            item.claim, item.claim_json = item.claim | orjson.loads(item.claim_json), None
        return item

    def claim(self, item: Item) -> None:
        if not (isinstance(item, Document) and item.duplicate_of):
            item.claim, item.claim_json = item_claim(item, self.source, self.crawl.turn.run)
