"""From a source's sample to the changes of its keys in the job file."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from dcrawl.audit.repair.samples import RepairSample, sample_of
from dcrawl.enums import Flag
from dcrawl.extract.datasets.fields import FieldRule
from dcrawl.extract.datasets.records import PathRule
from dcrawl.extract.datasets.selectors import NestedTooDeeply
from dcrawl.extract.locating.known import KnownRow
from dcrawl.extract.locating.locators import Locator, Rule, is_empty_list
from dcrawl.extract.locating.mending import Mend, RecordRules, attach_earlier, diagnose
from dcrawl.extract.locating.next_links import mend_next_page
from dcrawl.extract.locating.spots import Fragment, html_page
from dcrawl.job.job_file import Location
from dcrawl.job.sources.api import ApiSource
from dcrawl.job.sources.base import Source
from dcrawl.job.sources.site import SiteSource
from dcrawl.protocols.decoding import decode
from dcrawl.protocols.media_types import HTML_TYPES, media_type_of
from dcrawl.protocols.path_queries import is_element
from dcrawl.protocols.services.replies import NotAsPromised, parse_reply
from dcrawl.store.folder import Folder
from dcrawl.store.warc.replies import ArchivedReply

_LISTING_PAGES = 12
_SINGLE_PAGES = 30  # where each has one record
_RULE_KEYS = ("css", "xpath", "path", "item", "regex", "locale")


@dataclass(frozen=True)
class RepairProposal:
    """A selector or path that reads the known values where the job's no longer does."""

    source: str
    field: str  # a field's name, or `rows`, `next_page`, `records` or `key`
    old: str
    new: str
    agreement: float  # `agreeing` as a share of `compared`
    agreeing: int
    compared: int
    location: Location  # in the source
    keys: dict[str, str | None] | None = None  # those of a field that change; null removes one


@dataclass(frozen=True)
class Unrepaired:
    """Something that has stopped working, and why nothing is proposed for it."""

    source: str
    field: str
    old: str
    reason: str


@dataclass
class Checkup:
    """What a look at one source found."""

    source: str
    compared: int = 0  # known rows that were found in the newest replies
    proposals: list[RepairProposal] = field(default_factory=list)
    unrepaired: list[Unrepaired] = field(default_factory=list)
    note: str | None = None  # why it could not be looked at


def has_selectors(source: Source) -> bool:
    return isinstance(source, ApiSource) or (isinstance(source, SiteSource) and bool(source.fields))


def check_source(folder: Folder, source: Source) -> Checkup:
    assert isinstance(source, SiteSource | ApiSource)
    is_site = isinstance(source, SiteSource)
    is_single = not source.rows if isinstance(source, SiteSource) else source.listing_rules.is_lookup
    sample = sample_of(folder, source.name, _SINGLE_PAGES if is_single else _LISTING_PAGES, is_site=is_site)
    checkup = Checkup(source.name)
    if not sample.rows:
        checkup.note = "it has no rows yet, so there are no known values to look for"
    elif isinstance(source, SiteSource):
        _check_site(checkup, source, sample)
    else:
        _check_api(checkup, source, sample)
    if not (checkup.compared or checkup.proposals or checkup.note) and sample.blocked:
        reason = f"its pages were blocked ({', '.join(sample.blocked)}), which no selector mends"
        checkup.unrepaired = [Unrepaired(source.name, "rows" if is_site else "records", "", reason)]
    elif not (checkup.compared or checkup.unrepaired or checkup.note):
        checkup.note = "none of its known rows is in the newest replies, so nothing could be compared"
    return checkup


def _check_site(checkup: Checkup, source: SiteSource, sample: RepairSample) -> None:
    pages, earlier = list(_pages(sample.newest)), list(_pages(sample.earlier))
    if not pages:
        return
    reading = RecordRules(Locator(source.rows) if source.rows else None, source.field_rules, source.key)
    known = [KnownRow(row, row["fetched_from"]) for row in sample.rows]
    attach_earlier(reading, earlier, known)
    diagnosis = diagnose(reading, pages, known, sample.page_size)
    checkup.compared = diagnosis.compared
    # A run that a limit stopped may not have come to the pages with rows.
    for mend in diagnosis.mends if diagnosis.compared or sample.has_known_pages else ():
        if mend.field:
            _add_field(checkup, mend, reading.rules)
        else:
            _add(checkup, mend, ("rows",), source.rows)
    if source.next_page and (paging := mend_next_page(source.next_page, pages, earlier)):
        _add(checkup, paging, ("next_page",), source.next_page)


