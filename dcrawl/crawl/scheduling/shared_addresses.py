"""The limit that the names of one server share."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterable
from weakref import WeakValueDictionary

from dcrawl.crawl.scheduling.capacity import LEAST_PATIENCE, SILENT_SECONDS
from dcrawl.job.model import Politeness

_WEB_PORTS = (80, 443)
_LONG_LINE = 16
_OFFER_SECONDS = 0.02  # A host that is offered a turn may have no use for it.


class SharedAddress:
    """The requests that are open on one server, and those that wait for it. Times are on the monotonic clock."""

    def __init__(self, most_open: float, delay: float) -> None:
        self.last_sent = self._last_entered = -float("inf")
        self._most_open, self._delay = most_open, delay
        self._open = 0
        self._requests: deque[tuple[asyncio.Future[None], int]] = deque()
        self._hosts: deque[Callable[[], bool]] = deque()
        self._timer: asyncio.TimerHandle | None = None
        self._slowest: float | None = None  # of its answers
        self._has_timed_out = False

    @property
    def due(self) -> float:
        return self.last_sent + self._delay

    @property
    def has_long_line(self) -> bool:
        return len(self._requests) >= _LONG_LINE

    @property
    def patience(self) -> float:
        """How long a silent request counts. Dead names must not close a server, nor a dead one take hours to tell."""
        if self._slowest is None:
            return LEAST_PATIENCE if self._has_timed_out else SILENT_SECONDS
        return max(SILENT_SECONDS, 2 * self._slowest)

    def has_room(self, own_limit: int) -> bool:
        """`own_limit` is that of the host which asks. Sharing an address never lowers it."""
        return not self._requests and self._admits(own_limit)

    async def enter(self, own_limit: int) -> None:
        if self.has_room(own_limit):
            self._count_in()
            return
        turn = asyncio.get_running_loop().create_future()
        self._requests.append((turn, own_limit))
        self._pass_on()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.leave()
            raise

    def leave(self) -> None:
        self._open -= 1
        self._pass_on()

    def when_free(self, offer: Callable[[], bool]) -> None:
        """Have a host that has no request yet called in its turn. `offer` returns whether it was still waiting."""
        self._hosts.append(offer)
        self._pass_on()

    def observe(self, latency: float | None, *, timed_out: bool) -> None:
        self._has_timed_out |= timed_out
        if latency is not None:
            self._slowest = max(latency, 0.9 * (self._slowest or 0.0))

    def _admits(self, own_limit: int) -> bool:
        return self._open < max(self._most_open, own_limit) and time.monotonic() >= self._last_entered + self._delay

    def _count_in(self) -> None:
        self._open, self._last_entered = self._open + 1, time.monotonic()

    def _pass_on(self) -> None:
        while self._requests and (self._requests[0][0].cancelled() or self._admits(self._requests[0][1])):
            if not (turn := self._requests.popleft()[0]).cancelled():
                self._count_in()
                turn.set_result(None)
        while self._hosts and self.has_room(0):
            if self._hosts.popleft()():
                break
        if self._timer:
            self._timer.cancel()
        own_limit = self._requests[0][1] if self._requests else 0
        if (self._requests or self._hosts) and self._open < max(self._most_open, own_limit):
            wait = self._last_entered + self._delay - time.monotonic()
            self._timer = asyncio.get_running_loop().call_later(wait if wait > 0 else _OFFER_SECONDS, self._pass_on)


class SharedAddresses:
    """Those of the hosts that are in memory."""

    def __init__(self, politeness: Politeness) -> None:
        self._most_open = politeness.concurrency_per_address or float("inf")
        self._delay = politeness.delay_per_address
        self._known: WeakValueDictionary[tuple[str, int], SharedAddress] = WeakValueDictionary()

    def of(self, addresses: Iterable[str], port: int) -> SharedAddress:
        """A name server rotates a name's addresses, so the lowest stands for all. Another port is another server."""
        key = min(addresses), 0 if port in _WEB_PORTS else port
        if (address := self._known.get(key)) is None:
            address = self._known[key] = SharedAddress(self._most_open, self._delay)
        return address
