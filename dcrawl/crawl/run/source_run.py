"""One source's part in a run: which pass it works on, with which inputs and queue."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

from dcrawl.audit.alerts.judging import Baseline
from dcrawl.audit.summary import ANSWERS, IDLE, WARNING
from dcrawl.crawl.run.crawl_log import CrawlLog
from dcrawl.crawl.run.expectations.checks import Checks, Expectations
from dcrawl.crawl.run.expectations.counting import BEGUN_OTHERWISE, RecordCounter
from dcrawl.crawl.run.expectations.settling import settle_records
from dcrawl.crawl.run.run import Run
from dcrawl.items import Link
from dcrawl.job.each import Each, Input
from dcrawl.job.sources.api import children_of
from dcrawl.job.sources.base import Counted, Source
from dcrawl.spooling.lists import SpooledList
from dcrawl.store.inputs import UpstreamInputs
from dcrawl.store.state.captures import Captures
from dcrawl.store.state.frontier import Entry
from dcrawl.store.state.runs import FETCH_SOURCE, SourceRunRecord

_LAST_LINKS_QUEUED = "wound up"  # in the source's state: the last pass in which they were
_DELETIONS_QUEUED = "deletions queued"
_Links = Callable[[], Iterable[Link]]
_NEW_INPUTS = "new_inputs"


@dataclass(frozen=True)
class Pass:
    """The pass that a source is working on, which may take several runs."""

    number: int
    run_id: str
    began: datetime  # `{{now}}`
    limits: Mapping[str, tuple[Counted, int | None]]  # those of the source that hold in this run
    is_consistent: Callable[[], bool] = lambda: True  # whether its replies so far are all from one time
    later_runs: int = 0  # in a replay: those that the pass took after its first


class SourceRun:
    """Begins or resumes a source's pass, and holds the tables of the state that are the source's own."""

    def __init__(self, run: Run, source: Source, *, leads: bool) -> None:
        """In a cluster only one process `leads`: it begins and ends the source's part, and takes its inputs."""
        self.source = source
        self._job, self._store, self._leads = run.job, run.store, leads
        self._runs = run.store.state.runs
        known = self._runs.sources()
        self._stored = stored = known[source.name]
        self.records_table = stored.records
        self.child_tables = {each.name: table for each in children_of(source) if (table := known[each.name].records)}
        self.frontier = run.store.state.frontier(stored.id, source.depth_limit, is_counted=leads)
        self.state = run.store.state.source_state(stored.id)
        self.recrawl_cache, self.captures = run.store.state.recrawl_cache(stored.id), Captures(run.store.db, stored.id)
        self.record = self._runs.source_runs(run.record.id).get(source.name) or self._begin(run.record.id)
        self.log = CrawlLog(run.store, self.record, self.frontier, source)
        self.checks, self._expectations = Checks.of(source), Expectations(self.state)
        self.record_counter: RecordCounter | None = None
        if self.records_table:
            self.record_counter = RecordCounter(self.checks, self.log, self.state, self.recrawl_cache, run.store.parts)
        if leads:
            self._begin_checks()
            for warning in source.warnings if source.name != FETCH_SOURCE else ():  # Its spider knows posts.
                self.log.count(WARNING + warning)
        if leads and source.each and source.each.has_no_share:
            self.log.count(IDLE)
        self.is_seeding = False
        self._upstream_inputs: SpooledList[Input] | None = None
        self.on_work: Callable[[str], None] = lambda host: None  # is told of each host whose queue has grown

    @property
    def pass_began(self) -> float:
        return self._runs.pass_began(self.source.name, self.record.pass_number)

    def watched_fields(self) -> dict[str, bool]:
        """In a first pass there is nothing to drift from."""
        baseline = self._expectations.baseline() if self.record.pass_number > 1 else Baseline()
        return baseline.watched(self.checks.expect)

    def end(self, cut_by: str | None, put_off: Mapping[str, str], silent: Mapping[str, str]) -> None:
        """`cut_by` names the limit, if any, that left work pending. The hosts that were `silent` are put off too."""
        pending, record, stored = self.frontier.pending_by_host(), self.record, self._stored
        self.log.report_held()
        settle_records(self._store, record, stored.id, is_pass_over=not (pending or cut_by))
        if not pending:  # The next run begins another pass. It may be a small one, and should not pay for this.
            self.state.drop_fingerprints()
        record.put_off = {host: reason for host, reason in {**silent, **put_off}.items() if host in pending}
        stored.only_put_off = bool(pending) and pending.keys() == record.put_off.keys()
        record.ended = True
        record.cut_by = cut_by if pending.keys() - put_off.keys() else None
        self._runs.save_progress(stored)
        self._runs.save_source_run(record)

    def inputs(self, now: datetime) -> Iterable[Input]:
        """Those of this pass; one empty input if the source has no `each`."""
        if (each := self.source.each) is None:
            return [Input()]
        if each.source is None:
            return each.stated_inputs(now.date())
        if self._upstream_inputs is None:
            self._upstream_inputs = self._take_inputs(each, now)
        return self._upstream_inputs

    def _take_inputs(self, each: Each, now: datetime) -> SpooledList[Input]:
        source, store = self.source, self._store
        if not self._leads:
            return SpooledList(self.state.pending_inputs(each.batch))
        earlier = next(other for _, other in self._job.table_sources if other.name == each.source)
        upstream = UpstreamInputs(store, self.state, source, earlier)
        news = upstream.take(self.record.pass_number, now.timestamp())
        for warning in upstream.warnings:
            self.log.count(WARNING + warning)
        self.log.count(_NEW_INPUTS, news)
        inputs = SpooledList(self.state.pending_inputs(each.batch))
        had_news = news or self._runs.pass_count(source.name, self.record.pass_number, _NEW_INPUTS)
        # Asking again only for what failed before, and failing again, is no news either.
        if not inputs or (not had_news and store.state.versions.any_of(source.name)):
            self.log.count(IDLE)
        return inputs

    def queue(self, links: Iterable[Link], parent: Entry | None = None) -> None:
        """Adding a link again changes nothing."""
        self.frontier.add(links, parent)
        self.announce_work()

    def queue_last(self, last_links: _Links, deletion_links: _Links) -> None:
        """Each is asked for once in a pass, when nothing is pending."""
        for name, links in ((_LAST_LINKS_QUEUED, last_links), (_DELETIONS_QUEUED, deletion_links)):
            if self.state.value(name) != self.record.pass_number:
                self.state.save_values({name: self.record.pass_number})
                self.queue(found := list(links()))
                if found:
                    return

    def announce_work(self) -> None:
        woken, self.frontier.woken = self.frontier.woken, {}
        for host in woken:
            self.on_work(host)

    def _begin_checks(self) -> None:
        checks, before = self.checks, self._expectations.checks()
        is_alike = before and (before.deletes, before.pass_scope) == (checks.deletes, checks.pass_scope)
        if not is_alike and self._runs.pass_count(self.source.name, self.record.pass_number, ANSWERS):
            self.log.count(BEGUN_OTHERWISE)
        self._expectations.begin(checks if self.records_table else None, self._store.folder)

    def _begin(self, run_id: str) -> SourceRunRecord:
        stored = self._stored
        # If only sick hosts have work left, waiting for them would freeze the schedule of all the others.
        if not (self.frontier.pending or self.state.has_unqueued_seeds) or stored.only_put_off:
            self.state.begin_pass(self.frontier.pending_inputs(), carried=True)
            self.frontier.begin_pass(keep_pending=True)
            stored.pass_number += 1
        else:
            self.frontier.deepen()
        stored.only_put_off = False
        self._runs.save_progress(stored)
        record = SourceRunRecord(run_id, self.source.name, stored.pass_number)
        self._runs.save_source_run(record)
        return record
