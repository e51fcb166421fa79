"""One reply of an API, a repository or a feed, read for its records and for where the listing goes next."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dcrawl.enums import BlockerType
from dcrawl.extract.cleaning import clean_line
from dcrawl.extract.datasets.children import ChildRules, read_children
from dcrawl.extract.datasets.records import PathRule, ReadRecord, as_text, read_records
from dcrawl.extract.dates import read_date
from dcrawl.items import Block
from dcrawl.protocols import xml
from dcrawl.protocols.path_queries import BadPath, find, find_one, is_element, plain
from dcrawl.protocols.services import feeds, guessing, oai
from dcrawl.protocols.services.notices import without_notices
from dcrawl.protocols.services.paging import Position, next_link
from dcrawl.protocols.services.replies import NotAsPromised, Parsed, describe, excerpt, find_records, parse_reply
from dcrawl.spooling.body import Body
from dcrawl.spooling.lists import SpooledList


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
    opt_out: str | None = None  # in each record
    paging: str | None = None  # the paginator's type
    pointer: str | None = None
    pointer_header: str | None = None
    has_more: str | None = None
    newest: str | None = None  # in each record: what `incremental` follows
    is_paged: bool = False
    is_lookup: bool = False  # Each input asks for one thing, so null means that it is not there.


@dataclass
class Listing:
    """One reply of an API: its records, and what it says about the rest of the listing."""

    records: Sequence[ReadRecord] = ()
    problem: Block | None = None
    is_final: bool = False  # No wait cures the problem.
    found_nothing: bool = False  # The problem is only that the `records` path matched nothing.
    total: int | None = None
    pointer: Position = None
    unfollowed: str | None = None  # a warning that it seems to have a next page, where the job's paging finds none
    has_more: bool | None = None
    stamps: list[Any] = field(default_factory=list)  # each record's value at `newest`
    shape: list[str] = field(default_factory=list)  # the kind of its root, and in XML the names below that
    warning: str | None = None


def read_listing(body: Body, url: str, status: int, headers: Mapping[str, str], rules: ListingRules) -> Listing:
    if status == 204:
        return Listing()
    try:
        parsed = parse_reply(bytes(body), headers.get("content-type", ""))
        if problem := _stated_error(parsed.document, rules):
            return Listing(problem=problem, is_final=bool(rules.final and find_one(rules.final, parsed.document)))
        if status >= 300:
            return Listing()
        if parsed.columns is not None and (wrong := _wrong_header(parsed.columns, rules)):
            return wrong
        return _read_document(parsed, url, headers, rules)
    except NotAsPromised as refusal:
        return Listing(problem=None if status >= 300 else _block_page_in(body, url) or refusal.block)
    except BadPath as error:
        evidence = f"a path of the job does not fit the reply ({error}), which is {describe(parsed.document)}"
        return Listing(problem=None if status >= 300 else Block(BlockerType.MALFORMED, evidence))


def _block_page_in(body: Body, url: str) -> Block | None:
    from dcrawl.extract.block_pages import block_page_in  # It takes longer to load than most replies do to read.

    return block_page_in(bytes(body), url)


def _wrong_header(columns: list[str], rules: ListingRules) -> Listing | None:
    """Any line of text, such as an error's, passes for the header of a table that has no rows."""
    if not columns:
        return Listing(problem=Block(BlockerType.MALFORMED, "the reply is empty"), found_nothing=True, shape=["list"])
    if rules.key and find_one(rules.key, dict.fromkeys(columns, "1")) is None:
        evidence = f"`key` ({rules.key}) is not among the columns of the CSV: {excerpt(', '.join(columns))}"
        return Listing(problem=Block(BlockerType.MALFORMED, evidence))
    return None


def _stated_error(document: Any, rules: ListingRules) -> Block | None:
    for path, kind in ((rules.throttled, BlockerType.RATE_LIMITED), (rules.error, BlockerType.API_ERROR)):
        if path and (found := find_one(path, document)):
            return Block(kind, f"the service says: {describe(document) if found is True else excerpt(as_text(found))}")
    return None


