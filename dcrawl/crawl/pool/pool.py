"""Extraction in other processes, where a page that hangs or crashes its parser takes nothing else with it.

`concurrent.futures` fails every waiting task when one process dies, and cannot end a task that hangs.
"""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self, TypeVar, cast

from dcrawl.crawl.pool import process as extraction
from dcrawl.crawl.pool.messages import LENGTH_BYTES, Received, frame
from dcrawl.errors import DcrawlError
from dcrawl.job.model import Job
from dcrawl.job.sources.base import Source
from dcrawl.spooling.files import SpoolError

_T = TypeVar("_T")
_CALLS_IN_HAND = 3  # so that a process has its next page while the crawl process is busy
_MOST_FAILED_STARTS = 3
_PAGES = "dcrawl.extract.page"
_KEPT_HEAP = str(16 << 20)  # Else glibc gives back, and faults in again, what each call has used.


class ExtractionFailed(Exception):
    """A call raised an error, ran too long, or killed its process."""


@dataclass
class _Call:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    shared: object
    result: asyncio.Future[Received]
    deaths: int = 0

    def end(self, outcome: Received | Exception) -> None:
        if self.result.done():
            return
        if isinstance(outcome, Exception):
            self.result.set_exception(outcome)
        else:
            self.result.set_result(outcome)


class _Process:
    def __init__(self, seconds: float, modules: Iterable[str]) -> None:
        self.channel, theirs = socket.socketpair()
        self.files, their_files = socket.socketpair()
        self.errors = tempfile.TemporaryFile()  # noqa: SIM115
        paths = os.pathsep.join(filter(None, sys.path))
        descriptors = [theirs.fileno(), their_files.fileno()]
        with theirs, their_files:
            theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
            self.popen = subprocess.Popen(
                [sys.executable, "-P", "-m", extraction.__name__, *map(str, descriptors), str(seconds), *modules],
                pass_fds=descriptors,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self.errors,
                env={**os.environ, "PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1", "MALLOC_TOP_PAD_": _KEPT_HEAP},
            )
        self.channel.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
        self.calls: deque[_Call] = deque()
        self.writer: asyncio.StreamWriter | None = None  # once it is ready
        self.shared: object = self

    def send(self, call: _Call) -> None:
        assert self.writer is not None
        new_shared = () if call.shared is self.shared else (call.shared,)
        with suppress(ConnectionError):  # It has died, and its calls are sent again once that is seen.
            self.writer.write(frame((call.function, call.arguments, new_shared), self.files))
        self.shared = call.shared
        self.calls.append(call)

    def end(self, patience: float = 0.0) -> tuple[int, str]:
        """Its exit status, and the last line that it wrote."""
        try:
            status = self.popen.wait(patience)
        except subprocess.TimeoutExpired:
            self.popen.kill()
            status = self.popen.wait()
        self.files.close()
        with self.errors:
            self.errors.seek(max(0, self.errors.seek(0, os.SEEK_END) - 300))
            return status, self.errors.read().decode(errors="replace").strip().rpartition("\n")[2]


class Pool:
    """Processes start as the work calls for them, and load `modules` before they are given any."""

    def __init__(self, size: int, seconds: float, modules: Collection[str] = ()) -> None:
        self._size = size
        self._seconds = seconds
        self._modules = modules
        self._waiting: deque[_Call] = deque()
        self._processes: dict[_Process, asyncio.Task[None]] = {}
        self._spares: list[_Process] = []
        self._failed_starts = 0

    @classmethod
    def for_sources(cls, job: Job, sources: Iterable[Source]) -> Self:
        readers = {_PAGES if source.reads_pages else "dcrawl.extract.datasets.listings" for source in sources}
        return cls(job.worker_count, job.limits.max_parse_seconds, readers)

    def warm_up(self) -> None:
        """Have processes load their libraries while the crawl process loads its own. This needs no event loop."""
        if not (self._processes or self._spares):
            wanted = 2 if _PAGES in self._modules else 1  # A listing is read one page after another.
            self._spares = [_Process(self._seconds, self._modules) for _ in range(min(self._size, wanted))]

    async def call(
        self, function: Callable[..., _T], *arguments: Any, shared: object, room: Callable[[], Awaitable[None]]
    ) -> _T:
        """`function(*arguments, shared)`. `shared` is sent to each process once, so it may be large.

        A large answer stays on disk until `room` returns.
        """
        call = _Call(function, arguments, shared, asyncio.get_running_loop().create_future())
        self._waiting.append(call)
        self._dispatch()
        answer = await call.result
        if answer.is_large:
            await room()
        succeeded, value = answer.load()
        if not succeeded:
            raise value if isinstance(value, SpoolError) else ExtractionFailed(f"extraction failed: {value}")
        return cast(_T, value)

    def close(self) -> None:
        for process, task in self._processes.items():
            if not task.get_loop().is_closed():
                task.cancel()
            process.end()
        self._processes.clear()
        while self._spares:
            spare = self._spares.pop()
            spare.channel.close()
            spare.end()

    def _start(self) -> None:
        process = self._spares.pop() if self._spares else _Process(self._seconds, self._modules)
        self._processes[process] = asyncio.get_running_loop().create_task(self._attend(process))

    def _dispatch(self) -> None:
        while self._waiting:
            ready = [process for process in self._processes if process.writer]
            idlest = min(ready, key=lambda process: len(process.calls), default=None)
            if (idlest is None or idlest.calls) and len(ready) == len(self._processes) < self._size:
                self._start()
            if idlest is None or len(idlest.calls) >= _CALLS_IN_HAND:
                return
            if not (call := self._waiting.popleft()).result.done():
                idlest.send(call)

    async def _attend(self, process: _Process) -> None:
        reader, writer = await asyncio.open_connection(sock=process.channel, limit=1 << 20)
        try:
            await _receive(reader, process.files)
            process.writer, self._failed_starts = writer, 0
            while True:
                self._dispatch()
                answer = await _receive(reader, process.files)
                process.calls.popleft().end(answer)
                del answer  # An idle process must not keep its files.
        except (asyncio.IncompleteReadError, ConnectionError):
            self._process_died(process)
        finally:
            writer.transport.abort()

    def _process_died(self, process: _Process) -> None:
        del self._processes[process]
        status, last_line = process.end(patience=1.0)
        cause = signal.strsignal(-status) if status < 0 else last_line or f"exit status {status}"
        if process.writer is None:
            self._failed_starts += 1
            while self._failed_starts >= _MOST_FAILED_STARTS and self._waiting:
                self._waiting.popleft().end(DcrawlError(f"cannot start an extraction process: {cause}"))
        elif process.calls:
            # Something else may have killed or paused the process, so a page is blamed only for a second death.
            call = process.calls[0]
            call.deaths += 1
            if call.deaths > 1:
                overrun = f"extraction took more than {self._seconds:g} s (limits.max_parse_seconds)"
                crash = f"the page crashed its parser twice ({cause})"
                call.end(ExtractionFailed(overrun if status == -signal.SIGALRM else crash))
            self._waiting.extendleft(reversed(process.calls))
        self._dispatch()


async def _receive(reader: asyncio.StreamReader, files: socket.socket) -> Received | SpoolError:
    data = await reader.readexactly(int.from_bytes(await reader.readexactly(LENGTH_BYTES)))
    try:
        return Received(data, files)
    except SpoolError as error:
        return error
