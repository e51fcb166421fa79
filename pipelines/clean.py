"""Puts text, dates, language, licence and opt-outs in one form, whichever spider found them."""

from collections.abc import Awaitable
from typing import Never

from scrapy.exceptions import DropItem

from dcrawl.crawl.run.unit import current_changes
from dcrawl.enums import SkipReason
from dcrawl.extract.cleaning import clean_line, clean_text, text_hash
from dcrawl.extract.dates import read_stated_date
from dcrawl.extract.languages import language_of
from dcrawl.extract.licenses import spdx
from dcrawl.items import Document, Item, Record
from dcrawl.store.state.versions import identity_of

from .base import SourcePipeline

_LONGEST_TITLE = 1000
_LONGEST_DESCRIPTION = 2000


class CleanPipeline(SourcePipeline):
    """It also drops what a publisher has opted out of, if the job says so."""

    def process_item(self, item: Item) -> Item | Awaitable[Never]:
        if item.opt_outs:
            item.opt_outs = sorted(set(item.opt_outs))
            if self.context.job.access.opt_outs == "skip":
                return self._leave_out(item)
        item.title = clean_line(item.title, _LONGEST_TITLE)
        item.published_raw = clean_line(item.published_raw, 200)
        declared = item.language if isinstance(item, Document) else None
        if moment := read_stated_date(item.published_raw or "", declared):
            item.published, item.published_date = moment
        item.license = (item.license and spdx(item.license)) or self.source.license
        if isinstance(item, Document):
            # A text that an extraction process has made a MinHash of was cleaned there, off the event loop.
            if item.text and text_hash(item.text) not in current_changes().minhashes:
                item.text = clean_text(item.text)
            item.language = language_of(item.language, item.text)
            _clean_metadata(item, declared)
        return item

    async def _leave_out(self, item: Item) -> Never:
        """A record that the folder has is still in its listing, so it must not be taken for deleted."""
        changes = current_changes()
        changes.skip = SkipReason.OPT_OUT
        if isinstance(item, Record) and changes.listing:
            await changes.lock()
            changes.reserve_records(self.source.name)
            changes.make_room()
            item.key = item.key or text_hash(item.encoded_data())
            identity = identity_of(self.source.name, item)
            if current := self.context.versions.current(identity):
                changes.sighted[identity] = current._replace(listing=changes.listing, seen=self.context.pass_number)
        raise DropItem(f"the publisher opted out: {', '.join(item.opt_outs)}")


def _clean_metadata(document: Document, language: str | None) -> None:
    if moment := read_stated_date(document.modified_raw or "", language):
        document.modified = moment.time
    document.authors = list(filter(None, map(clean_line, document.authors or ()))) or None
    document.doi = document.doi and document.doi.lower()
    document.description = clean_line(document.description, _LONGEST_DESCRIPTION)
