"""Which entry goes next. An entry is handed out only when its host is due and its robots.txt is known."""

import asyncio
import heapq
import time
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from typing import NamedTuple

from dcrawl.crawl.run.collector import Collector
from dcrawl.crawl.run.commit import Committer
from dcrawl.crawl.run.fallback import BLOCKER
from dcrawl.crawl.run.run import Run
from dcrawl.crawl.run.source_run import SourceRun
from dcrawl.crawl.scheduling.admission import Admission
from dcrawl.crawl.scheduling.budget import PageBudget
from dcrawl.crawl.scheduling.host import Host
from dcrawl.crawl.scheduling.host_queue import HostLine, HostQueue, Turn
from dcrawl.crawl.scheduling.open_units import OpenUnits
from dcrawl.crawl.scheduling.politeness import Hosts
from dcrawl.crawl.scheduling.reservations import PageReservations
from dcrawl.crawl.scheduling.robots_cache import OPEN, Policy, RobotsCache
from dcrawl.crawl.scheduling.slot import Slot
from dcrawl.enums import BlockerType, SkipReason
from dcrawl.items import Block, Role
from dcrawl.protocols.urls import host_of, origin_of
from dcrawl.store.state.frontier import Entry

_STEPS_AT_A_TIME = 500  # A long run of refused URLs must not stall the event loop.
_LOOK_AGAIN_SECONDS = 0.02
_LEAD_SECONDS = 0.02  # A request sets out this early, so that its way through Scrapy does not add to the delay.


class Lease(NamedTuple):
    """An entry that is to be asked for now."""

    entry: Entry
    slot: Slot
    opt_outs: list[str]  # those that the site's policy files state for it


