"""Opening connections: guarding addresses, proxies, and reuse."""

import asyncio
import socket
import ssl
import time
from collections import OrderedDict
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

import aiohappyeyeballs

from dcrawl.crawl.download.connection import Allowance, Connection
from dcrawl.crawl.download.resolver import AddressInfo, Resolver
from dcrawl.crawl.download.tls import secure, secure_tunnel
from dcrawl.crawl.scheduling.address_guard import PrivateAddress
from dcrawl.crawl.scheduling.capacity import Capacity
from dcrawl.crawl.scheduling.shared_addresses import SharedAddress, SharedAddresses
from dcrawl.crawl.scheduling.slot import Slot
from dcrawl.job.model import Politeness
from dcrawl.protocols.addresses import is_public
from dcrawl.protocols.http import MalformedReply, ReplyReader, write_request

_MOST_IDLE = 2000
_IDLE_SECONDS = 30.0
_NEXT_ADDRESS_SECONDS = 0.25


class Route(NamedTuple):
    """Where a connection leads, and through what."""

    origin: str
    proxy: str | None = None
    proxy_authorization: bytes | None = None

    @property
    def is_tls(self) -> bool:
        return self.origin.startswith("https:")


class Connector:
    """Opens connections, and keeps idle ones for reuse."""

    def __init__(self, politeness: Politeness, capacity: Capacity, addresses: SharedAddresses) -> None:
        self._capacity, self._addresses = capacity, addresses
        self._resolver = Resolver(capacity.most_sockets, politeness.timeout, politeness.backoff / 2)
        self._idle: OrderedDict[Connection, tuple[Route, float]] = OrderedDict()  # oldest first
        self._idle_by_route: dict[Route, list[Connection]] = {}
        self._servers: WeakKeyDictionary[Connection, SharedAddress] = WeakKeyDictionary()
        self._spare_sockets = capacity.most_sockets // 2  # for trying a name's addresses side by side

    async def idle(self, route: Route, slot: Slot) -> Connection | None:
        """One that was kept, once there is room on its server."""
        if route not in self._idle_by_route:
            return None
        if route.proxy is None:
            await slot.join(self._servers[self._idle_by_route[route][-1]])
        self._close_surplus()
        while kept := self._idle_by_route.get(route):
            if (connection := self._take(kept[-1])).is_open:
                return connection
            connection.close()
        return None

    def keep(self, route: Route, connection: Connection) -> None:
        self._idle[connection] = route, time.monotonic()
        self._idle_by_route.setdefault(route, []).append(connection)

    def close(self) -> None:
        while self._idle:
            self._take(next(iter(self._idle))).close()
        self._resolver.close()

    async def open(self, route: Route, slot: Slot, seconds: float, *, public_only: bool) -> Connection:
        """Each connection's address is judged, and is the one connected to, so a name cannot change in between."""
        host, port = _endpoint(route.origin)
        self._close_surplus()
        slot.expect()
        if route.proxy:
            return await self._through_proxy(route, route.proxy, seconds, public_only)
        found = await self._resolve(host, port, public_only)
        await slot.join(server := self._addresses.of((str(info[4][0]) for info in found), port))
        slot.expect()
        async with asyncio.timeout(seconds):
            connection = await self._connect(host, found, route.is_tls)
        self._servers[connection] = server
        return connection

    def _take(self, connection: Connection) -> Connection:
        route, _ = self._idle.pop(connection)
        self._idle_by_route[route].remove(connection)
        if not self._idle_by_route[route]:
            del self._idle_by_route[route]
        return connection

    def _close_surplus(self) -> None:
        """Idle connections have only the sockets that no request needs."""
        most = min(_MOST_IDLE, self._capacity.most_sockets - self._capacity.sockets + 1)
        while self._idle:
            connection, (_, since) = next(iter(self._idle.items()))
            if len(self._idle) <= most and time.monotonic() - since < _IDLE_SECONDS:
                return
            self._take(connection).close()

    async def _through_proxy(self, route: Route, proxy: str, seconds: float, public_only: bool) -> Connection:
        host, port = _endpoint(route.origin)
        if public_only:
            # Behind a proxy, names may resolve only there; the proxy's own rules then decide.
            with suppress(socket.gaierror):
                await self._resolve(host, port, public_only)
        async with asyncio.timeout(seconds):
            connection = await self._connect_to_proxy(proxy)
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

    async def _resolve(self, host: str, port: int, public_only: bool) -> list[AddressInfo]:
        found = await self._resolver.addresses(host, port)
        allowed = [address for address in found if not public_only or is_public(str(address[4][0]))]
        if not allowed:
            raise PrivateAddress(host, found[0][4][0])
        return allowed

    async def _connect(self, host: str, addresses: list[AddressInfo], tls: bool) -> Connection:
        spare = len(addresses) - 1 if len(addresses) - 1 <= self._spare_sockets else 0
        self._spare_sockets -= spare
        try:
            sock = await aiohappyeyeballs.start_connection(
                addresses, happy_eyeballs_delay=_NEXT_ADDRESS_SECONDS if spare else None
            )
        finally:
            self._spare_sockets += spare
        connection = Connection()
        try:
            connection.address = sock.getpeername()[0]
            if tls:
                await secure(connection, sock, host)
            else:
                await asyncio.get_running_loop().create_connection(lambda: connection, sock=sock)
        except BaseException:
            sock.close()
            raise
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
        await secure_tunnel(connection, host)
    except BaseException:
        connection.close()
        raise


def _endpoint(origin: str) -> tuple[str, int]:
    parts = urlsplit(origin)
    return (parts.hostname or "").rstrip("."), parts.port or (443 if parts.scheme == "https" else 80)
