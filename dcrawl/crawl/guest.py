"""An ordinary spider under the add-on: its requests go into the frontier, and its items into records."""

import json
import logging
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from itemadapter import ItemAdapter
from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import HtmlResponse, Response
from scrapy.spidermiddlewares.base import BaseSpiderMiddleware
from twisted.python.failure import Failure

from dcrawl.audit.summary import WARNING
from dcrawl.crawl import internals
from dcrawl.crawl.collector import Collector
from dcrawl.crawl.direct import DirectPipelines
from dcrawl.crawl.plain_requests import as_plain, from_plain, own_meta
from dcrawl.crawl.run import Run
from dcrawl.crawl.unit import Redirect, Retry, Unit, Verdict, processing_error, running_unit, verdict_for
from dcrawl.enums import BlockerType, Flag, SkipReason
from dcrawl.extract.block_pages import block_page_in
from dcrawl.extract.cleaning import text_hash
from dcrawl.extract.records import as_text
from dcrawl.items import SILENT, Block, Link, Record, Role, canonical_json
from dcrawl.job.model import Job
from dcrawl.job.sources.addon import AddonSource
from dcrawl.protocols.scope import link_to
from dcrawl.protocols.urls import site_of
from dcrawl.store.state.frontier import Entry, EntryState

logger = logging.getLogger("dcrawl")

_OURS = "dcrawl_scheduled"  # in `meta`, and so in that of its retries and redirects
_MOST_RETURNS = 20


@dataclass
class _Work:
    """What the project's own components made of one unit."""

    response: Response | None = None
    successor: Request | None = None  # which a downloader middleware gave in place of a response
    is_redirect: bool = False
    items: list[Any] = field(default_factory=list)
    unscheduled: dict[bytes, Request] = field(default_factory=dict)  # yielded requests, by fingerprint
    has_posted: bool = False
    has_errands: bool = False  # downloads of its own, such as a FilesPipeline's


