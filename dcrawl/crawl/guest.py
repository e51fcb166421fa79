"""An ordinary spider under the add-on: its requests go into the frontier, and its items into records."""

import json
from collections import Counter
from typing import Any

from itemadapter import ItemAdapter
from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DropItem
from scrapy.utils.misc import load_object

from dcrawl.audit.summary import WARNING
from dcrawl.crawl.collector import Collector
from dcrawl.crawl.plain_requests import as_plain, from_plain
from dcrawl.crawl.run import Run
from dcrawl.crawl.unit import Redirect, Retry, Unit, processing_error, running_unit
from dcrawl.extract.cleaning import text_hash
from dcrawl.extract.records import as_text
from dcrawl.items import SILENT, Block, Link, Record, Role, canonical_json
from dcrawl.job.guest import GuestSource
from dcrawl.job.model import Job
from dcrawl.protocols.scope import link_to
from dcrawl.protocols.urls import site_of
from dcrawl.store.frontier import Entry
from dcrawl.vocabulary import BlockerType, Flag, SkipReason

_OURS = "dcrawl_scheduled"  # in `meta`, and so in that of its retries and redirects
_PIPELINES = ("clean.Clean", "dedup.Dedup", "score.Score", "ledger.Ledger", "store.Store")


class Guest(Collector):
    follows_redirects = True
    has_all_seeds = False

    def __init__(self, crawler: Crawler, job: Job) -> None:
        assert crawler.spider is not None and isinstance(job.sources[0], GuestSource)
        self._crawler, self._spider, self._source = crawler, crawler.spider, job.sources[0]
        self.attach(Run(job, job.sources), self._source, crawler)
        self._live: dict[str, Request] = {}  # by key, those that cannot be stored
        self._starts: Counter[str] = Counter()
        self._items: dict[Unit, list[Any]] = {}
        self._unclaimed: tuple[Request, Unit | None] | None = None
        clean, dedup, *others = (load_object(f"dcrawl.pipelines.{name}Pipeline")(self.crawl) for name in _PIPELINES)
        self._steps = [clean.process_item, dedup.compare, *(pipeline.process_item for pipeline in others)]
        crawler.signals.connect(self._offered, signals.request_scheduled)
        crawler.signals.connect(self._scraped, signals.item_scraped)
        crawler.signals.connect(self._idle, signals.spider_idle)
        crawler.signals.connect(self.close_run, signals.engine_stopped)

    def take_request(self, request: Request) -> bool:
        self._unclaimed, unit = None, _parent_of(request)
        link = self._link(request, unit)
        try:
            link = link._replace(data={"request": as_plain(request, self._spider)})
        except ValueError as cause:
            self.crawl.books.count(f"{WARNING}a request cannot be resumed after a stop, because {cause}")
            if link.key not in self._live and not self.crawl.frontier.find(link.key):
                self._live[link.key] = request
            link = link._replace(data={"request": None, "cause": str(cause)})
        if unit is None:
            self.crawl.run.named_sites.add(site_of(link.host))
            self._queue(link)
        elif (
            _OURS in request.meta
            and len(request.meta.get("redirect_urls", ())) > unit.entry.data.get("redirects", 0)
            and unit.reply
        ):
            assert link.data is not None
            link.data["redirects"] = len(request.meta["redirect_urls"])
            unit.verdict = Redirect(link)
        else:
            unit.links.append(link)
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
        return request.replace(meta={**request.meta, _OURS: True})

    def blocked(self, entry: Entry, block: Block) -> None:
        self._live.pop(entry.key, None)

    def complete(self, unit: Unit) -> None:
        self._account_for_unclaimed()
        items = self._items.pop(unit, [])
        if isinstance(unit.verdict, Retry):
            return
        if unit.entry.data["request"] is not None or not isinstance(unit.verdict, Redirect):
            self._live.pop(unit.entry.key, None)
        if unit.reply is None and unit.verdict is None and unit.links and not items:
            unit.entry.data[SILENT] = unit.is_index = True  # A middleware put another request in its place.
        else:
            super().complete(unit)
        for data in items if unit.reply else ():
            self._store(data, unit)

    def _store(self, data: Any, unit: Unit) -> None:
        """The project's own pipelines have had it. Nothing here waits, so no other unit can come between."""
        assert unit.reply is not None
        key, title = data.get(self._source.key), data.get("title")
        record = Record(
            url=unit.entry.url,
            capture=unit.reply.capture,
            key=None if key in (None, "") else as_text(key),
            data=data,
            title=title if isinstance(title, str) else None,
            opt_outs=unit.opt_outs,
            flags=[Flag.NO_KEY] if self._source.key and key in (None, "") else [],
        )
        try:
            for step in self._steps:
                step(record)
        except DropItem:
            pass

    def _link(self, request: Request, unit: Unit | None) -> Link:
        key = self._crawler.request_fingerprinter.fingerprint(request).hex()
        if request.dont_filter:  # Each is its own entry, under a key that is the same when the work is repeated.
            self._starts[key] += unit is None
            key = text_hash(f"{key} {unit.entry.key} {len(unit.links)}" if unit else f"{key} {self._starts[key]}")
        link = link_to(request.url, None, key, Role.LINK if unit else Role.LISTED)
        return link._replace(priority=max(min(request.priority, 10**9), -(10**9)))

    def _queue(self, link: Link) -> None:
        if not self.crawl.turn.ended:
            self.crawl.queue([link])

    def _offered(self, request: Request) -> None:
        """Scrapy's offsite filter drops a request after this signal, and tells no one."""
        self._account_for_unclaimed()
        self._unclaimed = None if request in self.crawl.units else (request, _parent_of(request))

    def _account_for_unclaimed(self) -> None:
        if self._unclaimed:
            (request, unit), self._unclaimed = self._unclaimed, None
            link = self._link(request, unit)
            link = link._replace(skip=link.skip or SkipReason.OFF_SITE)
            unit.links.append(link) if unit else self._queue(link)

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
            self._items.setdefault(unit, []).append(data)

    def _idle(self) -> None:
        self._account_for_unclaimed()
        self.has_all_seeds = True


def _parent_of(request: Request) -> Unit | None:
    """`start` runs beside the crawl, and may see a unit that has nothing to do with it."""
    return None if request.meta.get("is_start_request") and _OURS not in request.meta else running_unit()
