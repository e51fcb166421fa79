"""`kind: api`: the records of a JSON, XML or CSV service, page by page."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Annotated, Any

from pydantic import Field

from dcrawl.crawl.download.meta import MIN_TIMEOUT
from dcrawl.crawl.download.transport import EmptyTransport, Transport
from dcrawl.crawl.run.results import AfterBlock, Result, Retry
from dcrawl.crawl.spiders.children import ChildTables
from dcrawl.crawl.spiders.context import Fetched
from dcrawl.crawl.spiders.deletions import ABSENT_AFTER, DeletionDetector, listing_name
from dcrawl.crawl.spiders.incremental import Watermark
from dcrawl.crawl.spiders.listing import SEE_OTHER, Bookmark, ListingSpider, PageRead
from dcrawl.crawl.spiders.records import batches_of, records_of
from dcrawl.crawl.spiders.revised_keys import drop_revisions
from dcrawl.crawl.spiders.timelines import CatchUp, Timelines, marks_of
from dcrawl.enums import AccessMethod, BlockerType, UrlOutcome
from dcrawl.extract.datasets import watermarks
from dcrawl.extract.datasets.listings import Listing, read_listing
from dcrawl.extract.datasets.records import ReadRecord
from dcrawl.extract.dates import read_stamp
from dcrawl.items import Block, DataKey, Link, Record, Role
from dcrawl.job.each import Input, halves
from dcrawl.job.sources import api_requests
from dcrawl.job.sources.api import ApiSource, Incremental
from dcrawl.job.sources.faults import fault_in
from dcrawl.protocols.known_hosts import limits_of
from dcrawl.protocols.services.paging import PageSeen, Walk, is_past_the_end
from dcrawl.protocols.services.replies import describe
from dcrawl.protocols.statuses import GONE, PLAIN_ENDS
from dcrawl.store.state.frontier import Entry


@dataclass(frozen=True)
class _Query:
    values: tuple[str, ...]  # the input's
    windows: list[list[str]]  # the first and last days of those still to read
    now: str
    since: str | None
    first_pass: Annotated[int, Field(alias="pass")]
    newest: str | None = None  # so far, for the watermark
    broken: bool = False  # A part of the listing could not be read.
    shape: list[str] | None = None  # of its last page
    keys: list[str] | None = None  # while a `then` request for them is due
    goes_on: bool = False  # after that request
    catch_up: CatchUp | None = None  # if it reads only what is new at the top
    served_at: str | None = None  # its first page, by the service's clock

    def variables(self, label: str | None) -> dict[str, Any]:
        days = [date.fromisoformat(day) for window in self.windows[:1] for day in window]
        variables = Input(label, self.values, (days[0], days[1]) if days else None).variables
        times = {"now": datetime.fromisoformat(self.now), "since": read_stamp(self.since or "")}
        return variables | times | {"keys": ",".join(self.keys or ())}


_Bookmark = Bookmark[_Query]


class ApiSpider(ListingSpider[_Query]):
    """Walks a listing for each input and window of dates, and at the end of the pass deletes what none had."""

    name = "api"
    source: ApiSource
    bookmark_key = DataKey("bookmark", _Bookmark)

    def prepare(self) -> None:
        super().prepare()
        self.paging = api_requests.paging_of(self.source)
        self.rules, self.then_rules = self.source.listing_rules, self.source.then_rules
        self.deletions = DeletionDetector(self.source.request_hash, self.context.this_pass, self.context.history)
        self.timelines = Timelines(self.context)
        self.children = ChildTables(self.context, {name: bool(each.key) for name, each in self.source.children.items()})

    def transports(self) -> Mapping[str, Transport]:
        return {EmptyTransport.SCHEME: EmptyTransport()}

    def seeds(self) -> Iterator[Link]:
        position = api_requests.first_position(self.source)
        for given, catch_up in self.timelines.due(self.under_way()) if self.source.newest_first else ():
            query, chain = (
                replace(self._query_for(given), catch_up=catch_up),
                self.timelines.chain(given.label, catch_up),
            )
            yield self.first_link(given, position, query, chain)._replace(priority=1)  # New records go before old ones.
        for given in self.unstarted():
            yield self.first_link(given, position, self._query_for(given))

    def seeds_digest(self) -> str | None:
        return None if self.source.newest_first else self.inputs_digest()

    def deletion_links(self) -> list[Link]:
        return self.deletions.first_links() if self.source.shows_deletions else []

    def address(self, bookmark: _Bookmark) -> str:
        variables = bookmark.own.variables(bookmark.label)
        if bookmark.own.keys:
            return api_requests.then_url(self.source, variables)
        return api_requests.page_url(self.source, variables, bookmark.walk.position)

    def request_options(self, entry: Entry) -> dict[str, Any]:
        if ABSENT_AFTER in entry.data:
            return {"url": EmptyTransport.URL}
        bookmark = self.bookmark_of(entry)
        variables, plain = bookmark.own.variables(bookmark.label), SEE_OTHER in entry.data or bool(bookmark.own.keys)
        message = api_requests.message(self.source, variables, bookmark.walk.position, entry.url, plain=plain)
        return {**message._asdict(), "meta": {MIN_TIMEOUT: self.source.min_timeout}}

    def blocked(self, entry: Entry, block: Block) -> AfterBlock:
        if ABSENT_AFTER in entry.data:
            return AfterBlock()
        bookmark = self.bookmark_of(entry)
        is_paged = bool(self.paging.type) and block.type not in PLAIN_ENDS
        goes_on = bool(bookmark.own.keys and bookmark.own.goes_on)
        links = self._onward(entry, bookmark.having(replace(bookmark.own, broken=True, keys=None)), goes_on=goes_on)
        if catch_up := bookmark.own.catch_up:
            links += self._next_catch_up(entry, self.timelines.after(catch_up, catch_up.floor))
        return AfterBlock(
            links,
            breaks_listing=entry.role is Role.CONTINUATION or is_paged or block.type is BlockerType.TRUNCATED,
        )

    async def read_local(self, entry: Entry, content: None) -> Result:
        result = self.deletions.next_batch(entry.data[ABSENT_AFTER])
        result.batches = self.children.deleted_with([item for item in result.items if isinstance(item, Record)])
        return result

    async def read(self, fetched: Fetched) -> Result:
        bookmark = self.bookmark_of(fetched.entry)
        rules = self.then_rules if bookmark.own.keys else self.rules
        listing = await self.context.extract(
            read_listing, fetched.body, fetched.url, fetched.status, fetched.headers, shared=rules
        )
        listing.shape = fetched.reply.secrets.mask_data(listing.shape)
        if self.source.key_suffix:
            drop_revisions(listing, self.source.key_suffix, self.context.history)
        records: Sequence[ReadRecord] = []
        if not bookmark.own.keys and fetched.block and is_past_the_end(self.paging, bookmark.walk, fetched.status):
            result = self._go_on(Result(UrlOutcome.FETCHED), fetched, listing, bookmark, goes_on=False)
        elif problem := self._problem(fetched, listing, bookmark):
            result = self._failed(fetched, listing, bookmark, problem)
        elif bookmark.own.keys:
            result, records = self._read_details(fetched, listing, bookmark), listing.records
        else:
            result, records = await self._read_page(fetched, listing, bookmark)
        result.listing = self._name_of(fetched.entry) if _may_be_whole(listing) else None
        if (name := self._name_of(fetched.entry)) and self.rules.is_lookup and fetched.status in GONE:
            result.values |= self.deletions.listing_ended(fetched, name, bookmark.own.first_pass)
        for warning in filter(None, (listing.warning, self._conduct_warning(fetched, records))):
            result.warn(warning)

        def as_records(reads: list[ReadRecord]) -> list[Record]:
            table = self.context.records_table
            return records_of(result, reads, fetched, table, AccessMethod.PUBLIC_API, wants_key=bool(rules.key))

        if rules.children:
            result.batches = self.children.with_children(result, records, fetched, as_records)
        else:
            result.batches = batches_of(records, as_records)
        return result

    def _query_for(self, given: Input) -> _Query:
        this_pass, since = self.context.this_pass, self._since(given.label)
        windows = [window] if (window := self._window(given, since)) else []
        return _Query(given.values, windows, this_pass.began.isoformat(), since, this_pass.number)

    def _conduct_warning(self, fetched: Fetched, records: Sequence[ReadRecord]) -> str | None:
        job, host = self.context.job, fetched.entry.host
        if self.source.opt_out and job.access.opt_outs != "skip" and any(record.opt_outs for record in records):
            return "some records' authors have opted out, as the ledger notes; `access.opt_outs: skip` leaves them out"
        if limits_of(host).needs_contact and not job.contact:
            return f"{host} may block a client that does not say how it can be reached; give the job a `contact`"
        return None

    def _name_of(self, entry: Entry) -> str | None:
        """That of its listing, if absence from that means deletion."""
        return listing_name(self.source, entry.input) if self.source.shows_deletions else None

    def _problem(self, fetched: Fetched, listing: Listing, bookmark: _Bookmark) -> Block | None:
        stated = listing.problem
        by_status = self.explained(fetched, stated) if fetched.block else None
        if stated and stated.type is BlockerType.RATE_LIMITED:
            if not (by_status and by_status.type is stated.type):  # Then the host is not paused yet.
                self.context.slow_down(fetched.entry.host, replace(fetched.reply, block=stated))
            return stated
        if by_status:
            return stated if listing.is_final else by_status
        # Some services leave the list out when it is empty, and XML has no other way.
        total = bookmark.walk.total if listing.total is None else listing.total
        is_exhausted = total is not None and bookmark.walk.distinct >= total
        earlier = None if bookmark.own.keys else bookmark.own.shape
        if not stated and earlier == ["list"] and listing.shape == ["dict"] and self.source.records == "@":
            page = describe(json.loads(listing.records[0].data_json))
            return Block(BlockerType.MALFORMED, f"earlier pages were lists, but this is {page}")
        is_like_earlier_pages = earlier and earlier != ["dict"] and set(listing.shape) <= set(earlier)
        return None if listing.found_nothing and (is_exhausted or is_like_earlier_pages) else stated

    def _failed(self, fetched: Fetched, listing: Listing, bookmark: _Bookmark, problem: Block) -> Result:
        """What comes of a failed reply, by what the source's `faults` say that it means."""
        means, words = fault_in(self.source.faults, fetched.status, fetched.body)
        if words not in problem.evidence and means != "end":
            problem = Block(problem.type, f"{problem.evidence}; it has {fetched.reply.secrets.mask(words[:100])}")
        if means == "end" and bookmark.walk.pages and not bookmark.own.keys:
            listing.warning = f"a listing ended on a failed page, so it may have more; {problem.evidence}"
            return self._go_on(Result(UrlOutcome.FETCHED), fetched, listing, bookmark, goes_on=False)
        if means == "spent":
            evidence = fetched.reply.secrets.mask_fragments(problem.evidence)
            self.context.put_off(fetched.entry.host, f"its quota is spent ({evidence})")
            return Result(Retry())
        if means == "throttled" and problem.type is not BlockerType.RATE_LIMITED:
            problem = Block(BlockerType.RATE_LIMITED, problem.evidence)
            self.context.slow_down(fetched.entry.host, replace(fetched.reply, block=problem))
        if means == "passing":
            return Result(self.context.retry_or(problem, fetched.entry))
        return Result(problem) if means == "final" else self.refused(fetched, problem)

    async def _read_page(
        self, fetched: Fetched, listing: Listing, bookmark: _Bookmark
    ) -> tuple[Result, Sequence[ReadRecord]]:
        source, entry, windows = self.source, fetched.entry, bookmark.own.windows
        is_capped = source.split and not bookmark.walk.pages and (listing.total or 0) > source.split.at
        if is_capped and (parts := halves(*windows[0])):
            narrower = self._in_windows(bookmark, [*map(list, parts), *windows[1:]])
            return Result(links=[self.next_link(entry, narrower, pages=0)]), []
        pointer = api_requests.position_from(source, listing.pointer, entry.url)
        if pointer is None and listing.records:
            pointer = api_requests.numbered_page_after(source, bookmark.walk.position)
        page = await self.read_page(fetched, listing.records, PageSeen(pointer, listing.has_more, listing.total))
        result, walk, is_first = page.result, page.bookmark.walk, not bookmark.walk.pages
        if walk.leeway and page.is_sound and not page.goes_on and walk.distinct < (walk.total or 0):
            listing.warning = "a listing's total moved while it was read, and it fell short by no more than that"
        if listing.unfollowed:
            result.warn(listing.unfollowed)
        served_at = bookmark.own.served_at or (source.incremental and fetched.served_at and str(fetched.served_at))
        query = replace(
            page.bookmark.own,
            served_at=served_at or None,
            shape=listing.shape,
            newest=self._newest(result, bookmark.own, listing),
        )
        bookmark, mask = page.bookmark.having(query), fetched.reply.secrets.mask
        if source.then and (keys := [mask(record.key) for record in page.records if record.key]):
            details = bookmark.having(replace(query, keys=keys, goes_on=page.goes_on))
            if not page.is_sound:  # Then `blocked` takes the chain on, and this request ends with itself.
                alone = replace(details.own, windows=windows[:1], broken=True)
                details = replace(details, listing=f"{details.listing} {details.step}", own=alone)
            result.links.append(self.next_link(entry, details, free=True))
        elif page.is_sound:
            if query.catch_up:
                self._catch_up(entry, replace(page, bookmark=bookmark), listing, query.catch_up)
            else:
                self._go_on(result, fetched, listing, bookmark, goes_on=page.goes_on)
                if source.newest_first and is_first:
                    result.values |= self.timelines.reached(bookmark.label, top := marks_of(listing.records))
                    result.links += self._next_catch_up(entry, self.timelines.after(CatchUp(0, []), top))
        return result, [] if source.then else page.records

    def _catch_up(self, entry: Entry, page: PageRead[_Query], listing: Listing, catch_up: CatchUp) -> None:
        """It is no whole listing, so its end shows no deletion and moves no watermark."""
        if not self.bookmark_of(entry).walk.pages:
            catch_up = replace(catch_up, top=marks_of(listing.records), run_id=self.context.this_pass.run_id)
        bookmark = page.bookmark.having(replace(page.bookmark.own, catch_up=catch_up))
        if page.goes_on and (bookmark.taken or not self.timelines.has_caught_up(catch_up, listing.records)):
            page.result.links.append(self.next_link(entry, bookmark)._replace(priority=1))
        else:
            top = catch_up.top or catch_up.floor
            page.result.values |= self.timelines.reached(bookmark.label, top)
            page.result.links += self._next_catch_up(entry, self.timelines.after(catch_up, top))

    def _next_catch_up(self, entry: Entry, catch_up: CatchUp | None) -> list[Link]:
        if catch_up is None:
            return []
        before, position = self.bookmark_of(entry), api_requests.first_position(self.source)
        own, chain = replace(before.own, catch_up=catch_up, shape=None), self.timelines.chain(before.label, catch_up)
        return [self.next_link(entry, Bookmark(chain, before.label, own, walk=Walk(position)))._replace(priority=1)]

    def _read_details(self, fetched: Fetched, listing: Listing, bookmark: _Bookmark) -> Result:
        result, query, mask = Result(), bookmark.own, fetched.reply.secrets.mask
        if len(listing.records) < len(query.keys or ()):
            result.warn("`then` gave fewer records than it was asked for; the run's diagnostics.jsonl has their keys")
            missing = set(query.keys or ()) - {mask(record.key or "") for record in listing.records}
            self.context.log("records_missing", keys=sorted(missing))
        return self._go_on(result, fetched, listing, bookmark.having(replace(query, keys=None)), goes_on=query.goes_on)

    def _go_on(
        self, result: Result, fetched: Fetched, listing: Listing, bookmark: _Bookmark, *, goes_on: bool
    ) -> Result:
        """The result with the next request or, at the end of a whole listing, with what is to be kept of that."""
        result.links += self._onward(fetched.entry, bookmark, goes_on=goes_on)
        incremental, query = self.source.incremental, bookmark.own
        if result.links or query.broken:
            return result
        if (name := self._name_of(fetched.entry)) and _may_be_whole(listing):
            result.values |= self.deletions.listing_ended(fetched, name, query.first_pass)
        if incremental and not listing.unfollowed:
            watermark = self._watermark(incremental, bookmark.label)
            watermark.move(result, query.since, query.newest, query.now, query.served_at)
        return result

    def _onward(self, entry: Entry, bookmark: _Bookmark, *, goes_on: bool) -> list[Link]:
        """The next page, or else the first of the next window, or else nothing."""
        windows, pages = bookmark.own.windows, int(not self.bookmark_of(entry).own.keys)
        if not goes_on and len(windows) < 2:
            return []
        return [self.next_link(entry, bookmark if goes_on else self._in_windows(bookmark, windows[1:]), pages=pages)]

    def _in_windows(self, bookmark: _Bookmark, windows: list[list[str]]) -> _Bookmark:
        return bookmark.afresh(api_requests.first_position(self.source)).having(replace(bookmark.own, windows=windows))

    def _newest(self, result: Result, query: _Query, listing: Listing) -> str | None:
        incremental = self.source.incremental
        if not (incremental and listing.stamps):
            return query.newest
        newest = watermarks.newest(
            incremental.start, [query.newest, *listing.stamps], datetime.fromisoformat(query.now)
        )
        if newest is None:
            result.warn(
                f"`incremental.path` ({incremental.path}) finds nothing like `start`, so {{{{since}}}} cannot advance"
            )
        return newest

    def _since(self, label: str | None) -> str | None:
        incremental = self.source.incremental
        if incremental is None:
            return None
        return self._watermark(incremental, label).since(self.context.this_pass.began)

    def _watermark(self, incremental: Incremental, label: str | None) -> Watermark:
        return Watermark(incremental, self.context.history, self.watermark_name(label))

    def _window(self, given: Input, since: str | None) -> list[str] | None:
        if given.window or not self.source.split:
            return given.window and [day.isoformat() for day in given.window]
        start, today = read_stamp(since or self.source.split.start), self.context.this_pass.began.date().isoformat()
        return [min(start.isoformat()[:10], today) if isinstance(start, date) else today, today]


def _may_be_whole(listing: Listing) -> bool:
    return not (listing.warning or listing.unfollowed)
