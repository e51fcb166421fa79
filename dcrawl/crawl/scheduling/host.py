"""One host's pace and health."""

import time
from collections import deque

from dcrawl.crawl.scheduling.shared_addresses import SharedAddress
from dcrawl.enums import BlockerType
from dcrawl.items import Block, is_local
from dcrawl.job.credentials import credentials_for
from dcrawl.job.model import Job
from dcrawl.job.sources.base import Source
from dcrawl.protocols.http import Head
from dcrawl.protocols.known_hosts import limits_of
from dcrawl.protocols.ratelimit import asked_delay, asked_wait
from dcrawl.protocols.urls import origin_of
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


class Host:
    """One host's pace and health. Times are on the monotonic clock."""

    def __init__(self, name: str, job: Job, clock: Clock, source: Source | None = None) -> None:
        self.name = name
        self._politeness = job.politeness
        self.is_local = is_local(name)  # It is only a queue of work that needs no request.
        self._job_delay, most_open = (0.0, job.politeness.concurrency) if self.is_local else job.pace_for(name, source)
        self.concurrency = min(most_open, job.politeness.concurrency)
        self.address: SharedAddress | None = None  # once its name has been looked up
        self._published = limits_of(name)
        self._max_error_rate = job.limits.max_error_rate
        self._credentials = credentials_for(name, job)
        self.set_clock(clock)
        self._crawl_delays: dict[str, float] = {}
        self.latency, self._best_latency = 0.0, float("inf")
        self._refusals = 0
        self._failures: deque[bool] = deque(maxlen=BUDGET_WINDOW)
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
        self.is_silent, self.timeouts, self.served_in = bool(clock.is_silent), clock.timeouts, clock.served_in

    @property
    def clock(self) -> Clock:
        offset = time.time() - time.monotonic()
        times = (self.last_sent + offset, self.paused_until + offset)
        clock = Clock(*times, self._asked_delay, self._crawl_delay, self._slowdown, self._credentials)
        return clock._replace(is_silent=int(self.is_silent), timeouts=self.timeouts, served_in=self.served_in)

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
        return self.open < self.concurrency and not (self.unsent and self.delay)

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

    def rest(self, seconds: float) -> None:
        self.paused_until = max(self.paused_until, time.monotonic() + seconds)

    def rest_after(self, url: str) -> None:
        path = self._published.index_path
        if path and url.startswith(origin_of(url) + path):
            self.rest(self._published.rest_after_index)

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
        self.latency += (latency - self.latency) * 0.3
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
            self.rest(pause)
        return pause or None

    def settled(self, block: Block | None) -> str | None:
        """Count a settled URL against the error budget. Returns why the host is to be left, once that is spent."""
        self._failures.append(block is not None and block.type in _HOST_FAILURES)
        failed, counted = sum(self._failures), len(self._failures)
        if counted >= BUDGET_MINIMUM and failed > self._max_error_rate * counted:
            return f"{failed} of its last {counted} URLs failed, which is past limits.max_error_rate"
        return None

    def _delay_for_latency(self) -> float:
        slow = self.latency > min(_SLOW_SECONDS, max(_SLOW_SECONDS / 4, 4 * self._best_latency))
        return min(_LONGEST_SLOW_DELAY, 2 * self.latency / self.concurrency) if slow else 0.0