class Dispatcher:
    """Takes one step at a time with the host that is due next. The hosts' own queues stay in the state."""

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
        self._checkpoints, self._politeness = run.checkpoints, run.job.politeness
        self._poll_seconds = run.store.state.poll_seconds
        self._queue, self._frontier = source_run.queue, source_run.frontier
        self._collector, self._committer, self._admission, self._budget = collector, committer, admission, budget
        self._hosts, self._robots, self._units = hosts, robots, units
        self._due, self._reservations = HostQueue(hosts.capacity), PageReservations()
        self._awaiting: dict[str, Entry] = {}  # by host: the entry for which a robots.txt is being read
        self._held_up: dict[str, Entry] = {}  # likewise, one that waits for room on its address
        self._retries: list[tuple[float, int, str]] = []
        self._solo: Entry | None = None  # a suspect of crashes, in flight alone
        self._is_clearing = False  # a suspect is waiting for the other requests to end

    @property
    def has_work(self) -> bool:
        is_under_way = self._units or self._robots.reading or self._awaiting or self._held_up
        return bool(self._due or is_under_way or any(host not in self._hosts.put_off for _, _, host in self._retries))

    @property
    def under_way(self) -> int:
        """Units that are open, and robots.txt files that are being read."""
        return len(self._units) + len(self._robots.reading)

    @property
    def next_due(self) -> float | None:
        if self._solo or self._is_clearing:  # The end of a unit wakes the engine.
            return None
        times = (self._due.next_due, self._retries[0][0] if self._retries else None)
        return min((due for due in times if due is not None), default=None)

    def busy_hosts(self) -> set[str]:
        """Those with work that this process will come back to by itself."""
        parked = (host for _, _, host in self._retries if host not in self._hosts.put_off)
        return {*self._due.names, *self._held_up, *parked, *self._units.hosts(), *self.unready_hosts()}

    def unready_hosts(self) -> set[str]:
        """Those whose robots.txt is being read."""
        return {*map(host_of, (*self._robots.reading, *self._robots.failures)), *self._awaiting}

    def waiting_hosts(self) -> list[tuple[str, float]]:
        """Each host that is not due yet, with the seconds to go, longest first."""
        now = time.monotonic()
        waits = [*self._due.waits(), *((host, self._hosts[host].due - now) for host in self._awaiting)]
        return sorted((wait for wait in waits if wait[1] > _LOOK_AGAIN_SECONDS), key=lambda wait: -wait[1])

    def offer(self, host: str) -> None:
        """Have a host looked at again."""
        if self._push(host, time.monotonic(), HostLine.KNOWN if host in self._hosts else HostLine.NEW):
            self.wake()

    def tend(self) -> None:
        """Called a few times a second. Once a limit is reached, nothing is waited for on behalf of what it cuts."""
        self._reservations.drop_lapsed()
        self._due.reopen()
        if self._units:
            return
        for host in list(takewhile(lambda host: self._budget.limit_against(self._held_up[host]), self._held_up)):
            self._call_up(host)
        if self._awaiting and all(map(self._budget.limit_against, self._awaiting.values())):
            self._hosts.capacity.end_silent()

    def follow(self, host: str) -> None:
        """Have the host that a redirect leads to looked at next, and not after all the rest of a long list."""
        self._due.discard(host)
        self._push(host, time.monotonic(), HostLine.FIRST)

    def close(self) -> None:
        self._held_up.clear()
        self.release_parked()

    def park(self, entry: Entry) -> None:
        """Keep a leased entry out of its queue until its retry is due."""
        # The clock may have been fast when the time was set, but no retry waits longer than its back-off.
        wait = min(max(entry.not_before - time.time(), 0.0), self._politeness.retry_wait(entry.attempts))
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
            if self._solo or (turn := self._due.pop()) is None:
                break
            if turn.line is HostLine.FIRST:
                self._end_reservation(turn.host)
            if self._hosts.hold_or_hand_on(turn.host) and (lease := self._visit(turn)):
                return lease
            if self._is_clearing:
                break
        return None

    def _push(self, host: str, due: float, line: HostLine = HostLine.KNOWN) -> bool:
        is_waiting = host in self._due or host in self._awaiting or host in self._held_up
        if is_waiting or not self._hosts.hold_or_hand_on(host):
            return False
        self._due.push(host, due, line)
        return True

    def _visit(self, turn: Turn) -> Lease | None:
        """Take one step with a host's next entry. A host that is not put back is offered again when things change."""
        host, frontier, now = self._hosts[turn.host], self._frontier, time.monotonic()
        self._is_clearing = False
        entry = frontier.peek(host.name) if host.has_room and host.name not in self._awaiting else None
        if entry is None:
            return None
        if turn.is_ahead and entry.role is not Role.LISTED:  # Else a limit might leave the last hosts without a page.
            self._push(host.name, turn.due, HostLine.FOUND)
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
        elif (policy := OPEN if host.is_local else self._policy(entry)) and (
            verdict := policy.verdict(entry.url) or self._admission.block(entry)
        ):
            self._refuse(entry, verdict)
            if policy.refusal:  # All its entries go now, while the refusal is remembered.
                self._push(host.name, now, HostLine.FIRST)
        elif entry.not_before > time.time():
            frontier.lease(entry)
            self.park(entry)
        elif host.due - _LEAD_SECONDS > now or host.waiters:
            due = max(host.due - _LEAD_SECONDS, now + _LOOK_AGAIN_SECONDS * bool(host.waiters))
            self._push(host.name, due, HostLine.FIRST if turn.line is HostLine.FIRST else HostLine.KNOWN)
            return None
        else:
            return self._ask(entry, host, policy, turn)
        self._push(host.name, now)
        return None

    def _refuse(self, entry: Entry, verdict: Block | SkipReason) -> None:
        self._committer.refuse(entry, verdict)
        self._checkpoints.count()

    def _policy(self, entry: Entry) -> Policy | None:
        origin = origin_of(entry.url)
        if (policy := self._robots.known(origin)) and policy.rules:
            self._queue(self._collector.links_in_robots(origin, policy.rules))
        return policy

    def _ask(self, entry: Entry, host: Host, policy: Policy | None, turn: Turn) -> Lease | None:
        """Ask a host that is due for its entry or, first, for its robots.txt; or have it wait in the right line."""
        line = HostLine.SILENT if host.is_silent else None if policy else HostLine.NEW
        if policy and turn.line is HostLine.FIRST and not (host.is_silent and entry.data.hops):
            return self._lease(entry, host, policy)
        if line is HostLine.SILENT and turn.line is not line:
            self._push(host.name, time.monotonic(), line)
        elif line is HostLine.NEW and turn.line is not line:
            self._push(host.name, 0.0 if turn.line is HostLine.FIRST else turn.due, line)
        elif host.address and not host.address.has_room(host.concurrency):
            self._held_up[host.name] = entry
            host.address.when_free(partial(self._call_up, host.name))
        elif policy is None:
            self._read_policy(entry, host, turn)
        else:
            if line:
                self._due.count_try()
            return self._lease(entry, host, policy)
        return None

    def _call_up(self, host: str) -> bool:
        if was_held_up := host in self._held_up:
            del self._held_up[host]
            self.offer(host)
        return was_held_up

    def _read_policy(self, entry: Entry, host: Host, turn: Turn) -> None:
        if (pages_left := self._budget.pages_left(entry)) is not None:
            if not self._reservations.allow(host, pages_left):
                self._due.close(turn)
                return
            self._reservations.add(host)
        self._due.count_try()
        self._awaiting[host.name] = entry
        self._robots.read(origin_of(entry.url)).add_done_callback(partial(self._policy_read, host.name))

    def _policy_read(self, host: str, reading: asyncio.Task[Policy | None]) -> None:
        del self._awaiting[host]
        policy = None if reading.cancelled() else reading.result()
        has_page = policy and policy.rules and not self._hosts[host].asks_too_much()
        due = self._hosts[host].due - _LEAD_SECONDS if has_page else time.monotonic()
        if not (self._push(host, due, HostLine.FIRST if policy else HostLine.KNOWN) and policy):
            self._end_reservation(host)
        self.wake()

    def _end_reservation(self, host: str) -> None:
        self._reservations.remove(host)
        self._due.reopen()

    def _lease(self, entry: Entry, host: Host, policy: Policy) -> Lease | None:
        is_suspect = self._admission.is_suspect(entry)
        if is_suspect and len(self._units) > self._hosts.capacity.set_aside:
            # Stay at the front, so that nothing else starts while the others end.
            self._is_clearing = self._push(host.name, 0.0, HostLine.FIRST)
            return None
        if is_suspect:
            self._checkpoints.commit()
        if not self._budget.charge(entry):
            self._push(host.name, time.monotonic() + self._poll_seconds)
            return None
        self._solo = entry if is_suspect else None
        self._frontier.lease(entry)
        lease = Lease(entry, self._hosts.slot_on(host, is_entry=True), policy.opt_outs(entry.url))
        if host.has_room:
            self._push(host.name, time.monotonic())
        return lease
