"""The spider of `dcrawl snowball`. Each entry holds all that is left to do from it, so any later run can go on."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum, auto
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote

from dcrawl.audit.summary import SHORTFALL
from dcrawl.crawl.run.results import AfterBlock, Result, Retry
from dcrawl.crawl.scheduling.budget import RECORDS_READ
from dcrawl.crawl.spiders.context import Fetched
from dcrawl.crawl.spiders.listing import Bookmark, ListingSpider
from dcrawl.crawl.spiders.records import records_of
from dcrawl.enums import AccessMethod, BlockerType
from dcrawl.extract.datasets.listings import Listing, read_listing
from dcrawl.extract.datasets.records import ReadRecord
from dcrawl.items import Block, Capture, DataKey, Link, Record
from dcrawl.job.each import Input
from dcrawl.job.sources import api_requests
from dcrawl.job.sources.api import ApiSource
from dcrawl.literature.snowball.source import EDGES
from dcrawl.protocols.services.paging import PageSeen
from dcrawl.protocols.urls import with_params
from dcrawl.store.state.fingerprints import fingerprint_of
from dcrawl.store.state.frontier import Entry
from dcrawl.tables import PARENT_KEY

BATCH = 50  # ids in one filter; OpenAlex takes 100, and took 50
_ID = re.compile(r"(?i)(?:.*/)?(W\d+)")
_HOME = "https://openalex.org/"


class Direction(StrEnum):
    """Which way to go from a work."""

    REFERENCES = auto()
    CITATIONS = auto()


class Snowball(NamedTuple):
    """Where to start, and how far to go."""

    chosen: Sequence[str]  # as OpenAlex takes them: `W123`, `doi:10.1/x` or `pmid:123`
    depth: int
    directions: tuple[Direction, ...]


class _Proof(NamedTuple):
    """The reply that lists a work's references."""

    url: str
    warc_file: str
    warc_offset: int
    fetched_at: str
    body_hash: str | None


@dataclass(frozen=True)
class _Lookup:
    """One request. It is for a chosen work, unless it `follows` a direction from an `origin`."""

    ids: tuple[str, ...]
    depth_left: int  # from the works that it brings
    directions: tuple[Direction, ...]
    follows: Direction | None = None
    origin: str = ""
    proof: _Proof | None = None
    is_single: bool = False  # Only a request for one work is redirected if its id was merged into another.


