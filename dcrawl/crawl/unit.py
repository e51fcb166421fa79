"""One unit of work: a request and all that follows from it, gathered here and then applied whole."""

import asyncio
import traceback
from collections import Counter
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from scrapy.exceptions import IgnoreRequest

from dcrawl.audit.summary import WARNING
from dcrawl.crawl.connection import PrivateAddress
from dcrawl.crawl.exchange import Reply
from dcrawl.crawl.halt import NotNow
from dcrawl.crawl.pacing import Slot
from dcrawl.enums import BlockerType, SkipReason
from dcrawl.errors import DcrawlError
from dcrawl.extract.minhash import MinHash
from dcrawl.items import Block, Item, Link
from dcrawl.store.state.frontier import Entry
from dcrawl.store.state.interface import Reservation
from dcrawl.store.state.recrawl_cache import CachedPage
from dcrawl.store.state.versions import Identity, Version


@dataclass(frozen=True)
class Retry:
    wait: float = 0.0


@dataclass(frozen=True)
class Redirect:
    target: Link


Verdict = Block | SkipReason | Retry | Redirect


def verdict_for(error: Exception) -> Retry | SkipReason | Block:
    if isinstance(error, NotNow | DcrawlError):
        return Retry()
    if isinstance(error, PrivateAddress):
        return SkipReason.PRIVATE_ADDRESS
    if isinstance(error, IgnoreRequest):
        return SkipReason.EXCLUDED
    return processing_error(error)


def processing_error(error: BaseException) -> Block:
    return Block(BlockerType.PROCESSING_ERROR, traceback.format_exception_only(error)[-1])


@dataclass(eq=False)
class Unit:
    entry: Entry
    slot: Slot
    flight: int
    opt_outs: list[str]  # those that the site's policy files state for the URL
    reservation: Reservation
    reply: Reply | None = None
    verdict: Verdict | None = None  # None means that the URL was collected
    is_index: bool = False  # It only says what there is to collect.
    screenshot: str | None = None
    finished: bool = False

    links: list[Link] = field(default_factory=list)
    items: Sequence[Item] = ()  # that are still to go through the pipelines
    fingerprints: list[int] = field(default_factory=list)
    memo: CachedPage | None = None  # to keep of the page, if it is collected
    is_unchanged: bool = False
    listing: str | None = None  # the API listing that it is a page of, if absence from that means deletion
    sighted: dict[Identity, Version] = field(default_factory=dict)  # those of its records that were known
    notes: dict[str, Any] = field(default_factory=dict)
    rows: list[tuple[str, bytes]] = field(default_factory=list)  # encoded, each with its table's name
    counts: Counter[str] = field(default_factory=Counter)
    known: dict[Identity, Version | None] = field(default_factory=dict)  # the stored versions, if looked up ahead
    versions: dict[Identity, Version] = field(default_factory=dict)
    sketches: dict[str, MinHash] = field(default_factory=dict)  # of its texts, by content hash
    # By lineage: the doc_id and sketch to put in the dedup index, or None only to take the old version out.
    originals: dict[str, tuple[str, MinHash] | None] = field(default_factory=dict)

    _asking: asyncio.Lock = field(default_factory=asyncio.Lock)
    _held: asyncio.Lock | None = None

    async def hold(self, lock: asyncio.Lock) -> None:
        """Take a lock until the unit is finished."""
        async with self._asking:
            if self._held is None:
                await lock.acquire()
                self._held = lock

    @property
    def headers(self) -> Mapping[str, str]:
        return self.reply.head.headers if self.reply and self.reply.head else {}

    def warn(self, text: str) -> None:
        """Have the run's summary say something, once however many units say it."""
        self.counts[WARNING + text] += 1

    def let_go(self) -> None:
        self.finished = True
        # Scrapy's objects keep the unit in a cycle, which the collector seldom looks for.
        self.items, self.rows, self.sighted, self.known, self.versions, self.sketches = (), [], {}, {}, {}, {}
        self.slot.release()
        if self._held:
            self._held.release()


# Set as a request leaves the scheduler, so that its callback, items and errors all inherit it.
CURRENT: ContextVar[Unit | None] = ContextVar("dcrawl_unit", default=None)


def running_unit() -> Unit | None:
    unit = CURRENT.get()
    return None if unit is None or unit.finished else unit


def current_unit() -> Unit:
    unit = running_unit()
    if unit is None:
        raise RuntimeError("dcrawl can store an item only if a request's callback yielded it")
    return unit
