"""`kind: site`: a bounded crawl from seeds and sitemaps."""

from collections.abc import AsyncIterator, Iterator

from scrapy.http import Response

from dcrawl.crawl.books import OPTIONAL
from dcrawl.crawl.spider import JobSpider
from dcrawl.crawl.unit import Redirect, Unit
from dcrawl.extract import traps
from dcrawl.extract.fields import FieldRule
from dcrawl.extract.page import Page, PageRules, read_page, read_sitemap_links
from dcrawl.items import Capture, Document, Item, Link, Record, Role
from dcrawl.job.sources import AUTO
from dcrawl.protocols.robots import Robots
from dcrawl.protocols.scope import Scope
from dcrawl.protocols.statuses import GONE
from dcrawl.protocols.urls import Url, host_of, key_of, site_of
from dcrawl.store.frontier import Entry
from dcrawl.vocabulary import AccessMethod, Flag, SkipReason, SourceType

MAX_INDEX_NESTING = 5


class SiteSpider(JobSpider):
    name = "site"

    def prepare(self) -> None:
        self.source = source = self.crawl.source
        self.scope = Scope(source.sites, tuple(source.allow), tuple(source.deny), source.follow_external)
        self.rules = PageRules(
            self.scope,
            text=self.crawl.run.job.extract.text,
            spot_shells=source.render == "auto",
            next_page=source.next_page,
            rows=source.rows,
            field_rules=tuple(FieldRule(name, **dict(field)) for name, field in source.fields.items()),
        )
        self.origins_searched: set[str] = set()

    def seeds(self) -> Iterator[Link]:
        for role, urls in ((Role.LISTED, self.source.urls), (Role.SITEMAP, self.source.named_sitemaps)):
            yield from (self.scope.exact(url, None, role) for url in urls)

    def robots_read(self, origin: str, robots: Robots) -> None:
        if self.source.sitemaps != AUTO or origin in self.origins_searched:
            return
        if site_of(host_of(origin)) in self.scope.sites:
            self.origins_searched.add(origin)
            *named, guess = (self.scope.exact(url, origin, Role.SITEMAP) for url in [*robots.sitemaps, "/sitemap.xml"])
            self.crawl.queue([*named, guess._replace(data={OPTIONAL: True})])

    def refusal(self, entry: Entry) -> SkipReason | None:
        return self.scope.refusal(Url(entry.url, entry.key, entry.host), entry.role)

    def hop(self, entry: Entry, location: str) -> Link:
        return self.scope.exact(location, entry.url, entry.role)

    async def read(self, response: Response, unit: Unit) -> AsyncIterator[Item]:
        assert unit.reply is not None and unit.reply.head is not None
        entry, capture = unit.entry, unit.reply.capture
        if entry.role is Role.SITEMAP:
            if not unit.verdict:
                await self._read_sitemap(response, unit)
            return
        if response.status in GONE:
            yield Document(url=entry.url, requested_url=entry.requested_url, capture=capture, deleted=True)
        if unit.verdict:
            return
        page = await self.extract(read_page, response.body, entry.url, unit.reply.head.headers, shared=self.rules)
        unit.links += self._without_traps(page, unit)
        if page.wall or page.moved_to:
            unit.verdict = Redirect(self.hop(entry, page.moved_to)) if page.moved_to else page.wall
            return
        if page.sketch:
            unit.sketches[page.sketch.content_hash] = page.sketch
        for item in self._items(page, unit, capture):
            yield item

    async def _read_sitemap(self, response: Response, unit: Unit) -> None:
        links, unit.verdict = await self.extract(read_sitemap_links, response.body, unit.entry.url, shared=self.scope)
        level = unit.entry.data.get("level", 0) + 1
        endless = SkipReason.TRAP if level > MAX_INDEX_NESTING else None
        for link in links:
            is_index_entry = link.role is Role.SITEMAP
            unit.links.append(
                link._replace(data={"level": level}, skip=link.skip or endless) if is_index_entry else link
            )

    def _without_traps(self, page: Page, unit: Unit) -> list[Link]:
        marks, frontier = page.landmarks, self.crawl.frontier
        if marks is None:
            return page.links
        assert unit.reply is not None
        unit.landmarks.append(marks.here)
        trapped: set[str] = set()
        if frontier.times_seen(marks.above):
            page.flags.append(Flag.SOFT_404)
            trapped = {link.key for link in page.links if link.role is Role.LINK}
        elif marks.calendar is not None:
            unit.landmarks.append(marks.calendar)
            exhausted = frontier.times_seen([marks.calendar]) >= traps.EMPTY_CALENDAR_PAGES
            this_year = unit.reply.capture.fetched_at.year
            trapped = traps.calendar_traps(unit.entry.url, page.links, this_year, exhausted=exhausted)
        return [
            link._replace(skip=link.skip or SkipReason.TRAP) if link.key in trapped else link for link in page.links
        ]

    def _items(self, page: Page, unit: Unit, capture: Capture) -> Iterator[Item]:
        url, opt_outs = unit.entry.url, [*page.opt_outs, *unit.opt_outs]
        yield Document(
            url=url,
            requested_url=unit.entry.requested_url,
            capture=capture,
            media_type=page.media_type,
            title=page.title,
            text=page.text,
            language=page.language,
            published_raw=page.published,
            license=page.license,
            opt_outs=opt_outs,
            flags=page.flags,
            access_method=AccessMethod.FETCH if page.is_html else AccessMethod.PUBLIC_FILE,
            source_type=SourceType.PAPER if page.is_scholarly else SourceType.UNKNOWN,
        )
        for row in page.rows:
            flags = [Flag.INVALID_VALUE] if row.invalid else []
            unit.counts.update(f"invalid:{name}" for name in row.invalid)
            key = row.text_of(self.source.key) if self.source.key else None if self.source.rows else key_of(url)
            if self.source.key and key is None:
                flags.append(Flag.NO_KEY)
            yield Record(
                url=url,
                capture=capture,
                key=key,
                data=row.data,
                values=row.values,
                title=page.title,
                license=page.license,
                opt_outs=opt_outs,
                flags=flags,
            )
