"""`kind: feed`: the entries of RSS, Atom and JSON feeds, and their pages if the source follows them."""

from collections.abc import Iterator, Sequence

from scrapy.http import Response

from dcrawl.crawl.page_spider import PageSpider
from dcrawl.crawl.records import record_item
from dcrawl.crawl.unit import Unit
from dcrawl.extract.listings import read_entries
from dcrawl.items import Block, Item, Link, Role
from dcrawl.protocols.scope import Scope
from dcrawl.store.frontier import Entry
from dcrawl.vocabulary import AccessMethod, BlockerType, SkipReason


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
        if unit.verdict:
            return []
        content_type = unit.headers.get("content-type", "")
        entries, unit.verdict = await self.extract(
            read_entries, response.body, unit.entry.url, content_type, shared=None
        )
        addresses = filter(None, (entry.values["link"] for entry in entries)) if self.follows else ()
        unit.links += filter(None, (self.scope.link(address, None) for address in addresses))
        return [record_item(entry, unit, AccessMethod.PUBLIC_FILE, wants_key=False) for entry in entries]
