"""Puts text, dates, language, licence and opt-outs in one form, whichever spider found them."""

from collections.abc import Awaitable
from typing import Never

from scrapy.exceptions import DropItem

from dcrawl.crawl.item_cleaning import clean_item
from dcrawl.crawl.run.reserving import reserve
from dcrawl.crawl.run.unit import current_changes
from dcrawl.enums import SkipReason
from dcrawl.extract.cleaning import text_hash
from dcrawl.items import Document, Item, Record
from dcrawl.store.state.versions import identity_of

from .base import SourcePipeline


class CleanPipeline(SourcePipeline):
    """It also drops what a publisher has opted out of, if the job says so."""

    def process_item(self, item: Item) -> Item | Awaitable[Never]:
        if item.opt_outs:
            item.opt_outs = sorted(set(item.opt_outs))
            if self.context.job.access.opt_outs == "skip":
                return self._leave_out(item)
        # A text that an extraction process has made a MinHash of was cleaned there, off the event loop.
        text = item.text if isinstance(item, Document) else None
        clean_item(item, self.source, is_text_clean=not text or text_hash(text) in current_changes().minhashes)
        return item

    async def _leave_out(self, item: Item) -> Never:
        """A record that the folder has is still in its listing, so it must not be taken for deleted."""
        changes = current_changes()
        changes.skip = SkipReason.OPT_OUT
        if isinstance(item, Record) and changes.listing:
            item.key = item.key or text_hash(item.encoded_data())
            await reserve(item, changes, self.context)
            changes.make_room()
            identity = identity_of(self.source.name, item)
            if current := self.context.versions.current(identity):
                changes.sighted[identity] = current._replace(listing=changes.listing, seen=self.context.pass_number)
        raise DropItem(f"the publisher opted out: {', '.join(item.opt_outs)}")
