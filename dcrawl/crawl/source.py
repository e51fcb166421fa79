"""One source's turn in a run: its pass, its open units of work, and applying each unit whole."""

import time
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import cached_property

from scrapy import Request
from scrapy.crawler import Crawler

from dcrawl.audit.summary import ANSWERS, IDLE, LISTINGS
from dcrawl.crawl.books import OPTIONAL, Books, result_of
from dcrawl.crawl.errands import Errands
from dcrawl.crawl.fallback import SNAPSHOT, Fallback
from dcrawl.crawl.pacing import Host
from dcrawl.crawl.policies import Policies
from dcrawl.crawl.run import Run
from dcrawl.crawl.unit import Redirect, Retry, Unit
from dcrawl.enums import BlockerType, SkipReason, UrlOutcome
from dcrawl.items import Block, Link, Role, Row, is_local
from dcrawl.job.each import Input
from dcrawl.job.sources.base import Source
from dcrawl.protocols.statuses import PLAIN_ENDS, RETRYABLE
from dcrawl.protocols.urls import key_of
from dcrawl.store.inputs import take_new_rows
from dcrawl.store.state.captures import Captures
from dcrawl.store.state.fingerprints import fingerprint_of
from dcrawl.store.state.frontier import Entry
from dcrawl.store.state.recrawl_cache import RecrawlCache
from dcrawl.store.state.runs import SourceRunRecord

_WOUND_UP = "wound up"
_NEW_INPUTS = "new_inputs"
_NO_SUCH_FILE = (*PLAIN_ENDS, BlockerType.FORBIDDEN, BlockerType.LOGIN, BlockerType.MALFORMED)


