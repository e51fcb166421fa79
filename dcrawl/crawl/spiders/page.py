"""What the spiders that collect pages and files share: from a reply to its document."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cached_property
from typing import Any

from scrapy.http import Response

from dcrawl.audit.summary import PARTIAL_PAGES
from dcrawl.crawl.browser.tab import Step
from dcrawl.crawl.download.meta import CAPTURE
from dcrawl.crawl.download.responses import body_of
from dcrawl.crawl.download.source_headers import FALLBACK
from dcrawl.crawl.run.fallback import ARCHIVE, BLOCKER, SNAPSHOT
from dcrawl.crawl.run.results import Redirect, Result
from dcrawl.crawl.run.unit import Unit
from dcrawl.crawl.spiders.base import JobSpider
from dcrawl.crawl.spiders.carrying import carried_to
from dcrawl.crawl.spiders.context import Fetched
from dcrawl.crawl.spiders.rendered_pages import read_in_browser
from dcrawl.crawl.spiders.rereading import Rereader
from dcrawl.enums import AccessMethod, BlockerType, SkipReason, SourceType, UrlOutcome
from dcrawl.extract.cleaning import text_hash
from dcrawl.extract.dates import read_date
from dcrawl.extract.page import Page, PageRules, read_page
from dcrawl.items import Capture, Document, Link, Record, Role, canonical_json
from dcrawl.job.each import Input
from dcrawl.job.model import Job
from dcrawl.job.recorded.hashing import stable_keys
from dcrawl.job.recorded.rules import extract_hash
from dcrawl.job.secret_scopes import header_origins
from dcrawl.job.sources.base import Source
from dcrawl.job.sources.headers import SourceWithHeaders
from dcrawl.protocols.archives.cdx import moment_of
from dcrawl.protocols.archives.wayback import Wayback, original_headers
from dcrawl.protocols.scope import Scope
from dcrawl.protocols.statuses import GONE
from dcrawl.protocols.urls import origin_of, resolve, route_in, site_of
from dcrawl.spooling.body import Body
from dcrawl.store.state.frontier import Entry
from dcrawl.store.state.recrawl_cache import CachedPage
from dcrawl.store.state.versions import Extraction, document_identity
from dcrawl.store.warc.rereading import StoredBody

_TELLING_HEADERS = ("content-type", "x-robots-tag", "tdm-reservation", "content-signal")
_READING_KEYS = ("allow", "deny", "follow_external", "follow", "next_page", "rows", "render", "walls")


class PageSpider(JobSpider):
    """A subclass sets `rules` and `scope`, and says which links and records a page gives."""

    rules: PageRules
    scope: Scope
    renders = "auto"
    keeps_routes = False  # A hash route in a seed is a page of its own.
    steps: Sequence[Step] = ()  # to run on each rendered page

    def follow(self, page: Page, fetched: Fetched) -> Result:
        """A result with the page's links and fingerprints."""
        return Result()

    def with_records(self, result: Result, page: Page, document: Document, entry: Entry) -> Result:
        return result

    def records_gone(self, document: Document) -> list[Record]:
        return []

    def listed(self, templates: list[str], role: Role, inputs: Iterable[Input]) -> Iterator[Link]:
        """The addresses that the source lists, for each input."""
        for given in inputs if templates else ():
            for template in templates:
                address = self.source.address(template, self.variables(given))
                keep_route = self.keeps_routes and role is Role.LISTED
                yield self.scope.exact(address, None, role, keep_route=keep_route)._replace(input=given.label)

    def seeds_digest(self) -> str | None:
        return self.inputs_digest()

    def must_wait(self, entry: Entry) -> bool:
        """A page that another led to may turn out to be a seed, with an input of its own."""
        return self.context.is_seeding() and (entry.role not in (Role.LISTED, Role.SITEMAP) or entry.data.hops > 0)

    def hop(self, entry: Entry, location: str, status: int) -> Link:
        if ARCHIVE not in entry.data:
            route = route_in(entry.url)
            is_inherited = 300 <= status < 400 and "#" not in location  # as in a browser
            return self.scope.exact(location + route * is_inherited, entry.url, entry.role, keep_route=bool(route))
        if SNAPSHOT in entry.data:
            location = Wayback(entry.data[ARCHIVE]).follow(entry.url, location)
        return super().hop(entry, location, status)

    def request_options(self, entry: Entry) -> dict[str, Any]:
        meta = {FALLBACK: True} if BLOCKER in entry.data else {}
        if SNAPSHOT in entry.data:
            return {"meta": {CAPTURE: True, **meta}}
        cached = self._cached(entry)
        return {"meta": meta, "headers": cached.validators if cached else None}

    def recall(self, entry: Entry) -> list[Link] | None:
        if entry.data.lastmod and (cached := self._cached(entry)) and cached.lastmod == entry.data.lastmod:
            return cached.unpacked()[0]
        if entry.data.hops or (snapshot := entry.data.get(SNAPSHOT)) is None:
            return None
        identity = document_identity(self.source.name, snapshot.url, moment_of(snapshot.timestamp))
        current = self.context.history.version(identity)
        if (earlier := Extraction.of(current)) and earlier.keys != self._extract_hash:
            return None
        return [] if current and current.pass_number < self.context.this_pass.number else None

    async def read(self, fetched: Fetched) -> Result:
        entry = fetched.entry
        if fetched.status in GONE:
            gone = Document(url=entry.url, requested_url=entry.requested_url, capture=fetched.capture, deleted=True)
            return Result(items=[gone, *self.records_gone(gone)])
        if early := self.without_reading(fetched):
            return early
        page = await self.context.extract(read_page, fetched.body, entry.url, fetched.headers, shared=self.rules)
        if not self._needs_browser(page, entry.url):
            if marks := page.fingerprints:
                await self.context.history.look_ahead(filter(None, (*marks.above, marks.calendar)))
            return self._result_of_page(page, fetched)
        rendered = await read_in_browser(self.context, self.rules, page, fetched, self.steps)
        if isinstance(rendered, Result):
            return rendered
        result = self._result_of_page(rendered.page, replace(fetched, reply=rendered.reply))
        if rendered.unfinished and not rendered.page.block:
            result.counts[PARTIAL_PAGES] += 1
            # Any number of linked pages may have the same fault, so they share a warning.
            named = entry.url if entry.role in (Role.LISTED, Role.NEXT_PAGE) else "a page flagged `partly_rendered`"
            result.warn(f"{named} is not whole: {rendered.unfinished}")
        return replace(result, reply=rendered.reply, screenshot=rendered.screenshot)

    def without_reading(self, fetched: Fetched) -> Result | None:
        """The result of a refusal, or of the reply that was read last time, which leads on as it did then."""
        if fetched.block:
            return Result()
        cached = self._cached(fetched.entry)
        if cached is None or (fetched.status != 304 and cached.reply != _sameness(fetched)):
            return None
        renewed = cached._replace(lastmod=_lastmod(fetched))
        if fetched.status != 304:
            renewed = renewed._replace(etag=fetched.headers.get("etag"), modified=fetched.headers.get("last-modified"))
        links, fingerprints = cached.unpacked()
        validators = None if renewed == cached else renewed
        return Result(UrlOutcome.UNCHANGED, links=links, fingerprints=fingerprints, validators=validators)

    def validators_of(self, fetched: Fetched) -> CachedPage:
        etag, modified = fetched.headers.get("etag"), fetched.headers.get("last-modified")
        return CachedPage(self._rules_for(fetched.entry), _sameness(fetched), etag, modified, _lastmod(fetched))

    async def read_memento(self, fetched: Fetched) -> Result:
        """A Wayback server's reply for a capture."""
        if fetched.status == 404 and not fetched.reply.is_history:
            return Result(SkipReason.NOT_ARCHIVED)
        if fetched.block:
            return Result()
        url, moment = Wayback(fetched.entry.data[ARCHIVE]).memento(fetched.url, fetched.headers)
        headers = original_headers(fetched.headers)
        result, document = await self.read_copy(
            fetched.entry, url, headers, fetched.body, fetched.capture, fetched.opt_outs
        )
        if document:
            document.archived_at, document.archive_url = moment, fetched.url
        return result

    async def read_copy(
        self, entry: Entry, url: str, headers: Mapping[str, str], body: Body, capture: Capture, opt_outs: list[str]
    ) -> tuple[Result, Document | None]:
        """An archived page is kept as it was served, and its links are not followed."""
        page = await self.context.extract(read_page, body, url, headers, shared=self._copy_rules)
        asked = resolve(entry.data[SNAPSHOT].url, keep_noise=True)
        document = document_of(page, url, asked.url if asked else url, capture, opt_outs)
        return _with_page(Result(), page, document), document

    async def _result_of(self, unit: Unit, response: Response) -> Result:
        result = await super()._result_of(unit, response)
        self._warn_of_unsent_headers(unit.entry, result)
        if result.items and self.context.this_pass.number > 1:
            rereader = Rereader(self.context, result, unit.secrets, carried_to(self.context, unit.entry))
            headers = unit.reply.head.headers if unit.reply and unit.reply.head else {}
            await self.compare(rereader, result, StoredBody(body_of(response), unit.entry.url, headers, False))
        return result

    async def compare(self, rereader: Rereader, result: Result, served: StoredBody) -> None:
        """Find the items that differ from their stored versions only by how they are read."""
        if isinstance(document := result.items[0], Document) and not document.deleted:
            rules = self._copy_rules if document.archived_at else self.rules
            await rereader.compare_page(document, rules, self._extract_hash, served)

    def _warn_of_unsent_headers(self, entry: Entry, result: Result) -> None:
        """A site that moves to https or `www` would else be read without its headers, and nobody told."""
        if not self._sent_along or BLOCKER in entry.data or not (origin := origin_of(entry.url)).startswith("http"):
            return
        is_own_site = site_of(entry.host) in self.source.sites or entry.role is Role.LISTED
        if is_own_site and origin not in header_origins(self.context.job, self.source):
            result.warn(f"`headers` and `cookies` were not sent to {origin}; if they are for it, name it in `urls`")

    def _result_of_page(self, page: Page, fetched: Fetched) -> Result:
        entry, result = fetched.entry, self.follow(page, fetched)
        if page.moved_to:
            return replace(result, verdict=Redirect(self.hop(entry, page.moved_to, fetched.status)))
        # Its scripts may get new data, however the page itself stays.
        result.validators = CachedPage() if page.was_rendered else self.validators_of(fetched)
        document = document_of(page, entry.url, entry.requested_url, fetched.capture, fetched.opt_outs)
        result = _with_page(result, page, document)
        return self.with_records(result, page, document, entry) if document else result

    def _needs_browser(self, page: Page, url: str) -> bool:
        """A challenge's scripts are never run: that could pass it."""
        if self.renders == "always" or (self.keeps_routes and route_in(url)):
            wall = page.block.type if page.block else page.wall
            return page.is_html and not page.moved_to and wall is not BlockerType.CAPTCHA
        return page.block is not None and page.block.type is BlockerType.NEEDS_BROWSER

    def _cached(self, entry: Entry) -> CachedPage | None:
        """What is remembered of a page, unless the job would now read it in another way."""
        cached = self.context.history.cached_page(entry.key)
        return cached if cached and cached.rules == self._rules_for(entry) else None

    def _rules_for(self, entry: Entry) -> str:
        """A page whose records are to carry other cells must be read again."""
        carried = carried_to(self.context, entry)
        return self._way_of_reading + (carried and text_hash(carried)[:16])

    @cached_property
    def _way_of_reading(self) -> str:
        return way_of_reading(self.context.job, self.source)

    @cached_property
    def _sent_along(self) -> dict[str, Any]:
        return _sent_along(self.source)

    @cached_property
    def _extract_hash(self) -> str:
        return extract_hash(self.context.job.extract_for(self.source))

    @cached_property
    def _copy_rules(self) -> PageRules:
        return self.context.job.page_rules(self.source, None, spot_shells=False)


