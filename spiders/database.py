"""`kind: database`: the rows of a query, a page at a time."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from dcrawl.crawl.databases.rows import ReadRows, RowRules, read_rows
from dcrawl.crawl.databases.spool import PageFacts
from dcrawl.crawl.databases.transport import PAGE_FACTS, PAGE_REQUEST, PageRequest
from dcrawl.crawl.download.transport import EmptyTransport, Transport
from dcrawl.crawl.run.results import AfterBlock, Result
from dcrawl.crawl.spiders.base import JobSpider
from dcrawl.crawl.spiders.context import Fetched
from dcrawl.crawl.spiders.deletions import ABSENT_AFTER, DeletionDetector, listing_name
from dcrawl.crawl.spiders.records import records_of
from dcrawl.enums import AccessMethod, BlockerType, FieldType, SkipReason
from dcrawl.extract.datasets.records import ReadRecord
from dcrawl.items import LOCAL, NO_DATA, Block, DataKey, Link, Role
from dcrawl.job.each import Input
from dcrawl.job.sources.database import DatabaseSource, column_path
from dcrawl.job.sources.path_fields import path_rules
from dcrawl.protocols.databases.addresses import SCHEMES
from dcrawl.store.state.fingerprints import fingerprint_of
from dcrawl.store.state.frontier import Entry
from dcrawl.tables import RECORD_COLUMNS

_LATER_PAGE = "page "  # starts the key of its entry
_SUGGESTED = "fields suggested"  # in the source's state, so that it is done once


@dataclass(frozen=True)
class _Bookmark:
    values: tuple[str, ...]  # the input's
    window: list[str]
    first_pass: int
    step: int = 0
    lap: int = 0  # counts the times that the pages began afresh
    result: str = ""
    number: int = 0


_BOOKMARK = DataKey("bookmark", _Bookmark)


class DatabaseSpider(JobSpider):
    """Runs the query for each input, and at the end of the pass deletes what no result had."""

    name = "database"
    source: DatabaseSource

    def prepare(self) -> None:
        context = self.context
        self.rules = RowRules(tuple(self.source.key), path_rules(self.source.fields), frozenset(self.source.volatile))
        self.deletions = DeletionDetector(self.source.request_hash, context.this_pass, context.history)
        self._host = min(self.source.hosts, default=LOCAL)

    def transports(self) -> Mapping[str, Transport]:
        return {EmptyTransport.SCHEME: EmptyTransport(), **dict.fromkeys(SCHEMES, self.context.database())}

    def seeds(self) -> Iterator[Link]:
        for given in self.context.inputs():
            window = [day.isoformat() for day in given.window or ()]
            data = NO_DATA.having(_BOOKMARK, _Bookmark(given.values, window, self.context.this_pass.number))
            url, name = self.source.result_url(given.label), listing_name(self.source, given.label)
            key = f"query {self.source.request_hash} {name}"
            yield Link(url, key, self._host, Role.LISTED, None, data, given.label)

    def seeds_digest(self) -> str | None:
        return self.inputs_digest()

    def deletion_links(self) -> list[Link]:
        return self.deletions.first_links() if self.source.shows_deletions else []

    def refusal(self, entry: Entry) -> SkipReason | None:
        is_wanted = self.source.request_hash in entry.key and not self.has_lost_its_input(entry)
        return None if is_wanted else SkipReason.EXCLUDED

    def must_wait(self, entry: Entry) -> bool:
        """Results would pile up in temporary files if queries ran ahead of the pages."""
        return entry.role is Role.LISTED and bool(self.context.history.pending_inputs(_LATER_PAGE))

    def request_options(self, entry: Entry) -> dict[str, Any]:
        if ABSENT_AFTER in entry.data:
            return {"url": EmptyTransport.URL}
        at = entry.data[_BOOKMARK]
        days = [date.fromisoformat(day) for day in at.window]
        variables = self.variables(Input(entry.input, at.values, (days[0], days[1]) if days else None))
        return {"meta": {PAGE_REQUEST: PageRequest(self.source.query, variables, at.result, at.number)}}

    def blocked(self, entry: Entry, block: Block) -> AfterBlock:
        return AfterBlock(breaks_listing=ABSENT_AFTER not in entry.data)

    async def read_local(self, entry: Entry, content: None) -> Result:
        return self.deletions.next_batch(entry.data[ABSENT_AFTER])

    async def read(self, fetched: Fetched) -> Result:
        entry, source, result = fetched.entry, self.source, Result()
        at, facts = entry.data[_BOOKMARK], fetched.response.meta[PAGE_FACTS]
        page = await self.context.extract(read_rows, bytes(fetched.body), shared=self.rules)
        if missing := [name for name in source.key if name not in page.columns]:
            evidence = f'`key` names the column "{missing[0]}", but the result has only {", ".join(page.columns)}'
            return Result(Block(BlockerType.MALFORMED, evidence))
        at = replace(at, lap=at.lap + (facts.number == 0), result=facts.result)
        name = listing_name(self.source, entry.input)
        result.listing = name if source.shows_deletions else None
        if facts.number + 1 < facts.pages:
            result.links.append(self._next_page(entry, replace(at, step=at.step + 1, number=facts.number + 1)))
        elif facts.cut:
            result.verdict = Block(BlockerType.TRUNCATED, facts.cut)
            result.warn(facts.cut)
        elif result.listing:
            result.values |= self.deletions.listing_ended(fetched, name, at.first_pass)
        self._check_keys(result, page.records, f"{name} {at.first_pass} {at.lap}", facts)
        self._check_columns(result, page, facts)
        table, wants_key = self.context.records_table, bool(source.key)
        result.items = records_of(result, page.records, fetched, table, AccessMethod.PUBLIC_API, wants_key=wants_key)
        return result

    def _next_page(self, entry: Entry, at: _Bookmark) -> Link:
        name = listing_name(self.source, entry.input)
        key = f"{_LATER_PAGE}{self.source.request_hash} {name} {at.first_pass} {at.step}"
        return Link(entry.url, key, entry.host, Role.CONTINUATION, None, NO_DATA.having(_BOOKMARK, at), entry.input)

    def _check_keys(self, result: Result, records: list[ReadRecord], lap: str, facts: PageFacts) -> None:
        key = ", ".join(self.source.key)
        marks = [fingerprint_of(lap, record.key or record.essence or record.data_json) for record in records]
        if len({*marks}) < len(marks) or (facts.number and self.context.history.seen(marks)):
            result.warn(
                f"`key` ({key}) is not unique, and of the rows that share one only the last is current; "
                "name a column, or a list of them, that tells the rows apart"
                if key
                else "the result has equal rows, which became one record; select a column that tells them apart"
            )
        if key and not all(record.key for record in records):
            result.warn(f"`key` ({key}) is null or empty in some rows; they are known by their content, and flagged")
        result.fingerprints = marks if result.links else []

    def _check_columns(self, result: Result, page: ReadRows, facts: PageFacts) -> None:
        if facts.warning:
            result.warn(f"the database warns: {facts.warning}")
        if page.renamed:
            result.warn(f"columns share a name, so the later are called {', '.join(page.renamed)}; name them with AS")
        if facts.types and "fields" not in self.source.model_fields_set and not self.context.history.value(_SUGGESTED):
            result.values[_SUGGESTED] = True
            fields = ", ".join(map(_field_for, page.columns, facts.types))
            result.warn(f"the rows are only in `data`; for typed columns, add `fields: {{{fields}}}`")


def _field_for(column: str, kind: FieldType) -> str:
    is_taken = column.lower() in {each.name for each in RECORD_COLUMNS}
    keys = [f"path: {json.dumps(column_path(column))}"] * is_taken + [f"type: {kind}"]
    return f"{column_path(f'item_{column}' if is_taken else column)}: {{{', '.join(keys)}}}"
