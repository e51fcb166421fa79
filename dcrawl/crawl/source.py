"""One source's turn in a run: its pass, its open units of work, and applying each unit whole."""

import time
from collections.abc import Callable, Iterable

from scrapy import Request
from scrapy.crawler import Crawler

from dcrawl.audit.summary import ANSWERS, BROKEN_LISTINGS, LISTINGS
from dcrawl.crawl.books import OPTIONAL, Books, result_of
from dcrawl.crawl.pacing import Host
from dcrawl.crawl.policies import Policies
from dcrawl.crawl.run import Run
from dcrawl.crawl.unit import Redirect, Retry, Unit
from dcrawl.items import Block, Link, Role, Row
from dcrawl.job.sources import Source
from dcrawl.store.flights import mark_of
from dcrawl.store.frontier import Entry, Frontier
from dcrawl.store.runs import Turn
from dcrawl.vocabulary import BlockerType, SkipReason, UrlOutcome

# These say that a listing has no such page, or that it is not for us; any other block may hide the rest of it.
_PLAIN_ENDS = (BlockerType.NOT_FOUND, BlockerType.REDIRECT_LOOP, BlockerType.ROBOTS)
_NO_SUCH_FILE = (*_PLAIN_ENDS, BlockerType.FORBIDDEN, BlockerType.LOGIN, BlockerType.MALFORMED)


class SourceCrawl:
    def __init__(self, run: Run, source: Source, crawler: Crawler) -> None:
        self.run = run
        self.source = source
        self.units: dict[Request, Unit] = {}
        self.offer: Callable[[str], None] = lambda host: None  # The scheduler listens here for hosts to look at again.
        self._secrets_by_origin = source.secrets_by_origin
        store = run.store
        self._record = store.runs.sources()[source.name]
        self.records = self._record.records
        self.frontier = Frontier(store.db, self._record.id, source.max_depth)
        self.turn = store.runs.turns(run.record.id).get(source.name) or self._begin_turn()
        self.books = Books(store, self.turn, self.frontier, source.source_type)
        pass_began = store.runs.pass_began(source.name, self.turn.pass_number)
        self.policies = Policies(run, lambda request: crawler.engine.download_async(request), pass_began)

    @staticmethod
    def of(crawler: Crawler) -> "SourceCrawl":
        crawl = getattr(crawler.spider, "crawl", None)
        if not isinstance(crawl, SourceCrawl):
            raise TypeError("dcrawl's components work only with dcrawl's spiders")
        return crawl

    def _begin_turn(self) -> Turn:
        record, runs = self._record, self.run.store.runs
        # If only sick hosts have work left, waiting for them would freeze the schedule of all the others.
        if not self.frontier.pending or record.only_put_off:
            self.frontier.begin_pass(keep_pending=True)
            record.pass_number += 1
        else:
            self.frontier.deepen()
        record.only_put_off = False
        runs.save_progress(record)
        turn = Turn(self.run.record.id, self.source.name, record.pass_number)
        runs.save_turn(turn)
        return turn

    def end_turn(self, cut_by: str | None) -> None:
        """`cut_by` names the limit, if any, that kept pending work from being handed out."""
        pending = self.frontier.pending_by_host()
        self.books.report_held()
        self.turn.put_off = {host: reason for host, reason in self.run.hosts.put_off.items() if host in pending}
        self._record.only_put_off = bool(pending) and pending.keys() == self.turn.put_off.keys()
        self.turn.ended = True
        self.turn.cut_by = cut_by if pending and not self._record.only_put_off else None
        self.run.store.runs.save_progress(self._record)
        self.run.store.runs.save_turn(self.turn)

    def secrets_for(self, origin: str) -> frozenset[str]:
        return self._secrets_by_origin.get(origin, frozenset())

    def sent(self, host: Host) -> None:
        self.books.count("requests")
        self.offer(host.name)

    def queue(self, links: Iterable[Link]) -> None:
        """Add URLs that belong to no unit, such as seeds. Adding one again changes nothing."""
        self.frontier.add(links)
        self._offer_woken()

    def mark(self, entry: Entry) -> int:
        return mark_of(self.source.name, entry.key)

    def refuse(self, entry: Entry, verdict: Block | SkipReason) -> None:
        """Settle an entry for which no request is made."""
        self._settle(entry, verdict, {})
        self.run.finished(0)

    def apply(self, unit: Unit) -> None:
        """Write all of a unit into the open transaction. No checkpoint can come between its parts."""
        entry, verdict, store = unit.entry, unit.verdict, self.run.store
        if isinstance(verdict, Retry):
            entry.not_before = time.time() + verdict.wait
            self.frontier.postpone(entry)
            return
        entry.depth = self.frontier.depth_of(entry)
        self.frontier.add(unit.links, entry)
        self.frontier.remember(unit.landmarks)
        store.parts.stage(unit.rows)
        store.versions.save(unit.versions)
        for lineage, original in unit.originals.items():
            store.originals.remove(lineage)
            if original:
                store.originals.add(lineage, *original)
        for name, amount in unit.counts.items():
            self.books.count(name, amount)
        self._conclude(unit, verdict)
        self._offer_woken()

    def _conclude(self, unit: Unit, verdict: Block | SkipReason | Redirect | None) -> None:
        entry, result = unit.entry, result_of(unit.reply)
        if isinstance(verdict, Redirect):
            if self.frontier.redirect(entry, verdict.target, result):
                self.run.store.flights.acquit(self.mark(entry))
                return
            verdict = Block(
                BlockerType.REDIRECT_LOOP, f"the redirects go round or never end; next was {verdict.target.url}"
            )
        block = verdict if isinstance(verdict, Block) else None
        if reason := unit.slot.host.settled(block):
            self.run.hosts.leave(entry.host, reason)
        if verdict in (None, SkipReason.OPT_OUT) or unit.versions:
            self.books.count(LISTINGS if entry.role is Role.SITEMAP else ANSWERS)
        unchanged = unit.counts["unchanged_rows"] and not unit.versions
        self._settle(entry, verdict or (UrlOutcome.UNCHANGED if unchanged else UrlOutcome.FETCHED), result)

    def _settle(self, entry: Entry, verdict: Block | SkipReason | UrlOutcome, result: Row) -> None:
        self.run.store.flights.acquit(self.mark(entry))
        if isinstance(verdict, UrlOutcome):
            self.books.collected(entry, verdict, result)
        elif isinstance(verdict, SkipReason):
            self.books.skipped(entry, verdict, result)
        elif OPTIONAL in entry.data and verdict.type in _NO_SUCH_FILE:
            self.frontier.settle(entry, verdict.type)
        else:
            self.books.blocked(entry, verdict, result)
            is_listing = entry.role in (Role.SITEMAP, Role.NEXT_PAGE) and OPTIONAL not in entry.data
            if is_listing and verdict.type not in _PLAIN_ENDS:
                self.books.count(BROKEN_LISTINGS)

    def _offer_woken(self) -> None:
        while self.frontier.woken:
            self.offer(self.frontier.woken.pop())
