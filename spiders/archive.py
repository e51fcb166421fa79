"""`kind: archive`: pages as a Wayback server, Common Crawl or archive files hold them."""

from collections.abc import Iterator, Mapping
from typing import Any

from dcrawl.crawl.download.transport import Transport
from dcrawl.crawl.run.fallback import ARCHIVE, SNAPSHOT
from dcrawl.crawl.run.results import AfterBlock, Result
from dcrawl.crawl.spiders.archives.commoncrawl import CommonCrawlProvider
from dcrawl.crawl.spiders.archives.files import FilesProvider
from dcrawl.crawl.spiders.archives.provider import Provider
from dcrawl.crawl.spiders.archives.wayback import WaybackProvider
from dcrawl.crawl.spiders.base import JobSpider
from dcrawl.crawl.spiders.context import Fetched
from dcrawl.crawl.spiders.page import PageSpider
from dcrawl.enums import SkipReason
from dcrawl.errors import UsageError
from dcrawl.extract.cleaning import text_hash
from dcrawl.items import Block, Link, Role
from dcrawl.job.sources.archive import ArchiveSource
from dcrawl.store.state.frontier import Entry

_PROVIDERS: dict[str, type[Provider[Any]]] = {
    "wayback": WaybackProvider,
    "commoncrawl": CommonCrawlProvider,
    "files": FilesProvider,
}


class ArchiveSpider(PageSpider):
    """Walks an archive's index for each input, and reads the captures that the source selects."""

    name = "archive"
    source: ArchiveSource

    def prepare(self) -> None:
        self.provider = _PROVIDERS[self.source.provider](self, self.source)

    def transports(self) -> Mapping[str, Transport]:
        return self.provider.transports()

    def seeds(self) -> Iterator[Link]:
        for given in self.context.inputs():
            try:
                selection = self.source.selection(self.variables(given))
            except ValueError as error:
                raise UsageError(f'with the input "{given.label}", `from` and `until` {error}') from None
            label = text_hash(given.label or "")[:24]
            chain = f"index {self.source.request_hash} {self.context.this_pass.number} {label}"
            yield from (link._replace(input=given.label) for link in self.provider.first_links(chain, selection))

    def request_options(self, entry: Entry) -> dict[str, Any]:
        return self.provider.request_options(entry) or super().request_options(entry)

    def hop(self, entry: Entry, location: str, status: int) -> Link:
        return (PageSpider if ARCHIVE in entry.data else JobSpider).hop(self, entry, location, status)

    def refusal(self, entry: Entry) -> SkipReason | None:
        is_wanted = self.source.request_hash in entry.key and not self.provider.is_unwanted(entry)
        return None if is_wanted else SkipReason.EXCLUDED

    def must_wait(self, entry: Entry) -> bool:
        return self.provider.must_wait(entry)

    def blocked(self, entry: Entry, block: Block) -> AfterBlock:
        if entry.role is not Role.SITEMAP:
            return AfterBlock()
        links = self.provider.after_block(entry.data[self.provider.step_key])
        return AfterBlock([link._replace(input=entry.input) for link in links], breaks_listing=True, repeats_input=True)

    async def read(self, fetched: Fetched) -> Result:
        if SNAPSHOT in fetched.entry.data:
            return await self.provider.read_capture(fetched)
        return await self.provider.read_index(fetched, fetched.entry.data[self.provider.step_key])

    async def read_local(self, entry: Entry, content: Any) -> Result:
        return await self.provider.read_local(entry, content)