class SourceCrawl:
    def __init__(self, run: Run, source: Source, crawler: Crawler) -> None:
        self.run = run
        self.source = source
        self.units: dict[Request, Unit] = {}
        self.offer: Callable[[str], None] = lambda host: None  # The scheduler listens here for hosts to look at again.
        self.on_block: Callable[[Entry, Block], None] = lambda entry, block: None  # And the spider here.
        run.hosts.source = source
        store = run.store
        self._record = store.state.runs.sources()[source.name]
        self.records, self._records_mark = self._record.records, fingerprint_of("records", source.name)
        self.frontier = store.state.frontier(self._record.id, source.depth_limit, is_counted=run.crew.leads)
        self.memory, self.captures = store.state.source_state(self._record.id), Captures(store.db, self._record.id)
        self.pages = RecrawlCache(store.db, self._record.id)
        self.turn = store.state.runs.source_runs(run.record.id).get(source.name) or self._begin_turn()
        self.books = Books(store, self.turn, self.frontier, source)
        self.fallback = Fallback(source.fallback_archive, self.books)
        pass_began = store.state.runs.pass_began(source.name, self.turn.pass_number)
        began = run.recording.pass_began(source) if run.recording else pass_began
        self.now = datetime.fromtimestamp(int(began), UTC)  # `{{now}}`
        self.errands = Errands(run, lambda request: crawler.engine.download_async(request))
        self.policies = Policies(run, source, self.errands, pass_began)

    def _begin_turn(self) -> SourceRunRecord:
        record, runs = self._record, self.run.store.state.runs
        # If only sick hosts have work left, waiting for them would freeze the schedule of all the others.
        if not self.frontier.pending or record.only_put_off:
            self.memory.begin_pass(self.frontier.pending_inputs(), carried=True)
            self.frontier.begin_pass(keep_pending=True)
            record.pass_number += 1
        else:
            self.frontier.deepen()
        record.only_put_off = False
        runs.save_progress(record)
        turn = SourceRunRecord(self.run.record.id, self.source.name, record.pass_number)
        runs.save_source_run(turn)
        return turn

    def end_turn(self, cut_by: str | None) -> None:
        """`cut_by` names the limit, if any, that kept pending work from being handed out."""
        pending = self.frontier.pending_by_host()
        self.books.report_held()
        self.turn.put_off = {host: reason for host, reason in self.run.hosts.put_off.items() if host in pending}
        self._record.only_put_off = bool(pending) and pending.keys() == self.turn.put_off.keys()
        self.turn.ended = True
        self.turn.cut_by = cut_by if pending and not self._record.only_put_off else None
        self.run.store.state.runs.save_progress(self._record)
        self.run.store.state.runs.save_source_run(self.turn)

    @cached_property
    def inputs(self) -> list[Input]:
        """The inputs of this pass; one empty input if the source has no `each`."""
        each, store = self.source.each, self.run.store
        if each is None or each.source is None:
            inputs = list(each.stated_inputs(self.now.date())) if each else [Input()]
            if each and each.shared and not inputs and self.run.crew.leads:
                self.books.count(IDLE)
            return inputs
        if not self.run.crew.leads:
            return list(self.memory.pending_inputs(each.batch))
        earlier = next(source for source in self.run.job.sources if source.name == each.source)
        news = take_new_rows(store, self.memory, earlier, each, self.source.request_hash)
        self.books.count(_NEW_INPUTS, news)
        inputs = list(self.memory.pending_inputs(each.batch))
        had_news = news or store.state.runs.pass_count(self.source.name, self.turn.pass_number, _NEW_INPUTS)
        # Asking again only for what failed before, and failing again, is no news either.
        if not inputs or (not had_news and store.state.versions.any_of(self.source.name)):
            self.books.count(IDLE)
        return inputs

    def secrets_for(self, origin: str) -> frozenset[str]:
        return self.source.secrets_by_origin.get(origin, frozenset())

    def sent(self, host: Host) -> None:
        self.books.count("requests")
        self.offer(host.name)

    def queue(self, links: Iterable[Link]) -> None:
        """Add URLs that belong to no unit, such as seeds. Adding one again changes nothing."""
        self.frontier.add(links)
        self._offer_woken()

    def queue_last(self, links: Callable[[], Iterable[Link]]) -> None:
        if self.memory.value(_WOUND_UP) != self.turn.pass_number:
            self.memory.save_values({_WOUND_UP: self.turn.pass_number})
            self.queue(list(links()))

    def reserve_records(self, unit: Unit) -> None:
        """A page may have thousands of records, so a source's are reserved all together."""
        self.run.reserve(unit, [self._records_mark])

    def is_redacted(self, entry: Entry) -> bool:
        redacted = self.run.store.state.redacted
        return bool(redacted) and any(key_of(url) in redacted for url in (entry.url, *entry.data.get(SNAPSHOT, ())[:1]))

    def mark(self, entry: Entry) -> int:
        return fingerprint_of(self.source.name, entry.key)

    def retry(self, unit: Unit) -> bool:
        """Turn a unit's block into another attempt, if it has any left."""
        block, entry, politeness = unit.verdict, unit.entry, self.run.job.politeness
        assert isinstance(block, Block)
        # A host that asks for a very long wait has not refused the URL; it stays pending, whatever its attempts.
        # But a blocker does not wait so long for its fallback.
        is_put_off = unit.slot.host.asks_too_much()
        if self.fallback.is_awaited(entry) if is_put_off else entry.attempts > politeness.retries:
            return False
        unit.verdict = Retry(politeness.retry_wait(entry.attempts))
        self.run.store.diagnostics.add("retry", url=entry.url, attempt=entry.attempts, cause=block.evidence)
        return True

    def refuse(self, entry: Entry, verdict: Block | SkipReason) -> None:
        """Settle an entry for which no request is made."""
        self._settle(entry, verdict, {})
        self.run.finished(0)

    def pass_over(self, entry: Entry, links: list[Link]) -> None:
        """Settle an entry that is known to be unchanged."""
        self.books.count(ANSWERS)
        self.frontier.add(links, entry)
        self._offer_woken()
        self._settle(entry, UrlOutcome.UNCHANGED, {})
        self.run.finished(0)

    def lead_on(self, unit: Unit) -> None:
        """The first part of applying a unit: all that the requests which follow from it need."""
        unit.entry.depth = self.frontier.depth_of(unit.entry)
        self.frontier.add(unit.links, unit.entry)
        self.memory.add_fingerprints(unit.fingerprints)
        unit.links, unit.fingerprints = [], []
        self._offer_woken()

    def apply(self, unit: Unit) -> None:
        """Write all of a unit into the open transaction. No checkpoint can come between its parts."""
        entry, verdict, store = unit.entry, unit.verdict, self.run.store
        if isinstance(verdict, Retry):
            entry.not_before = time.time() + verdict.wait
            self.frontier.postpone(entry)
            return
        self.lead_on(unit)
        self.memory.save_values(unit.notes)
        store.parts.stage(unit.rows)
        store.state.versions.save(unit.sighted | unit.versions)
        if verdict is None and unit.memo:
            self.pages.save(entry.key, entry.url, unit.memo, entry.input)
        elif isinstance(verdict, Block) and verdict.type is not BlockerType.NOT_FOUND:
            if verdict.type not in RETRYABLE:
                self.pages.distrust(entry.key)
        elif unit.reply and not unit.is_unchanged:
            self.pages.forget(entry.key)
        for lineage, original in unit.originals.items():
            store.state.dedup_index.remove(lineage)
            if original:
                store.state.dedup_index.add(lineage, *original)
        for name, amount in unit.counts.items():
            self.books.count(name, amount)
        self._conclude(unit, verdict)
        self._offer_woken()

    def _conclude(self, unit: Unit, verdict: Block | SkipReason | Redirect | None) -> None:
        entry, result = unit.entry, result_of(unit.reply)
        if isinstance(verdict, Redirect):
            if self.frontier.redirect(entry, verdict.target, result):
                self.run.store.journal.forget(self.mark(entry))
                return
            verdict = Block(
                BlockerType.REDIRECT_LOOP, f"the redirects go round or never end; next was {verdict.target.url}"
            )
        is_hosts_own = not is_local(entry.host) and not (unit.reply and unit.reply.is_history)
        block = verdict if isinstance(verdict, Block) and is_hosts_own else None
        if block and block.type is BlockerType.TRUNCATED and unit.reply and unit.reply.is_whole:
            block = None  # A listing fell short, but the host is well.
        if reason := unit.slot.host.settled(block):
            self.run.hosts.leave(entry.host, reason)
        if verdict in (None, SkipReason.OPT_OUT) or unit.versions or unit.counts["unchanged_rows"]:
            self.books.count(LISTINGS if entry.role is Role.SITEMAP or unit.is_index else ANSWERS)
        unchanged = unit.is_unchanged or (unit.counts["unchanged_rows"] and not unit.versions)
        self._settle(
            entry, verdict or (UrlOutcome.UNCHANGED if unchanged else UrlOutcome.FETCHED), result, unit.screenshot
        )

    def _settle(
        self, entry: Entry, verdict: Block | SkipReason | UrlOutcome, result: Row, screenshot: str | None = None
    ) -> None:
        self.run.store.journal.forget(self.mark(entry))
        self.fallback.settled(entry, verdict)
        if isinstance(verdict, UrlOutcome):
            self.books.collected(entry, verdict, result)
        elif isinstance(verdict, SkipReason):
            self.books.skipped(entry, verdict, result)
        else:
            if OPTIONAL in entry.data and verdict.type in _NO_SUCH_FILE:
                self.frontier.settle(entry, verdict.type)
            else:
                blocker = self.books.blocked(entry, verdict, result) | {"screenshot": screenshot}
                if inquiry := self.fallback.inquiry(entry, blocker):
                    self.queue([inquiry])
                else:
                    self.books.report_blocker(entry.key, blocker)
            if entry.input and (entry.role in (Role.LISTED, Role.CONTINUATION) or verdict.type in RETRYABLE):
                self.memory.repeat_input(entry.input)
            self.on_block(entry, verdict)

    def _offer_woken(self) -> None:
        while self.frontier.woken:
            self.offer(self.frontier.woken.pop())