def _read_document(parsed: Parsed, url: str, headers: Mapping[str, str], rules: ListingRules) -> Listing:
    if (document := parsed.document) is None:
        return Listing(problem=Block(BlockerType.NOT_FOUND, "the reply is null"))
    if rules.key and rules.paging == "params" and (in_parts := guessing.split_records(document, rules.records)):
        return Listing(problem=Block(BlockerType.API_ERROR, in_parts))
    found = find_records(rules.records, document)
    listing = Listing(SpooledList(_records(found or (), url, rules, was_repaired=parsed.repaired)))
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
    pointer = _pointer(document, headers, rules)
    if rules.paging == "params" and pointer and not isinstance(pointer, dict):
        evidence = f"`paginate.path` ({rules.pointer}) is no object of parameters, but {excerpt(as_text(pointer))}"
        return Listing(problem=Block(BlockerType.MALFORMED, evidence))
    if pointer not in (None, "", [], {}) and pointer is not False:
        listing.pointer = pointer if type(pointer) in (int, list, dict) else as_text(pointer)
    if rules.newest:
        listing.stamps = [find_one(rules.newest, each) for each in found or ()]
    # MediaWiki leaves the list out of a page that has none of it.
    if found is None and not (rules.paging == "params" and listing.pointer):
        listing.found_nothing = True
        listing.problem = Block(
            BlockerType.MALFORMED, f"`records` ({rules.records}) finds nothing in {describe(document)}"
        )
    elif not rules.is_paged:
        listing.warning = _overlooked(document, url, headers, rules, len(listing.records)) or listing.warning
    if rules.paging not in (None, "page", "offset") and listing.pointer is None and listing.has_more is None:
        _doubt_the_end(listing, document, url, headers, rules)
    return listing


def _records(found: Sequence[Any], url: str, rules: ListingRules, *, was_repaired: bool) -> Iterator[ReadRecord]:
    for each, record in zip(found, read_records(found, rules.key, rules.fields, rules.volatile, url), strict=True):
        record.was_repaired = was_repaired
        if rules.opt_out:
            record.opt_outs = _opt_outs(find(rules.opt_out, each))
        if rules.children:
            record.children = read_children(each, rules.children, url)
        yield record


def _opt_outs(found: Any) -> list[str]:
    stated = filter(None, map(plain, found if isinstance(found, list) else [found]))
    return [(isinstance(each, str) and clean_line(each, 100)) or "opt-out" for each in stated]


def _pointer(document: Any, headers: Mapping[str, str], rules: ListingRules) -> Any:
    if rules.pointer_header:
        stated = headers.get(rules.pointer_header.lower(), "").strip()
        return None if stated.lower() in ("null", "none") else stated
    if not rules.pointer:
        return next_link(headers.get("link", ""))
    if rules.paging == "params" and is_element(document) and (found := find_records(rules.pointer, document)):
        data = xml.as_data(found[0]) if is_element(found[0]) else found[0]
        return {name.removeprefix("@"): value for name, value in data.items()} if isinstance(data, dict) else data
    return find_one(rules.pointer, document)


def _doubt_the_end(listing: Listing, document: Any, url: str, headers: Mapping[str, str], rules: ListingRules) -> None:
    """The job's paging finds no next page. If the reply plainly has one, the listing is cut short."""
    is_plain = guessing.plainly_has_more(document)
    says_end = rules.pointer and (is_element(document) or find_records(rules.pointer, document) is not None)
    if not is_plain and (says_end or not listing.records):
        return
    paging = guessing.guess_paging(document, headers, url, len(listing.records)) or {}
    if paging.get("type") in (None, "page", "offset") and rules.pointer:
        paging = guessing.guess_beside(rules.pointer, document) or paging
    if is_plain:
        listing.has_more = True
    if is_plain or paging.get("type") not in (None, "page", "offset"):
        place = paging.get("path") or paging.get("header") or "Link" * (paging.get("type") == "link_header")
        sign = f"seems to have its next page at {place}" if place else "says that there is more"
        listing.unfollowed = f"`paginate` finds no next page, but the reply {sign}" + _advice(paging)


