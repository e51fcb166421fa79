"""Which entry goes next. An entry is handed out only when its host is due and its robots.txt is known."""

import heapq
import time
from collections.abc import Callable
from typing import NamedTuple

from dcrawl.crawl.run.collector import Collector
from dcrawl.crawl.run.commit import Committer
from dcrawl.crawl.run.fallback import BLOCKER
from dcrawl.crawl.run.run import Run
from dcrawl.crawl.run.source_run import SourceRun
from dcrawl.crawl.scheduling.admission import Admission
from dcrawl.crawl.scheduling.budget import PageBudget
from dcrawl.crawl.scheduling.open_units import OpenUnits
from dcrawl.crawl.scheduling.politeness import Host, Hosts, Slot
from dcrawl.crawl.scheduling.robots_cache import OPEN, Policy, RobotsCache
from dcrawl.enums import BlockerType, SkipReason
from dcrawl.items import Block
from dcrawl.protocols.urls import host_of, origin_of
from dcrawl.store.state.frontier import Entry

_STEPS_AT_A_TIME = 500  # A long run of refused URLs must not stall the event loop.
_LOOK_AGAIN_SECONDS = 0.02


class Lease(NamedTuple):
    """An entry that is to be asked for now."""

    entry: Entry
    slot: Slot
    opt_outs: list[str]  # those that the site's policy files state for it


