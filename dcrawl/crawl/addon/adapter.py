"""An ordinary spider under the add-on: its requests go into the frontier, and its items into records."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from itemadapter import ItemAdapter
from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DropItem, IgnoreRequest
from scrapy.http import HtmlResponse, Response
from scrapy.spidermiddlewares.base import BaseSpiderMiddleware
from scrapy.utils.misc import load_object
from twisted.python.failure import Failure

from dcrawl.audit.summary import WARNING
from dcrawl.crawl import internals
from dcrawl.crawl.addon.pass_state import PassState
from dcrawl.crawl.addon.plain_requests import own_meta
from dcrawl.crawl.addon.playwright.middleware import OF_PAGE, PlaywrightMiddleware
from dcrawl.crawl.browser.rendering import BrowserRenderer
from dcrawl.crawl.components import provide, require
from dcrawl.crawl.download.meta import verdict_for
from dcrawl.crawl.item_path import PIPELINES, through_pipelines
from dcrawl.crawl.run.collector import Collector
from dcrawl.crawl.run.pipeline_context import PipelineContext
from dcrawl.crawl.run.results import AfterBlock, Redirect, Result, Retry, Verdict, processing_error
from dcrawl.crawl.run.run import Run
from dcrawl.crawl.run.source_run import SourceRun
from dcrawl.crawl.run.unit import Unit, running_unit
from dcrawl.crawl.scheduling.address_guard import AddressGuard
from dcrawl.crawl.scheduling.open_units import OpenUnits
from dcrawl.enums import BlockerType, Flag, SkipReason, UrlOutcome
from dcrawl.errors import DcrawlError
from dcrawl.extract.block_pages import block_page_in
from dcrawl.extract.cleaning import text_hash
from dcrawl.extract.datasets.records import as_text
from dcrawl.items import NO_DATA, Block, Capture, DataKey, Link, Record, Role, canonical_json
from dcrawl.job.sources.addon import AddonSource
from dcrawl.protocols.scope import link_to
from dcrawl.protocols.urls import key_of
from dcrawl.store.state.frontier import Entry, EntryState

_REQUEST = DataKey("request", object)  # as plain data, or None if it cannot be stored
_CAUSE = DataKey("cause", str)  # why not

_OURS = "dcrawl_scheduled"  # in `meta`, and so in that of its retries and redirects
_MOST_RETURNS = 20


@dataclass
class _Work:
    """What the project's own components made of one unit."""

    result: Result = field(default_factory=Result)
    response: Response | None = None
    successor: Request | None = None  # which a downloader middleware gave in place of a response
    is_redirect: bool = False
    items: list[tuple[Any, Capture]] = field(default_factory=list)  # each with what it came from
    feed_items: list[Any] = field(default_factory=list)
    requests: dict[str, Request] = field(default_factory=dict)  # those that were scheduled, by their links' keys
    unscheduled: dict[bytes, Request] = field(default_factory=dict)  # yielded requests, by fingerprint
    has_posted: bool = False
    is_cut: bool = False  # A stop closed its page in the browser.
    has_subrequests: bool = False  # downloads of its own, such as a FilesPipeline's


