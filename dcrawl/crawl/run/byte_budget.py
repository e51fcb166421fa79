"""The limit on the bytes of all the bodies that are in flight."""

import asyncio
import time
from collections.abc import Callable

PATIENCE_SECONDS = 20.0


class ByteBudget:
    """Counts a body from its first byte until its unit is committed.

    The largest is left out of the count and never waits, so one of any size gets through, and holds up no other.
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._sizes: dict[Share, int] = {}
        self._total = 0
        self._waiting: dict[Share, Callable[[], None]] = {}
        self._moved_at = time.monotonic()

    @property
    def is_spent(self) -> bool:
        """While it is, no new request is made."""
        return self._total > self._limit and self._total - max(self._sizes.values()) > self._limit

    def holds_back(self, share: "Share") -> bool:
        return self.is_spent and not share.is_let_through and share is not max(self._sizes, key=self._sizes.__getitem__)

    def count(self, share: "Share", size: int) -> None:
        before = self._sizes.get(share, 0)
        if size > before:
            self._sizes[share], self._total = size, self._total + size - before
            self._let_go()  # Another may now be the largest, which leaves less in the count.

    def when_room(self, share: "Share", go_on: Callable[[], None]) -> None:
        self._waiting[share] = go_on

    def release(self, share: "Share") -> None:
        self._total -= self._sizes.pop(share, 0)
        self._waiting.pop(share, None)
        self._let_go()

    def tend(self) -> None:
        """If nothing moves, one more is let through: the largest may need a connection that a held reply has."""
        if self._waiting and time.monotonic() - self._moved_at > PATIENCE_SECONDS:
            share = max(self._waiting, key=lambda share: self._sizes.get(share, 0))
            share.is_let_through, self._moved_at = True, time.monotonic()
            self._waiting.pop(share)()

    def _let_go(self) -> None:
        """All go on together, so that no server waits long for its reader."""
        self._moved_at = time.monotonic()
        if self._waiting:
            is_spent, largest = self.is_spent, max(self._sizes, key=self._sizes.__getitem__, default=None)
            for share in [share for share in self._waiting if not is_spent or share is largest]:
                self._waiting.pop(share)()


class Share:
    """One unit's part of the budget."""

    def __init__(self, budget: ByteBudget) -> None:
        self._budget = budget
        self.has_waited = self.is_let_through = False

    def grow_to(self, size: int) -> None:
        self._budget.count(self, size)

    def waits(self, go_on: Callable[[], None]) -> bool:
        """Whether it may not grow now. If so, it is called back once it may."""
        if is_held := self._budget.holds_back(self):
            self._budget.when_room(self, go_on)
            self.has_waited = True
        return is_held

    async def room(self) -> None:
        called = asyncio.Event()
        while self.waits(called.set):
            await called.wait()
            called.clear()

    def release(self) -> None:
        self._budget.release(self)
