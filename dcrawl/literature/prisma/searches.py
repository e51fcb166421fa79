"""The log of searches that PRISMA-S asks for, read from the requests that were made and the archived replies."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, unquote

from dcrawl.enums import UrlOutcome
from dcrawl.extract.datasets.listings import Listing, read_listing
from dcrawl.items import Row
from dcrawl.job.sources.api import ApiSource
from dcrawl.job.sources.base import Source
from dcrawl.job.sources.files import may_have_references
from dcrawl.literature.prisma.flow import Identified
from dcrawl.literature.prisma.sources import SourceHistory
from dcrawl.literature.screening.protocol import Method
from dcrawl.literature.works.model import Works
from dcrawl.protocols.file_urls import LISTING_URL, is_file_url
from dcrawl.protocols.templates import PLACEHOLDER
from dcrawl.spooling.body import Body
from dcrawl.store.folder import Folder
from dcrawl.store.state.runs import SNOWBALL_SOURCE
from dcrawl.store.warc.replies import ArchivedReplies
from dcrawl.tables import BLOCKERS, URLS, records_name
from dcrawl.wording import plural

_ANSWERED = (UrlOutcome.FETCHED, UrlOutcome.UNCHANGED)


@dataclass
class SearchEntry:
    """One query in one pass, one imported file, or one pass of a source that is neither."""

    source: str
    method: Method
    date: str | None = None  # of the first request, in UTC; of a file's search, if a person has given it
    service: str | None = None  # the preset, or the database that a file names
    url: str | None = None  # without its parameters
    parameters: dict[str, list[str]] = field(default_factory=dict)  # of the first request
    body: str | None = None  # as the job has it
    input: str | None = None
    file: str | None = None
    query: str | None = None  # that a file came from, if a person has given it
    read: str | None = None  # when that file was
    total: int | None = None  # as the service reported it
    total_is_estimate: bool = False
    retrieved: int | None = None  # None if it is not known
    limits: dict[str, int] = field(default_factory=dict)  # the job's, for each run
    faults: list[str] = field(default_factory=list)  # blockers, and a file's broken entries
    is_latest: bool = True  # No later pass has taken its place.

    @property
    def shortfall(self) -> str | None:
        what = self.file or f"the search of {self.source}" + (f' for "{self.input[:80]}"' if self.input else "")
        if self.retrieved is None:
            return f"{what} cannot be checked, as some of its replies are no longer in the archive"
        if self.retrieved < (self.total or 0) and not self.total_is_estimate:
            return f"{what} reported {plural(self.total or 0, 'record')}, of which {self.retrieved:,} were retrieved"
        if self.file and self.faults:
            return f"{what} is not counted in full, as {plural(len(self.faults), 'part')} of it could not be read"
        is_short = self.faults and self.method is not Method.WEBSITE  # Any site has a dead link.
        return f"{what} met {plural(len(self.faults), 'blocker')}, so it may lack records" if is_short else None


class SearchLog:
    """Makes the entries. `hide` takes secrets and email addresses out of an address or a text."""

    def __init__(self, folder: Folder, history: SourceHistory, works: Works, hide: Callable[[str], str]) -> None:
        self._folder, self._history, self._works, self._hide = folder, history, works, hide
        self._replies = ArchivedReplies(folder, rendered=False)
        self._visits = defaultdict[str, list[Row]](list)  # by URL, oldest first
        self._keys = defaultdict[str, set[str]](set)  # that each source has stored; a limit may cut a page short

    def entries(self, sources: Sequence[Identified]) -> Iterator[SearchEntry]:
        rows = {each.source: list[Row]() for each in sources}
        for row in self._folder.rows(URLS.name):
            if row["source"] in rows and row["outcome"] != UrlOutcome.SKIPPED and row["url"] != LISTING_URL:
                rows[row["source"]].append(row)
        for each in sources:
            blank, own = SearchEntry(each.source, each.method), rows[each.source]
            yield from self._files(blank, [row for row in own if is_file_url(row["url"])])
            yield from self._passes(blank, [row for row in own if not is_file_url(row["url"])], each.records)

    def _passes(self, blank: SearchEntry, rows: list[Row], counted: int) -> Iterator[SearchEntry]:
        searches = defaultdict[tuple[object, ...], list[Row]](list)
        for row in rows:
            if source := self._history.in_run(row["run_id"], blank.source):  # An open run has not said what it asked.
                query = row["input"] if _has_queries(source) else None
                searches[row["pass"], source.request_hash, query].append(row)
        last_pass = max((row["pass"] for row in rows), default=0)
        for requests in searches.values():
            source, first = self._history.in_run(requests[0]["run_id"], blank.source), requests[0]
            assert source
            entry = replace(blank, is_latest=first["pass"] == last_pass, service=getattr(source, "preset", None))
            entry.date, entry.faults = _date_of(requests), self._faults(requests)
            entry.limits = {key: most for key, (_, most) in source.limits.items() if most}
            entry.url, _, query = self._hide(first["url"]).partition("?")
            entry.parameters = {}
            if source.name == SNOWBALL_SOURCE:  # What it followed says more than its first request.
                query, entry.input = "", "; ".join(dict.fromkeys(row["input"] for row in requests if row["input"]))
                entry.url = re.sub(r"(?<=/works)/.*", "", entry.url)
            for name, value in parse_qsl(query, keep_blank_values=True):
                entry.parameters.setdefault(name, []).append(self._hide(value))
            if isinstance(source, ApiSource):
                self._read_replies(entry, source, requests)
            elif entry.is_latest:
                entry.retrieved = counted
            yield entry

    def _read_replies(self, entry: SearchEntry, source: ApiSource, requests: list[Row]) -> None:
        """A record that was there already leaves no row, so only the replies show what a search found."""
        totals, keys, unkeyed, is_known = list[int | None](), set[str](), 0, True
        for row in requests:
            is_details = _asks_for_details(row["url"], source)
            listing = self._listing(row, source, is_details=is_details)
            is_known &= listing is not None or row["outcome"] not in _ANSWERED
            totals += [listing.total] if listing and not is_details else []
            for record in listing.records if listing and is_details == bool(source.then) else ():
                keys.update([_without_suffix(record.key, source)] if record.key else [])
                unkeyed += not record.key
        stored = self._folder.rows(records_name(source.name), ["key"]) if source.name not in self._keys else ()
        self._keys[source.name].update(_without_suffix(row["key"], source) for row in stored)
        entry.retrieved = len(keys & self._keys[source.name]) + unkeyed if is_known else None
        if source.body is not None:
            entry.body = self._hide(
                source.body if isinstance(source.body, str) else json.dumps(source.body, ensure_ascii=False)
            )
        if _has_queries(source):
            entry.input = requests[0]["input"] and self._hide(requests[0]["input"])
            entry.total, entry.total_is_estimate = next(iter(totals), None), source.total_is_estimate
            if source.total_may_move and not source.split:
                entry.total = min(filter(None, totals), default=entry.total)

    def _listing(self, row: Row, source: ApiSource, *, is_details: bool) -> Listing | None:
        if not (row["warc_file"] and row["status"] and (row["status"] < 300 or row["status"] == 304)):
            return None
        (visits := self._visits[row["url"]]).append(row)
        if (reply := self._replies.last_of(visits)) is None:
            return None
        rules = replace(source.then_rules if is_details else source.listing_rules, fields=(), children=())
        return read_listing(Body.of(reply.body), reply.url, 200, {"content-type": reply.content_type}, rules)

    def _files(self, blank: SearchEntry, rows: list[Row]) -> Iterator[SearchEntry]:
        members = defaultdict(list)
        for member in (each for work in self._works for each in work.records if each.source == blank.source):
            members[member.url].append(member)
        last_pass = max((row["pass"] for row in rows), default=0)
        last_read = {
            row["url"]: row for row in rows if row["outcome"] != UrlOutcome.UNCHANGED and "#" not in row["url"]
        }
        for url, row in sorted(last_read.items()):
            is_document = bool(row["warc_file"]) and not may_have_references(url)
            faults = self._faults([row]) if row["pass"] == last_pass and not is_document else []
            if members[url] or faults:
                named = Counter(member.database for member in members[url] if member.database)
                entry = replace(blank, read=_date_of([row]), retrieved=len(members[url]), faults=faults)
                entry.service = ", ".join(name for name, _ in named.most_common(5)) or None
                entry.file = self._hide(unquote(url.removeprefix("file:")))
                yield entry

    def _faults(self, requests: Sequence[Row]) -> list[str]:
        places = dict.fromkeys((row["source"], row["pass"], row["url"]) for row in requests)
        return [self._hide(fault) for place in places for fault in self._blockers.get(place, ())]

    @cached_property
    def _blockers(self) -> dict[tuple[Any, ...], list[str]]:
        found = defaultdict(list)
        for row in self._folder.rows(BLOCKERS.name, ("source", "pass", "url", "type", "evidence")):
            found[row["source"], row["pass"], row["url"].partition("#")[0]].append(f"{row['type']}: {row['evidence']}")
        return found


def _has_queries(source: Source) -> bool:
    """If not, its inputs are things to look up, and a line for each would say nothing."""
    return isinstance(source, ApiSource) and not (source.listing_rules.is_lookup or source.name == SNOWBALL_SOURCE)


def _asks_for_details(url: str, source: ApiSource) -> bool:
    """Whether it is a `then` request, whose address may be that of the listing."""
    if source.then is None:
        return False
    (start, _, own), (address, _, query) = source.then.url.partition("?"), url.partition("?")
    names = {*dict(parse_qsl(own)), *(name for name, value in source.then.params.items() if value is not None)}
    pattern = ".*".join(map(re.escape, PLACEHOLDER.sub("\0", start).split("\0")))
    return bool(re.fullmatch(pattern, address)) and names <= dict(parse_qsl(query, keep_blank_values=True)).keys()


def _date_of(requests: Sequence[Row]) -> str | None:
    return next((row["fetched_at"].date().isoformat() for row in requests if row["fetched_at"]), None)


def _without_suffix(key: str, source: ApiSource) -> str:
    return re.sub(f"(?:{source.key_suffix})$", "", key) if source.key_suffix else key
