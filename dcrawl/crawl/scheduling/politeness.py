"""When each host may next be asked. The scheduler plans by these clocks, and the handler checks them as it sends."""

import asyncio
import time
from collections import deque
from collections.abc import Callable

from dcrawl.crawl.run.results import Redirect, Reply, Verdict
from dcrawl.crawl.run.run import Run
from dcrawl.crawl.run.shutdown import HostPutOff, NotNow
from dcrawl.enums import BlockerType
from dcrawl.items import Block, is_local
from dcrawl.job.credentials import credentials_for
from dcrawl.job.model import Job
from dcrawl.job.sources.base import Source
from dcrawl.protocols.http import Head
from dcrawl.protocols.known_hosts import limits_of
from dcrawl.protocols.ratelimit import asked_delay, asked_wait
from dcrawl.protocols.urls import host_of, origin_of
from dcrawl.store.state.hosts import Clock

BUDGET_WINDOW, BUDGET_MINIMUM = 50, 20
_HOST_FAILURES = frozenset(
    {
        BlockerType.SERVER_ERROR,
        BlockerType.RATE_LIMITED,
        BlockerType.NETWORK,
        BlockerType.TRUNCATED,
        BlockerType.CAPTCHA,
    }
)
_SLOW_SECONDS = 1.0  # A host is slow past this latency, or past a quarter of it once that is four times its best.
_LONGEST_SLOW_DELAY = 30.0
_MEMORY_SECONDS = 3600.0  # How long a host's stated rate and its slowdown outlive the last request.
_LONG_PAUSE = 60.0
_MOST_IDLE_HOSTS = 5000
_POLL_SECONDS = 0.01
_HOLD_SECONDS = 1.0  # A request that would have to wait longer gives its download slot back.


