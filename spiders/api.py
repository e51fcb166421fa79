"""`kind: api`: the records of a JSON or XML service, page by page."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime
from typing import Any

from scrapy.http import Response

from dcrawl.crawl.absences import AFTER, Absences
from dcrawl.crawl.listing_spider import SEE_OTHER, Bookmark, ListingSpider
from dcrawl.crawl.records import record_items
from dcrawl.crawl.unit import Unit
from dcrawl.enums import AccessMethod, BlockerType
from dcrawl.extract import watermarks
from dcrawl.extract.cleaning import text_hash
from dcrawl.extract.dates import read_stamp
from dcrawl.extract.listings import Listing, read_listing
from dcrawl.extract.records import ReadRecord
from dcrawl.items import Block, Item, Link, Role
from dcrawl.job.each import Input, halves
from dcrawl.job.sources import api_requests
from dcrawl.job.sources.api import ApiSource
from dcrawl.protocols.paging import PageSeen, is_past_the_end
from dcrawl.protocols.replies import describe
from dcrawl.protocols.statuses import GONE, PLAIN_ENDS
from dcrawl.store.state.frontier import Entry


class ApiSpider(ListingSpider):
    """A bookmark's own part has the input's `values`, its `windows` still to read, `now`, `since` and `pass`.

    On the way it gains `newest` (for the watermark), `broken`, `shape`, and `keys` while a `then` request is due.
    """

    name = "api"

    def prepare(self) -> None:
        super().prepare()
        assert isinstance(self.crawl.source, ApiSource)
        self.source = self.crawl.source
        self.paging = api_requests.paging_of(self.source)
        self.absences = Absences(self.crawl)
        self.rules, self.then_rules = self.source.listing_rules, self.source.then_rules

    def seeds(self) -> Iterator[Link]:
        for given in self.unstarted():
            since = self._since(given.label)
            own: dict[str, Any] = {"values": given.values, "now": self.crawl.now.isoformat(), "since": since}
            own["pass"] = self.crawl.turn.pass_number
            own["windows"] = [window] if (window := self._window(given, since)) else []
            yield self.first_link(given, api_requests.first_position(self.source), own)

    def last_links(self) -> list[Link]:
        return self.absences.first_links() if self.source.shows_deletions else []

    def address(self, bookmark: Bookmark) -> str:
        if bookmark.own.get("keys"):
            return api_requests.then_url(self.source, _variables(bookmark))
        return api_requests.page_url(self.source, _variables(bookmark), bookmark.walk.position)

    def request_options(self, entry: Entry) -> dict[str, Any]:
        if AFTER in entry.data:
            return {}
        bookmark = Bookmark.of(entry)
        plain = SEE_OTHER in entry.data or bool(bookmark.own.get("keys"))
        return api_requests.message(
            self.source, _variables(bookmark), bookmark.walk.position, entry.url, plain=plain
        )._asdict()

    def blocked(self, entry: Entry, block: Block) -> None:
        if AFTER in entry.data:
            return
        bookmark = Bookmark.of(entry)
        is_paged = self.paging.type and block.type not in PLAIN_ENDS
        if entry.role is Role.CONTINUATION or is_paged or block.type is BlockerType.TRUNCATED:
            self.listing_broke()
        goes_on = bool(bookmark.own.get("keys") and bookmark.own["goes_on"])
        self.crawl.queue(self._onward(entry, bookmark.having(broken=True, keys=None), goes_on=goes_on))

    async def read(self, response: Response, unit: Unit) -> Sequence[Item]:
        if AFTER in unit.entry.data:
            return self.absences.read(unit)
        bookmark, entry = Bookmark.of(unit.entry), unit.entry
        unit.listing = text_hash(self.watermark_name(entry.input))[:16] if self.source.shows_deletions else None
        if unit.listing and self.rules.is_lookup and response.status in GONE:
            self.absences.listing_ended(unit, unit.listing, bookmark.own["pass"])
        keys = bookmark.own.get("keys")
        rules = self.then_rules if keys else self.rules
        listing = await self.extract(
            read_listing, response.body, entry.url, response.status, unit.headers, shared=rules
        )
        if listing.warning:
            unit.warn(listing.warning)
            unit.listing = None  # It may not be whole.
        if not keys and unit.verdict and is_past_the_end(self.paging, bookmark.walk, response.status):
            unit.verdict = None
            self._go_on(unit, bookmark, goes_on=False)
        elif problem := self._problem(unit, listing, bookmark):
            self.refuse(unit, problem)
        else:
            records = (self._read_details if keys else self._read_page)(unit, listing, bookmark)
            return record_items(records, unit, AccessMethod.PUBLIC_API, wants_key=bool(rules.key))
        return []

    def _problem(self, unit: Unit, listing: Listing, bookmark: Bookmark) -> Block | None:
        assert unit.reply is not None
        stated = listing.problem
        by_status = self.explained(unit, stated) if unit.verdict else None
        if stated and stated.type is BlockerType.RATE_LIMITED:
            if not (by_status and by_status.type is stated.type):  # Then the host is not paused yet.
                head = unit.reply.head and replace(unit.reply.head, status=429)
                self.crawl.run.observe(unit.slot.host, replace(unit.reply, head=head, block=stated), 0.0)
            return stated
        if by_status:
            return stated if listing.is_final else by_status
        # Some services leave the list out when it is empty, and XML has no other way.
        total = bookmark.walk.total if listing.total is None else listing.total
        is_exhausted = total is not None and bookmark.walk.distinct >= total
        earlier = bookmark.own.get("shape") if not bookmark.own.get("keys") else None
        if not stated and earlier == ["list"] and listing.shape == ["dict"] and self.source.records == "@":
            page = describe(json.loads(listing.records[0].data_json))
            return Block(BlockerType.MALFORMED, f"earlier pages were lists, but this is {page}")
        is_like_earlier_pages = earlier and earlier != ["dict"] and set(listing.shape) <= set(earlier)
        return None if listing.found_nothing and (is_exhausted or is_like_earlier_pages) else stated

    def _read_page(self, unit: Unit, listing: Listing, bookmark: Bookmark) -> list[ReadRecord]:
        source, entry, windows = self.source, unit.entry, bookmark.own["windows"]
        is_capped = source.split and not bookmark.walk.pages and (listing.total or 0) > source.split.at
        if is_capped and (parts := halves(*windows[0])):
            narrower = bookmark.afresh(api_requests.first_position(source)).having(windows=[*parts, *windows[1:]])
            unit.links.append(self.next_link(entry, narrower, pages=0))
            return []
        pointer = api_requests.position_from(source, listing.pointer, entry.url)
        records, bookmark, goes_on = self.turn_page(
            unit, listing.records, PageSeen(pointer, listing.has_more, listing.total)
        )
        if listing.other_pointer:
            unit.listing = None
            unit.warn(
                f"`paginate.path` finds nothing, but the reply seems to have its next page at {listing.other_pointer}"
            )
        bookmark = self._with_newest(unit, bookmark.having(shape=listing.shape), listing)
        if source.then and (keys := [record.key for record in records if record.key]):
            # If the listing broke off here, `blocked` takes the chain on, and this request ends with itself.
            details = bookmark.having(keys=keys, goes_on=goes_on)
            if unit.verdict:
                details = replace(details, listing=f"{details.listing} {details.step}").having(
                    windows=windows[:1], broken=True
                )
            unit.links.append(self.next_link(entry, details, free=True))
        elif not unit.verdict:
            self._go_on(unit, bookmark, goes_on=goes_on)
        return [] if source.then else records

    def _read_details(self, unit: Unit, listing: Listing, bookmark: Bookmark) -> list[ReadRecord]:
        if len(listing.records) < len(bookmark.own["keys"]):
            unit.warn("`then` gave fewer records than it was asked for; the run's diagnostics.jsonl has their keys")
            missing = set(bookmark.own["keys"]) - {record.key for record in listing.records}
            self.crawl.run.store.diagnostics.add("records_missing", keys=sorted(missing))
        self._go_on(unit, bookmark.having(keys=None), goes_on=bookmark.own["goes_on"])
        return listing.records

    def _go_on(self, unit: Unit, bookmark: Bookmark, *, goes_on: bool) -> None:
        following = self._onward(unit.entry, bookmark, goes_on=goes_on)
        unit.links += following
        incremental, own = self.source.incremental, bookmark.own
        if unit.listing and not following and not own.get("broken"):
            self.absences.listing_ended(unit, unit.listing, own["pass"])
        if incremental and not following and not own.get("broken"):
            name, now = self.watermark_name(bookmark.label), datetime.fromisoformat(own["now"])
            reached = own.get("newest") if incremental.path else watermarks.mark_at(incremental.start, now)
            unit.notes[name] = watermarks.newest(incremental.start, [reached, self.crawl.memory.value(name)], now)

    def _onward(self, entry: Entry, bookmark: Bookmark, *, goes_on: bool) -> list[Link]:
        """The next page, or else the first of the next window, or else nothing."""
        windows, pages = bookmark.own["windows"], int(not Bookmark.of(entry).own.get("keys"))
        if not goes_on:
            if len(windows) < 2:
                return []
            bookmark = bookmark.afresh(api_requests.first_position(self.source)).having(windows=windows[1:])
        return [self.next_link(entry, bookmark, pages=pages)]

    def _with_newest(self, unit: Unit, bookmark: Bookmark, listing: Listing) -> Bookmark:
        incremental, own = self.source.incremental, bookmark.own
        if not (incremental and listing.stamps):
            return bookmark
        newest = watermarks.newest(
            incremental.start, [own.get("newest"), *listing.stamps], datetime.fromisoformat(own["now"])
        )
        if newest is None:
            unit.warn(
                f"`incremental.path` ({incremental.path}) finds nothing like `start`, so {{{{since}}}} cannot advance"
            )
        return bookmark.having(newest=newest)

    def _since(self, label: str | None) -> str | None:
        incremental = self.source.incremental
        if incremental is None:
            return None
        return watermarks.since(
            incremental.start, self.crawl.memory.value(self.watermark_name(label)), incremental.overlap
        )

    def _window(self, given: Input, since: str | None) -> list[str] | None:
        if given.window or not self.source.split:
            return given.window and [day.isoformat() for day in given.window]
        start, today = read_stamp(since or self.source.split.start), self.crawl.now.date().isoformat()
        return [min(start.isoformat()[:10], today) if isinstance(start, date) else today, today]


def _variables(bookmark: Bookmark) -> dict[str, Any]:
    own = bookmark.own
    days = [date.fromisoformat(day) for window in own["windows"][:1] for day in window]
    variables = Input(bookmark.label, tuple(own["values"]), (days[0], days[1]) if days else None).variables
    variables |= {"now": datetime.fromisoformat(own["now"]), "since": read_stamp(own["since"] or "")}
    return variables | {"keys": ",".join(own.get("keys") or ())}
