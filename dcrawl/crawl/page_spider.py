"""What the spiders that collect pages and files share: from a reply to its document."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cached_property
from typing import Any

from scrapy import signals
from scrapy.http import Response

from dcrawl.crawl.browser import NoBrowser
from dcrawl.crawl.fallback import ARCHIVE, SNAPSHOT
from dcrawl.crawl.fetching import CAPTURE
from dcrawl.crawl.rendering import BrowserCrashed, Renderer, archive_dom
from dcrawl.crawl.spider import JobSpider
from dcrawl.crawl.unit import Redirect, Retry, Unit
from dcrawl.enums import AccessMethod, BlockerType, Flag, SkipReason, SourceType
from dcrawl.extract.cleaning import text_hash
from dcrawl.extract.dates import read_date
from dcrawl.extract.page import Page, PageRules, read_page, read_rendered
from dcrawl.extract.sitemap_links import LASTMOD
from dcrawl.items import Block, Document, Item, Link, Record, Role, canonical_json
from dcrawl.protocols.archives.cdx import moment_of
from dcrawl.protocols.archives.wayback import Wayback, original_headers
from dcrawl.protocols.scope import Scope, link_to
from dcrawl.protocols.statuses import GONE
from dcrawl.protocols.urls import resolve
from dcrawl.store.state.frontier import Entry
from dcrawl.store.state.recrawl_cache import CachedPage, packed
from dcrawl.store.state.versions import document_identity

RECHECK = "recheck"  # in an entry's data: no link led to it in this pass
_FRAME_CHARACTERS = 200  # An application that got no data still draws its menus and an error notice.
_TELLING_HEADERS = ("content-type", "x-robots-tag", "tdm-reservation", "content-signal")


class PageSpider(JobSpider):
    rules: PageRules
    scope: Scope
    renders = "auto"

    def links_of(self, page: Page, unit: Unit) -> Iterable[Link]:
        return ()

    def records_of(self, page: Page, document: Document, unit: Unit) -> Iterable[Record]:
        return ()

    def records_gone(self, document: Document) -> Iterable[Record]:
        return ()

    def listed(self, templates: list[str], role: Role) -> Iterator[Link]:
        """The addresses that the source lists, for each of its inputs."""
        for given in self.crawl.inputs if templates else ():
            for template in templates:
                address = self.crawl.source.address(template, self.variables(given))
                yield self.scope.exact(address, None, role)._replace(input=given.label)

    def hop(self, entry: Entry, location: str, status: int) -> Link:
        if SNAPSHOT in entry.data:
            location = Wayback(entry.data[ARCHIVE]).follow(entry.url, location)
        if ARCHIVE in entry.data:
            return link_to(location, entry.url, f"{entry.key}>", entry.role)
        return self.scope.exact(location, entry.url, entry.role)

    def request_options(self, entry: Entry) -> dict[str, Any]:
        if SNAPSHOT in entry.data:
            return {"meta": {CAPTURE: True}}
        memo = self.memo_of(entry)
        return {"headers": memo.validators} if memo and not self.crawl.run.recording else {}

    def recall(self, entry: Entry) -> list[Link] | None:
        if LASTMOD in entry.data and (memo := self.memo_of(entry)) and memo.lastmod == entry.data[LASTMOD]:
            return memo.unpacked()[0]
        if SNAPSHOT not in entry.data or "hops" in entry.data:
            return None
        url, timestamp, *_ = entry.data[SNAPSHOT]
        current = self.crawl.run.store.state.versions.current(
            document_identity(self.crawl.source.name, url, moment_of(timestamp))
        )
        return [] if current and current.pass_number < self.crawl.turn.pass_number else None

    def memo_of(self, entry: Entry) -> CachedPage | None:
        """What is remembered of a page, unless the job would now read it in another way."""
        memo = self.crawl.pages.get(entry.key) if self.crawl.turn.pass_number > 1 else None
        return memo if memo and memo.rules == self._way_of_reading else None

    def is_as_before(self, response: Response, unit: Unit) -> bool:
        """If the reply is the one that was read last time, the unit goes on from what was found then."""
        memo = None if unit.verdict else self.memo_of(unit.entry)
        if memo is None or (response.status != 304 and memo.reply != _sameness(unit)):
            return False
        links, unit.fingerprints = memo.unpacked()
        unit.links, unit.is_unchanged = [] if RECHECK in unit.entry.data else links, True
        etag, modified = (
            (unit.headers.get("etag"), unit.headers.get("last-modified")) if response.status != 304 else memo[2:4]
        )
        if (renewed := memo._replace(etag=etag, modified=modified, lastmod=_lastmod(unit))) != memo:
            unit.memo = renewed
        return True

    def remember(self, unit: Unit) -> None:
        headers = unit.headers
        leads = packed(unit.links, unit.fingerprints)
        unit.memo = CachedPage(
            self._way_of_reading,
            _sameness(unit),
            headers.get("etag"),
            headers.get("last-modified"),
            _lastmod(unit),
            leads,
        )

    @cached_property
    def _way_of_reading(self) -> str:
        job = self.crawl.run.job
        source = self.crawl.source.model_dump(
            mode="json", include={"allow", "deny", "follow_external", "follow", "next_page", "rows", "render"}
        )
        parts = job.model_dump(mode="json", include={"extract", "access", "settings"})
        return text_hash(canonical_json([source, sorted(self.crawl.source.sites), self.crawl.source.shape, parts]))[:16]

    async def read(self, response: Response, unit: Unit) -> Sequence[Item]:
        assert unit.reply is not None
        entry = unit.entry
        if response.status in GONE:
            gone = Document(url=entry.url, requested_url=entry.requested_url, capture=unit.reply.capture, deleted=True)
            return [gone, *self.records_gone(gone)]
        if unit.verdict or self.is_as_before(response, unit):
            return []
        page = await self.extract(read_page, response.body, entry.url, unit.headers, shared=self.rules)
        if self._needs_browser(page):
            page = await self._rendered(page, response, unit)
            if unit.verdict:
                return []
        unit.links += self.links_of(page, unit)
        if page.moved_to:
            unit.verdict = Redirect(self.hop(entry, page.moved_to, response.status))
            return []
        self.remember(unit)
        if page.was_rendered:  # Its scripts may get new data, however the page itself stays.
            unit.memo = CachedPage()
        if RECHECK in entry.data:
            unit.links = []
        documents = self.documents_of(page, unit, entry.url, entry.requested_url)
        return [*documents, *(record for document in documents for record in self.records_of(page, document, unit))]

    def _needs_browser(self, page: Page) -> bool:
        """A challenge's scripts are never run: that could pass it."""
        if self.renders == "always":
            return page.is_html and not page.moved_to and not (page.block and page.block.type is BlockerType.CAPTCHA)
        return page.block is not None and page.block.type is BlockerType.NEEDS_BROWSER

    @cached_property
    def _renderer(self) -> Renderer:
        renderer = Renderer(self.crawl, self.crawler)
        self.crawler.signals.connect(renderer.close, signals.spider_closed)
        return renderer

    async def _rendered(self, plain: Page, response: Response, unit: Unit) -> Page:
        url = unit.entry.url
        if recording := self.crawl.run.recording:
            recorded = recording.dom_for(self.crawl.source, url)
            return await self._read_dom(plain, unit, *recorded) if recorded else plain
        try:
            async with self._renderer.visiting(url, response) as visit:
                if visit.problem or visit.moved_to:
                    return Page(plain.media_type, visit.problem, visit.moved_to)
                page = await self._read_dom(plain, unit, visit.dom, visit.lacks_data)
                if page.block and page.block.type is BlockerType.NEEDS_BROWSER:
                    refused = f"; it did not get {', '.join(visit.refused[:3])}" if visit.refused else ""
                    page.block = Block(page.block.type, f"the page stayed empty in a browser{refused}")
                if page.block and (picture := await visit.screenshot()):
                    unit.screenshot = self.crawl.run.store.save_screenshot(f"{self.crawl.source.name} {url}", picture)
                return page
        except NoBrowser as absence:
            need = plain.block.evidence if plain.block else "the source has `render: always`"
            return replace(plain, block=Block(BlockerType.NEEDS_BROWSER, f"{need}, and {absence}"))
        except BrowserCrashed as crash:
            unit.verdict = Block(BlockerType.PROCESSING_ERROR, f"the browser failed on this page: {crash}")
            if not self.crawl.retry(unit) and unit.entry.attempts == 1:  # Another page may have been the cause.
                unit.verdict = Retry()
            return plain

    async def _read_dom(self, plain: Page, unit: Unit, dom: bytes, lacks_data: bool) -> Page:
        assert unit.reply is not None
        capture, dom = archive_dom(self.crawl.run, unit.entry.url, dom, unit.reply.capture, lacks_data=lacks_data)
        unit.reply = replace(unit.reply, capture=capture)
        page = await self.extract(read_rendered, dom, unit.entry.url, unit.headers, shared=self.rules)
        if lacks_data:
            page.flags.append(Flag.PARTLY_RENDERED)
            if not page.rows and len(page.text or "") < _FRAME_CHARACTERS:
                page.block = page.block or plain.block
        return page

    async def read_memento(self, response: Response, unit: Unit) -> list[Document]:
        """A Wayback server's reply for a capture."""
        assert unit.reply is not None
        if response.status == 404 and not unit.reply.is_history:
            unit.verdict = SkipReason.NOT_ARCHIVED
        if unit.verdict:
            return []
        url, moment = Wayback(unit.entry.data[ARCHIVE]).memento(unit.entry.url, unit.headers)
        documents = await self.read_copy(response.body, url, original_headers(unit.headers), unit)
        for document in documents:
            document.archived_at, document.archive_url = moment, unit.entry.url
        return documents

    async def read_copy(self, body: bytes, url: str, headers: Mapping[str, str], unit: Unit) -> list[Document]:
        """An archived page is kept as it was served, and its links are not followed."""
        page = await self.extract(read_page, body, url, headers, shared=self._copy_rules)
        asked = resolve(unit.entry.data[SNAPSHOT][0], keep_noise=True)
        return self.documents_of(page, unit, url, asked.url if asked else url)

    @cached_property
    def _copy_rules(self) -> PageRules:
        return self.crawl.run.job.page_rules(None, spot_shells=False)

    def documents_of(self, page: Page, unit: Unit, url: str, requested_url: str) -> list[Document]:
        """The page's document, unless it is a wall."""
        assert unit.reply is not None
        if page.warning:
            unit.warn(page.warning)
        if page.block:
            unit.verdict = page.block
            return []
        if page.minhash:
            unit.sketches[page.minhash.content_hash] = page.minhash
        document = Document(
            url=url,
            requested_url=requested_url,
            capture=unit.reply.capture,
            media_type=page.media_type,
            title=page.title,
            text=page.text,
            page_starts=page.page_starts,
            tables=page.tables,
            structured=page.structured,
            language=page.language,
            published_raw=page.published,
            license=page.license,
            opt_outs=[*page.opt_outs, *unit.opt_outs],
            flags=page.flags,
            access_method=AccessMethod.PLAYWRIGHT
            if page.was_rendered
            else AccessMethod.FETCH
            if page.is_html
            else AccessMethod.PUBLIC_FILE,
            source_type=SourceType.PAPER if page.is_scholarly else SourceType.UNKNOWN,
        )
        return [document]


def _sameness(unit: Unit) -> str:
    assert unit.reply is not None
    return text_hash(str([unit.reply.capture.body_hash, *map(unit.headers.get, _TELLING_HEADERS), unit.opt_outs]))[:32]


def _lastmod(unit: Unit) -> str | None:
    """A day that is not over everywhere says nothing about changes later on that day."""
    assert unit.reply is not None
    lastmod: str | None = unit.entry.data.get(LASTMOD)
    moment = read_date(lastmod or "")
    if lastmod is None or moment is None or moment.time is None:
        return None
    return lastmod if ":" in lastmod or unit.reply.capture.fetched_at - moment.time > timedelta(days=2) else None
