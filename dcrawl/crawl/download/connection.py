"""Sockets: resolving and guarding addresses, proxies, TLS, reuse, and one exchange at a time."""

import asyncio
import os
import socket
import ssl
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import aiohappyeyeballs
import certifi

from dcrawl.crawl.run.byte_budget import Share
from dcrawl.crawl.scheduling.address_guard import PrivateAddress
from dcrawl.protocols.addresses import is_public
from dcrawl.protocols.http import MalformedReply, ReplyReader, write_request
from dcrawl.spooling.files import SpoolError

BYTES_FOR_A_SECOND = 50_000  # so that a large file has time to come, and a dripping one does not
_MOST_IDLE = 128
_IDLE_SECONDS = 30.0


class BodyTooLarge(Exception):
    """A body is past the limit, as declared or as it comes."""


class Route(NamedTuple):
    """Where a connection leads, and through what."""

    origin: str
    proxy: str | None = None
    proxy_authorization: bytes | None = None

    @property
    def is_tls(self) -> bool:
        return self.origin.startswith("https:")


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

    @property
    def quiet_since(self) -> float:
        """From when the time limit counts. The time for which the reply is held back does not."""
        if self._held_since is not None:
            return time.monotonic()
        return min(self._heard_at, self._sent_at + self._received / BYTES_FOR_A_SECOND)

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
                if (left := self.quiet_since + seconds - time.monotonic()) <= 0:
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


class Connections:
    """Opens connections, and keeps idle ones for reuse."""

    def __init__(self, resolvers: int) -> None:
        self._idle: deque[tuple[Route, float, Connection]] = deque()
        # A lookup blocks its thread, and one dead name server must not hold up other hosts.
        self._resolvers = ThreadPoolExecutor(resolvers, "dcrawl-dns")

    def take(self, route: Route) -> Connection | None:
        for idle in reversed(self._idle):
            if idle[0] == route and idle[2].is_open and time.monotonic() - idle[1] < _IDLE_SECONDS:
                self._idle.remove(idle)
                return idle[2]
        return None

    def keep(self, route: Route, connection: Connection) -> None:
        now = time.monotonic()
        self._idle.append((route, now, connection))
        while len(self._idle) > _MOST_IDLE or now - self._idle[0][1] > _IDLE_SECONDS:
            self._idle.popleft()[2].close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop()[2].close()
        self._resolvers.shutdown(wait=False, cancel_futures=True)

    async def open(self, route: Route, *, public_only: bool) -> Connection:
        """The address that is judged is the one connected to, so a name cannot change its answer in between."""
        host, port = _endpoint(route.origin)
        if route.proxy is None:
            return await self._connect(host, await self._resolve(host, port, public_only), route.is_tls)
        if public_only:
            # Behind a proxy, names may resolve only there; the proxy's own rules then decide.
            with suppress(socket.gaierror):
                await self._resolve(host, port, public_only)
        connection = await self._connect_to_proxy(route.proxy)
        connection.address = None
        if route.is_tls:
            await _tunnel(connection, host, port, route)
        return connection

    async def _connect_to_proxy(self, proxy: str) -> Connection:
        try:
            if not proxy.startswith(("http://", "https://")):
                raise ValueError("it is not an HTTP proxy")
            host, port = _endpoint(proxy)
            addresses = await self._resolve(host, port, public_only=False)
            return await self._connect(host, addresses, proxy.startswith("https:"))
        except (OSError, ValueError) as error:
            cause = "the connection was refused" if isinstance(error, ConnectionRefusedError) else str(error)
            if isinstance(error, ssl.SSLError) and not isinstance(error, ssl.SSLCertVerificationError):
                cause = "it does not speak TLS; a proxy's address mostly starts with http://, also in https_proxy"
            raise ConnectionError(f"the proxy {proxy} cannot be used: {cause or 'it closed the connection'}") from None

    async def _resolve(self, host: str, port: int, public_only: bool) -> list[Any]:
        lookup = partial(socket.getaddrinfo, host.encode(), port, type=socket.SOCK_STREAM)
        try:
            found = lookup(flags=socket.AI_NUMERICHOST)
        except socket.gaierror:
            found = await asyncio.get_running_loop().run_in_executor(self._resolvers, lookup)
        allowed = [address for address in found if not public_only or is_public(str(address[4][0]))]
        if not allowed:
            raise PrivateAddress(host, found[0][4][0])
        return allowed

    async def _connect(self, host: str, addresses: list[Any], tls: bool) -> Connection:
        sock = await aiohappyeyeballs.start_connection(addresses, happy_eyeballs_delay=0.25)
        try:
            address = sock.getpeername()[0]
            _, connection = await asyncio.get_running_loop().create_connection(
                Connection, sock=sock, ssl=_tls_context() if tls else None, server_hostname=host if tls else None
            )
        except BaseException:
            sock.close()
            raise
        connection.address = address
        return connection


async def _tunnel(connection: Connection, host: str, port: int, route: Route) -> None:
    authorization = route.proxy_authorization
    authority = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    fields = [(b"Host", authority.encode()), *([(b"Proxy-Authorization", authorization)] if authorization else [])]
    reader = ReplyReader(head_only=True)
    try:
        connection.send(write_request("CONNECT", authority, fields), reader, Allowance(3600, 0))
        try:
            await connection.receive()
        except (OSError, MalformedReply) as error:
            raise ConnectionError(f"the proxy {route.proxy} opened no tunnel: {error}") from None
        assert reader.head is not None
        if reader.head.status >= 300:
            raise ConnectionError(f"the proxy {route.proxy} refused to connect: {reader.head.summary}")
        loop = asyncio.get_running_loop()
        connection.transport = await loop.start_tls(
            connection.transport, connection, _tls_context(), server_hostname=host
        )
    except BaseException:
        connection.close()
        raise


def _endpoint(origin: str) -> tuple[str, int]:
    parts = urlsplit(origin)
    return (parts.hostname or "").rstrip("."), parts.port or (443 if parts.scheme == "https" else 80)


@cache
def _tls_context() -> ssl.SSLContext:
    """The system's authorities, or those in SSL_CERT_FILE. certifi's serve where Python finds no system store."""
    context = ssl.create_default_context()
    if not context.cert_store_stats()["x509_ca"] and not {"SSL_CERT_FILE", "SSL_CERT_DIR"} & os.environ.keys():
        context.load_verify_locations(certifi.where())
    with suppress(OSError, ValueError):  # Authorities publish their certificates as DER, which OpenSSL passes over.
        context.load_verify_locations(cadata=Path(os.environ.get("SSL_CERT_FILE", "")).read_bytes())
    # An intermediate certificate that the user names is trusted without its root, for servers that leave it out.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.set_alpn_protocols(["http/1.1"])
    return context
