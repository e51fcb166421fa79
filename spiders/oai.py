"""`kind: oai`: a repository's records by OAI-PMH 2.0."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cached_property

from dcrawl.crawl.run.results import AfterBlock, Result
from dcrawl.crawl.spiders.context import Fetched
from dcrawl.crawl.spiders.listing import Bookmark, ListingSpider
from dcrawl.crawl.spiders.records import batches_of, records_of
from dcrawl.enums import AccessMethod, BlockerType, UrlOutcome
from dcrawl.extract.datasets.listings import Harvest, read_harvest
from dcrawl.extract.datasets.watermarks import WRONG_BY
from dcrawl.extract.dates import read_stamp
from dcrawl.items import Block, DataKey, EntryData, Link, Role
from dcrawl.job.each import Input
from dcrawl.job.sources.oai import OaiSource
from dcrawl.job.sources.path_fields import path_rules
from dcrawl.protocols.scope import link_to
from dcrawl.protocols.services import oai
from dcrawl.protocols.services.paging import PageSeen, Paging
from dcrawl.protocols.statuses import PLAIN_ENDS
from dcrawl.protocols.templates import fill_text
from dcrawl.store.state.frontier import Entry

MOST_RESTARTS = 3  # in a row, none of which gets further than the walks before it
MOST_EMPTY_PAGES = 500  # in a row. A repository may filter each page after it has cut the list into pages.
_IDENTIFY = DataKey("endpoint", str)  # The entry asks this endpoint to identify itself.


@dataclass(frozen=True)
class _List:
    endpoint: str
    arguments: dict[str, str | None]  # of its first request
    # The repository's own time of the first reply. The next pass starts from it, so the two clocks need not agree.
    began: str | None = None
    best: int = 0  # the most records that a walk reached before its token was refused
    restarts: int = 0


class OaiSpider(ListingSpider[_List]):
    """Asks each endpoint how exact its dates may be, and then walks a list for each input."""

    name = "oai"
    source: OaiSource
    bookmark_key = DataKey("bookmark", Bookmark[_List])
    paging = Paging("cursor", total_is_estimate=True, most_empty_pages=MOST_EMPTY_PAGES)

    def prepare(self) -> None:
        super().prepare()
        self.rules = path_rules(self.source.declared_fields)

    def seeds(self) -> Iterator[Link]:
        for endpoint in self._waiting:
            identified = self.context.history.value(self._identity_name(endpoint))
            if identified and identified["pass"] == self.context.this_pass.number:
                yield from self._first_pages(endpoint, takes_seconds=identified["takes_seconds"])
            else:
                link = link_to(oai.request_url(endpoint, "Identify"), None, self._identity_name(endpoint), Role.LISTED)
                yield link._replace(data=EntryData(is_free=True, is_optional=True).having(_IDENTIFY, endpoint))

    def address(self, bookmark: Bookmark[_List]) -> str:
        token = bookmark.walk.position
        arguments = {"resumptionToken": str(token)} if token else bookmark.own.arguments
        return oai.request_url(bookmark.own.endpoint, "ListRecords", **arguments)

    def blocked(self, entry: Entry, block: Block) -> AfterBlock:
        if endpoint := entry.data.get(_IDENTIFY):  # Every repository must take plain days.
            links = list(self._first_pages(endpoint, takes_seconds=False))
            return AfterBlock(links, self._identity(endpoint, takes_seconds=False))
        return AfterBlock(breaks_listing=entry.role is Role.CONTINUATION or block.type not in PLAIN_ENDS)

    async def read(self, fetched: Fetched) -> Result:
        endpoint = fetched.entry.data.get(_IDENTIFY)
        verb = "Identify" if endpoint else "ListRecords"
        harvest = await self.context.extract(read_harvest, fetched.body, fetched.url, verb, shared=self.rules)
        if harvest.errors.keys() == {"noRecordsMatch"} and not endpoint:
            fetched, harvest.errors = replace(fetched, block=None), {}
        if harvest.errors and not endpoint and fetched.status not in (429, 503):
            return self._after_errors(fetched.entry, harvest)
        if fetched.block:
            return self.refused(fetched, self.explained(fetched, None))
        if harvest.problem or harvest.errors:
            return self.refused(fetched, harvest.problem or _api_error(harvest))
        if endpoint:
            links = list(self._first_pages(endpoint, takes_seconds=harvest.takes_seconds))
            return Result(
                links=links, values=self._identity(endpoint, takes_seconds=harvest.takes_seconds), is_index=True
            )
        return await self._read_list(fetched, harvest)

    async def _read_list(self, fetched: Fetched, harvest: Harvest) -> Result:
        seen = PageSeen(harvest.token, has_more=bool(harvest.token), total=harvest.size)
        page = await self.read_page(fetched, harvest.records, seen)
        result, bookmark, walk = page.result, page.bookmark, page.bookmark.walk
        if bookmark.own.began is None and _moment(harvest.response_date):
            bookmark = bookmark.having(replace(bookmark.own, began=harvest.response_date))
        if page.goes_on:
            result.links.append(self.next_link(fetched.entry, bookmark))
        elif page.is_sound:
            if walk.total and walk.distinct < walk.total:
                result.warn(
                    f"a list ended after {walk.distinct:,} records, though the repository had estimated {walk.total:,}"
                )
            if began := _moment(bookmark.own.began):
                self._move_watermark(result, self.watermark_name(bookmark.label), began, bookmark.own)
        table = self.context.records_table
        result.batches = batches_of(
            page.records,
            lambda reads: records_of(result, reads, fetched, table, AccessMethod.PUBLIC_API, wants_key=True),
        )
        return result

    def _move_watermark(self, result: Result, name: str, began: date, listed: _List) -> None:
        before = _moment(self.context.history.value(name))
        if isinstance(before, datetime) and isinstance(began, datetime) and before - began > WRONG_BY:
            result.warn("the repository's clock was fast in the last pass, so the next one lists all records again")
            result.values[name] = None
        else:  # `until` may be {{now}}, on a slow clock.
            result.values[name] = str(oai.earliest(began, _moment(listed.arguments.get("until"))))

    def _after_errors(self, entry: Entry, harvest: Harvest) -> Result:
        bookmark = self.bookmark_of(entry)
        if "badResumptionToken" not in harvest.errors or not bookmark.walk.position:
            return Result(_api_error(harvest))
        reached, best = bookmark.walk.distinct, bookmark.own.best
        restarts = 1 if reached > best else bookmark.own.restarts + 1
        if restarts > MOST_RESTARTS:
            return Result(
                _api_error(harvest, f"; {MOST_RESTARTS} restarts of the list got no further than {best:,} records")
            )
        self.context.log("list_restarted", url=entry.url, records=reached)
        again = bookmark.afresh().having(replace(bookmark.own, best=max(best, reached), restarts=restarts))
        return Result(UrlOutcome.FETCHED, links=[self.next_link(entry, again, pages=0)])

    @cached_property
    def _waiting(self) -> dict[str, list[Input]]:
        """The inputs that wait for each endpoint's Identify."""
        waiting: dict[str, list[Input]] = defaultdict(list)
        for given in self.unstarted():
            waiting[self.source.address(self.source.url, self.variables(given))].append(given)
        return waiting

    def _first_pages(self, endpoint: str, *, takes_seconds: bool) -> Iterator[Link]:
        source = self.source
        for given in self._waiting.get(endpoint, ()):
            set_spec, since, until = (
                text and fill_text(text, self.variables(given))
                for text in (source.set_spec, source.since, source.until)
            )
            harvested = self.context.history.value(self.watermark_name(given.label))
            # `from` may not pass `until`.
            start = oai.latest(_moment(since), oai.earliest(_moment(harvested), _moment(until)) if harvested else None)
            bounds = oai.date_bounds(start, _moment(until), takes_seconds=takes_seconds)
            arguments = {"metadataPrefix": source.metadata_prefix, "set": set_spec, **bounds}
            yield self.first_link(given, None, _List(endpoint, arguments))

    def _identity_name(self, endpoint: str) -> str:
        return f"identify {self.source.request_hash} {endpoint}"

    def _identity(self, endpoint: str, *, takes_seconds: bool) -> dict[str, object]:
        return {self._identity_name(endpoint): {"pass": self.context.this_pass.number, "takes_seconds": takes_seconds}}


def _moment(text: str | None) -> date | None:
    stamp = read_stamp(text or "")
    return stamp if isinstance(stamp, date) else None


def _api_error(harvest: Harvest, more: str = "") -> Block:
    said = "; ".join(f"{code}: {message}" if message else code for code, message in harvest.errors.items())
    return Block(BlockerType.API_ERROR, f"the repository says {said}{more}")