class Dispatcher:
    """Keeps a heap of the hosts that may have work, by when each is due. The queues themselves stay in the state."""

    def __init__(
        self,
        run: Run,
        source_run: SourceRun,
        collector: Collector,
        *,
        committer: Committer,
        hosts: Hosts,
        robots: RobotsCache,
        admission: Admission,
        budget: PageBudget,
        units: OpenUnits,
    ) -> None:
        self.wake: Callable[[], None] = lambda: None  # is called when there may be an entry to hand out
        self.cut_by: str | None = None  # the limit that has left work pending
        self._checkpoints, self._max_wait = run.checkpoints, run.job.politeness.max_wait
        self._poll_seconds = run.store.state.poll_seconds
        self._queue, self._frontier = source_run.queue, source_run.frontier
        self._collector, self._committer, self._admission, self._budget = collector, committer, admission, budget
        self._hosts, self._robots, self._units = hosts, robots, units
        self._due: list[tuple[float, str]] = []
        self._queued: set[str] = set()  # the hosts in that heap
        self._awaited: set[str] = set()  # origins whose robots.txt an entry is waiting for
        self._retries: list[tuple[float, int, str]] = []
        self._solo: Entry | None = None  # a suspect of crashes, in flight alone
        self._is_clearing = False  # a suspect is waiting for the other requests to end

    @property
    def has_work(self) -> bool:
        is_under_way = self._units or self._robots.reading or self._awaited
        return bool(self._due or is_under_way or any(host not in self._hosts.put_off for _, _, host in self._retries))

    @property
    def next_due(self) -> float | None:
        if self._solo or self._is_clearing:  # The end of a unit wakes the engine.
            return None
        return min((heap[0][0] for heap in (self._due, self._retries) if heap), default=None)

    def busy_hosts(self) -> set[str]:
        """Those with work that this process will come back to by itself."""
        parked = (host for _, _, host in self._retries if host not in self._hosts.put_off)
        return {*self._queued, *parked, *self._units.hosts(), *self.unready_hosts()}

    def unready_hosts(self) -> set[str]:
        """Those whose robots.txt is being read."""
        return set(map(host_of, {*self._robots.reading, *self._awaited}))

    def waiting_hosts(self) -> list[tuple[str, float]]:
        """Each host that is not due yet, with the seconds to go, longest first."""
        now = time.monotonic()
        waits = [(name, due - now) for due, name in self._due if due > now + _LOOK_AGAIN_SECONDS]
        return sorted(waits, key=lambda wait: -wait[1])

    def offer(self, host: str) -> None:
        """Have a host looked at again."""
        if self._push(host, time.monotonic()):
            self.wake()

    def park(self, entry: Entry) -> None:
        """Keep a leased entry out of its queue until its retry is due."""
        wait = min(max(entry.not_before - time.time(), 0.0), self._max_wait)
        heapq.heappush(self._retries, (time.monotonic() + wait, entry.id, entry.host))

    def release_parked(self, until: float = float("inf")) -> None:
        while self._retries and self._retries[0][0] <= until:
            due, id_, host = heapq.heappop(self._retries)
            self._frontier.release(id_, is_due=until != float("inf"))
            self._push(host, due)

    def finished(self, entry: Entry) -> None:
        self.offer(entry.host)
        if entry is self._solo:
            self._solo = None
            self._checkpoints.commit()

    def next_lease(self) -> Lease | None:
        self.release_parked(time.monotonic())
        for _ in range(_STEPS_AT_A_TIME):
            if self._solo or not self._due or self._due[0][0] > time.monotonic():
                break
            _, name = heapq.heappop(self._due)
            self._queued.remove(name)
            if self._hosts.hold_or_hand_on(name) and (lease := self._visit(self._hosts[name])):
                return lease
            if self._is_clearing:
                break
        return None

    def _push(self, host: str, due: float) -> bool:
        if host in self._queued or not self._hosts.hold_or_hand_on(host):
            return False
        self._queued.add(host)
        heapq.heappush(self._due, (self._hosts.place_in_line(host, due), host))
        return True

    def _visit(self, host: Host) -> Lease | None:
        """Take one step with a host's next entry. A host that is not put back is offered again when things change."""
        frontier, now = self._frontier, time.monotonic()
        self._is_clearing = False
        entry = frontier.peek(host.name) if host.has_room else None
        if entry is None:
            return None
        if reason := self._admission.unwanted(entry):
            frontier.withdraw(entry, reason)
        elif self._admission.is_redacted(entry):
            self._refuse(entry, SkipReason.REDACTED)
        elif (links := self._collector.recall(entry)) is not None:
            self._committer.pass_over(entry, links)
            self._checkpoints.count()
        elif self._hosts.is_put_off(host):
            if BLOCKER not in entry.data:
                return None
            kind = BlockerType.RATE_LIMITED if host.asks_too_much() else BlockerType.SERVER_ERROR
            self._refuse(entry, Block(kind, f"the archive was put off: {self._hosts.put_off[host.name]}"))
        elif cut := self._budget.limit_against(entry):
            self.cut_by = cut.limit
            if not cut.spares_others:
                return None
            frontier.set_aside(entry)
        elif self._collector.must_wait(entry):
            now += self._poll_seconds
        elif (policy := OPEN if host.is_local else self._policy(entry)) is None:
            return None
        elif verdict := policy.verdict(entry.url) or self._admission.block(entry):
            self._refuse(entry, verdict)
        elif entry.not_before > time.time():
            frontier.lease(entry)
            self.park(entry)
        elif host.due > now or host.waiters:
            now = max(host.due, now + _LOOK_AGAIN_SECONDS * bool(host.waiters))
        else:
            return self._lease(entry, host, policy)
        self._push(host.name, now)
        return None

    def _refuse(self, entry: Entry, verdict: Block | SkipReason) -> None:
        self._committer.refuse(entry, verdict)
        self._checkpoints.count()

    def _policy(self, entry: Entry) -> Policy | None:
        origin = origin_of(entry.url)
        policy = self._robots.known(origin)
        if policy is None and origin not in self._awaited:
            self._awaited.add(origin)
            self._robots.read(origin).add_done_callback(lambda _: self._policy_read(origin, entry.host))
        elif policy and policy.rules:
            self._queue(self._collector.links_in_robots(origin, policy.rules))
        return policy

    def _policy_read(self, origin: str, host: str) -> None:
        self._awaited.remove(origin)
        self._push(host, time.monotonic())
        self.wake()

    def _lease(self, entry: Entry, host: Host, policy: Policy) -> Lease | None:
        is_suspect = self._admission.is_suspect(entry)
        if is_suspect and self._units:  # Stay at the front, so that nothing else starts while the others end.
            self._is_clearing = self._push(host.name, 0.0)
            return None
        if is_suspect:
            self._checkpoints.commit()
        if not self._budget.charge(entry):
            self._push(host.name, time.monotonic())
            return None
        self._solo = entry if is_suspect else None
        self._frontier.lease(entry)
        lease = Lease(entry, self._hosts.slot_on(host), policy.opt_outs(entry.url))
        if host.has_room:
            self._push(host.name, time.monotonic())
        return lease
