"""What the spiders that page through a service share.

Each input's listing is a chain of requests. A request's entry holds a bookmark, which is all that is needed to make
that request and to go on after it, so paging is checkpointed with everything else.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Generic, Self, TypeVar
from urllib.parse import unquote

from dcrawl.crawl.run.results import Result, Retry
from dcrawl.crawl.scheduling.budget import RECORDS_READ, pages_in_run
from dcrawl.crawl.spiders.base import JobSpider
from dcrawl.crawl.spiders.context import Fetched
from dcrawl.enums import BlockerType, SkipReason, UrlOutcome
from dcrawl.extract.cleaning import text_hash
from dcrawl.extract.datasets.records import ReadRecord
from dcrawl.items import NO_DATA, Block, DataKey, EntryData, Link, Role
from dcrawl.job.each import Input
from dcrawl.masking import Secrets
from dcrawl.protocols.nested import map_text
from dcrawl.protocols.scope import link_to
from dcrawl.protocols.services.paging import End, PageSeen, Paging, Position, Walk, advance
from dcrawl.protocols.statuses import RETRYABLE
from dcrawl.spooling.lists import SpooledList
from dcrawl.store.state.fingerprints import fingerprint_of
from dcrawl.store.state.frontier import Entry
from dcrawl.store.state.source_state import WATERMARK

SEE_OTHER = DataKey("see_other", bool)  # A 303 led to the entry, so it is asked for with GET.
_BY_URL = ("next_url", "link_header")
_Own = TypeVar("_Own")


@dataclass(frozen=True)
class Bookmark(Generic[_Own]):
    """A place in one input's listing."""

    listing: str  # names the chain
    label: str | None
    own: _Own  # what the kind of source adds
    step: int = 0
    lap: int = 0  # counts the times that the walk began afresh
    walk: Walk = field(default_factory=Walk)
    taken: int = 0  # records of this page that an earlier run took before it met `max_records`

    def having(self, own: _Own) -> Self:
        return replace(self, own=own)

    def afresh(self, position: Position = None) -> Self:
        return replace(self, lap=self.lap + 1, walk=Walk(position), taken=0)


@dataclass(frozen=True)
class PageRead(Generic[_Own]):
    """What one page means for its listing."""

    result: Result  # with the verdict, and what is to be counted
    records: Sequence[ReadRecord]  # to keep
    bookmark: Bookmark[_Own]  # after them
    goes_on: bool

    @property
    def is_sound(self) -> bool:
        """A walk that does not go on is whole if this is so."""
        return isinstance(self.result.verdict, UrlOutcome)