def _check_api(checkup: Checkup, source: ApiSource, sample: RepairSample) -> None:
    rules, holder = source.then_rules, ("then",) if source.then else ()
    endpoints = {row["fetched_from"].partition("?")[0] for row in sample.rows}
    replies = list(_documents([r for r in sample.newest if not source.then or r.url.partition("?")[0] in endpoints]))
    if not replies:
        return
    key = (PathRule("key", rules.key),) if rules.key else ()  # No field may have this name.
    reading = RecordRules(Locator(path=rules.records), (*key, *rules.fields), "key")
    known = [
        KnownRow(row, row["fetched_from"], Fragment(json.loads(row["data"]), base=row["fetched_from"]))
        for row in sample.rows
        if Flag.NO_KEY not in (row["flags"] or ())
    ]
    diagnosis = diagnose(reading, replies, known, sample.page_size)
    checkup.compared = diagnosis.compared
    for mend in diagnosis.mends:
        if mend.field == ("key",):
            _add(checkup, _as_advice(mend, rules.key, replies[0]), (*holder, "key"), rules.key)
        elif mend.field:
            _add_field(checkup, mend, reading.rules)
        elif mend.new or source.shows_deletions or not all(is_empty_list(rules.records, each) for each in replies):
            _add(checkup, mend, (*holder, "records"), rules.records)


def _as_advice(mend: Mend, old: str | None, reply: Fragment) -> Mend:
    """A run would refuse the job, since a folder's `key` is fixed."""
    if mend.new is None:
        return mend
    both = f"{mend.new.path} {'|' if is_element(reply.node) else '||'} {old}"
    reason = (
        f"`{mend.new.path}` has {mend.agreeing:,} of {mend.compared:,} known keys, but a folder's `key` cannot change; "
        f"write `key: {both}`, and rebuild it with `dcrawl replay JOB -o NEW`"
    )
    return Mend(mend.field, None, reason=reason)


def _pages(replies: list[ArchivedReply]) -> Iterator[Fragment]:
    for url, content_type, body in replies:
        with suppress(NestedTooDeeply):
            if media_type_of(body, content_type) in HTML_TYPES:
                yield html_page(decode(body, content_type, url=url).text, url)


def _documents(replies: list[ArchivedReply]) -> Iterator[Fragment]:
    for url, content_type, body in replies:
        with suppress(NotAsPromised):
            yield Fragment(parse_reply(body, content_type).document, url, url)


def _add_field(checkup: Checkup, mend: Mend, rules: tuple[Rule, ...]) -> None:
    location: list[str] = []
    for name in mend.field:
        old = next(rule for rule in rules if rule.name == name)
        rules = old.fields if isinstance(old, FieldRule) else ()
        location += ["fields", name]
    keys: dict[str, Any] = {key: getattr(mend.new, key, None) for key in _RULE_KEYS}
    changed = {key: value for key, value in keys.items() if value != getattr(old, key, None)}
    _add(checkup, mend, tuple(location), _shown(old), changed)


def _add(checkup: Checkup, mend: Mend, location: Location, old: str | None, keys: dict[str, Any] | None = None) -> None:
    name = ".".join(mend.field) or str(location[-1])
    if mend.new is None:
        checkup.unrepaired.append(Unrepaired(checkup.source, name, old or "", mend.reason))
        return
    counts = (round(mend.agreeing / mend.compared, 3), mend.agreeing, mend.compared)
    checkup.proposals.append(RepairProposal(checkup.source, name, old or "", _shown(mend.new), *counts, location, keys))


def _shown(locator: Rule | Locator) -> str:
    selector = getattr(locator, "css", None) or getattr(locator, "xpath", None)
    return f"{locator.path} in {selector}" if selector and locator.path else selector or locator.path or ""
