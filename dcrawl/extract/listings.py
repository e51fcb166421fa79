"""One reply of an API, a repository or a feed, read for its records and for where the listing goes next."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dcrawl.enums import BlockerType
from dcrawl.extract.block_pages import block_page_in
from dcrawl.extract.children import Children, ChildRules, read_children
from dcrawl.extract.cleaning import clean_line
from dcrawl.extract.dates import read_date
from dcrawl.extract.records import PathRule, ReadRecord, as_text, read_records
from dcrawl.items import Block
from dcrawl.protocols.path_queries import BadPath, find_one, is_element
from dcrawl.protocols.services import feeds, guessing, oai
from dcrawl.protocols.services.paging import Position, next_link
from dcrawl.protocols.services.replies import NotAsPromised, describe, excerpt, find_records, parse_reply


@dataclass(frozen=True)
class ListingRules:
    """Paths into an API's reply."""

    records: str = "@"
    key: str | None = None
    fields: tuple[PathRule, ...] = ()
    volatile: frozenset[str] = frozenset()
    children: tuple[ChildRules, ...] = ()
    total: str | None = None
    error: str | None = None
    throttled: str | None = None
    final: str | None = None
    pointer: str | None = None
    has_more: str | None = None
    newest: str | None = None  # in each record: what `incremental` follows
    is_paged: bool = False
    is_lookup: bool = False  # Each input asks for one thing, so null means that it is not there.


@dataclass
class Listing:
    """One reply of an API: its records, and what it says about the rest of the listing."""

    records: list[ReadRecord] = field(default_factory=list)
    children: dict[str, Children] = field(default_factory=dict)  # by their parent's key
    problem: Block | None = None
    is_final: bool = False  # No wait cures the problem.
    found_nothing: bool = False  # The problem is only that the `records` path matched nothing.
    total: int | None = None
    pointer: Position = None
    other_pointer: str | None = None  # where the next page seems to be, if nothing is at the job's path
    has_more: bool | None = None
    stamps: list[Any] = field(default_factory=list)  # each record's value at `newest`
    shape: list[str] = field(default_factory=list)  # the kind of its root, and in XML the names below that
    warning: str | None = None


def read_listing(body: bytes, url: str, status: int, headers: Mapping[str, str], rules: ListingRules) -> Listing:
    if status == 204:
        return Listing()
    try:
        parsed = parse_reply(body, headers.get("content-type", ""))
        if problem := _stated_error(parsed.document, rules):
            return Listing(problem=problem, is_final=bool(rules.final and find_one(rules.final, parsed.document)))
        if status >= 300:
            return Listing()
        listing = _read_document(parsed.document, url, headers, rules)
    except NotAsPromised as refusal:
        return Listing(problem=None if status >= 300 else block_page_in(body, url) or refusal.block)
    except BadPath as error:
        evidence = f"a path of the job does not fit the reply ({error}), which is {describe(parsed.document)}"
        return Listing(problem=None if status >= 300 else Block(BlockerType.MALFORMED, evidence))
    for record in listing.records:
        record.was_repaired = parsed.repaired
    return listing


def _stated_error(document: Any, rules: ListingRules) -> Block | None:
    for path, kind in ((rules.throttled, BlockerType.RATE_LIMITED), (rules.error, BlockerType.API_ERROR)):
        if path and (found := find_one(path, document)):
            return Block(kind, f"the service says: {describe(document) if found is True else excerpt(as_text(found))}")
    return None