class ListingSpider(JobSpider, Generic[_Own]):
    """A subclass says how a bookmark becomes a request, and reads the replies."""

    reads_refusals = True  # A service's own error often comes with a 4xx or 5xx status.
    bookmark_key: DataKey[Bookmark[_Own]]
    paging: Paging

    def prepare(self) -> None:
        context = self.context
        self._prefix = f"listing {self.source.request_hash} "
        self._max_records = next(
            (most for counted, most in context.this_pass.limits.values() if counted == "record"), None
        )

    def address(self, bookmark: Bookmark[_Own]) -> str:
        """The URL of the request that a bookmark stands for."""
        raise NotImplementedError

    def bookmark_of(self, entry: Entry) -> Bookmark[_Own]:
        return entry.data[self.bookmark_key]

    def unstarted(self) -> Iterator[Input]:
        """The inputs that have no listing under way. Starting one that this pass has finished changes nothing."""
        inputs, under_way = self.context.inputs(), self.under_way()
        return (given for given in inputs if given.label not in under_way)

    def under_way(self) -> set[str | None]:
        return self.context.history.pending_inputs(self._prefix)

    def first_link(self, given: Input, position: Position, own: _Own, chain: str | None = None) -> Link:
        name = chain or f"{self._prefix}{self.context.this_pass.number} {text_hash(given.label or '')[:24]}"
        return self._link(Bookmark(name, given.label, own, walk=Walk(position)), Role.LISTED, NO_DATA)

    def next_link(self, entry: Entry, bookmark: Bookmark[_Own], *, pages: int = 1, free: bool = False) -> Link:
        """The chain's next request, after `entry`, which counts for so many `pages`."""
        run_id = self.context.this_pass.run_id
        data = EntryData(is_free=free, pages_in_run=(run_id, pages_in_run(entry, run_id) + pages))
        return self._link(replace(bookmark, step=bookmark.step + 1), Role.CONTINUATION, data)

    def watermark_name(self, label: str | None) -> str:
        return f"{WATERMARK}{self.source.request_hash} {label or ''}"

    def hop(self, entry: Entry, location: str, status: int) -> Link:
        link = super().hop(entry, location, status)
        return link._replace(data=NO_DATA.having(SEE_OTHER, True)) if status == 303 else link

    def refusal(self, entry: Entry) -> SkipReason | None:
        is_wanted = self.source.request_hash in entry.key and not self.has_lost_its_input(entry)
        return None if is_wanted else SkipReason.EXCLUDED

    def refused(self, fetched: Fetched, block: Block) -> Result:
        """The block, or another attempt if that may help."""
        return Result(self.context.retry_or(block, fetched.entry) if block.type in RETRYABLE else block)

    def explained(self, fetched: Fetched, stated: Block | None) -> Block:
        """A refusal by status, with what the service said about it."""
        block, head = fetched.block, fetched.reply.head
        assert block and head
        kind = BlockerType.API_ERROR if block.type is BlockerType.FORBIDDEN and head.status != 403 else block.type
        return Block(kind, f"{head.summary}; {stated.evidence}" if stated else block.evidence)

    async def read_page(self, fetched: Fetched, records: Sequence[ReadRecord], page: PageSeen) -> PageRead[_Own]:
        """Account for a page: what of it is new, how much of it `max_records` allows, and where the walk goes next."""
        bookmark = self.bookmark_of(fetched.entry)
        marks = _fingerprints(f"{bookmark.listing} {bookmark.lap}", records)
        seen = self.context.history.seen(marks) if bookmark.walk.pages or bookmark.taken else {}
        pointer = _masked(page.pointer, fetched.reply.secrets, is_url=self.paging.type in _BY_URL)
        if isinstance(pointer, Block):
            return PageRead(self._counted(marks, pointer), records, bookmark, goes_on=False)
        new, signature = len({*marks} - seen.keys()) + bookmark.taken, text_hash(str(marks))[:16]
        step = advance(
            self.paging, bookmark.walk, replace(page, pointer=pointer, count=len(marks), new=new, signature=signature)
        )
        walk, block = (step.walk, step.block) if isinstance(step, End) else (step, None)
        if block and isinstance(step, End) and step.ask_again:
            verdict = self.context.retry_or(block, fetched.entry)
            if isinstance(verdict, Retry):
                return PageRead(Result(verdict), [], bookmark, goes_on=False)
        if bookmark.taken:
            records = SpooledList(record for record, mark in zip(records, marks, strict=True) if mark not in seen)
            marks = [mark for mark in marks if mark not in seen]
        # A cursor that stays the same has moved on at the server, so its page cannot be asked for again.
        can_return = pointer is None or pointer != bookmark.walk.position
        if can_return and (room := await self._room_for_records()) is not None and len(records) > room:
            taken = bookmark.taken + len({*marks[:room]} - seen.keys())
            return PageRead(self._counted(marks[:room], None), records[:room], replace(bookmark, taken=taken), True)
        return PageRead(self._counted(marks, block), records, replace(bookmark, walk=walk, taken=0), walk is step)

    async def _room_for_records(self) -> int | None:
        if self._max_records is None:
            return None
        await self.context.lock_records()
        return max(self._max_records - self.context.history.count_in_run(RECORDS_READ), 0)

    def _counted(self, marks: list[int], block: Block | None) -> Result:
        result = Result(block or UrlOutcome.FETCHED)
        if self._max_records is not None:
            result.counts[RECORDS_READ] = len(marks)
        if self.paging.type or self._max_records is not None:
            result.fingerprints = marks
        return result

    def _link(self, bookmark: Bookmark[_Own], role: Role, data: EntryData) -> Link:
        link = link_to(self.address(bookmark), None, f"{bookmark.listing} {bookmark.step}", role)
        return link._replace(data=data.having(self.bookmark_key, bookmark), input=bookmark.label)


def _fingerprints(lap: str, records: Iterable[ReadRecord]) -> list[int]:
    marks, repeats = [], Counter[int]()
    for record in records:
        name = record.key or record.data_json
        if record.key is None:  # With no key, equal rows on one page are still two rows of the listing.
            repeats[alike := fingerprint_of(lap, name)] += 1
            name += str(repeats[alike])
        marks.append(fingerprint_of(lap, name))
    return marks


def _masked(pointer: Position, secrets: Secrets, *, is_url: bool) -> Position | Block:
    """A cursor or URL is kept in the state, so it has tokens until it is sent back. A number would not be one then."""
    masked: Position = map_text(lambda text: secrets.mask_exactly(text, unquote if is_url else str), pointer)
    if is_url or map_text(secrets.reveal, masked) == map_text(secrets.reveal, pointer):
        return masked
    return Block(BlockerType.MALFORMED, "the next cursor has a secret in a spelling that could not be sent back")