class Guest(Collector):
    follows_redirects = True
    has_all_seeds = False

    def __init__(self, crawler: Crawler, job: Job) -> None:
        assert crawler.spider is not None and isinstance(job.sources[0], AddonSource)
        self._crawler, self._spider, self._source = crawler, crawler.spider, job.sources[0]
        run = Run(job, job.sources)
        self.attach(run, self._source, crawler)
        # A resumed queue does not wait for `start` to name its hosts again.
        run.named_sites.update(map(site_of, self.crawl.frontier.listed_hosts()))
        self._live: dict[str, Request] = {}  # by key, those under way and those that cannot be stored
        self._starts: Counter[str] = Counter()
        self._returns: Counter[str] = Counter()
        self._work: defaultdict[Unit, _Work] = defaultdict(_Work)
        self._unclaimed: tuple[Request, Unit | None] | None = None
        self._pipelines = DirectPipelines(self.crawl)
        crawler.signals.connect(self._opened, signals.spider_opened)
        crawler.signals.connect(self._offered, signals.request_scheduled)
        crawler.signals.connect(self._downloading, signals.request_reached_downloader)
        crawler.signals.connect(self._scraped, signals.item_scraped)
        crawler.signals.connect(self._idle, signals.spider_idle)
        crawler.signals.connect(self.close_run, signals.engine_stopped)

    def yielded(self, request: Request) -> None:
        if unit := running_unit():
            self._work[unit].unscheduled[self._fingerprint(request)] = request

    def take_request(self, request: Request) -> bool:
        self._unclaimed, unit = None, _parent_of(request)
        if unit and isinstance(unit.verdict, Retry):
            return True
        link = self._link(request, unit)
        try:
            link = link._replace(data={"request": as_plain(request, self._spider)})
        except ValueError as cause:
            self.crawl.books.count(f"{WARNING}a request cannot be resumed after a stop, because {cause}")
            known = self.crawl.frontier.find(link.key)
            if known is None or (known.state is not EntryState.DONE and known.data.get("request") is None):
                self._live.setdefault(link.key, request)
            link = link._replace(data={"request": None, "cause": str(cause)})
        if unit is None:
            self.crawl.run.named_sites.add(site_of(link.host))
        self._add(link, request, unit)
        return True

    def verdict_before(self, entry: Entry) -> Block | None:
        try:
            if entry.key not in self._live:
                if entry.data["request"] is None:
                    raise ValueError(entry.data["cause"])
                self._live[entry.key] = from_plain(entry.data["request"], self._spider)
        except (ValueError, TypeError, NameError, ImportError) as cause:  # The spider may have changed since.
            return Block(BlockerType.PROCESSING_ERROR, f"the request could not be resumed: {cause}")
        return None

    def request_for(self, entry: Entry) -> Request:
        request = self._live[entry.key]
        return request.replace(meta={**own_meta(request), _OURS: True})

    def blocked(self, entry: Entry, block: Block) -> None:
        self._live.pop(entry.key, None)

    def complete(self, unit: Unit) -> None:
        self._account_for_unclaimed()
        work, key = self._work.pop(unit, None) or _Work(), unit.entry.key
        if work.has_errands and self.crawl.run.halt.called:  # The stop may have cut them short.
            unit.verdict = Retry()
        if isinstance(unit.verdict, Retry):
            return
        self._returns.pop(key, None)
        if not (isinstance(unit.verdict, Redirect) and unit.verdict.target.key == key):
            self._live.pop(key, None)
        for request in work.unscheduled.values():
            unit.links.append(self._skipped(request, unit, SkipReason.EXCLUDED))
        if unit.reply is None and unit.verdict is None and work.successor:
            unit.entry.data[SILENT] = unit.is_index = True  # A middleware put another request in its place.
            return
        super().complete(unit)
        if unit.verdict is None and (wall := _wall_met(work)):
            unit.verdict = wall
        elif unit.reply:
            self._pipelines.take([self._record(data, unit) for data in work.items], unit)

    def _opened(self) -> None:
        internals.on_downloaded(self._crawler.engine, self._downloaded)
        record = self.crawl.run.record
        verb = "Starting" if record.starts == 1 else "Resuming"
        logger.info("%s run %s in %s", verb, record.id, self.crawl.run.job.folder)

    def _downloading(self, request: Request) -> None:
        if request not in self.crawl.units and (unit := running_unit()):
            self._work[unit].has_errands = True

    def _downloaded(self, request: Request, result: Response | Request | Failure) -> None:
        """The project's downloader middlewares come after dcrawl's verdict, and may have undone it."""
        unit = self.crawl.units[request]
        if isinstance(unit.verdict, Retry):
            return
        work = self._work[unit]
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
            unit.verdict = _verdict_after_reply(result)

    def _ask_again(self, request: Request, unit: Unit) -> None:
        """A middleware's own retry, as with a fresh token, is another attempt at the same URL."""
        key = unit.entry.key
        self._returns[key] += 1
        if self._returns[key] <= _MOST_RETURNS:
            self._live[key], unit.verdict = request, Retry()
        else:
            evidence = f"a downloader middleware sent the request back more than {_MOST_RETURNS} times"
            unit.verdict = unit.verdict or Block(BlockerType.PROCESSING_ERROR, evidence)

    def _record(self, data: Any, unit: Unit) -> Record:
        """The project's own pipelines have had it."""
        assert unit.reply is not None
        key, title = data.get(self._source.key), data.get("title")
        record = Record(
            url=unit.entry.url,
            capture=unit.reply.capture,
            key=None if key in (None, "") else as_text(key),
            data=data,
            title=title if isinstance(title, str) else None,
            opt_outs=unit.opt_outs,
        )
        if self._source.key and record.key is None:
            record.flags.append(Flag.NO_KEY)
            unit.warn(f'an item has no "{self._source.key}", which DCRAWL_KEY names, so its content is its key')
        return record

    def _fingerprint(self, request: Request) -> bytes:
        return self._crawler.request_fingerprinter.fingerprint(request)

    def _link(self, request: Request, unit: Unit | None) -> Link:
        key = self._fingerprint(request).hex()
        if request.dont_filter:  # Each is its own entry, under a key that is the same when the work is repeated.
            if unit is None:
                self._starts[key] += 1
            key = text_hash(f"{key} {unit.entry.key} {len(unit.links)}" if unit else f"{key} {self._starts[key]}")
        link = link_to(request.url, None, key, Role.LINK if unit else Role.LISTED)
        return link._replace(priority=max(min(request.priority, 10**9), -(10**9)))

    def _skipped(self, request: Request, unit: Unit | None, reason: SkipReason) -> Link:
        link = self._link(request, unit)
        return link._replace(skip=link.skip or reason)

    def _add(self, link: Link, request: Request, unit: Unit | None) -> None:
        if unit is None:
            if not self.crawl.turn.ended:
                self.crawl.queue([link])
            return
        work = self._work[unit]
        work.has_posted |= request.method == "POST"
        if request is work.successor and work.is_redirect:
            unit.verdict = Redirect(link)
        elif request is not work.successor or self._returns[unit.entry.key] <= _MOST_RETURNS:
            unit.links.append(link)

    def _offered(self, request: Request) -> None:
        """Scrapy's offsite filter drops a request after this signal, and tells no one."""
        self._account_for_unclaimed()
        if request not in self.crawl.units:
            unit = _parent_of(request)
            self._unclaimed = request, unit
            if unit:
                self._work[unit].unscheduled.pop(self._fingerprint(request), None)

    def _account_for_unclaimed(self) -> None:
        if self._unclaimed:
            (request, unit), self._unclaimed = self._unclaimed, None
            self._add(self._skipped(request, unit, SkipReason.OFF_SITE), request, unit)

    def _scraped(self, item: Any) -> None:
        unit = running_unit()
        if unit is None or unit.reply is None:
            self.crawl.books.count(
                f"{WARNING}an item that came from no server's reply cannot be proved, and was not stored"
            )
            return
        try:
            data = json.loads(canonical_json(ItemAdapter(item).asdict()), parse_constant=lambda _: None)
        except (TypeError, ValueError, RecursionError) as error:
            unit.verdict = processing_error(error)
        else:
            self._work[unit].items.append(data)

    def _idle(self) -> None:
        self._account_for_unclaimed()
        self.has_all_seeds = True