class SpiderAdapter(Collector):
    """Follows by Scrapy's signals what a project's components do with each request, and makes a result of that."""

    follows_redirects = True
    has_all_seeds = False

    def __init__(
        self,
        crawler: Crawler,
        source_run: SourceRun,
        context: PipelineContext,
        units: OpenUnits,
        guard: AddressGuard,
        run: Run,
        browser: BrowserRenderer,
    ) -> None:
        assert isinstance(source_run.source, AddonSource)
        self._crawler, self._source = crawler, source_run.source
        self._source_run, self._units, self._guard, self._shutdown = source_run, units, guard, run.shutdown
        self._state = PassState(crawler, run, source_run)
        self._playwright = PlaywrightMiddleware(crawler, run, units, browser, self._state)
        provide(crawler, self._playwright)
        for host in source_run.frontier.listed_hosts():  # A resumed queue does not wait for `start` to name them again.
            guard.name(host)
        self._live: dict[str, Request] = {}  # by key, those under way and those that cannot be stored
        self._starts: Counter[str] = Counter()
        self._returns: Counter[str] = Counter()
        self._work: defaultdict[Unit, _Work] = defaultdict(_Work)
        self._unclaimed: tuple[Request, Unit | None] | None = None
        self._pipelines = [load_object(name)(context).process_item for name in PIPELINES]
        crawler.signals.connect(self._opened, signals.spider_opened)
        crawler.signals.connect(self._offered, signals.request_scheduled)
        crawler.signals.connect(self._downloading, signals.request_reached_downloader)
        crawler.signals.connect(self._scraped, signals.item_scraped)
        crawler.signals.connect(self._idle, signals.spider_idle)
        crawler.signals.connect(self._closed, signals.spider_closed)

    def yielded(self, request: Request) -> None:
        if unit := running_unit():
            self._work[unit].unscheduled[self._fingerprint(request)] = request

    def yielded_item(self, item: Any) -> None:
        if (unit := running_unit()) and (visit := self._playwright.visits.get(unit)):
            visit.yielded(item)

    def take_request(self, request: Request) -> bool:
        self._unclaimed, unit = None, _parent_of(request)
        if unit and self._goes_back(unit, self._work[unit]):
            return True
        link = self._link(request, unit, self._links_of(unit))
        if unit is None:
            self._guard.name(link.host)
            name = f"{self._source_run.record.pass_number} {link.key}"
            link = self._carrying(link, request, self._state.requests.store_start(name, request))
        else:
            self._work[unit].requests.setdefault(link.key, request)
        self._add(link, request, unit)
        return True

    def verdict_before(self, entry: Entry) -> Block | None:
        try:
            if entry.key not in self._live:
                if entry.data[_REQUEST] is None:
                    raise ValueError(entry.data[_CAUSE])
                self._live[entry.key] = self._state.requests.load(entry.key, entry.data[_REQUEST])
        except (ValueError, TypeError, NameError, ImportError) as cause:  # The spider may have changed since.
            self._state.fall_short("requests could not be resumed after a stop; the blocker report names them")
            return Block(BlockerType.PROCESSING_ERROR, f"the request could not be resumed: {cause}")
        return None

    def request_for(self, entry: Entry) -> Request:
        request = self._live[entry.key]
        return request.replace(meta={**own_meta(request), _OURS: True})

    def blocked(self, entry: Entry, block: Block) -> AfterBlock:
        self._release(entry.key)
        return AfterBlock()

    async def complete(self, unit: Unit) -> None:
        self._account_for_unclaimed()
        work, request = self._work.pop(unit, _Work()), self._live.get(unit.entry.key)
        if visit := self._playwright.visits.pop(unit, None):
            await visit.end()
            work.is_cut = visit.is_cut or (visit.has_lost_browser and self._shutdown.has_begun)
        unit.record_result(self._result_of(unit, work))
        if visit and not self._goes_back(unit, work):
            self._playwright.judge(visit, unit.entry.url, unit.result)
        unit.changes.expect(unit.result.items)
        for record in unit.result.items:
            try:
                await through_pipelines(record, self._pipelines)
            except DropItem:
                pass
            except DcrawlError:
                raise
            except Exception as error:
                unit.record_failure(processing_error(error))
        # Nothing waits from here to the commit, so no checkpoint can come between.
        self._state.save(unit, is_post=request is not None and request.method == "POST")
        if not self._goes_back(unit, work):
            self._store_requests(unit, work)
            if work.feed_items and self._state.feeds:
                self._state.feeds.add(key_of(unit.entry.url), work.feed_items)

    def _store_requests(self, unit: Unit, work: _Work) -> None:
        result, key = unit.result, unit.entry.key
        stored = dict(zip(work.requests, self._state.requests.store(key, list(work.requests.values())), strict=True))

        def carrying(link: Link) -> Link:
            return self._carrying(link, work.requests[link.key], stored[link.key]) if link.key in stored else link

        result.links = list(map(carrying, result.links))
        if isinstance(result.verdict, Redirect):
            result.verdict = Redirect(carrying(result.verdict.target))
        if not (isinstance(result.verdict, Redirect) and result.verdict.target.key == key):
            self._release(key)

    def _carrying(self, link: Link, request: Request, stored: Any) -> Link:
        if not isinstance(stored, ValueError):
            return link._replace(data=NO_DATA.having(_REQUEST, stored))
        self._source_run.log.count(f"{WARNING}a request cannot be resumed after a stop, because {stored}")
        known = self._source_run.frontier.find(link.key)
        if known is None or (known.state is not EntryState.DONE and known.data.get(_REQUEST) is None):
            self._live.setdefault(link.key, request)
        return link._replace(data=NO_DATA.having(_REQUEST, None).having(_CAUSE, str(stored)))

    def _release(self, key: str) -> None:
        self._live.pop(key, None)
        self._state.requests.release(key)

    def _result_of(self, unit: Unit, work: _Work) -> Result:
        result, key = work.result, unit.entry.key
        if work.is_cut or (work.has_subrequests and self._shutdown.has_begun):  # The stop may have cut them short.
            return Result(Retry())
        if self._goes_back(unit, work):
            return result
        self._returns.pop(key, None)
        for request in work.unscheduled.values():
            result.links.append(self._skipped(request, unit, len(result.links), SkipReason.EXCLUDED))
        has_verdict = unit.verdict or result.verdict
        if unit.reply is None and not has_verdict and work.successor:  # A middleware put another request in its place.
            result.verdict, result.is_silent, result.is_index = UrlOutcome.FETCHED, True, True
        elif unit.reply and not has_verdict and (block := _block_page_met(work)):
            result.verdict, work.feed_items = block, []
        elif unit.reply:
            result.items = [self._record(data, capture, unit, result) for data, capture in work.items]
        return result

    def _goes_back(self, unit: Unit, work: _Work) -> bool:
        return isinstance(unit.verdict, Retry) or isinstance(work.result.verdict, Retry)

    def _opened(self) -> None:
        internals.on_downloaded(self._crawler.engine, self._downloaded)
        try:
            self._state.open()
        except Exception as error:  # Scrapy would only log it.
            self._shutdown.fail(error)

    async def _closed(self) -> None:
        try:
            await self._state.close()
        except Exception as error:
            self._shutdown.fail(error)

    def _downloading(self, request: Request) -> None:
        if request not in self._units and OF_PAGE not in request.meta and (unit := running_unit()):
            self._work[unit].has_subrequests = True

    def _downloaded(self, request: Request, result: Response | Request | Failure) -> None:
        """The project's downloader middlewares come after dcrawl's verdict, and may have undone it."""
        unit = self._units[request]
        if isinstance(unit.verdict, Retry):
            return
        work = self._work[unit]
        if not isinstance(result, Request):
            self._state.requests.reaches_spider(unit.entry.key)
        if isinstance(result, Response):
            work.response = result
        elif isinstance(result, Request):
            work.successor = result
            hops_before, hops = (len(each.meta.get("redirect_urls", ())) for each in (request, result))
            work.is_redirect = unit.reply is not None and hops > hops_before
            if work.is_redirect:
                # The middlewares that added these will add them again, so they need not reach the disk.
                for name in {b"Cookie", b"Authorization"} - self._live[unit.entry.key].headers.keys():
                    result.headers.pop(name, None)
            elif self._fingerprint(result) == self._fingerprint(request):
                self._ask_again(result, unit)
        elif unit.verdict is None:
            work.result.verdict = _verdict_after_reply(result)

    def _ask_again(self, request: Request, unit: Unit) -> None:
        """A middleware's own retry, as with a fresh token, is another attempt at the same URL."""
        key, result = unit.entry.key, self._work[unit].result
        self._returns[key] += 1
        if self._returns[key] <= _MOST_RETURNS:
            self._live[key], result.verdict = request, Retry()
        else:
            evidence = f"a downloader middleware sent the request back more than {_MOST_RETURNS} times"
            result.verdict = unit.verdict or Block(BlockerType.PROCESSING_ERROR, evidence)

    def _record(self, data: Any, capture: Capture, unit: Unit, result: Result) -> Record:
        """The project's own pipelines have had it."""
        key, title = data.get(self._source.key), data.get("title")
        record = Record(
            url=unit.entry.url,
            capture=capture,
            key=None if key in (None, "") else as_text(key),
            data=data,
            title=title if isinstance(title, str) else None,
            opt_outs=unit.opt_outs,
        )
        if self._source.key and record.key is None:
            record.flags.append(Flag.NO_KEY)
            result.warn(f'an item has no "{self._source.key}", which DCRAWL_KEY names, so its content is its key')
        return record

    def _fingerprint(self, request: Request) -> bytes:
        return self._crawler.request_fingerprinter.fingerprint(request)

    def _link(self, request: Request, unit: Unit | None, number: int) -> Link:
        """`number` counts the links that its unit has already."""
        key = self._fingerprint(request).hex()
        # A browser follows a redirect wherever it has been before, and the page methods that are left may differ.
        is_browsers_hop = unit and request is self._work[unit].successor and request.meta.get("playwright")
        if (
            request.dont_filter or is_browsers_hop
        ):  # Each is its own entry, whose key is the same if the work is repeated.
            if unit is None:
                self._starts[key] += 1
            key = text_hash(f"{key} {unit.entry.key} {number}" if unit else f"{key} {self._starts[key]}")
        link = link_to(request.url, None, key, Role.LINK if unit else Role.LISTED)
        return link._replace(priority=max(min(request.priority, 10**9), -(10**9)))

    def _skipped(self, request: Request, unit: Unit | None, number: int, reason: SkipReason) -> Link:
        link = self._link(request, unit, number)
        return link._replace(skip=link.skip or reason)

    def _links_of(self, unit: Unit | None) -> int:
        return len(self._work[unit].result.links) if unit else 0

    def _add(self, link: Link, request: Request, unit: Unit | None) -> None:
        if unit is None:
            if not self._source_run.record.ended:
                self._source_run.queue([link])
            return
        work = self._work[unit]
        work.has_posted |= request.method == "POST"
        if request is work.successor and work.is_redirect:
            work.result.verdict = Redirect(link)
        elif request is not work.successor or self._returns[unit.entry.key] <= _MOST_RETURNS:
            work.result.links.append(link)

    def _offered(self, request: Request) -> None:
        """Scrapy's offsite filter drops a request after this signal, and tells no one."""
        self._account_for_unclaimed()
        if request not in self._units:
            unit = _parent_of(request)
            self._unclaimed = request, unit
            if unit:
                self._work[unit].unscheduled.pop(self._fingerprint(request), None)

    def _account_for_unclaimed(self) -> None:
        if self._unclaimed:
            (request, unit), self._unclaimed = self._unclaimed, None
            self._add(self._skipped(request, unit, self._links_of(unit), SkipReason.OFF_SITE), request, unit)

    def _scraped(self, item: Any, response: Response | Failure | None) -> None:
        unit, feeds = None if response is None else running_unit(), self._state.feeds
        if feeds and unit:
            self._work[unit].feed_items.append(feeds.snapshot(item))
        elif feeds:
            feeds.add_loose(item)
        if unit is None or unit.reply is None:
            self._source_run.log.count(
                f"{WARNING}an item that came from no server's reply cannot be proved, and was not stored"
            )
            return
        try:
            data = json.loads(canonical_json(ItemAdapter(item).asdict()), parse_constant=lambda _: None)
        except (TypeError, ValueError, RecursionError) as error:
            unit.record_failure(processing_error(error))
        else:
            visit = self._playwright.visits.get(unit)
            self._work[unit].items.append((data, (visit and visit.capture_of(item)) or unit.reply.capture))

    def _idle(self) -> None:
        self._account_for_unclaimed()
        self.has_all_seeds = True


