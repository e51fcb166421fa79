"""Which entry goes next. An entry is handed out only when its host is due and its robots.txt is known."""

import heapq
import time
from collections.abc import Callable

from dcrawl.crawl.budget import PageBudget
from dcrawl.crawl.collector import Collector
from dcrawl.crawl.pacing import Host, Slot
from dcrawl.crawl.policies import OPEN, Policy
from dcrawl.crawl.source import SourceCrawl
from dcrawl.crawl.unit import Unit
from dcrawl.enums import BlockerType, SkipReason
from dcrawl.items import Block, is_local
from dcrawl.protocols.urls import host_of, origin_of
from dcrawl.store.state.frontier import Entry

CRASHES_BEFORE_SOLO = 3
_STEPS_AT_A_TIME = 500  # A long run of refused URLs must not stall the event loop.
_LOOK_AGAIN_SECONDS = 0.02


class Dispatcher:
    """Keeps a heap of the hosts that may have work, by when each is due. The queues themselves stay in the database."""

    def __init__(self, crawl: SourceCrawl, spider: Collector, wake: Callable[[], None]) -> None:
        self._crawl = crawl
        self._run = crawl.run
        self._spider = spider
        self._wake = wake
        self._budget = PageBudget(crawl)
        self._hosts: list[tuple[float, str]] = []
        self._queued: set[str] = set()
        self._awaited: set[str] = set()  # origins whose robots.txt an entry is waiting for
        self._retries: list[tuple[float, int, str]] = []
        self._solo: Entry | None = None  # a suspect of crashes, in flight alone
        self._is_clearing = False  # a suspect is waiting for the other requests to end
        self.cut_by: str | None = None

    @property
    def has_work(self) -> bool:
        put_off = self._run.hosts.put_off
        is_under_way = self._crawl.units or self._crawl.policies.reading or self._awaited
        return bool(self._hosts or is_under_way or any(x[2] not in put_off for x in self._retries))

    def busy_hosts(self) -> set[str]:
        """Those with work that this process will come back to by itself."""
        parked = (host for _, _, host in self._retries if host not in self._run.hosts.put_off)
        open_hosts = (unit.entry.host for unit in self._crawl.units.values())
        return {*self._queued, *parked, *open_hosts, *self.unready_hosts()}

    def unready_hosts(self) -> set[str]:
        """Those whose robots.txt is being read."""
        return set(map(host_of, {*self._crawl.policies.reading, *self._awaited}))

    @property
    def next_due(self) -> float | None:
        if self._solo or self._is_clearing:  # The end of a unit wakes the engine.
            return None
        return min((heap[0][0] for heap in (self._hosts, self._retries) if heap), default=None)

    def waiting_hosts(self) -> list[tuple[str, float]]:
        """Each host that is not due yet, with the seconds to go, longest first."""
        now = time.monotonic()
        waits = [(name, due - now) for due, name in self._hosts if due > now + _LOOK_AGAIN_SECONDS]
        return sorted(waits, key=lambda wait: -wait[1])

    def offer(self, host: str) -> None:
        if self._push(host, time.monotonic()):
            self._wake()

    def park(self, entry: Entry) -> None:
        """Keep a leased entry out of its queue until its retry is due."""
        wait = min(max(entry.not_before - time.time(), 0.0), self._run.job.politeness.max_wait)
        heapq.heappush(self._retries, (time.monotonic() + wait, entry.id, entry.host))

    def release_parked(self, until: float = float("inf")) -> None:
        while self._retries and self._retries[0][0] <= until:
            due, id_, host = heapq.heappop(self._retries)
            self._crawl.frontier.release(id_, is_due=until != float("inf"))
            self._push(host, due)

    def finished(self, unit: Unit) -> None:
        if unit.entry is self._solo:
            self._solo = None
            self._run.checkpoint()

    def next_unit(self) -> Unit | None:
        self.release_parked(time.monotonic())
        for _ in range(_STEPS_AT_A_TIME):
            if self._solo or not self._hosts or self._hosts[0][0] > time.monotonic():
                break
            _, name = heapq.heappop(self._hosts)
            self._queued.remove(name)
            if not self._run.crew.holds(name):
                self._run.crew.call_for(name)
            elif unit := self._visit(self._run.hosts[name]):
                return unit
            if self._is_clearing:
                break
        return None

    def _push(self, host: str, due: float) -> bool:
        if host in self._queued:
            return False
        if not self._run.crew.holds(host):
            self._run.crew.call_for(host)
            return False
        self._queued.add(host)
        # Files are read in the order of their names, one after another.
        heapq.heappush(self._hosts, (0.0 if is_local(host) and due <= time.monotonic() else due, host))
        return True

    def _visit(self, host: Host) -> Unit | None:
        """Take one step with a host's next entry. A host that is not put back is offered again when things change."""
        crawl, now = self._crawl, time.monotonic()
        self._is_clearing = False
        entry = crawl.frontier.peek(host.name) if host.has_room else None
        if entry is None:
            return None
        if reason := SkipReason.TOO_DEEP if crawl.frontier.is_too_deep(entry) else self._spider.refusal(entry):
            crawl.frontier.withdraw(entry, reason)
        elif crawl.is_redacted(entry):
            crawl.refuse(entry, SkipReason.REDACTED)
        elif (links := self._spider.recall(entry)) is not None:
            crawl.pass_over(entry, links)
        elif self._run.hosts.is_put_off(host):
            if not crawl.fallback.is_awaited(entry):
                return None
            kind = BlockerType.RATE_LIMITED if host.asks_too_much() else BlockerType.SERVER_ERROR
            crawl.refuse(entry, Block(kind, f"the archive was put off: {self._run.hosts.put_off[host.name]}"))
        elif cut := self._budget.limit_against(entry):
            self.cut_by = cut.limit
            if not cut.spares_others:
                return None
            crawl.frontier.set_aside(entry)
        elif self._spider.must_wait(entry):
            now += self._run.store.state.poll_seconds
        elif (policy := self._policy(entry)) is None:
            return None
        elif verdict := policy.verdict(entry.url) or self._crash_verdict(entry) or self._other_verdict(entry):
            crawl.refuse(entry, verdict)
        elif entry.not_before > time.time():
            crawl.frontier.lease(entry)
            self.park(entry)
        elif host.due > now or host.waiters:
            now = max(host.due, now + _LOOK_AGAIN_SECONDS * bool(host.waiters))
        else:
            return self._start(entry, host, policy)
        self._push(host.name, now)
        return None

    def _policy(self, entry: Entry) -> Policy | None:
        if is_local(entry.host):
            return OPEN
        policies, origin = self._crawl.policies, origin_of(entry.url)
        policy = policies.known(origin)
        if policy is None and origin not in self._awaited:
            self._awaited.add(origin)
            policies.read(origin).add_done_callback(lambda _: self._policy_read(origin, entry.host))
        elif policy and policy.rules:
            self._spider.robots_read(origin, policy.rules)
        return policy

    def _policy_read(self, origin: str, host: str) -> None:
        self._awaited.remove(origin)
        self._push(host, time.monotonic())
        self._wake()

    def _crash_verdict(self, entry: Entry) -> Block | None:
        crashes = self._run.store.journal.crashes(self._crawl.mark(entry))
        if crashes <= CRASHES_BEFORE_SOLO:
            return None
        evidence = f"the crawl process died {crashes} times while this request was in flight, the last time alone"
        return Block(BlockerType.PROCESSING_ERROR, evidence)

    def _other_verdict(self, entry: Entry) -> Block | SkipReason | None:
        recording = self._run.recording
        if recording and not is_local(entry.host):
            return recording.refusal(self._crawl.source, entry.url)
        return self._spider.verdict_before(entry)

    def _start(self, entry: Entry, host: Host, policy: Policy) -> Unit | None:
        store, mark = self._run.store, self._crawl.mark(entry)
        is_suspect = store.journal.crashes(mark) == CRASHES_BEFORE_SOLO
        if is_suspect and self._crawl.units:  # Stay at the front, so that nothing else starts while the others end.
            self._is_clearing = self._push(host.name, 0.0)
            return None
        if is_suspect:
            self._run.checkpoint()
        if not self._budget.charge(entry):
            self._push(host.name, time.monotonic())
            return None
        self._solo = entry if is_suspect else None
        self._crawl.frontier.lease(entry)
        with store.writing():
            unit = Unit(
                entry, Slot(host), store.journal.begin(mark), policy.opt_outs(entry.url), store.state.reservation()
            )
        if host.has_room:
            self._push(host.name, time.monotonic())
        return unit
