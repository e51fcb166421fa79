"""What an ordinary spider has in memory that must outlive its process: shared values, cookies and feeds."""

from functools import partial
from typing import Any

from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.extensions.feedexport import FeedExporter

from dcrawl.audit.summary import ANSWERS, SHORTFALL
from dcrawl.crawl.addon.cookies import KeptCookies
from dcrawl.crawl.addon.feeds import Feeds
from dcrawl.crawl.addon.plain_values import Codec
from dcrawl.crawl.addon.stored_requests import StoredRequests
from dcrawl.crawl.run.results import Redirect
from dcrawl.crawl.run.run import Run
from dcrawl.crawl.run.source_run import SourceRun
from dcrawl.crawl.run.unit import Unit
from dcrawl.enums import BlockerType
from dcrawl.extract.block_pages import is_login_address
from dcrawl.extract.cleaning import text_hash
from dcrawl.items import Block
from dcrawl.store.state.spider_state import FeedItems, NamedValues

_LOGGED_OUT = "the site refused pages after the stop, so its session may have ended; the next pass logs in again"


class PassState:
    """Restores those as the spider opens, and deletes them once the pass has nothing pending."""

    def __init__(self, crawler: Crawler, run: Run, source_run: SourceRun) -> None:
        assert crawler.spider is not None
        self._crawler, self._run, self._source_run = crawler, run, source_run
        name, self._codec = source_run.source.name, Codec(crawler.spider)
        values = partial(NamedValues, run.store.db, name)
        self._facts, self._shared, self._progress = values("pass"), values("shared"), values("feed")
        self._items = FeedItems(run.store.db, name)
        key_file = run.store.folder.local_state / f"cookies-{text_hash(name)[:12]}.key"
        self._cookies = KeptCookies(self._codec, values("cookie"), key_file, self.fall_short)
        self.requests = StoredRequests(self._codec, self._shared, self.fall_short)
        self.contexts = values("context")  # the options of its browser contexts, which only one request need state
        self.feeds: Feeds | None = None
        self._has_old_session = False

    def fall_short(self, reason: str) -> None:
        """The run is then not `complete`."""
        self._source_run.log.count(SHORTFALL + reason)

    def open(self) -> None:
        crawler, record, facts = self._crawler, self._source_run.record, self._facts
        earlier_pass = facts.get("number")
        has_worked = bool(self._run.store.tally.current(record.source, ANSWERS))
        if earlier_pass not in (None, record.pass_number):
            self._forget()
        is_done = record.ended and not self._source_run.frontier.pending
        if not is_done and (cookies := crawler.get_downloader_middleware(CookiesMiddleware)):
            with self._run.store.writing():
                self._cookies.restore(cookies)
            # Format 1 kept no cookies, and nothing here.
            self._has_old_session = bool(facts.get("has_logged_in")) or (has_worked and earlier_pass is None)
        if exporter := crawler.get_extension(FeedExporter):
            self.feeds = Feeds(crawler, exporter, self._run, self._codec, self._items, self._progress, self.fall_short)
            if record.ended and earlier_pass is None:  # The feeds are done, and only the seal is missing.
                self.feeds = None
                return
            if has_worked and not facts.get("keeps_items"):
                self.fall_short("the feeds lack items from before the stop, which were not kept for them")
        facts.save("number", record.pass_number)
        facts.save("keeps_items", bool(self.feeds))
        if self.feeds:
            self.feeds.open()

    def save(self, unit: Unit, *, is_post: bool) -> None:
        """The unit's commit must follow."""
        with self._run.store.writing():
            if self._cookies.save(unit) and is_post:
                self._facts.save("has_logged_in", True)
        if self._has_old_session and _is_turned_away(unit.verdict, unit.entry.url):
            self.fall_short(_LOGGED_OUT)

    async def close(self) -> None:
        source_run = self._source_run
        if self.feeds:
            await self.feeds.close(has_ended=source_run.record.ended)
        if source_run.record.ended and not source_run.frontier.pending and not self._run.shutdown.error:
            self._forget()

    def _forget(self) -> None:
        """Requests that are carried into a new pass still need their values and cookies."""
        self._items.clear()
        self._progress.clear()
        if not self._source_run.frontier.pending:
            self._facts.clear()
            self._shared.clear()
            self.contexts.clear()
            with self._run.store.writing():
                self._cookies.forget()


def _is_turned_away(verdict: Any, url: str) -> bool:
    if isinstance(verdict, Redirect):
        return is_login_address(verdict.target.url) and not is_login_address(url)
    return isinstance(verdict, Block) and verdict.type in (BlockerType.LOGIN, BlockerType.FORBIDDEN)
