"""`kind: feed`: the entries of RSS, Atom and JSON feeds, and their pages if the source follows them."""

from collections.abc import Iterator, Sequence

from scrapy.http import Response

from dcrawl.crawl.page_spider import PageSpider
from dcrawl.crawl.records import record_items
from dcrawl.crawl.unit import Unit
from dcrawl.enums import AccessMethod, BlockerType, SkipReason
from dcrawl.extract.listings import ReadEntry, read_entries
from dcrawl.extract.records import ReadRecord
from dcrawl.items import Block, Item, Link, Role
from dcrawl.protocols.scope import Scope
from dcrawl.store.state.fingerprints import fingerprint_of
from dcrawl.store.state.frontier import Entry


class FeedSpider(PageSpider):
    name = "feed"

    def prepare(self) -> None:
        self.follows = self.crawl.source.reads_pages
        self.scope = Scope(frozenset(), follow_external=True)
        self.rules = self.crawl.run.job.page_rules(self.scope)

    def seeds(self) -> Iterator[Link]:
        return self.listed(self.crawl.source.url_templates, Role.LISTED)

    def refusal(self, entry: Entry) -> SkipReason | None:
        return None if self.follows or entry.role is Role.LISTED else SkipReason.EXCLUDED

    def blocked(self, entry: Entry, block: Block) -> None:
        if entry.role is Role.LISTED and block.type is BlockerType.TRUNCATED:
            self.listing_broke()

    async def read(self, response: Response, unit: Unit) -> Sequence[Item]:
        if unit.entry.role is not Role.LISTED:
            return await super().read(response, unit)
        if unit.verdict or self.is_as_before(response, unit):
            return []
        content_type = unit.headers.get("content-type", "")
        entries, unit.verdict = await self.extract(
            read_entries, response.body, unit.entry.url, content_type, shared=None
        )
        await unit.hold(self.crawl.run.dedup_lock)
        self.crawl.reserve_records(unit)
        addresses = filter(None, (entry.link for entry in entries)) if self.follows else ()
        unit.links += filter(None, (self.scope.link(address, None) for address in addresses))
        records = [self._identified(entry) for entry in entries]
        # Two feeds may describe one page differently. Taking both would make it seem to change in every pass.
        marks = [fingerprint_of("entry", record.key or record.essence or "") for record in records]
        seen = self.crawl.memory.seen(marks)
        unit.fingerprints += marks
        self.remember(unit)
        firsts = (record for record, mark in zip(records, marks, strict=True) if mark not in seen)
        return record_items(firsts, unit, AccessMethod.PUBLIC_FILE, wants_key=False)

    def _identified(self, entry: ReadEntry) -> ReadRecord:
        """An entry keeps the key that it was first stored under, as others with its link come and go."""
        record, versions, source = entry.record, self.crawl.run.store.state.versions, self.crawl.source.name
        short, long = (versions.current((source, "record", key or "")) for key in (record.key, entry.long_key))
        if long or (entry.shares_link and not (short and short.digest == record.essence)):
            record.key = entry.long_key
        return record
