"""What one open request holds, and what it gives up when it is silent."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from dcrawl.crawl.run.shutdown import NotNow
from dcrawl.crawl.scheduling.capacity import LEAST_PATIENCE, SILENT_SECONDS, Capacity, Crowded
from dcrawl.crawl.scheduling.host import Host
from dcrawl.crawl.scheduling.shared_addresses import SharedAddress

_HOLD_SECONDS = 1.0  # A request that would have to wait longer gives its slot back.


class Slot:
    """The right to one open request on a host. That of an entry also has one of the job's `concurrency` places."""

    def __init__(self, host: Host, capacity: Capacity, on_room: Callable[[str], None], *, is_entry: bool) -> None:
        self.host, self.is_entry = host, is_entry
        self.is_silent = False
        self.on_aside: Callable[[bool], None] = lambda is_aside: None  # is told when an entry waits, and when no longer
        self.on_sent: Callable[[], None] = lambda: None
        self._capacity, self._on_room = capacity, on_room
        self._unsent = self._held = True
        self._was_silent = host.is_silent
        self._has_place, self._is_aside = is_entry, False
        self._address: SharedAddress | None = None
        self._has_address_place = self._has_socket = False
        self._scope: asyncio.Timeout | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._expected_at = time.monotonic()
        self._quiet_since: Callable[[], float] | None = None
        host.open += 1
        host.unsent += 1
        capacity.places_taken += is_entry

    @asynccontextmanager
    async def on_the_network(self) -> AsyncIterator[None]:
        """Raises Crowded if the request is silent and another needs its socket."""
        scope = asyncio.timeout(None)
        try:
            async with scope:
                self._scope = scope
                await self._take_socket()
                yield
        except TimeoutError:
            if scope.expired():
                raise Crowded from None
            raise
        finally:
            self._stop_expecting()
            self._leave_address()
            self._return_socket()
            if self._is_aside:
                self.on_aside(False)

    async def join(self, address: SharedAddress) -> None:
        """Wait for room on the host's server. Raises Crowded if that turns out to have a long line."""
        if self._has_address_place:  # It was taken for an idle connection, which has been closed since.
            return
        is_news, self.host.address = self.host.address is None, address
        if address.has_room(self.host.concurrency):
            await address.enter(self.host.concurrency)
            self._address, self._has_address_place = address, True
            return
        if is_news and address.has_long_line:
            raise Crowded
        self._stop_expecting()
        self._step_aside()
        self._return_socket()
        await address.enter(self.host.concurrency)
        self._address, self._has_address_place = address, True
        await self._take_socket()

    def expect(self, quiet_since: Callable[[], float] | None = None) -> None:
        """Begin to wait for the other side. `quiet_since` tells how far a reply that is coming has got."""
        self._stop_expecting()
        self.is_silent, self._expected_at, self._quiet_since = False, time.monotonic(), quiet_since
        self._watch()

    async def wait_until_due(self) -> None:
        """The last check before sending. The caller must send without yielding to the event loop."""
        self._stop_expecting()
        while (wait := max(self.host.due, self._address.due if self._address else 0.0) - time.monotonic()) > 0:
            if self.host.due - time.monotonic() > _HOLD_SECONDS:
                raise NotNow
            await asyncio.sleep(wait)

    def sent(self) -> None:
        self.host.last_sent = time.monotonic()
        if self._address:
            self._address.last_sent = self.host.last_sent
        self.host.unsent -= self._unsent
        self._unsent = False
        self.on_sent()
        self._on_room(self.host.name)

    def release(self) -> None:
        self.host.open -= self._held
        self.host.unsent -= self._unsent
        self._capacity.places_taken -= self._has_place
        self._capacity.set_aside -= self._is_aside
        self._unsent = self._held = self._has_place = self._is_aside = False
        self._on_room(self.host.name)

    def _watch(self) -> None:
        """Give up each thing whose time has come, and look again when the next one's may have."""
        quiet = time.monotonic() - (self._quiet_since() if self._quiet_since else self._expected_at)
        capacity, latency = self._capacity, self.host.latency
        steps = [] if self.is_silent else [(SILENT_SECONDS, self._fall_silent)]
        if self._has_place:
            beset = min(max(LEAST_PATIENCE, 4 * latency), SILENT_SECONDS)
            usual = beset if capacity.is_beset else max(SILENT_SECONDS, 2 * latency)
            steps.append((0.0 if self._was_silent else usual, self._step_aside))
        if self._address and self._has_address_place:
            steps.append((LEAST_PATIENCE if self._was_silent else self._address.patience, self._leave_address))
        for seconds, step in steps:
            if seconds <= quiet:
                step()
        if later := [seconds - quiet for seconds, _ in steps if seconds > quiet]:
            self._timer = asyncio.get_running_loop().call_later(max(min(later), LEAST_PATIENCE / 10), self._watch)

    def _stop_expecting(self) -> None:
        self._capacity.silent.pop(self._end, None)
        if self._timer:
            self._timer.cancel()

    def _fall_silent(self) -> None:
        self.is_silent = True
        if not self._was_silent:
            self._capacity.add_silent(self._end)

    def _step_aside(self) -> None:
        if self._has_place:
            self._has_place, self._is_aside = False, True
            self._capacity.places_taken -= 1
            self._capacity.set_aside += 1
            self.on_aside(True)
            self._capacity.on_room()

    def _leave_address(self) -> None:
        if self._address and self._has_address_place:
            self._has_address_place = False
            self._address.leave()

    async def _take_socket(self) -> None:
        await self._capacity.take_socket()
        self._has_socket = True

    def _return_socket(self) -> None:
        if self._has_socket:
            self._has_socket = False
            self._capacity.return_socket()

    def _end(self) -> None:
        assert self._scope
        self._stop_expecting()
        self._scope.reschedule(0)
