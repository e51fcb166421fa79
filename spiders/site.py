"""`kind: site`: a bounded crawl from seeds and sitemaps."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from scrapy.http import Response

from dcrawl.audit.summary import INVALID
from dcrawl.crawl.books import OPTIONAL
from dcrawl.crawl.fallback import ARCHIVE, SNAPSHOT
from dcrawl.crawl.page_spider import RECHECK, PageSpider
from dcrawl.crawl.unit import Unit
from dcrawl.enums import Flag, SkipReason
from dcrawl.extract import traps
from dcrawl.extract.fields import FieldRule
from dcrawl.extract.page import Page
from dcrawl.extract.sitemap_links import read_sitemap_links
from dcrawl.items import Block, Document, Item, Link, Record, Role
from dcrawl.job.sources.site import AUTO, SiteSource
from dcrawl.protocols.archives.cdx import read_index
from dcrawl.protocols.robots import Robots
from dcrawl.protocols.scope import Scope
from dcrawl.protocols.statuses import PLAIN_ENDS, RETRYABLE
from dcrawl.protocols.urls import Url, host_of, key_of, site_of
from dcrawl.store.state.frontier import Entry

MAX_INDEX_NESTING = 5


class SiteSpider(PageSpider):
    name = "site"

    def prepare(self) -> None:
        assert isinstance(self.crawl.source, SiteSource)
        self.source = source = self.crawl.source
        self.scope = Scope(source.sites, tuple(source.allow), tuple(source.deny), source.follow_external)
        if source.each and source.each.source:  # Inputs from rows name their hosts only now.
            self.scope = replace(self.scope, sites=source.sites | {site_of(seed.host) for seed in self.seeds()})
        self.renders = source.render
        self.rules = self.crawl.run.job.page_rules(
            self.scope,
            spot_shells=source.render != "never",
            next_page=source.next_page,
            rows=source.rows,
            field_rules=tuple(FieldRule(name, **dict(field)) for name, field in source.fields.items()),
        )
        self.origins_searched: set[str] = set()

    def seeds(self) -> Iterator[Link]:
        yield from self.listed(self.source.seed_templates, Role.LISTED)
        yield from self.listed(self.source.named_sitemaps, Role.SITEMAP)

    def last_links(self) -> Iterator[Link]:
        """A page that was removed has often lost its links too, so only asking for it can show that it is gone."""
        if not (self.source.each and self.source.each.source):
            for key, url, label in self.crawl.pages.missed():
                yield Link(url, key, host_of(url), Role.SITEMAP_ENTRY, None, {RECHECK: True}, label)

    def robots_read(self, origin: str, robots: Robots) -> None:
        if self.source.sitemaps != AUTO or origin in self.origins_searched:
            return
        if site_of(host_of(origin)) in self.scope.sites:
            self.origins_searched.add(origin)
            *named, guess = (self.scope.exact(url, origin, Role.SITEMAP) for url in [*robots.sitemaps, "/sitemap.xml"])
            self.crawl.queue([*named, guess._replace(data={OPTIONAL: True})])

    def refusal(self, entry: Entry) -> SkipReason | None:
        if ARCHIVE in entry.data:
            return None
        return self.scope.refusal(Url(entry.url, entry.key, entry.host), entry.role)

    def blocked(self, entry: Entry, block: Block) -> None:
        if RECHECK in entry.data and block.type in RETRYABLE:
            self.crawl.pages.ask_again(entry.key)
        if entry.role in (Role.SITEMAP, Role.NEXT_PAGE) and OPTIONAL not in entry.data and block.type not in PLAIN_ENDS:
            self.listing_broke()

    async def read(self, response: Response, unit: Unit) -> Sequence[Item]:
        if ARCHIVE in unit.entry.data:
            return await self._read_fallback(response, unit)
        if unit.entry.role is not Role.SITEMAP:
            return await super().read(response, unit)
        if not unit.verdict:
            await self._read_sitemap(response, unit)
        return []

    async def _read_fallback(self, response: Response, unit: Unit) -> Sequence[Item]:
        if SNAPSHOT in unit.entry.data:
            return await self.read_memento(response, unit)
        unit.is_index = True
        if response.status == 404:
            unit.verdict = SkipReason.NOT_ARCHIVED
        elif not unit.verdict:
            index = await self.extract(read_index, response.body, shared=None)
            if isinstance(index, Block):
                unit.verdict = index
            elif link := self.crawl.fallback.follow_up(unit.entry, index):
                unit.links.append(link)
        return []

    async def _read_sitemap(self, response: Response, unit: Unit) -> None:
        links, unit.verdict = await self.extract(read_sitemap_links, response.body, unit.entry.url, shared=self.scope)
        level = unit.entry.data.get("level", 0) + 1
        endless = SkipReason.TRAP if level > MAX_INDEX_NESTING else None
        for link in links:
            is_index_entry = link.role is Role.SITEMAP
            unit.links.append(
                link._replace(data={"level": level}, skip=link.skip or endless) if is_index_entry else link
            )

    def links_of(self, page: Page, unit: Unit) -> list[Link]:
        """The page's links, with those that lead into a trap marked."""
        marks, memory = page.fingerprints, self.crawl.memory
        if marks is None:
            return page.links
        assert unit.reply is not None
        unit.fingerprints.append(marks.here)
        trapped: set[str] = set()
        if memory.seen(marks.above):
            page.flags.append(Flag.SOFT_404)
            trapped = {link.key for link in page.links if link.role is Role.LINK}
        elif marks.calendar is not None:
            unit.fingerprints.append(marks.calendar)
            exhausted = memory.seen([marks.calendar]).get(marks.calendar, 0) >= traps.EMPTY_CALENDAR_PAGES
            this_year = unit.reply.capture.fetched_at.year
            trapped = traps.calendar_traps(unit.entry.url, page.links, this_year, exhausted=exhausted)
        return [
            link._replace(skip=link.skip or SkipReason.TRAP) if link.key in trapped else link for link in page.links
        ]

    def records_gone(self, document: Document) -> Iterator[Record]:
        if self.source.fields and not (self.source.rows or self.source.key):
            yield Record(url=document.url, capture=document.capture, key=key_of(document.url), data=None, deleted=True)

    def records_of(self, page: Page, document: Document, unit: Unit) -> Iterator[Record]:
        url = document.url
        if self.source.rows and unit.entry.role is Role.NEXT_PAGE and not page.rows:
            unit.warn(f"a listing's page has no rows, so it may have ended early: {url}")
        for row in page.rows:
            flags = [Flag.INVALID_VALUE] if row.invalid else []
            unit.counts.update(INVALID + name for name in row.invalid)
            key = row.text_of(self.source.key) if self.source.key else None if self.source.rows else key_of(url)
            if self.source.key and key is None:
                flags.append(Flag.NO_KEY)
            yield Record(
                url=url,
                capture=document.capture,
                key=key,
                data=row.data,
                values=row.values,
                title=page.title,
                license=page.license,
                opt_outs=document.opt_outs,
                flags=flags,
            )
