"""How many requests a process may have open: by the job's `concurrency`, and by the system's limit on open files."""

import asyncio
import resource
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from dcrawl.crawl.run.shutdown import NotNow
from dcrawl.errors import DcrawlError
from dcrawl.job.model import Job

SILENT_SECONDS = 2.0  # after which a request that has had next to nothing back counts as silent
LEAST_PATIENCE = 0.05  # the same, among many silent hosts
_SOCKETS_FOR_A_PLACE = 128
_SOCKETS = (1024, 4096)  # The bounds on what that comes to. A socket with TLS takes about 0.1 MB.
_FILES_FOR_A_SOCKET = 2  # A look-up, a second address that is tried, or a large body needs one more.
_OTHER_FILES, _FILES_FOR_A_WORKER = 48, 4
_FILES_ASKED_FOR = (65_536, 10_240)  # macOS grants no more than the second, whatever it says.


class Crowded(NotNow):
    """A request made way for others. Its host waits in the queue, where it holds nothing."""


class Capacity:
    """A request from the queue holds one of `concurrency` places until it is silent, and any holds a socket."""

    def __init__(self, concurrency: int, most_sockets: int, warning: str | None = None) -> None:
        self.concurrency, self.most_sockets = min(concurrency, most_sockets), most_sockets
        self.warning = warning  # that `concurrency` cannot be reached
        self.on_room: Callable[[], None] = lambda: None
        self.places_taken = 0
        self.set_aside = 0  # requests from the queue that are open, and hold no place
        self.sockets = 0
        self._latency = 0.0  # of late, over all hosts
        # What ends each silent request, oldest first. Those to hosts that were known to be silent get their full time.
        self.silent: dict[Callable[[], None], None] = {}
        self._free_sockets = asyncio.Semaphore(most_sockets)

    @classmethod
    def for_job(cls, job: Job) -> Self:
        concurrency, others = job.politeness.concurrency, _OTHER_FILES + _FILES_FOR_A_WORKER * job.worker_count
        wanted = max(2 * concurrency, min(max(_SOCKETS_FOR_A_PLACE * concurrency, _SOCKETS[0]), _SOCKETS[1]))
        files = _raise_file_limit()
        sockets = min(wanted, max((files - others) // _FILES_FOR_A_SOCKET, 1))
        warning = (
            f"politeness.concurrency is {concurrency:,}, but `ulimit -n` allows {files:,} open files, so at most "
            f"{sockets:,} requests were open at once; raise it to {others + _FILES_FOR_A_SOCKET * concurrency:,}"
        )
        return cls(concurrency, sockets, warning if sockets < concurrency else None)

    @property
    def has_place(self) -> bool:
        return self.places_taken < self.concurrency

    @property
    def is_beset(self) -> bool:
        """Whether so many hosts are silent that the next slow one probably is too."""
        return len(self.silent) >= self.concurrency

    @property
    def has_socket(self) -> bool:
        """Whether a new host may be tried. Some sockets are kept for the hosts that answer."""
        return self.sockets - len(self.silent) < self.most_sockets - min(self.concurrency, self.most_sockets // 2)

    @property
    def has_spare_socket(self) -> bool:
        """Whether a silent host may be tried again."""
        return 2 * self.sockets < self.most_sockets

    @property
    def try_seconds(self) -> float:
        """For which a host that is being tried counts: as long as others take, so that a slow link is not flooded."""
        return max(self._latency, LEAST_PATIENCE)

    def observe(self, latency: float) -> None:
        self._latency += (min(latency, SILENT_SECONDS) - self._latency) * 0.05

    async def take_socket(self) -> None:
        """If none is free, the request that has been silent for longest gives up its own."""
        if self._free_sockets.locked() and self.silent:
            next(iter(self.silent))()
        self.sockets += 1
        try:
            await self._free_sockets.acquire()
        except BaseException:
            self.sockets -= 1
            raise

    def return_socket(self) -> None:
        self.sockets -= 1
        self._free_sockets.release()

    def add_silent(self, end: Callable[[], None]) -> None:
        self.silent[end] = None
        if self.sockets > self.most_sockets:
            next(iter(self.silent))()

    def end_silent(self) -> None:
        for end in list(self.silent):
            end()


def out_of_files(job: Job) -> DcrawlError:
    return DcrawlError(
        f"no more files can be opened: `ulimit -n` is {_file_limit():,}, and politeness.concurrency is "
        f"{job.politeness.concurrency:,}; raise the first or lower the second, and run the job again"
    )


def _file_limit() -> int:
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return max(_FILES_ASKED_FOR) if limit == resource.RLIM_INFINITY else limit


def _raise_file_limit() -> int:
    """Any process may raise its own limit as far as the hard one."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    for wanted in _FILES_ASKED_FOR:
        allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        if _file_limit() < allowed:
            with suppress(OSError, ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return _file_limit()