class SnowballSpider(ListingSpider[_Lookup]):
    """Stores each work that it reaches, and the edge that led to it. A chosen work is only a start."""

    name = "snowball"
    source: ApiSource
    snowball: Snowball  # The caller's subclass gives it.
    bookmark_key = DataKey("bookmark", Bookmark[_Lookup])

    def prepare(self) -> None:
        super().prepare()
        self._budget, self._max_records = self._max_records or 0, None  # Only works that are new count.
        self.paging = api_requests.paging_of(self.source)
        self._rules = replace(self.source.listing_rules, children=())

    def seeds(self) -> Iterator[Link]:
        chosen, depth, directions = self.snowball
        return (self._start(_Lookup((name,), depth, directions, is_single=True), name) for name in chosen)

    def address(self, bookmark: Bookmark[_Lookup]) -> str:
        step, params = bookmark.own, self.source.params
        if step.is_single:
            own = {name: value for name, value in params.items() if name != "per_page"}
            return with_params(f"{self.source.url}/{quote(step.ids[0], safe=':/')}", own)
        if step.follows is Direction.REFERENCES:
            return with_params(self.source.url, {"filter": f"openalex:{'|'.join(step.ids)}", **params})
        cursor = bookmark.walk.position or "*"
        return with_params(self.source.url, {"filter": f"cites:{step.origin}", **params, "cursor": cursor})

    def request_options(self, entry: Entry) -> dict[str, Any]:
        return api_requests.message(self.source, {}, None, entry.url, plain=True)._asdict()

    def hop(self, entry: Entry, location: str, status: int) -> Link:
        """The key is added again, since a redirect leaves it out."""
        link = super().hop(entry, location, status)
        if not link.skip and link.url.startswith(f"{self.source.url}/"):
            link = link._replace(url=with_params(link.url, dict(parse_qsl(entry.url.partition("?")[2]))))
        return link

    def blocked(self, entry: Entry, block: Block) -> AfterBlock:
        """A reference that OpenAlex no longer has is a fact. Anything else may hide works."""
        step = self.bookmark_of(entry).own
        return AfterBlock(breaks_listing=not (step.is_single and block.type is BlockerType.NOT_FOUND))

    async def read(self, fetched: Fetched) -> Result:
        bookmark = self.bookmark_of(fetched.entry)
        step = bookmark.own
        listing = await self.context.extract(
            read_listing, fetched.body, fetched.url, fetched.status, fetched.headers, shared=self._rules
        )
        if fetched.block or listing.problem:
            return self._failed(fetched, listing, step)
        if step.follows is None:
            result = Result()
            self._go_on_from(listing.records, fetched, step, result)
            if Direction.REFERENCES in step.directions and not any(map(_references_in, listing.records)):
                result.warn(f"OpenAlex lists no references of {step.ids[0]}; look at the work's own list")
            return result
        is_paged = step.follows is Direction.CITATIONS
        seen = PageSeen(listing.pointer, None, listing.total)
        page = await self.read_page(fetched, listing.records, seen) if is_paged else None
        result = page.result if page else Result()
        if isinstance(result.verdict, Retry):
            return result
        taken = await self._within_budget(listing.records, result)
        if len(taken) < len(listing.records):  # The next run asks again, and what was taken is then no longer new.
            result.verdict, result.fingerprints = None, []
            result.links.append(self.next_link(fetched.entry, bookmark))
        elif page and page.goes_on:
            result.links.append(self.next_link(fetched.entry, page.bookmark))
        elif not (is_paged or step.is_single):
            lacking = set(step.ids) - {_short(record.key) for record in taken}
            result.links += (self._start(replace(step, ids=(each,), is_single=True)) for each in sorted(lacking))
        works = records_of(result, taken, fetched, self.context.records_table, AccessMethod.PUBLIC_API, wants_key=True)
        result.items = [*works, *self._edges(step, [_short(record.key) for record in taken], fetched)]
        self._go_on_from(taken, fetched, step, result)
        return result

    def _failed(self, fetched: Fetched, listing: Listing, step: _Lookup) -> Result:
        problem = self.explained(fetched, listing.problem) if fetched.block else listing.problem
        assert problem
        if listing.is_final and listing.problem:
            return Result(listing.problem)
        result = self.refused(fetched, problem)
        if step.is_single and problem.type is BlockerType.NOT_FOUND:
            result.items = self._edges(step, list(step.ids), fetched)
            if step.follows is None:
                result.counts[f"{SHORTFALL}OpenAlex does not know some of the chosen works"] += 1
                result.warn(f"OpenAlex does not know {step.ids[0]}, so nothing was followed from it")
        return result

    async def _within_budget(self, records: Sequence[ReadRecord], result: Result) -> list[ReadRecord]:
        history, taken = self.context.history, []
        await self.context.lock_records()
        room = self._budget - history.count_in_run(RECORDS_READ)
        for record in records:
            is_new = history.version((self.source.name, "record", record.key or "")) is None
            if not is_new or result.counts[RECORDS_READ] < room:
                result.counts[RECORDS_READ] += is_new
                taken.append(record)
        return taken

    def _go_on_from(self, records: Sequence[ReadRecord], fetched: Fetched, step: _Lookup, result: Result) -> None:
        """Not from a work that the pass has gone on from already, as far or further."""
        capture, left = fetched.capture, step.depth_left
        proof = _Proof(
            fetched.url, capture.warc_file, capture.warc_offset, capture.fetched_at.isoformat(), capture.body_hash
        )
        for record in records if left else ():
            origin = _short(record.key)
            for direction in step.directions if origin else ():
                marks = [
                    fingerprint_of(f"{direction} {step.directions} {depth}", origin) for depth in range(left, 0, -1)
                ]
                if self.context.history.seen(marks[:1]):
                    continue
                result.fingerprints = [*result.fingerprints, *marks]
                onward = _Lookup((), left - 1, step.directions, direction, origin)
                if direction is Direction.CITATIONS:
                    result.links.append(self._start(onward))
                    continue
                cited = _references_in(record)
                batches = (cited[start : start + BATCH] for start in range(0, len(cited), BATCH))
                result.links += (self._start(replace(onward, ids=ids, proof=proof)) for ids in batches)

    def _edges(self, step: _Lookup, reached: list[str], fetched: Fetched) -> list[Record]:
        """Each points to the reply with the citing work, which is what shows it."""
        url, capture = fetched.url, fetched.capture
        if step.proof:
            url, warc_file, warc_offset, moment, body_hash = step.proof
            capture = Capture(warc_file, warc_offset, datetime.fromisoformat(moment), body_hash)
        if step.follows is None or self.context.history.is_redacted(url):
            return []
        pairs = ((step.origin, each) if step.proof else (each, step.origin) for each in reached if each)
        return [_edge(citing, cited, url, capture) for citing, cited in pairs]

    def _start(self, step: _Lookup, label: str | None = None) -> Link:
        """Nearer works go first, so that a budget cuts the farthest."""
        label = label or f"{step.follows} of {step.origin}"
        name = [label, step.depth_left, *step.directions, *step.ids[:1], step.is_single]
        chain = f"{self._prefix}{self.context.this_pass.number} {' '.join(map(str, name))}"
        return self.first_link(Input(label), None, step, chain)._replace(priority=step.depth_left)

    def next_link(self, entry: Entry, bookmark: Bookmark[_Lookup], *, pages: int = 1, free: bool = False) -> Link:
        return super().next_link(entry, bookmark)._replace(priority=bookmark.own.depth_left)


def _edge(citing: str, cited: str, url: str, capture: Capture) -> Record:
    """Its ids are spelled as the works' keys are, so that the tables join."""
    data = {"citing": _HOME + citing, "cited": _HOME + cited}
    return Record(
        url=url,
        capture=capture,
        key=f"{data['citing']}/{cited}",
        data=data,
        values=data | {PARENT_KEY.name: data["citing"]},
        access_method=AccessMethod.PUBLIC_API,
        child_table=EDGES,
    )


def _references_in(record: ReadRecord) -> tuple[str, ...]:
    listed = json.loads(record.data_json).get("referenced_works")
    return tuple(dict.fromkeys(filter(None, map(_short, listed if isinstance(listed, list) else ()))))


def _short(name: object) -> str:
    """`W123`, or nothing for what is no work's id."""
    found = _ID.fullmatch(name) if isinstance(name, str) else None
    return found[1].upper() if found else ""
