"""The one place where a URL's outcome is recorded, together with everything that came of it.

Nothing here waits, and no checkpoint comes before a method's end, so a transaction only ever holds whole units.
"""

import time
from collections.abc import Callable

from dcrawl.audit.summary import ANSWERS, BROKEN_LISTINGS, LISTINGS
from dcrawl.crawl.run import fallback
from dcrawl.crawl.run.changes import UNCHANGED_ROWS, Changes
from dcrawl.crawl.run.crawl_log import request_columns
from dcrawl.crawl.run.results import AfterBlock, Redirect, Result, Retry, Verdict
from dcrawl.crawl.run.source_run import SourceRun
from dcrawl.crawl.run.unit import Unit
from dcrawl.enums import BlockerType, SkipReason, UrlOutcome
from dcrawl.items import Block, Link, Role, Row
from dcrawl.protocols.statuses import PLAIN_ENDS, RETRYABLE
from dcrawl.store.state.fingerprints import fingerprint_of
from dcrawl.store.state.frontier import Entry
from dcrawl.store.state.recrawl_cache import packed
from dcrawl.store.writer import Writer

_NO_SUCH_FILE = (*PLAIN_ENDS, BlockerType.FORBIDDEN, BlockerType.LOGIN, BlockerType.MALFORMED)
_NOT_ASKED = Block(BlockerType.PROCESSING_ERROR, "a Scrapy component answered in the server's place")


