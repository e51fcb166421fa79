"""What the spiders that collect pages and files share: from a reply to its document."""

from collections.abc import Iterable, Iterator, Sequence

from scrapy.http import Response

from dcrawl.crawl.spider import JobSpider
from dcrawl.crawl.unit import Redirect, Unit
from dcrawl.extract.page import Page, PageRules, read_page
from dcrawl.items import Document, Item, Link, Record, Role
from dcrawl.protocols.statuses import GONE
from dcrawl.store.frontier import Entry
from dcrawl.vocabulary import AccessMethod, SourceType


class PageSpider(JobSpider):
    rules: PageRules

    def links_of(self, page: Page, unit: Unit) -> Iterable[Link]:
        return ()

    def records_of(self, page: Page, document: Document, unit: Unit) -> Iterable[Record]:
        return ()

    def listed(self, templates: list[str], role: Role) -> Iterator[Link]:
        """The addresses that the source lists, for each of its inputs."""
        for given in self.crawl.inputs if templates else ():
            for template in templates:
                address = self.crawl.source.address(template, self.variables(given))
                yield self.rules.scope.exact(address, None, role)._replace(input=given.label)

    def hop(self, entry: Entry, location: str, status: int) -> Link:
        return self.rules.scope.exact(location, entry.url, entry.role)

    async def read(self, response: Response, unit: Unit) -> Sequence[Item]:
        assert unit.reply is not None
        entry, capture = unit.entry, unit.reply.capture
        if response.status in GONE:
            return [Document(url=entry.url, requested_url=entry.requested_url, capture=capture, deleted=True)]
        if unit.verdict:
            return []
        page = await self.extract(read_page, response.body, entry.url, unit.headers, shared=self.rules)
        unit.links += self.links_of(page, unit)
        if page.wall or page.moved_to:
            unit.verdict = Redirect(self.hop(entry, page.moved_to, response.status)) if page.moved_to else page.wall
            return []
        if page.sketch:
            unit.sketches[page.sketch.content_hash] = page.sketch
        document = Document(
            url=entry.url,
            requested_url=entry.requested_url,
            capture=capture,
            media_type=page.media_type,
            title=page.title,
            text=page.text,
            language=page.language,
            published_raw=page.published,
            license=page.license,
            opt_outs=[*page.opt_outs, *unit.opt_outs],
            flags=page.flags,
            access_method=AccessMethod.FETCH if page.is_html else AccessMethod.PUBLIC_FILE,
            source_type=SourceType.PAPER if page.is_scholarly else SourceType.UNKNOWN,
        )
        return [document, *self.records_of(page, document, unit)]