class YieldedRequestsMiddleware(BaseSpiderMiddleware):
    """Next to the spider, it sees the requests that `DEPTH_LIMIT` or another middleware will drop without a word."""

    def get_processed_request(self, request: Request, response: Response | None) -> Request:
        guest = Collector.of(self.crawler)
        if response is not None and isinstance(guest, Guest):
            guest.yielded(request)
        return request


def _parent_of(request: Request) -> Unit | None:
    """`start` runs beside the crawl, and may see a unit that has nothing to do with it."""
    return None if request.meta.get("is_start_request") and _OURS not in request.meta else running_unit()


def _verdict_after_reply(failure: Failure) -> Verdict:
    error = failure.value
    assert isinstance(error, Exception)
    if isinstance(error, IgnoreRequest) and "max redirections" in str(error):
        return Block(BlockerType.REDIRECT_LOOP, "the redirects go on past REDIRECT_MAX_TIMES")
    return verdict_for(error)


def _wall_met(work: _Work) -> Block | None:
    """A challenge is never content. A login page or a teaser is, if the spider found an item or a form in it."""
    if not isinstance(work.response, HtmlResponse):
        return None
    wall = block_page_in(work.response.body, work.response.url)
    return wall if wall and (wall.type is BlockerType.CAPTCHA or not (work.items or work.has_posted)) else None
