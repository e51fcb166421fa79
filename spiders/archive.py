"""`kind: archive`: pages as a Wayback server, Common Crawl or archive files hold them."""

from collections.abc import Iterator, Sequence
from typing import Any

from scrapy.http import Response

from dcrawl.crawl.archives.commoncrawl import CommonCrawlProvider, range_of
from dcrawl.crawl.archives.files import FilesProvider
from dcrawl.crawl.archives.provider import Step
from dcrawl.crawl.archives.wayback import WaybackProvider
from dcrawl.crawl.fallback import ARCHIVE, SNAPSHOT
from dcrawl.crawl.page_spider import PageSpider
from dcrawl.crawl.unit import Unit
from dcrawl.enums import SkipReason
from dcrawl.errors import UsageError
from dcrawl.extract.cleaning import text_hash
from dcrawl.items import Block, Item, Link, Role
from dcrawl.job.sources.archive import ArchiveSource
from dcrawl.protocols.archives.cdx import Snapshot
from dcrawl.protocols.scope import link_to
from dcrawl.store.state.frontier import Entry

_PROVIDERS = {"wayback": WaybackProvider, "commoncrawl": CommonCrawlProvider, "files": FilesProvider}


class ArchiveSpider(PageSpider):
    name = "archive"

    def prepare(self) -> None:
        assert isinstance(self.crawl.source, ArchiveSource)
        self.source = self.crawl.source
        self.provider = _PROVIDERS[self.source.provider](self, self.source)

    def closed(self, reason: str) -> None:
        self.provider.close()

    def seeds(self) -> Iterator[Link]:
        for given in self.crawl.inputs:
            try:
                selection = self.source.selection(self.variables(given))
            except ValueError as error:
                raise UsageError(f'with the input "{given.label}", `from` and `until` {error}') from None
            chain = (
                f"index {self.provider.request_hash} {self.crawl.turn.pass_number} {text_hash(given.label or '')[:24]}"
            )
            for link in self.provider.first_links(Step(chain, 0, selection, {})):
                yield link._replace(input=given.label)

    def request_options(self, entry: Entry) -> dict[str, Any]:
        if self.source.provider == "commoncrawl" and SNAPSHOT in entry.data:
            return {"headers": range_of(Snapshot(*entry.data[SNAPSHOT]))}
        return super().request_options(entry)

    def hop(self, entry: Entry, location: str, status: int) -> Link:
        if ARCHIVE in entry.data:
            return super().hop(entry, location, status)
        return link_to(location, entry.url, f"{entry.key}>", entry.role)

    def refusal(self, entry: Entry) -> SkipReason | None:
        return (
            SkipReason.EXCLUDED
            if self.provider.request_hash not in entry.key or self.provider.is_unwanted(entry)
            else None
        )

    def must_wait(self, entry: Entry) -> bool:
        return self.provider.must_wait(entry)

    def blocked(self, entry: Entry, block: Block) -> None:
        if entry.role is Role.SITEMAP:
            self.listing_broke()
            self.crawl.queue(link._replace(input=entry.input) for link in self.provider.after_block(Step.of(entry)))
            if entry.input:
                self.crawl.memory.repeat_input(entry.input)

    async def read(self, response: Response, unit: Unit) -> Sequence[Item]:
        if SNAPSHOT in unit.entry.data:
            return await self.provider.read_capture(response, unit)
        await self.provider.read_index(response, unit, Step.of(unit.entry))
        return []