def way_of_reading(job: Job, source: Source) -> str:
    """A hash of the keys that decide what comes of a page. The code is no part of it, so an upgrade fetches nothing."""
    own = stable_keys(source)
    keys = {name: own[name] for name in _READING_KEYS if name in own} | _sent_along(source)
    if "actions" in own:
        keys["render"] = "always"
    if source.columns:  # A page that is not read again must have its records' counts and keys in the cache.
        keys["records"] = {"deletes": source.shows_deletions}
    parts = {"extract": stable_keys(job.extract_for(source)), "access": stable_keys(job.access)}
    parts |= job.model_dump(mode="json", include={"settings"})
    return text_hash(canonical_json([keys, sorted(source.sites), source.shape, parts]))[:16]


def _sent_along(source: Source) -> dict[str, Any]:
    is_given = isinstance(source, SourceWithHeaders) and (source.headers or source.cookies)
    return source.model_dump(mode="json", include={"headers", "cookies"}) if is_given else {}


def document_of(page: Page, url: str, requested_url: str, capture: Capture, opt_outs: list[str]) -> Document | None:
    """None for a block page."""
    if page.block:
        return None
    plainly = AccessMethod.FETCH if page.is_html else AccessMethod.PUBLIC_FILE
    return Document(
        url=url,
        requested_url=requested_url,
        capture=capture,
        media_type=page.media_type,
        title=page.title,
        text=page.text,
        markdown=page.markdown,
        page_starts=page.page_starts,
        tables=page.tables,
        structured=page.structured,
        language=page.language,
        published_raw=page.published,
        modified_raw=page.modified,
        authors=page.authors,
        description=page.description,
        site_name=page.site_name,
        canonical_url=page.canonical_url,
        doi=page.doi,
        license=page.license,
        opt_outs=[*page.opt_outs, *opt_outs],
        flags=page.flags,
        access_method=AccessMethod.PLAYWRIGHT if page.was_rendered else plainly,
        source_type=SourceType.PAPER if page.is_scholarly else SourceType.UNKNOWN,
    )


def _with_page(result: Result, page: Page, document: Document | None) -> Result:
    if page.warning:
        result.warn(page.warning)
    result.verdict, result.items = page.block, [document] if document else []
    result.selection = page.selection
    if page.minhash:
        result.minhashes[page.minhash.content_hash] = page.minhash
    return result


def _sameness(fetched: Fetched) -> str:
    headers = (value and fetched.reply.secrets.mask(value) for value in map(fetched.headers.get, _TELLING_HEADERS))
    return text_hash(str([fetched.capture.body_hash, *headers, fetched.opt_outs]))[:32]


def _lastmod(fetched: Fetched) -> str | None:
    """A day that is not over everywhere says nothing about changes later on that day."""
    lastmod = fetched.entry.data.lastmod
    moment = read_date(lastmod or "")
    if lastmod is None or moment is None or moment.time is None:
        return None
    read_at = min(filter(None, (fetched.capture.fetched_at, fetched.served_at)))  # Either clock may be fast.
    return lastmod if ":" in lastmod or read_at - moment.time > timedelta(days=2) else None