class Host:
    """One host's pace and health. Times are on the monotonic clock."""

    def __init__(self, name: str, job: Job, clock: Clock, source: Source | None = None) -> None:
        self.name = name
        self._politeness = job.politeness
        self.is_local = is_local(name)  # It is only a queue of work that needs no request.
        self._job_delay, self._concurrency = (
            (0.0, job.politeness.concurrency) if self.is_local else job.pace_for(name, source)
        )
        self._published = limits_of(name)
        self._max_error_rate = job.limits.max_error_rate
        self._credentials = credentials_for(name, job)
        self.set_clock(clock)
        self._crawl_delays: dict[str, float] = {}
        self._latency, self._best_latency = 0.0, float("inf")
        self._refusals = 0
        self._failures: deque[bool] = deque(maxlen=BUDGET_WINDOW)
        self.has_cookies = False
        self.open = self.unsent = self.waiters = 0

    def set_clock(self, clock: Clock) -> None:
        now, offset = time.monotonic(), time.time() - time.monotonic()
        self.last_sent = min(clock.last_sent - offset, now)
        # A quota belongs to a key, so a long pause says nothing about a job that has since been given one.
        is_lifted = clock.credentials != self._credentials and clock.paused_until - time.time() > _LONG_PAUSE
        self.paused_until = 0.0 if is_lifted and self._credentials else clock.paused_until - offset
        recent = now - self.last_sent < _MEMORY_SECONDS
        self._asked_delay, self._slowdown = (clock.asked_delay, clock.slowdown) if recent else (0.0, 0.0)
        self._crawl_delay = clock.crawl_delay

    @property
    def clock(self) -> Clock:
        offset = time.time() - time.monotonic()
        times = (self.last_sent + offset, self.paused_until + offset)
        return Clock(*times, self._asked_delay, self._crawl_delay, self._slowdown, self._credentials)

    @property
    def delay(self) -> float:
        return max(
            self._job_delay,
            self._published.delay,
            self._crawl_delay,
            self._asked_delay,
            self._slowdown,
            self._delay_for_latency(),
        )

    @property
    def due(self) -> float:
        return max(self.paused_until, self.last_sent + self.delay)

    @property
    def has_room(self) -> bool:
        """With a delay, the next request cannot be timed until the one before it has been sent."""
        return self.open < self._concurrency and not (self.unsent and self.delay)

    def asks_too_much(self) -> str | None:
        """Why the host is to be left for the next run, if it wants a longer wait than the job allows."""
        now, allowed = time.monotonic(), max(self._politeness.max_wait, self._job_delay)
        if self.paused_until - now > allowed:
            until = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(self.clock.paused_until))
            return f"it asked to be left alone until {until}, which is past politeness.max_wait"
        if self.last_sent + (gap := max(self._crawl_delay, self._asked_delay)) - now > allowed:
            return f"it asks for {gap:g} s between requests, which is more than politeness.max_wait"
        return None

    def set_crawl_delay(self, origin: str, delay: float) -> None:
        self._crawl_delays[origin] = delay
        self._crawl_delay = max(self._crawl_delays.values())

    def rest_after(self, url: str) -> None:
        path = self._published.index_path
        if path and url.startswith(origin_of(url) + path):
            self.paused_until = max(self.paused_until, time.monotonic() + self._published.rest_after_index)

    def observe(self, head: Head | None, block: Block | None, latency: float) -> float | None:
        """Adjust the pace to how a request went. Returns the pause that this calls for, if any."""
        politeness = self._politeness
        if block and block.type in _HOST_FAILURES:
            most = min(politeness.max_wait, 4 * max(politeness.backoff, self._job_delay))
            self._slowdown = min(most, max(1.5 * self._slowdown, 1.5 * self._job_delay, politeness.backoff / 4))
        else:
            self._slowdown = self._slowdown * 0.7 if self._slowdown > 0.005 else 0.0
        if head is None:
            return None
        self.has_cookies |= "set-cookie" in head.headers
        self._latency += (latency - self._latency) * 0.3
        self._best_latency = min(self._best_latency, latency)
        self._asked_delay = asked_delay(head.headers) or self._asked_delay
        pause = asked_wait(head.status, head.headers, time.time())
        refused = block is not None and block.type is BlockerType.RATE_LIMITED
        if refused and not pause:
            pause = min(politeness.max_wait, politeness.backoff * 2 ** min(self._refusals, 4))
            pause = max(pause, self._published.pause_if_refused)
        # A spider may yet say that another refusal meant "too fast", so only a success ends the doubling.
        self._refusals = self._refusals + refused if head.status >= 400 or refused else 0
        if pause:
            self.paused_until = max(self.paused_until, time.monotonic() + pause)
        return pause or None

    def settled(self, block: Block | None) -> str | None:
        """Count a settled URL against the error budget. Returns why the host is to be left, once that is spent."""
        self._failures.append(block is not None and block.type in _HOST_FAILURES)
        failed, counted = sum(self._failures), len(self._failures)
        if counted >= BUDGET_MINIMUM and failed > self._max_error_rate * counted:
            return f"{failed} of its last {counted} URLs failed, which is past limits.max_error_rate"
        return None

    def _delay_for_latency(self) -> float:
        slow = self._latency > min(_SLOW_SECONDS, max(_SLOW_SECONDS / 4, 4 * self._best_latency))
        return min(_LONGEST_SLOW_DELAY, 2 * self._latency / self._concurrency) if slow else 0.0


class Slot:
    """The right to one open request on a host."""

    def __init__(self, host: Host, on_room: Callable[[str], None]) -> None:
        self.host = host
        self._on_room = on_room
        self._unsent = self._held = True
        host.open += 1
        host.unsent += 1

    async def wait_until_due(self) -> None:
        """The last check before sending. The caller must send without yielding to the event loop."""
        while (wait := self.host.due - time.monotonic()) > 0:
            if wait > _HOLD_SECONDS:
                raise NotNow
            await asyncio.sleep(wait)

    def sent(self) -> None:
        self.host.last_sent = time.monotonic()
        self.host.unsent -= self._unsent
        self._unsent = False
        self._on_room(self.host.name)

    def release(self) -> None:
        self.host.open -= self._held
        self.host.unsent -= self._unsent
        self._unsent = self._held = False
        self._on_room(self.host.name)


class HostLeases:
    """Which hosts this process may ask. Outside a cluster, all."""

    def holds(self, host: str) -> bool:
        """Whether this process may start a request to a host."""
        return True

    def call_for(self, host: str) -> None:
        """Say that a host which this process does not hold has work."""

    def ask_for(self, host: str) -> None:
        """Say that this process needs a host, for a request that does not come from the queue."""


