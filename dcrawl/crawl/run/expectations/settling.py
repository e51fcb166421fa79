"""The end of a source's part in a run: its records are judged, and its quarantined rows published or dropped."""

import json
from collections import Counter
from collections.abc import Iterator
from functools import cache

from dcrawl.audit.alerts.drift import FillRate
from dcrawl.audit.alerts.judging import ROWS, Baseline, Observations, PassTotal, SourceJudgement, TableSize, judge
from dcrawl.audit.summary import ALERT, ANSWERS, INVALID, SHORTFALL, WARNING, WITHHELD
from dcrawl.crawl.run.changes import REPEATS_LACKING
from dcrawl.crawl.run.expectations import counting
from dcrawl.crawl.run.expectations.checks import MOST_MEMBERS, Checks, Expectations
from dcrawl.crawl.run.expectations.counting import FILLED, READ
from dcrawl.enums import BlockerType, Change
from dcrawl.store.state.recrawl_cache import CachedPage, RecrawlCache
from dcrawl.store.state.runs import ACCEPT, SourceRunRecord
from dcrawl.store.tables.quarantine import Quarantined
from dcrawl.store.writer import Writer
from dcrawl.wording import plural


def settle_records(store: Writer, record: SourceRunRecord, source_id: int, *, is_pass_over: bool) -> None:
    """It commits nothing, so a kill leaves all of it to be done again."""
    expectations = Expectations(store.state.source_state(source_id))
    if checks := expectations.checks():
        baseline = expectations.baseline()
        _Settlement(store, record, source_id, checks).make(baseline, is_pass_over)
        expectations.save(baseline)