class Committer:
    """Writes one source's finished units into the open transaction."""

    def __init__(self, store: Writer, source_run: SourceRun, on_block: Callable[[Entry, Block], AfterBlock]) -> None:
        self._store = store
        self._source_run = source_run
        self._source = source_run.source
        self._frontier = source_run.frontier
        self._log = source_run.log
        self._counter = source_run.record_counter
        self._on_block = on_block

    def commit(self, unit: Unit) -> Verdict:
        """Returns what became of its URL."""
        entry, result, changes = unit.entry, unit.result, unit.changes
        verdict = unit.verdict or (UrlOutcome.FETCHED if unit.is_downloaded else _NOT_ASKED)
        if isinstance(verdict, Retry):
            self._postpone(entry, verdict)
            return verdict
        self._keep_result(entry, result)
        self._keep_changes(changes)
        self._update_recrawl_cache(unit, verdict, self._count_records(unit, verdict))
        request = request_columns(unit.reply)
        if isinstance(verdict, Redirect):
            if self._frontier.redirect(entry, verdict.target, request):
                self._clear_of_crashes(entry)
                self._source_run.announce_work()
                return verdict
            evidence = f"the redirects go round or never end; next was {verdict.target.url}"
            verdict = Block(BlockerType.REDIRECT_LOOP, evidence)
        has_items = bool(changes.added_count or changes.counts[UNCHANGED_ROWS])
        if isinstance(verdict, UrlOutcome) or verdict is SkipReason.OPT_OUT or has_items:
            self._log.count(LISTINGS if entry.role is Role.SITEMAP or result.is_index else ANSWERS)
        if verdict is UrlOutcome.FETCHED and has_items and not changes.added_count:
            verdict = UrlOutcome.UNCHANGED
        self._settle(entry, verdict, request, result)
        return verdict

    def refuse(self, entry: Entry, verdict: Block | SkipReason) -> None:
        """Settle an entry for which no request is made."""
        self._settle(entry, verdict, {}, Result())

    def pass_over(self, entry: Entry, links: list[Link]) -> None:
        """Settle an entry that is known to be unchanged."""
        self._log.count(ANSWERS)
        self._source_run.queue(links, entry)
        if self._counter:
            self._counter.unchanged(entry)
        self._settle(entry, UrlOutcome.UNCHANGED, {}, Result())

    def _postpone(self, entry: Entry, retry: Retry) -> None:
        entry.not_before = time.time() + retry.wait
        self._frontier.postpone(entry)
        if retry.cause is not None:
            self._store.diagnostics.add("retry", url=entry.url, attempt=entry.attempts, cause=retry.cause)

    def _keep_result(self, entry: Entry, result: Result) -> None:
        entry.depth = self._frontier.depth_of(entry)
        self._source_run.queue([] if entry.data.is_recheck else result.links, entry)
        self._source_run.state.add_fingerprints(result.fingerprints)
        self._source_run.state.save_values(result.values)
        for name, amount in result.counts.items():
            self._log.count(name, amount)

    def _keep_changes(self, changes: Changes) -> None:
        state = self._store.state
        for rows in changes.all_rows():
            self._store.parts.stage(rows)
        for versions in changes.all_versions():
            state.versions.save(versions)
        for lineage, entry in changes.indexed.items():
            state.dedup_index.remove(lineage)
            if entry:
                state.dedup_index.add(lineage, entry)
        for name, amount in changes.counts.items():
            self._log.count(name, amount)

    def _count_records(self, unit: Unit, verdict: Verdict) -> bytes | None:
        """Returns what the recrawl cache is to keep of them."""
        result = unit.result
        if self._counter and result.verdict is UrlOutcome.UNCHANGED:
            self._counter.unchanged(unit.entry)
            return result.validators.records if result.validators else None
        is_page = isinstance(verdict, UrlOutcome) and not (result.is_index or unit.entry.role is Role.SITEMAP)
        return (
            self._counter.read(unit.entry, unit.changes) if self._counter and (is_page or unit.changes.filled) else None
        )

    def _update_recrawl_cache(self, unit: Unit, verdict: Verdict, records: bytes | None) -> None:
        cache, entry, result = self._source_run.recrawl_cache, unit.entry, unit.result
        if isinstance(verdict, UrlOutcome) and result.validators:
            page = result.validators._replace(outlinks=packed(result.links, result.fingerprints), records=records)
            cache.save(entry.key, entry.url, page, entry.input)
        elif isinstance(verdict, Block) and verdict.type is not BlockerType.NOT_FOUND:
            if verdict.type not in RETRYABLE:
                cache.distrust(entry.key)
        elif unit.reply and result.verdict is not UrlOutcome.UNCHANGED:
            cache.forget(entry.key)

    def _settle(self, entry: Entry, verdict: Block | SkipReason | UrlOutcome, request: Row, result: Result) -> None:
        self._clear_of_crashes(entry)
        if awaited := fallback.awaited_blocker(entry, verdict, result.links):
            self._log.report_blocker(*awaited)
        if isinstance(verdict, UrlOutcome):
            self._log.collected(entry, verdict, request, is_silent=entry.data.is_silent or result.is_silent)
        elif isinstance(verdict, SkipReason):
            self._log.skipped(entry, verdict, request)
        else:
            self._block(entry, verdict, request, result.screenshot)
            self._follow_up(entry, verdict)

    def _block(self, entry: Entry, block: Block, request: Row, screenshot: str | None) -> None:
        if entry.data.is_optional and block.type in _NO_SUCH_FILE:
            self._frontier.settle(entry, block.type)
            return
        if self._counter:
            self._counter.blocked(entry, block)
        blocker = self._log.blocked(entry, block, request) | {"screenshot": screenshot}
        if inquiry := fallback.index_link(self._source.fallback_archive, entry, blocker):
            self._source_run.queue([inquiry])
        else:
            self._log.report_blocker(entry.key, blocker)

    def _follow_up(self, entry: Entry, block: Block) -> None:
        with self._store.state.within_unit():
            source_run, after = self._source_run, self._on_block(entry, block)
        source_run.state.save_values(after.values)
        source_run.queue(after.links)
        if after.breaks_listing:
            self._log.count(BROKEN_LISTINGS)
        if after.rechecks_page:
            source_run.recrawl_cache.ask_again(entry.key)
        is_inputs_own = entry.role in (Role.LISTED, Role.CONTINUATION)
        if entry.input and (after.repeats_input or is_inputs_own or block.type in RETRYABLE):
            source_run.state.repeat_input(entry.input)

    def _clear_of_crashes(self, entry: Entry) -> None:
        self._store.journal.forget(fingerprint_of(self._source.name, entry.key))
