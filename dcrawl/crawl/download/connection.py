"""A socket, and one exchange at a time on it."""

import asyncio
import socket
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from dcrawl.crawl.run.byte_budget import Share
from dcrawl.protocols.http import MalformedReply, ReplyReader
from dcrawl.spooling.files import SpoolError

BYTES_FOR_A_SECOND = 50_000  # so that a large file has time to come, and a dripping one does not


class BodyTooLarge(Exception):
    """A body is past the limit, as declared or as it comes."""


@dataclass(frozen=True)
class Allowance:
    """How long a reply may take, and how large it may be."""

    seconds: float
    body_bytes: int
    read_to_limit: bool = False  # even where the declared length is past it
    share: Share | None = None  # of the bytes in flight, which may hold the reply back


class Connection(asyncio.Protocol):
    """A socket that carries one exchange at a time."""

    def __init__(self) -> None:
        self.transport: Any = None
        self.address: str | None = None
        self.is_open = True
        self.head_at = 0.0
        self._reader: ReplyReader | None = None
        self._allowance = Allowance(0, 0)
        self._done: asyncio.Future[None] | None = None
        self._sent_at = self._heard_at = 0.0
        self._received = 0
        self._held_since: float | None = None

    @property
    def heard_nothing(self) -> bool:
        return not self._received

    def quiet_since(self, bytes_for_a_second: int = BYTES_FOR_A_SECOND) -> float:
        """From when the time limit counts. The time for which the reply is held back does not."""
        if self._held_since is not None:
            return time.monotonic()
        return min(self._heard_at, self._sent_at + self._received / bytes_for_a_second)

    def deliver_within(self, seconds: float) -> None:
        """Else the kernel of a machine that is cut off keeps a request, and sends it whenever the network is back."""
        if self.is_open and hasattr(socket, "TCP_USER_TIMEOUT"):
            with suppress(OSError, AttributeError):  # It has just been closed.
                own = self.transport.get_extra_info("socket")
                own.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, max(1, int(1000 * seconds)))

    def send(self, request: bytes, reader: ReplyReader, allowance: Allowance) -> None:
        """asyncio hands the bytes to the kernel before this returns, so the caller knows when they left."""
        self._reader, self._allowance, self._received = reader, allowance, 0
        self._done = asyncio.get_running_loop().create_future()
        if self.is_open:
            self.transport.write(request)
        else:
            self._end(ConnectionResetError("the server closed the connection before the request"))
        self._sent_at = self._heard_at = self.head_at = time.monotonic()

    async def receive(self) -> None:
        """Wait until the reader has the whole reply."""
        assert self._done is not None
        seconds = self._allowance.seconds
        try:
            while not self._done.done():
                if (left := self.quiet_since() + seconds - time.monotonic()) <= 0:
                    raise TimeoutError(f"timed out after {time.monotonic() - self._sent_at:.1f} s")
                await asyncio.wait([self._done], timeout=left)
            self._done.result()
        except BaseException:
            self.close()
            raise
        finally:
            self._reader = None
            self._read_on()

    def close(self) -> None:
        self.is_open = False
        self.transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        reader = self._reader
        if reader is None or reader.complete:  # Bytes that nobody asked for would be taken for the next reply.
            self.close()
            return
        self._received += len(data)
        self._heard_at = time.monotonic()
        if reader.head is None:
            self.head_at = self._heard_at
        try:
            reader.feed(data)
            self._check_size(reader)
        except (MalformedReply, BodyTooLarge, SpoolError) as error:
            self._end(error)
            self.close()
        if share := self._allowance.share:
            share.grow_to(len(reader.payload))
        if reader.complete:
            self._end(None)
        elif share and self._may_be_held(reader) and share.waits(self._read_on):
            self._held_since = time.monotonic()
            self.transport.pause_reading()

    def eof_received(self) -> None:
        self.connection_lost(None)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._reader and self.is_open and exc is None:
            self._reader.close()
        self.is_open = False
        if self._reader:
            self._end(
                None if self._reader.complete else exc or ConnectionResetError("the server closed the connection")
            )

    def _may_be_held(self, reader: ReplyReader) -> bool:
        """Not if only the connection's end delimits it: a server that tired of waiting would seem to have finished."""
        has_end = reader.head is not None and (reader.length is not None or reader.head.chunked)
        return has_end and bool(reader.payload) and self.is_open and self._held_since is None

    def _read_on(self) -> None:
        if self._held_since is not None:
            self._heard_at = time.monotonic()
            self._sent_at, self._held_since = self._sent_at + self._heard_at - self._held_since, None
            if self.is_open:
                self.transport.resume_reading()

    def _check_size(self, reader: ReplyReader) -> None:
        limit = self._allowance.body_bytes
        if reader.head is None:
            if self._received > limit + (1 << 20):
                raise MalformedReply("the server sends interim replies without end")
        elif not reader.complete and not self._allowance.read_to_limit and (reader.length or 0) > limit:
            raise BodyTooLarge(f"the body has {reader.length:,} bytes, past the limit of {limit:,}")
        elif len(reader.payload) > limit:
            raise BodyTooLarge(f"the body runs past the limit of {limit:,} bytes")

    def _end(self, error: Exception | None) -> None:
        if self._done is None or self._done.done():
            return
        if error:
            self._done.set_exception(error)
            self._done.exception()  # Nobody may be waiting any more, which is no reason for asyncio to complain.
        else:
            self._done.set_result(None)