class YieldedRequestsMiddleware(BaseSpiderMiddleware):
    """Next to the spider, it sees the requests that `DEPTH_LIMIT` or another middleware will drop without a word."""

    def get_processed_request(self, request: Request, response: Response | None) -> Request:
        if response is not None:
            require(self.crawler, SpiderAdapter).yielded(request)
        return request

    def get_processed_item(self, item: Any, response: Response | None) -> Any:
        if response is not None:
            require(self.crawler, SpiderAdapter).yielded_item(item)
        return item


def _parent_of(request: Request) -> Unit | None:
    """`start` runs beside the crawl, and may see a unit that has nothing to do with it."""
    return None if request.meta.get("is_start_request") and _OURS not in request.meta else running_unit()


def _verdict_after_reply(failure: Failure) -> Verdict:
    error = failure.value
    assert isinstance(error, Exception)
    if isinstance(error, IgnoreRequest) and "max redirections" in str(error):
        return Block(BlockerType.REDIRECT_LOOP, "the redirects go on past REDIRECT_MAX_TIMES")
    return verdict_for(error)


def _block_page_met(work: _Work) -> Block | None:
    """A challenge is never content. A login page or a teaser is, if the spider found an item or a form in it."""
    if not isinstance(work.response, HtmlResponse):
        return None
    block = block_page_in(work.response.body, work.response.url)
    return block if block and (block.type is BlockerType.CAPTCHA or not (work.items or work.has_posted)) else None