class _Settlement:
    def __init__(self, store: Writer, record: SourceRunRecord, source_id: int, checks: Checks) -> None:
        self._store, self._record, self._checks = store, record, checks
        self._versions, self._state = store.state.versions, store.state.source_state(source_id)
        self._cache = RecrawlCache(store.db, source_id)
        store.parts.flush()
        store.tally.save()
        store.tally.reload()
        self._counts = Counter(store.tally.by_source[record.source])

    def make(self, baseline: Baseline, is_pass_over: bool) -> None:
        checks, seen = self._checks, self._observations(baseline, is_pass_over)
        never_matched = list(self._never_matched(seen, baseline))
        judgement = judge(seen, checks.expect, checks.remedies, baseline, accept=ACCEPT in self._store.run.job)
        for alert in judgement.alerts:
            self._count(ALERT + json.dumps(alert.as_json()))
        silent = (warning for name, warning in never_matched if name not in judgement.lacking)
        for warning in [*judgement.warnings, *silent, *self._doubts(seen)]:
            self._count(WARNING + warning)
        if judgement.alerts:
            self._undo(judgement)
        self._publish(check=bool(judgement.alerts))

    def _observations(self, baseline: Baseline, is_pass_over: bool) -> Observations:
        checks, counts, example = self._checks, self._counts, self._state.value(counting.EXAMPLE)
        lost, samples, deletions = Counter[str](), dict[str, str](), dict[str | None, str]()
        for each in self._quarantined():
            lost.update(each.lacks)
            samples |= {name: each.url for name in each.lacks if name not in samples}
            if each.identity and each.change == Change.DELETED:
                deletions.setdefault(None if each.identity[0] == checks.source else each.identity[0], each.url)
        readings = {
            name: FillRate(counts[FILLED + name], counts[READ + table], lost[name] + counts[REPEATS_LACKING + name])
            for name, table in self._tables_of_fields(baseline).items()
        }
        is_broken = any(map(self._in_pass, counting.GAPS)) or not self._in_pass(ANSWERS) or self._falls_short()
        rows = self._in_pass(READ) - self._in_pass(counting.UNLINKED_ROWS)
        refused = self._in_pass("blocked") - self._in_pass(f"blocked:{BlockerType.NOT_FOUND}")
        scope = None if self._in_pass(counting.BEGUN_OTHERWISE) else checks.pass_scope
        return Observations(
            source=checks.source,
            pass_number=self._record.pass_number,
            fields=readings,
            misfits={name: counts[INVALID + name] for name in readings},
            samples=samples,
            example=example,
            deletions=deletions,
            size=cache(self._size),
            is_pass_over=is_pass_over,
            is_pass_whole=is_pass_over and not is_broken,
            total=PassTotal(rows, scope, refused) if scope else None,
            deletes=checks.deletes,
        )

    def _tables_of_fields(self, baseline: Baseline) -> dict[str, str]:
        checks = self._checks
        if checks.fields is None:
            met = (name.removeprefix(FILLED) for name, _ in self._counts.most_common() if name.startswith(FILLED))
            known = (name for name, past in baseline.fields.items() if past.usual.is_known)
            return dict.fromkeys([*checks.expect.required, *[*dict.fromkeys([*known, *met])][:MOST_MEMBERS]], "")
        tables = {label: table for table, labels in checks.fields.items() for label in labels.values()}
        return tables | ({ROWS: ROWS} if checks.counts_pages else {})

    def _size(self, child_table: str | None) -> TableSize:
        earlier, deleted, current = self._versions.census(child_table or self._checks.source, self._record.pass_number)
        return TableSize(earlier, deleted if child_table else max(deleted, self._in_pass(counting.ABSENT)), current)

    def _never_matched(self, seen: Observations, baseline: Baseline) -> Iterator[tuple[str, str]]:
        for name in self._checks.written:
            reading, past = seen.fields[name], baseline.fields.get(name)
            has_matched = reading.filled or seen.misfits[name] or (past and past.usual.filled)
            if reading.of and not has_matched and name not in self._checks.expect.optional:
                yield name, f'the field "{name}" has never matched: none of {plural(reading.of, "row")} has it'

    def _doubts(self, seen: Observations) -> Iterator[str]:
        if seen.is_pass_over and (unread := self._in_pass(counting.UNREAD_PAGES)):
            yield f"nothing was deleted, since {plural(unread, 'page')} that may have rows could not be read"
        rows = self._in_pass(counting.UNLINKED_ROWS)
        if self._checks.follows_next_page and seen.is_pass_whole and rows and not self._in_pass(counting.NEXT_PAGES):
            yield f"`next_page` found no link, though pages that it once led to still have {plural(rows, 'row')}"

    def _undo(self, judgement: SourceJudgement) -> None:
        """The newest first. A version that a later one has followed stays, as history."""
        for each in self._quarantined(newest_first=True):
            if each.lacks and judgement.lacking.isdisjoint(each.lacks):
                continue
            self._ask_again(each)
            if each.identity and (current := self._versions.current(each.identity)) and current.number == each.number:
                self._versions.restore(each.identity, each.before)
                self._count("records", -1)
                self._count(each.change, -1)
                self._count(WITHHELD)

    def _ask_again(self, each: Quarantined) -> None:
        """So that the next pass meets the same, though it asks only for what has changed."""
        if each.identity is None and self._checks.lists_only_newest:
            return
        self._state.rewind()
        if each.input:
            self._state.repeat_input(each.input)
        if each.change == Change.DELETED and self._checks.reads_pages and not self._checks.deletes:
            self._cache.save(each.entry_key, each.url, CachedPage(), each.input)  # Its 404 took it out of the cache.
        else:
            self._cache.distrust(each.entry_key)

    def _publish(self, *, check: bool) -> None:
        for each in self._quarantined():
            current = self._versions.current(each.identity) if check and each.identity else None
            if not check or (current and current.number >= each.number):
                self._store.parts.stage(list(each.rows))
        self._store.parts.clear_quarantine(self._checks.source)

    def _quarantined(self, *, newest_first: bool = False) -> Iterator[Quarantined]:
        return map(Quarantined.from_line, self._store.parts.quarantined(self._checks.source, reverse=newest_first))

    def _falls_short(self) -> bool:
        return bool(self._store.state.runs.pass_count_names(self._record.source, self._record.pass_number, SHORTFALL))

    def _in_pass(self, name: str) -> int:
        return self._store.state.runs.pass_count(self._record.source, self._record.pass_number, name)

    def _count(self, name: str, amount: int = 1) -> None:
        self._store.tally.add(self._record.source, name, amount)