class Hosts:
    """The hosts of a run, shared by all its sources."""

    def __init__(self, run: Run, leases: HostLeases) -> None:
        self.put_off: dict[str, str] = {}  # those left for the next run, and why
        self._job, self._checkpoints, self._leases = run.job, run.checkpoints, leases
        self._records, self._diagnostics = run.store.state.hosts, run.store.diagnostics
        self._last_contact = run.store.journal.last_contact
        self._hosts: dict[str, Host] = {}
        self._unsaved: set[str] = set()
        self._source: Source | None = None
        self._on_room: Callable[[str], None] = lambda name: None
        run.checkpoints.save_first = self._save

    def serve(self, source: Source, on_room: Callable[[str], None]) -> None:
        """Say which source is being collected, and what to call when a host may have room for its next request."""
        self._source, self._on_room = source, on_room

    def __getitem__(self, name: str) -> Host:
        if name not in self._hosts:
            clock = self._records.clock(name)
            clock = clock._replace(last_sent=clock.last_sent or self._last_contact or 0.0)
            self._hosts[name] = Host(name, self._job, clock, self._source)
        return self._hosts[name]

    def changed(self, host: Host) -> None:
        """For a host that this process holds, or has a request open on."""
        self._unsaved.add(host.name)

    def slot_on(self, host: Host) -> Slot:
        return Slot(host, self._on_room)

    def hold_or_hand_on(self, name: str) -> bool:
        """Whether this process holds a host that has work. If not, the others of a cluster are told of it."""
        if not (is_held := self._leases.holds(name)):
            self._leases.call_for(name)
        return is_held

    def place_in_line(self, name: str, due: float) -> float:
        """Local queues that are due go in the order of their names, so that files are read one after another."""
        return 0.0 if is_local(name) and due <= time.monotonic() else due

    def set_crawl_delay(self, origin: str, delay: float) -> None:
        host = self[host_of(origin)]
        host.set_crawl_delay(origin, delay)
        if self._leases.holds(host.name):
            self.changed(host)

    def observe(self, host: Host, reply: Reply, latency: float) -> None:
        """Adjust a host's pace to how a request went."""
        self.changed(host)
        head, block = (None, None) if reply.is_history else (reply.head, reply.block)
        if pause := host.observe(head, block, latency):
            self._diagnostics.add("host_paused", host=host.name, seconds=round(pause, 3))
            self._checkpoints.commit()  # so that the pause holds even if the process dies now

    def settled(self, name: str, verdict: Verdict, reply: Reply | None) -> None:
        """Count a URL against its host's error budget."""
        if isinstance(verdict, Redirect):
            return
        block = verdict if isinstance(verdict, Block) and reply and not reply.is_history else None
        if block and block.type is BlockerType.TRUNCATED and reply and reply.is_whole:
            block = None  # A listing fell short, but the host is well.
        if reason := self[name].settled(block):
            self.put_off_for(name, reason)

    def put_off_for(self, name: str, reason: str) -> None:
        if name not in self.put_off:
            self.put_off[name] = reason
            self._diagnostics.add("host_put_off", host=name, reason=reason)

    def is_put_off(self, host: Host) -> bool:
        if reason := host.asks_too_much():
            self.put_off_for(host.name, reason)
        return host.name in self.put_off

    async def wait_for(self, name: str) -> Host:
        """Wait until a host is free and due, for a request that does not come from the queue."""
        host = self[name]
        host.waiters += 1
        try:
            while not self.is_put_off(host):
                wait = host.due - time.monotonic()
                if not self._leases.holds(name):
                    self._leases.ask_for(name)
                elif wait <= 0 and host.has_room:
                    return host
                await asyncio.sleep(max(wait, _POLL_SECONDS))
        finally:
            host.waiters -= 1
        raise HostPutOff

    def _save(self) -> None:
        for name in self._unsaved:
            self._records.save_clock(name, self._hosts[name].clock)
        self._unsaved.clear()
        if len(self._hosts) > 2 * _MOST_IDLE_HOSTS:
            idle = sorted((h for h in self._hosts.values() if not h.open and not h.waiters), key=lambda h: h.last_sent)
            for host in idle[:-_MOST_IDLE_HOSTS]:
                del self._hosts[host.name]
