"""Stopping promptly without losing work."""

import asyncio
import logging
import time
import traceback
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from dcrawl.crawl.run.signals import Interruption
from dcrawl.errors import DcrawlError, StoreError
from dcrawl.store.state.database import Database

logger = logging.getLogger(__name__)
GRACE_SECONDS = 2.0


class NotNow(Exception):
    """The work was not done, through no fault of its own. It goes back to the queue."""


class HostPutOff(NotNow):
    """The host is left for the next run."""


class Shutdown:
    """Whether a run is ending early, and why: a signal, its time limit, or an error."""

    def __init__(self, db: Database, interruption: Interruption) -> None:
        self.interruption = interruption
        self.has_begun = False
        self.error: DcrawlError | None = None
        self._db = db
        self._deadline: float | None = None
        self._scopes: set[asyncio.Timeout] = set()

    @property
    def is_interrupted(self) -> bool:
        return self.interruption.is_requested

    def begin(self, grace: float = GRACE_SECONDS) -> None:
        """Start nothing new, and give what is under way a little time to end."""
        if self.has_begun:
            return
        self.has_begun = True
        self._deadline = time.monotonic() + grace  # which is the event loop's clock
        for scope in self._scopes:
            scope.reschedule(self._deadline)

    def interrupt(self) -> None:
        """Stop so that the run can be resumed."""
        self.interruption.is_requested = True
        self.begin()

    def fail(self, error: BaseException) -> None:
        """End the run as failed. Nothing more is committed, so the next run resumes from the last checkpoint."""
        if self.error is None:
            if not isinstance(error, DcrawlError):
                logger.error("Unexpected error", exc_info=error)
                error = DcrawlError(f"unexpected {traceback.format_exception_only(error)[-1].strip()}")
            self.error = error
            self._db.fail(error if isinstance(error, StoreError) else str(error))  # A cluster goes by its kind.
        self.begin(0)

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
