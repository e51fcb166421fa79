"""Stopping promptly without losing work."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

GRACE_SECONDS = 2.0


class NotNow(Exception):
    """The work was not done, through no fault of its own. It goes back to the queue."""


class HostPutOff(NotNow):
    """The host is left for the next run."""


class Halt:
    def __init__(self) -> None:
        self.called = False
        self._deadline: float | None = None
        self._scopes: set[asyncio.Timeout] = set()

    def call(self, grace: float) -> None:
        """Start nothing new, and give what is under way a little time to end."""
        if self.called:
            return
        self.called = True
        self._deadline = time.monotonic() + grace  # which is the event loop's clock
        for scope in self._scopes:
            scope.reschedule(self._deadline)

    @asynccontextmanager
    async def abortable(self) -> AsyncIterator[None]:
        """Raises NotNow if the grace runs out inside the block."""
        scope = asyncio.timeout_at(self._deadline)
        try:
            async with scope:
                self._scopes.add(scope)
                yield
        except TimeoutError:
            if scope.expired():
                raise NotNow from None
            raise
        finally:
            self._scopes.discard(scope)
