"""Looking names up, off the event loop and once for all who ask."""

import asyncio
import socket
import threading
import time
from collections import OrderedDict
from contextlib import suppress
from ipaddress import ip_address
from typing import Any, NamedTuple

_ANSWER_SECONDS = 60.0  # The system does not tell an answer's own lifetime, so this is as short as the common ones.
_NO_SUCH_NAME = (socket.EAI_NONAME, getattr(socket, "EAI_NODATA", socket.EAI_NONAME))
_THREAD_WAIT_SECONDS = 0.1

AddressInfo = tuple[Any, ...]  # as `getaddrinfo` gives it


class _Answer(NamedTuple):
    expires: float  # on the monotonic clock
    found: list[AddressInfo] | OSError


class Resolver:
    """Asks the system, so that its hosts file and search rules hold.

    A look-up cannot be interrupted. Each has a thread of its own, so that one which hangs holds up neither another nor
    the end of the process.
    """

    def __init__(self, most_at_once: int, timeout: float, retry_after: float) -> None:
        """A look-up that the name server did not answer is made again `retry_after` seconds later at the soonest."""
        self._timeout, self._retry_after = timeout, min(retry_after, _ANSWER_SECONDS)
        self._room = asyncio.Semaphore(most_at_once)
        self._answers: OrderedDict[str, _Answer] = OrderedDict()
        self._asking: dict[str, asyncio.Task[_Answer]] = {}

    async def addresses(self, host: str, port: int) -> list[AddressInfo]:
        """Raises `socket.gaierror` if there are none, or none came in time."""
        with suppress(ValueError):
            family = socket.AF_INET if ip_address(host).version == 4 else socket.AF_INET6
            return [(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, "", (host, port))]
        answer = self._answers.get(host)
        if answer is None or answer.expires <= time.monotonic():
            if host not in self._asking:
                self._asking[host] = asyncio.create_task(self._ask(host))
            answer = await asyncio.shield(self._asking[host])
        if isinstance(answer.found, OSError):
            raise type(answer.found)(*answer.found.args)
        return [(*info[:4], (info[4][0], port, *info[4][2:])) for info in answer.found]

    def close(self) -> None:
        for task in self._asking.values():
            task.cancel()

    async def _ask(self, host: str) -> _Answer:
        try:
            async with self._room:  # The wait for this is not the name's fault, so its time starts afterwards.
                found = await asyncio.wait_for(await _in_a_thread(host), self._timeout)
        except TimeoutError:
            found = socket.gaierror(socket.EAI_AGAIN, f"the look-up timed out after {self._timeout:g} s")
        finally:
            del self._asking[host]
        now, is_final = time.monotonic(), isinstance(found, list) or found.errno in _NO_SUCH_NAME
        self._answers.pop(host, None)
        while self._answers and next(iter(self._answers.values())).expires <= now:
            self._answers.popitem(last=False)
        answer = self._answers[host] = _Answer(now + (_ANSWER_SECONDS if is_final else self._retry_after), found)
        return answer


async def _in_a_thread(host: str) -> asyncio.Future[list[AddressInfo] | OSError]:
    loop = asyncio.get_running_loop()
    outcome: asyncio.Future[list[AddressInfo] | OSError] = loop.create_future()

    def settle(found: list[AddressInfo] | OSError) -> None:
        if not outcome.done():
            outcome.set_result(found)

    def look_up() -> None:
        found: list[AddressInfo] | OSError
        try:
            found = list(socket.getaddrinfo(host.encode(), 0, type=socket.SOCK_STREAM))
        except OSError as error:
            found = error.with_traceback(None)
        with suppress(RuntimeError):  # The crawl has ended.
            loop.call_soon_threadsafe(settle, found)

    while True:
        with suppress(RuntimeError):  # The system allows no more threads, until some look-up ends.
            threading.Thread(target=look_up, name="dcrawl-dns", daemon=True).start()
            return outcome
        await asyncio.sleep(_THREAD_WAIT_SECONDS)