def _overlooked(document: Any, url: str, headers: Mapping[str, str], rules: ListingRules, count: int) -> str | None:
    """What the reply shows that the job has missed."""
    if rules.records == "@" and isinstance(document, dict):
        listed, has_key = guessing.guess_records(document), rules.key and find_one(rules.key, document)
        if listed and listed[1] and not has_key and guessing.is_list_name(listed[0]):
            return f"each reply is stored as one record, but it holds a list; set `records: {listed[0]}`"
        return None
    paging = guessing.guess_paging(document, headers, url, count) if count else None
    if paging or guessing.plainly_has_more(document):
        return "the reply has a next page, which is not fetched without `paginate`" + _advice(paging)
    return None


def _advice(paging: dict[str, Any] | None) -> str:
    setting = ", ".join(f"{name}: {value}" for name, value in (paging or {}).items())
    return f"; try `paginate: {{{setting}}}`" if setting else ""


@dataclass
class Harvest:
    """An OAI-PMH reply."""

    records: Sequence[ReadRecord] = ()
    problem: Block | None = None  # It is no OAI-PMH reply, or not a whole one.
    errors: dict[str, str] = field(default_factory=dict)
    response_date: str | None = None
    token: str | None = None
    size: int | None = None
    takes_seconds: bool = False


def read_harvest(body: Body, url: str, verb: str, rules: tuple[PathRule, ...]) -> Harvest:
    data, had_notices = without_notices(bytes(body))
    try:
        reply = oai.read_oai(data)
    except NotAsPromised as refusal:
        return Harvest(problem=_block_page_in(body, url) or refusal.block)
    harvest = Harvest([], None, reply.errors, reply.response_date, reply.token, reply.size, reply.takes_seconds)
    if not reply.errors and (reply.answer is None or not str(reply.answer.tag).endswith(verb)):
        harvest.problem = Block(
            BlockerType.MALFORMED, f"the reply has neither {verb} nor an error: {excerpt(bytes(body)[-600:])}"
        )
    harvest.records = SpooledList(_harvested(reply.records, url, rules, had_notices=had_notices))
    return harvest


def _harvested(
    found: Sequence[oai.OaiRecord], url: str, rules: tuple[PathRule, ...], *, had_notices: bool
) -> Iterator[ReadRecord]:
    for each, record in zip(found, read_records((each.element for each in found), None, rules, base=url), strict=True):
        record.key, record.is_deleted = each.identifier or None, each.is_deleted
        record.was_repaired = each.was_repaired or had_notices
        yield record


class ReadEntry(NamedTuple):
    """A feed's entry as a record, with what is needed to choose its key."""

    record: ReadRecord  # Its key is its link.
    link: str | None
    long_key: str | None  # which tells it from other entries with that link
    shares_link: bool


def read_entries(body: Body, url: str, content_type: str, shared: None = None) -> tuple[list[ReadEntry], Block | None]:
    entries, problem = feeds.read_feed(bytes(body), url, content_type)
    read = []
    for (key, long_key, shares_link), entry in zip(feeds.entry_keys(entries), entries, strict=True):
        moment = read_date(entry.published or "")
        title, link, summary = map(clean_line, (entry.title, entry.link, entry.summary))
        published = moment and moment.time
        values = {"title": title, "link": link, "summary": summary, "published": published}
        record = ReadRecord.of(
            clean_line(key),
            entry.data,
            values,
            {"published": entry.published} if entry.published and not published else {},
        )
        record.essence = json.dumps([title, key, summary, entry.content, entry.published])
        record.was_repaired = entry.was_repaired
        read.append(ReadEntry(record, link, clean_line(long_key), shares_link))
    return read, problem and (_block_page_in(body, url) or problem)
