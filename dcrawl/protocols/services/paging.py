"""Walking a listing page by page, and knowing whether it was walked to its end.

A paginator says where the next page is. `advance` decides whether to go there, and all its state is plain data.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from dcrawl.enums import BlockerType
from dcrawl.items import Block

MOST_EMPTY_PAGES = 40  # in a row, each with a new cursor
MOST_PAGES_WITHOUT_NEWS = 3
_LINK = re.compile(r"""<([^<>]*)>((?:\s*;\s*[\w*-]+\s*=\s*(?:"[^"]*"|[^;,]*))*)""")

Position = bool | int | float | str | list[Any] | dict[str, Any] | None


@dataclass(frozen=True)
class Paging:
    """How a listing is paged, and how far its signs of an end can be trusted."""

    type: str | None = None  # a key of PAGINATORS; None for a listing of one page
    total_is_estimate: bool = False
    ends_on_repeat: bool = False
    most_reachable: int | None = None
    page_size: int = 0  # as asked for, where the request shows it
    most_empty_pages: int = MOST_EMPTY_PAGES
    total_may_move: bool = False

    @property
    def is_counted(self) -> bool:
        """Whether the client counts its way along, so that no reply says where the end is."""
        return self.type in ("page", "offset")


@dataclass(frozen=True)
class Walk:
    """How far a listing has got."""

    position: Position = None  # of the page to ask for: its number, offset, cursor or URL
    pages: int = 0
    received: int = 0
    distinct: int = 0
    total: int | None = None
    largest_page: int = 0
    was_short: bool = False  # the last page had fewer records than an earlier one
    said_more: bool = False
    last_page: str | None = None  # a hash of its keys
    barren: int = 0  # pages in a row that brought nothing new
    watched: Position = None  # an earlier position among those, to which cursors that go round will return
    leeway: int = 0  # how far it may fall short of the total, for having seen that move


@dataclass(frozen=True)
class PageSeen:
    """What one page showed about the rest of its listing."""

    pointer: Position = None  # the cursor or URL that it gave
    has_more: bool | None = None
    total: int | None = None
    count: int = 0
    new: int = 0  # records that this walk had not met
    signature: str = ""


@dataclass(frozen=True)
class End:
    """Where a walk ended, and whether the listing is whole."""

    walk: Walk
    block: Block | None = None  # None if the listing is whole
    ask_again: bool = False  # The same request may yet give the page.


def _pointed_to(position: Position, page: PageSeen) -> Position:
    return page.pointer


PAGINATORS: dict[str, Callable[[Any, PageSeen], Position]] = {
    "page": lambda number, page: number + 1,
    "offset": lambda offset, page: offset + page.count,
    "cursor": _pointed_to,
    "next_url": _pointed_to,
    "link_header": _pointed_to,
    "params": _pointed_to,
}


def next_link(header: str) -> str | None:
    for target, parameters in _LINK.findall(header):
        relation = re.search(r""";\s*rel\s*=\s*(?:"([^"]*)"|([^;\s]*))""", parameters, re.IGNORECASE)
        if relation and "next" in (relation[1] or relation[2] or "").lower().split():
            return str(target).strip()
    return None


def advance(paging: Paging, before: Walk, page: PageSeen) -> Walk | End:
    """The walk after a page: at its next position, or ended."""
    # A page that is empty by mistake often says that the total is 0.
    believable = page.total is not None and (page.count or before.total is None)
    total = page.total if believable else before.total
    if paging.is_counted and total is not None:  # If records were removed, later ones have moved to pages already read.
        total = max(total, before.total or 0)
    is_excused = paging.total_may_move and not paging.is_counted
    walk = replace(
        before,
        position=PAGINATORS[paging.type](before.position, page) if paging.type else None,
        pages=before.pages + 1,
        received=before.received + page.count,
        distinct=before.distinct + page.new,
        total=total,
        leeway=before.leeway + (abs(total - before.total) if is_excused and total and before.total else 0),
        largest_page=max(before.largest_page, page.count),
        was_short=page.count < (before.largest_page or paging.page_size),
        said_more=bool(page.has_more),
        last_page=page.signature,
        barren=0 if page.new else before.barren + 1,
        watched=None if page.new else before.position if before.barren.bit_count() < 2 else before.watched,
    )
    promised = None if paging.total_is_estimate else walk.total
    is_short = promised is not None and walk.distinct < promised - walk.leeway
    is_reached = promised is not None and not is_short and not page.has_more
    # An empty page that was promised is an end only if it says so, and any estimate nearly agrees.
    is_far_short = walk.total is not None and walk.total - walk.distinct > walk.largest_page > 0
    was_promised = before.said_more and page.pointer is None and (page.has_more is None or is_far_short)
    if not page.count and (is_short or was_promised):
        return End(walk, _short(walk, "a page came back empty"), ask_again=True)
    if paging.most_reachable and paging.most_reachable <= walk.received < (walk.total or 0):
        return End(walk, _short(walk, f"the service gives at most {paging.most_reachable:,} records for a query"))
    if page.has_more is False or walk.position is None:
        if page.has_more:
            return End(walk, Block(BlockerType.TRUNCATED, "the reply says that there is more, but not where"))
        return End(walk, _short(walk, "the listing ended") if is_short else None)
    if is_reached and (paging.is_counted or not page.new):
        return End(walk)
    if page.new:
        return walk
    return _without_news(paging, before, walk, page, expects_more=is_short or bool(page.has_more))


def _without_news(paging: Paging, before: Walk, walk: Walk, page: PageSeen, *, expects_more: bool) -> Walk | End:
    stands_still = walk.position == before.position
    may_go_on = not stands_still and walk.position != walk.watched and walk.barren < paging.most_empty_pages
    if not page.count:
        if not expects_more and (paging.is_counted or stands_still):
            return End(walk)
        if not may_go_on:
            return End(
                walk, _stalled(walk, "its pages are empty, yet it says that there is more"), ask_again=stands_still
            )
        return walk
    if paging.type == "params" and may_go_on:  # MediaWiki gives the same pages until it has given all about them.
        return walk
    repeats = page.signature == before.last_page
    # Some servers answer a page past the end with the last one again. If that was short, it was the end.
    if not expects_more and (paging.ends_on_repeat or (repeats and before.was_short)):
        return End(walk)
    if repeats or walk.barren >= MOST_PAGES_WITHOUT_NEWS:
        hint = "; does the service know the paging parameter?" if walk.pages == 2 else ""
        return End(walk, _stalled(walk, f"it gives the same records again{hint}"))
    return walk


def _short(walk: Walk, cause: str) -> Block:
    promised = f" of the {walk.total:,} promised" if walk.total is not None else ""
    repeats = f" ({walk.received - walk.distinct:,} more repeated a key)" if walk.received > walk.distinct else ""
    return Block(BlockerType.TRUNCATED, f"{walk.distinct:,}{promised} records came{repeats}, and then {cause}")


def _stalled(walk: Walk, sign: str) -> Block:
    promised = f" of {walk.total:,}" if walk.total is not None else ""
    return Block(
        BlockerType.STALLED, f"the listing stopped advancing after {walk.distinct:,}{promised} records: {sign}"
    )


def is_past_the_end(paging: Paging, walk: Walk, status: int) -> bool:
    """Whether a refusal only says that there is no such page, as some servers do in place of an empty one."""
    is_short = not paging.total_is_estimate and walk.total is not None and walk.distinct < walk.total
    if not paging.is_counted or not walk.pages or is_short or walk.said_more:
        return False
    return status == 404 or (status in (400, 416, 422) and walk.was_short)
