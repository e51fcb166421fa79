"""What the spiders that page through a service share.

Each input's listing is a chain of requests. A request's entry holds a bookmark, which is all that is needed to make
that request and to go on after it, so paging is checkpointed with everything else.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from dcrawl.crawl.budget import PAGES_IN_RUN, RECORDS_READ, pages_in_run
from dcrawl.crawl.spider import JobSpider
from dcrawl.crawl.unit import Unit
from dcrawl.enums import BlockerType, SkipReason
from dcrawl.extract.cleaning import text_hash
from dcrawl.extract.records import ReadRecord
from dcrawl.items import FREE, Block, Link, Role
from dcrawl.job.each import Input
from dcrawl.job.sources.base import ServiceSource
from dcrawl.protocols.paging import End, PageSeen, Paging, Position, Walk, advance
from dcrawl.protocols.scope import link_to
from dcrawl.protocols.statuses import RETRYABLE
from dcrawl.store.state.fingerprints import fingerprint_of
from dcrawl.store.state.frontier import Entry

SEE_OTHER = "see_other"  # in an entry's data: a 303 led to it, so it is asked for with GET


@dataclass(frozen=True)
class Bookmark:
    listing: str  # names the chain
    label: str | None
    step: int = 0
    lap: int = 0  # counts the times that the walk began afresh
    walk: Walk = field(default_factory=Walk)
    taken: int = 0  # records of this page that an earlier run took before it met `max_records`
    own: dict[str, Any] = field(default_factory=dict)  # what the kind of source adds

    @classmethod
    def of(cls, entry: Entry) -> "Bookmark":
        stored = entry.data["bookmark"]
        return cls(**stored | {"walk": Walk(**stored["walk"])})

    def having(self, **own: Any) -> "Bookmark":
        return replace(self, own=self.own | own)

    def afresh(self, position: Position = None) -> "Bookmark":
        return replace(self, lap=self.lap + 1, walk=Walk(position), taken=0)


class ListingSpider(JobSpider):
    reads_refusals = True  # A service's own error often comes with a 4xx or 5xx status.
    paging: Paging

    def prepare(self) -> None:
        source = self.crawl.source
        assert isinstance(source, ServiceSource)
        self.request_hash = source.request_hash
        self._prefix = f"listing {self.request_hash} "
        self._labels = (
            {given.label for given in self.crawl.inputs}
            if source.each and (source.each.values or source.each.file)
            else None
        )
        self._max_records = None if self.crawl.run.recording else source.max_records

    def address(self, bookmark: Bookmark) -> str:
        """The URL of the request that a bookmark stands for."""
        raise NotImplementedError

    def unstarted(self) -> Iterator[Input]:
        """The inputs that have no listing under way. Starting one that this pass has finished changes nothing."""
        inputs = self.crawl.inputs
        under_way = self.crawl.frontier.pending_inputs(self._prefix)
        return (given for given in inputs if given.label not in under_way)

    def first_link(self, given: Input, position: Position, own: dict[str, Any]) -> Link:
        name = f"{self._prefix}{self.crawl.turn.pass_number} {text_hash(given.label or '')[:24]}"
        return self._link(Bookmark(name, given.label, walk=Walk(position), own=own), Role.LISTED, {})

    def next_link(self, entry: Entry, bookmark: Bookmark, *, pages: int = 1, free: bool = False) -> Link:
        """The chain's next request, after `entry`, which counts for so many `pages`."""
        run_id = self.crawl.turn.run
        data = {PAGES_IN_RUN: (run_id, pages_in_run(entry, run_id) + pages), FREE: free}
        return self._link(replace(bookmark, step=bookmark.step + 1), Role.CONTINUATION, data)

    def watermark_name(self, label: str | None) -> str:
        return f"watermark {self.request_hash} {label or ''}"

    def hop(self, entry: Entry, location: str, status: int) -> Link:
        data = {SEE_OTHER: True} if status == 303 else {}
        return link_to(location, entry.url, f"{entry.key}>", entry.role)._replace(data=data)

    def refusal(self, entry: Entry) -> SkipReason | None:
        is_wanted = entry.input is None or self._labels is None or entry.input in self._labels
        return None if self.request_hash in entry.key and is_wanted else SkipReason.EXCLUDED

    def refuse(self, unit: Unit, block: Block, *, ask_again: bool = False) -> bool:
        """Give a unit its block. Returns whether it is to be tried again instead."""
        unit.verdict = block
        return (ask_again or block.type in RETRYABLE) and self.crawl.retry(unit)

    def explained(self, unit: Unit, stated: Block | None) -> Block:
        """A refusal by status, with what the service said about it."""
        assert isinstance(unit.verdict, Block) and unit.reply and unit.reply.head
        kind, head = unit.verdict.type, unit.reply.head
        if kind is BlockerType.FORBIDDEN and head.status != 403:
            kind = BlockerType.API_ERROR
        return Block(kind, f"{head.summary}; {stated.evidence}" if stated else unit.verdict.evidence)

    def turn_page(
        self, unit: Unit, records: list[ReadRecord], page: PageSeen
    ) -> tuple[list[ReadRecord], Bookmark, bool]:
        """Account for a page. Returns the records to keep, the bookmark after them, and whether the walk goes on.

        A walk that does not go on is whole unless the unit has been given a verdict.
        """
        bookmark = Bookmark.of(unit.entry)
        lap = f"{bookmark.listing} {bookmark.lap}"
        names, repeats = [record.key or record.data_json for record in records], Counter[str]()
        for number, record in enumerate(records):
            if record.key is None:  # With no key, equal rows on one page are still two rows of the listing.
                repeats[names[number]] += 1
                names[number] += str(repeats[names[number]])
        marks = [fingerprint_of(lap, name) for name in names]
        seen = self.crawl.memory.seen(marks) if bookmark.walk.pages or bookmark.taken else {}
        signature = text_hash(str(marks))[:16]
        page = replace(page, count=len(marks), new=len({*marks} - seen.keys()) + bookmark.taken, signature=signature)
        result = advance(self.paging, bookmark.walk, page)
        if (
            isinstance(result, End)
            and result.block
            and result.ask_again
            and self.refuse(unit, result.block, ask_again=True)
        ):
            return [], bookmark, False
        if bookmark.taken:
            unseen = [(record, mark) for record, mark in zip(records, marks, strict=True) if mark not in seen]
            records, marks = [record for record, _ in unseen], [mark for _, mark in unseen]
        # A cursor that stays the same has moved on at the server, so its page cannot be asked for again.
        can_return = page.pointer is None or page.pointer != bookmark.walk.position
        if can_return and (room := self._room_for_records(unit)) is not None and len(records) > room:
            self._count(unit, marks[:room])
            unit.verdict = None
            return records[:room], replace(bookmark, taken=bookmark.taken + len({*marks[:room]} - seen.keys())), True
        self._count(unit, marks)
        if isinstance(result, End):
            unit.verdict = result.block
        return (
            records,
            replace(bookmark, walk=result.walk if isinstance(result, End) else result, taken=0),
            isinstance(result, Walk),
        )

    def _room_for_records(self, unit: Unit) -> int | None:
        if self._max_records is None:
            return None
        crawl = self.crawl
        crawl.run.store.catch_up()
        crawl.reserve_records(unit)
        unapplied = sum(each.counts[RECORDS_READ] for each in crawl.units.values())
        return max(self._max_records - crawl.run.store.tally.current(crawl.source.name, RECORDS_READ) - unapplied, 0)

    def _count(self, unit: Unit, marks: list[int]) -> None:
        if self._max_records is not None:
            unit.counts[RECORDS_READ] += len(marks)
        if self.paging.type or self._max_records is not None:
            unit.fingerprints += marks

    def _link(self, bookmark: Bookmark, role: Role, data: dict[str, Any]) -> Link:
        link = link_to(self.address(bookmark), None, f"{bookmark.listing} {bookmark.step}", role)
        return link._replace(data={"bookmark": asdict(bookmark), **data}, input=bookmark.label)
