"""`kind: oai`: a repository's records by OAI-PMH 2.0."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from functools import cached_property

from scrapy.http import Response

from dcrawl.crawl.books import OPTIONAL
from dcrawl.crawl.listing_spider import Bookmark, ListingSpider
from dcrawl.crawl.records import record_items
from dcrawl.crawl.unit import Unit
from dcrawl.enums import AccessMethod, BlockerType
from dcrawl.extract.dates import read_stamp
from dcrawl.extract.listings import Harvest, read_harvest
from dcrawl.items import FREE, Block, Item, Link, Role
from dcrawl.job.each import Input
from dcrawl.job.sources.oai import OaiSource
from dcrawl.job.sources.path_fields import path_rules
from dcrawl.protocols import oai
from dcrawl.protocols.paging import PageSeen, Paging
from dcrawl.protocols.scope import link_to
from dcrawl.protocols.statuses import PLAIN_ENDS
from dcrawl.protocols.templates import fill_text
from dcrawl.store.state.frontier import Entry

MOST_RESTARTS = 3  # in a row, none of which gets further than the walks before it


class OaiSpider(ListingSpider):
    name = "oai"
    paging = Paging("cursor", total_is_estimate=True)

    def prepare(self) -> None:
        super().prepare()
        assert isinstance(self.crawl.source, OaiSource)
        self.source = self.crawl.source
        self.rules = path_rules(self.source.declared_fields)

    @cached_property
    def waiting(self) -> dict[str, list[Input]]:
        """The inputs that wait for each endpoint's Identify."""
        waiting: dict[str, list[Input]] = defaultdict(list)
        for given in self.unstarted():
            waiting[self.source.address(self.source.url, self.variables(given))].append(given)
        return waiting

    def seeds(self) -> Iterator[Link]:
        for endpoint in self.waiting:
            identified = self.crawl.memory.value(self._identity_name(endpoint))
            if identified and identified["pass"] == self.crawl.turn.pass_number:
                yield from self._first_pages(endpoint, takes_seconds=identified["takes_seconds"])
            else:
                link = link_to(oai.request_url(endpoint, "Identify"), None, self._identity_name(endpoint), Role.LISTED)
                yield link._replace(data={"endpoint": endpoint, FREE: True, OPTIONAL: True})

    def address(self, bookmark: Bookmark) -> str:
        token = bookmark.walk.position
        arguments = {"resumptionToken": str(token)} if token else bookmark.own["arguments"]
        return oai.request_url(bookmark.own["endpoint"], "ListRecords", **arguments)

    def blocked(self, entry: Entry, block: Block) -> None:
        if endpoint := entry.data.get("endpoint"):  # Every repository must take plain days.
            self.crawl.memory.save_values(self._identity(endpoint, takes_seconds=False))
            self.crawl.queue(self._first_pages(endpoint, takes_seconds=False))
        elif entry.role is Role.CONTINUATION or block.type not in PLAIN_ENDS:
            self.listing_broke()

    async def read(self, response: Response, unit: Unit) -> Sequence[Item]:
        endpoint = unit.entry.data.get("endpoint")
        unit.is_index = bool(endpoint)
        verb = "Identify" if endpoint else "ListRecords"
        harvest = await self.extract(read_harvest, response.body, unit.entry.url, verb, shared=self.rules)
        if harvest.errors.keys() == {"noRecordsMatch"} and not endpoint:
            unit.verdict, harvest.errors = None, {}
        if harvest.errors and not endpoint and response.status not in (429, 503):
            unit.verdict = None
            self._handle_errors(unit, harvest)
        elif unit.verdict:
            self.refuse(unit, self.explained(unit, None))
        elif harvest.problem or harvest.errors:
            self.refuse(unit, harvest.problem or _api_error(harvest))
        elif endpoint:
            unit.notes |= self._identity(endpoint, takes_seconds=harvest.takes_seconds)
            unit.links += self._first_pages(endpoint, takes_seconds=harvest.takes_seconds)
        else:
            page = PageSeen(harvest.token, has_more=bool(harvest.token), total=harvest.size)
            records, bookmark, goes_on = self.turn_page(unit, harvest.records, page)
            bookmark = _dated(bookmark, harvest)
            if goes_on:
                unit.links.append(self.next_link(unit.entry, bookmark))
            elif not unit.verdict:
                self._finish(unit, bookmark)
            return record_items(records, unit, AccessMethod.PUBLIC_API, wants_key=True)
        return []

    def _handle_errors(self, unit: Unit, harvest: Harvest) -> None:
        bookmark = Bookmark.of(unit.entry)
        if "badResumptionToken" not in harvest.errors or not bookmark.walk.position:
            unit.verdict = _api_error(harvest)
            return
        reached, best = bookmark.walk.distinct, bookmark.own.get("best", 0)
        restarts = 1 if reached > best else bookmark.own.get("restarts", 0) + 1
        if restarts > MOST_RESTARTS:
            unit.verdict = _api_error(
                harvest, f"; {MOST_RESTARTS} restarts of the list got no further than {best:,} records"
            )
            return
        self.crawl.run.store.diagnostics.add("list_restarted", url=unit.entry.url, records=reached)
        again = bookmark.afresh().having(best=max(best, reached), restarts=restarts)
        unit.links.append(self.next_link(unit.entry, again, pages=0))

    def _finish(self, unit: Unit, bookmark: Bookmark) -> None:
        walk = bookmark.walk
        if walk.total and walk.distinct < walk.total:
            unit.warn(
                f"a list ended after {walk.distinct:,} records, though the repository had estimated {walk.total:,}"
            )
        if began := bookmark.own.get("began"):
            unit.notes[self.watermark_name(bookmark.label)] = began

    def _first_pages(self, endpoint: str, *, takes_seconds: bool) -> Iterator[Link]:
        source = self.source
        for given in self.waiting.get(endpoint, ()):
            set_spec, since, until = (
                text and fill_text(text, self.variables(given))
                for text in (source.set_spec, source.since, source.until)
            )
            harvested = self.crawl.memory.value(self.watermark_name(given.label))
            # `from` may not pass `until`.
            start = oai.latest(_moment(since), oai.earliest(_moment(harvested), _moment(until)) if harvested else None)
            bounds = oai.date_bounds(start, _moment(until), takes_seconds=takes_seconds)
            arguments = {"metadataPrefix": source.metadata_prefix, "set": set_spec, **bounds}
            yield self.first_link(given, None, {"endpoint": endpoint, "arguments": arguments})

    def _identity_name(self, endpoint: str) -> str:
        return f"identify {self.request_hash} {endpoint}"

    def _identity(self, endpoint: str, *, takes_seconds: bool) -> dict[str, object]:
        return {self._identity_name(endpoint): {"pass": self.crawl.turn.pass_number, "takes_seconds": takes_seconds}}


def _dated(bookmark: Bookmark, harvest: Harvest) -> Bookmark:
    """The next pass starts from the repository's own time of the first reply, so the two clocks need not agree."""
    is_first = "began" not in bookmark.own and _moment(harvest.response_date)
    return bookmark.having(began=harvest.response_date) if is_first else bookmark


def _moment(text: str | None) -> date | None:
    stamp = read_stamp(text or "")
    return stamp if isinstance(stamp, date) else None


def _api_error(harvest: Harvest, more: str = "") -> Block:
    said = "; ".join(f"{code}: {message}" if message else code for code, message in harvest.errors.items())
    return Block(BlockerType.API_ERROR, f"the repository says {said}{more}")
