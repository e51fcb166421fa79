"""`kind: site`: a bounded crawl from seeds and sitemaps."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from dcrawl.audit.summary import INVALID
from dcrawl.crawl.browser.actions import step_for
from dcrawl.crawl.download.transport import EmptyTransport, Transport
from dcrawl.crawl.run.fallback import ARCHIVE, SNAPSHOT, copy_link
from dcrawl.crawl.run.results import AfterBlock, Result
from dcrawl.crawl.spiders.context import Fetched
from dcrawl.crawl.spiders.deletions import ABSENT_AFTER, PageDeletionDetector
from dcrawl.crawl.spiders.masking import masked_link
from dcrawl.crawl.spiders.page import PageSpider
from dcrawl.crawl.spiders.records import batches_of
from dcrawl.enums import Flag, SkipReason
from dcrawl.extract import filters, traps
from dcrawl.extract.datasets.fields import PickedRow
from dcrawl.extract.datasets.records import as_found
from dcrawl.extract.page import Page
from dcrawl.extract.sitemap_links import read_sitemap_links
from dcrawl.items import NO_DATA, Block, DataKey, Document, EntryData, Link, Record, Role
from dcrawl.job.each import by_origin
from dcrawl.job.sources.site import AUTO, SiteSource
from dcrawl.protocols.archives.cdx import read_index
from dcrawl.protocols.robots import Robots
from dcrawl.protocols.scope import Scope
from dcrawl.protocols.statuses import PLAIN_ENDS, RETRYABLE
from dcrawl.protocols.urls import Url, host_of, key_of, origin_of, site_of
from dcrawl.store.state.frontier import Entry

MAX_INDEX_NESTING = 5
_LEVEL = DataKey("level", int)  # how many indexes led to a sitemap
_COMBINED = "links on {} that combine filters were skipped as `trap`; list in `urls` any with content of their own"


class SiteSpider(PageSpider):
    """Follows links within the source's scope, and reads each page's document and records."""

    name = "site"
    source: SiteSource

    def prepare(self) -> None:
        source, job = self.source, self.context.job
        self.scope = Scope(source.sites, tuple(source.allow), tuple(source.deny), source.follow_external, job.secrets)
        if source.each and source.each.source:  # Inputs from rows name their hosts only now.
            seeds = self.listed(source.url_templates, Role.LISTED, by_origin(self.context.inputs()))
            self.scope = replace(self.scope, sites=source.sites | {site_of(seed.host) for seed in seeds})
        self.keeps_routes = source.render != "never"
        self.steps = list(map(step_for, source.actions))
        self.renders = "always" if self.steps else source.render
        self.rules = job.page_rules(
            source,
            self.scope,
            spot_shells=source.render != "never",
            keeps_walls=source.walls == "keep",
            next_page=source.next_page,
            rows=source.rows,
            field_rules=source.field_rules,
        )
        self.deletions = PageDeletionDetector(source.request_hash, self.context.this_pass, self.context.history)
        self._origins_searched: set[str] = set()

    def transports(self) -> Mapping[str, Transport]:
        return {EmptyTransport.SCHEME: EmptyTransport()}

    def seeds(self) -> Iterator[Link]:
        yield from self.listed(self.source.seed_templates, Role.LISTED, self.context.inputs())
        yield from self.listed(self.source.named_sitemaps, Role.SITEMAP, self.context.inputs())

    def last_links(self) -> Iterator[Link]:
        """A page that was removed has often lost its links too, so only asking for it can show that it is gone."""
        source = self.source
        keeps_rows = source.deletions or bool(source.rows and source.next_page)
        if not (source.each and source.each.source):
            for key, url, label in self.context.history.missed_pages(with_records=keeps_rows):
                yield Link(url, key, host_of(url), Role.SITEMAP_ENTRY, None, EntryData(is_recheck=True), label)

    def deletion_links(self) -> list[Link]:
        return self.deletions.first_links() if self.source.deletions else []

    def request_options(self, entry: Entry) -> dict[str, Any]:
        return {"url": EmptyTransport.URL} if ABSENT_AFTER in entry.data else super().request_options(entry)

    async def read_local(self, entry: Entry, content: None) -> Result:
        return self.deletions.next_batch(entry.data[ABSENT_AFTER])

    def links_in_robots(self, origin: str, robots: Robots) -> list[Link]:
        is_new = self.source.sitemaps == AUTO and origin not in self._origins_searched
        if not is_new or site_of(host_of(origin)) not in self.scope.sites:
            return []
        self._origins_searched.add(origin)
        *named, guess = (self.scope.exact(url, origin, Role.SITEMAP) for url in [*robots.sitemaps, "/sitemap.xml"])
        secrets = self.context.echoed_by(origin)
        return [*(masked_link(link, secrets) for link in named), guess._replace(data=EntryData(is_optional=True))]

    def refusal(self, entry: Entry) -> SkipReason | None:
        if ABSENT_AFTER in entry.data:
            return None if self.source.deletions else SkipReason.EXCLUDED
        return None if ARCHIVE in entry.data else self.scope.refusal(Url(entry.url, entry.key, entry.host), entry.role)

    def blocked(self, entry: Entry, block: Block) -> AfterBlock:
        lists_others = entry.role in (Role.SITEMAP, Role.NEXT_PAGE) and not entry.data.is_optional
        return AfterBlock(
            breaks_listing=lists_others and block.type not in PLAIN_ENDS,
            rechecks_page=entry.data.is_recheck and block.type in RETRYABLE,
        )

    async def read(self, fetched: Fetched) -> Result:
        entry = fetched.entry
        if SNAPSHOT in entry.data:
            return await self.read_memento(fetched)
        if ARCHIVE in entry.data:
            return replace(await self._read_fallback_index(fetched), is_index=True)
        if entry.role is Role.SITEMAP:
            return await self._read_sitemap(fetched)
        result = await super().read(fetched)
        return self.deletions.with_page(result, fetched) if self.source.deletions else result

    def follow(self, page: Page, fetched: Fetched) -> Result:
        """The page's links, with those that lead into a trap marked."""
        marks, seen = page.fingerprints, self.context.history.seen
        if marks is None:
            return Result(links=page.links)
        result, trapped = Result(fingerprints=[marks.here]), set[str]()
        if seen(marks.above):
            page.flags.append(Flag.SOFT_404)
            trapped = {link.key for link in page.links if link.role is Role.LINK}
        elif marks.calendar is not None:
            result.fingerprints.append(marks.calendar)
            exhausted = seen([marks.calendar]).get(marks.calendar, 0) >= traps.EMPTY_CALENDAR_PAGES
            trapped = traps.calendar_traps(
                fetched.url, page.links, fetched.capture.fetched_at.year, exhausted=exhausted
            )
        if page.offers:
            combined, offered = filters.filter_traps(fetched.url, fetched.entry.found_on, page.offers, seen)
            trapped, result.fingerprints = trapped | combined, result.fingerprints + offered
            if combined:
                result.warn(_COMBINED.format(origin_of(fetched.url)))
        result.links = [
            link._replace(skip=link.skip or SkipReason.TRAP) if link.key in trapped else link for link in page.links
        ]
        return result

    def records_gone(self, document: Document) -> list[Record]:
        if not self.source.fields or self.source.rows or self.source.key:
            return []
        return [Record(url=document.url, capture=document.capture, key=key_of(document.url), data=None, deleted=True)]

    def with_records(self, result: Result, page: Page, document: Document, entry: Entry) -> Result:
        url, source, capture, opt_outs = document.url, self.source, document.capture, document.opt_outs
        if source.rows and entry.role is Role.NEXT_PAGE and not page.rows:
            result.warn(f"a listing's page has no rows, so it may have ended early: {url}")

        def as_record(row: PickedRow) -> Record:
            result.counts.update(INVALID + name for name in row.invalid)
            key = row.text_of(source.key) if source.key else None if source.rows else key_of(url)
            return Record(
                url=url,
                capture=capture,
                key=key,
                data=row.data,
                values=row.values,
                misfits={name: as_found(row.data[name]) for name in row.invalid},
                title=page.title,
                license=page.license,
                opt_outs=opt_outs,
                flags=[Flag.INVALID_VALUE] * bool(row.invalid) + [Flag.NO_KEY] * bool(source.key and key is None),
            )

        if page.rows:
            result.batches = batches_of(page.rows, lambda rows: list(map(as_record, rows)))
        return result

    async def _read_fallback_index(self, fetched: Fetched) -> Result:
        if fetched.status == 404:
            return Result(SkipReason.NOT_ARCHIVED)
        if fetched.block:
            return Result()
        index = await self.context.extract(read_index, bytes(fetched.body), shared=None)
        if isinstance(index, Block):
            return Result(index)
        return Result(links=[link] if (link := copy_link(fetched.entry, index)) else [])

    async def _read_sitemap(self, fetched: Fetched) -> Result:
        if fetched.block:
            return Result()
        links, problem = await self.context.extract(read_sitemap_links, fetched.body, fetched.url, shared=self.scope)
        level = (fetched.entry.data.get(_LEVEL) or 0) + 1
        endless = SkipReason.TRAP if level > MAX_INDEX_NESTING else None
        for number, link in enumerate(links):
            if link.role is Role.SITEMAP:
                links[number] = link._replace(data=NO_DATA.having(_LEVEL, level), skip=link.skip or endless)
        return Result(problem, links=links)
