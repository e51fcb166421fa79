"""What the spiders that collect pages and files share: from a reply to its document."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from scrapy import signals
from scrapy.http import Response

from dcrawl.crawl.browser import NoBrowser
from dcrawl.crawl.fallback import ARCHIVE, SNAPSHOT
from dcrawl.crawl.fetching import CAPTURE
from dcrawl.crawl.rendering import BrowserCrashed, Renderer
from dcrawl.crawl.spider import JobSpider
from dcrawl.crawl.unit import Redirect, Retry, Unit
from dcrawl.extract.page import Page, PageRules, read_page, read_rendered
from dcrawl.items import Block, Document, Item, Link, Record, Role
from dcrawl.protocols.cdx import moment_of
from dcrawl.protocols.scope import Scope, link_to
from dcrawl.protocols.statuses import GONE
from dcrawl.protocols.urls import resolve
from dcrawl.protocols.wayback import Wayback, original_headers
from dcrawl.store.frontier import Entry
from dcrawl.store.versions import document_identity
from dcrawl.vocabulary import AccessMethod, BlockerType, SkipReason, SourceType


class PageSpider(JobSpider):
    rules: PageRules
    scope: Scope
    renders = "auto"

    def links_of(self, page: Page, unit: Unit) -> Iterable[Link]:
        return ()

    def records_of(self, page: Page, document: Document, unit: Unit) -> Iterable[Record]:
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
        return {"meta": {CAPTURE: True}} if SNAPSHOT in entry.data else {}

    def has_already(self, entry: Entry) -> bool:
        if SNAPSHOT not in entry.data or "hops" in entry.data:
            return False
        url, timestamp, *_ = entry.data[SNAPSHOT]
        current = self.crawl.run.store.versions.current(
            document_identity(self.crawl.source.name, url, moment_of(timestamp))
        )
        return current is not None and current.pass_number < self.crawl.turn.pass_number

    async def read(self, response: Response, unit: Unit) -> Sequence[Item]:
        assert unit.reply is not None
        entry = unit.entry
        if response.status in GONE:
            return [
                Document(url=entry.url, requested_url=entry.requested_url, capture=unit.reply.capture, deleted=True)
            ]
        if unit.verdict:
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
        documents = self.documents_of(page, unit, entry.url, entry.requested_url)
        return [*documents, *(record for document in documents for record in self.records_of(page, document, unit))]

    def _needs_browser(self, page: Page) -> bool:
        """A challenge's scripts are never run: that could pass it."""
        if self.renders == "always":
            return page.is_html and not page.moved_to and not (page.wall and page.wall.type is BlockerType.CAPTCHA)
        return page.wall is not None and page.wall.type is BlockerType.NEEDS_BROWSER

    @cached_property
    def _renderer(self) -> Renderer:
        renderer = Renderer(self.crawl, self.crawler)
        self.crawler.signals.connect(renderer.close, signals.spider_closed)
        return renderer

    async def _rendered(self, plain: Page, response: Response, unit: Unit) -> Page:
        assert unit.reply is not None
        url = unit.entry.url
        try:
            async with self._renderer.visiting(url, response) as visit:
                if visit.problem or visit.moved_to:
                    return Page(plain.media_type, visit.problem, visit.moved_to)
                unit.reply = replace(unit.reply, capture=self._renderer.archive(visit, unit.reply.capture))
                page = await self.extract(read_rendered, visit.dom, url, unit.headers, shared=self.rules)
                if page.wall and page.wall.type is BlockerType.NEEDS_BROWSER:
                    refused = f"; it did not get {', '.join(visit.refused[:3])}" if visit.refused else ""
                    page.wall = Block(page.wall.type, f"the page stayed empty in a browser{refused}")
                if page.wall and (picture := await visit.screenshot()):
                    unit.screenshot = self.crawl.run.store.save_screenshot(f"{self.crawl.source.name} {url}", picture)
                return page
        except NoBrowser as absence:
            need = plain.wall.evidence if plain.wall else "the source has `render: always`"
            return replace(plain, wall=Block(BlockerType.NEEDS_BROWSER, f"{need}, and {absence}"))
        except BrowserCrashed as crash:
            unit.verdict = Block(BlockerType.PROCESSING_ERROR, f"the browser failed on this page: {crash}")
            if not self.crawl.retry(unit) and unit.entry.attempts == 1:  # Another page may have been the cause.
                unit.verdict = Retry()
            return plain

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
        if page.wall:
            unit.verdict = page.wall
            return []
        if page.sketch:
            unit.sketches[page.sketch.content_hash] = page.sketch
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