def _read_document(document: Any, url: str, headers: Mapping[str, str], rules: ListingRules) -> Listing:
    if document is None:
        return Listing(problem=Block(BlockerType.NOT_FOUND, "the reply is null"))
    found = find_records(rules.records, document)
    listing = Listing(list(read_records(found or (), rules.key, rules.fields, rules.volatile, url)))
    if rules.children:
        listing.children = read_children(found or (), listing.records, rules.children, url)
    if rules.is_lookup and not found and not is_element(document) and find_one(rules.records, document) is None:
        return Listing(
            problem=Block(
                BlockerType.NOT_FOUND if found == [] else BlockerType.MALFORMED,
                f"`records` ({rules.records}) finds nothing in {describe(document)}",
            )
        )
    listing.shape = (
        sorted({str(each.tag) for each in (document, *document)}) if is_element(document) else [type(document).__name__]
    )
    if rules.total and re.fullmatch(r"[0-9]{1,18}", total := as_text(find_one(rules.total, document))):
        listing.total = int(total)
    elif rules.total and found:
        listing.warning = f"`total` ({rules.total}) finds no count, so a listing that is cut short may go unnoticed"
    if rules.has_more and (more := find_one(rules.has_more, document)) is not None:
        listing.has_more = as_text(more).lower() not in ("false", "0", "")
    pointer = find_one(rules.pointer, document) if rules.pointer else next_link(headers.get("link", ""))
    if pointer not in (None, "", [], {}) and pointer is not False:
        listing.pointer = pointer if type(pointer) in (int, list, dict) else as_text(pointer)
    if rules.newest:
        listing.stamps = [find_one(rules.newest, each) for each in found or ()]
    if found is None:
        listing.found_nothing = True
        listing.problem = Block(
            BlockerType.MALFORMED, f"`records` ({rules.records}) finds nothing in {describe(document)}"
        )
    elif not rules.is_paged:
        listing.warning = _overlooked(document, url, headers, rules, len(found)) or listing.warning
    elif rules.pointer and found and not is_element(document) and find_records(rules.pointer, document) is None:
        listing.other_pointer = (guessing.guess_paging(document, {}, url, len(found)) or {}).get("path")
    return listing


def _overlooked(document: Any, url: str, headers: Mapping[str, str], rules: ListingRules, count: int) -> str | None:
    """What the reply shows that the job has missed."""
    if rules.records == "@" and isinstance(document, dict):
        listed = guessing.guess_records(document)
        if listed and guessing.is_list_name(listed[0]) and not (rules.key and find_one(rules.key, document)):
            return f"each reply is stored as one record, but it holds a list; set `records: {listed[0]}`"
        return None
    paging = guessing.guess_paging(document, headers, url, count) if count else None
    return _unfollowed(paging) if paging else None


def _unfollowed(paging: dict[str, Any]) -> str:
    setting = ", ".join(f"{name}: {value}" for name, value in paging.items())
    return f"the reply has a next page, which is not fetched without `paginate`; try `paginate: {{{setting}}}`"


@dataclass
class Harvest:
    """An OAI-PMH reply."""

    records: list[ReadRecord] = field(default_factory=list)
    problem: Block | None = None  # It is no OAI-PMH reply, or not a whole one.
    errors: dict[str, str] = field(default_factory=dict)
    response_date: str | None = None
    token: str | None = None
    size: int | None = None
    takes_seconds: bool = False


def read_harvest(body: bytes, url: str, verb: str, rules: tuple[PathRule, ...]) -> Harvest:
    try:
        reply = oai.read_oai(body)
    except NotAsPromised as refusal:
        return Harvest(problem=block_page_in(body, url) or refusal.block)
    harvest = Harvest([], None, reply.errors, reply.response_date, reply.token, reply.size, reply.takes_seconds)
    if not reply.errors and (reply.answer is None or not str(reply.answer.tag).endswith(verb)):
        harvest.problem = Block(
            BlockerType.MALFORMED, f"the reply has neither {verb} nor an error: {excerpt(body[-600:])}"
        )
    records = read_records((found.element for found in reply.records), None, rules, base=url)
    for found, record in zip(reply.records, records, strict=True):
        record.key, record.is_deleted, record.was_repaired = (
            found.identifier or None,
            found.is_deleted,
            found.was_repaired,
        )
        harvest.records.append(record)
    return harvest


class ReadEntry(NamedTuple):
    """A feed's entry as a record, with what is needed to choose its key."""

    record: ReadRecord  # Its key is its link.
    link: str | None
    long_key: str | None  # which tells it from other entries with that link
    shares_link: bool


def read_entries(body: bytes, url: str, content_type: str, shared: None = None) -> tuple[list[ReadEntry], Block | None]:
    entries, problem = feeds.read_feed(body, url, content_type)
    read = []
    for (key, long_key, shares_link), entry in zip(feeds.entry_keys(entries), entries, strict=True):
        moment = read_date(entry.published or "")
        title, link, summary = map(clean_line, (entry.title, entry.link, entry.summary))
        published = moment and moment.time
        values = {"title": title, "link": link, "summary": summary, "published": published}
        record = ReadRecord.of(
            clean_line(key), entry.data, values, ["published"] if entry.published and not published else []
        )
        record.essence = json.dumps([title, key, summary, entry.content, entry.published])
        record.was_repaired = entry.was_repaired
        read.append(ReadEntry(record, link, clean_line(long_key), shares_link))
    return read, problem and (block_page_in(body, url) or problem)
