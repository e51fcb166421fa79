"""The download handler for http and https.

It stands in for Scrapy's, which can neither show the bytes on the wire, nor judge an address between resolving and
connecting, nor say when a request really left.
"""

import asyncio
import socket
import ssl
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from ipaddress import ip_address
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.responsetypes import responsetypes

from dcrawl.crawl.collector import Collector
from dcrawl.crawl.connection import Allowance, BodyTooLarge, Connection, Connections, Route
from dcrawl.crawl.exchange import Exchange, Reply, archive, question_in
from dcrawl.crawl.fetching import CAPTURE, READ_TO_LIMIT, REPLY, FetchFailed
from dcrawl.crawl.halt import NotNow
from dcrawl.crawl.pacing import Slot
from dcrawl.crawl.source import SourceCrawl
from dcrawl.enums import BlockerType
from dcrawl.items import Block, is_local
from dcrawl.masking import escaper_for, in_url
from dcrawl.protocols.http import MalformedReply, ReplyReader, write_request
from dcrawl.protocols.urls import host_of, origin_of

_SET_HERE = (b"Host", b"Content-Length", b"Transfer-Encoding")
_TELLING_THE_TYPE = (b"content-type", b"content-disposition")
_parsed_address = lru_cache(maxsize=1024)(ip_address)


class WireDownloadHandler:
    lazy = True

    def __init__(self, crawl: SourceCrawl) -> None:
        self._crawl = crawl
        self._run = crawl.run
        self._connections = Connections(resolvers=crawl.run.job.politeness.concurrency)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(Collector.of(crawler).crawl)

    async def close(self) -> None:
        self._connections.close()

    async def download_request(self, request: Request) -> Response:
        unit, slot = self._crawl.units.get(request), None
        try:
            if unit and is_local(unit.entry.host):  # The spider reads it.
                slot = unit.slot
                return Response(request.url)
            async with self._run.halt.abortable():
                slot = unit.slot if unit else Slot(await self._run.hosts.wait_for(host_of(request.url)))
                return await self._download(request, slot)
        finally:
            if slot:
                slot.release()
                self._crawl.offer(slot.host.name)

    async def _download(self, request: Request, slot: Slot) -> Response:
        url = request.url.partition("#")[0]
        route = Route(origin_of(url), request.meta.get("proxy"), request.headers.get("Proxy-Authorization"))
        limit = request.meta.get("download_maxsize") or self._run.job.limits.max_body_bytes
        allowance = Allowance(self._run.job.politeness.timeout, limit, READ_TO_LIMIT in request.meta)
        message = self._message(request, url, route)
        if self._run.recording:
            exchange = self._run.recording.exchange_for(
                self._crawl.source, url, question_in(self._run.job.secrets.mask_bytes(message))
            )
            reply, body = archive(exchange, self._run.store, self._run.job.secrets, limit)
        else:
            exchange, reply, body = await self._ask(
                url, message, route, slot, allowance, head_only=request.method == "HEAD"
            )
        if CAPTURE in request.meta and reply.head and reply.is_whole and "memento-datetime" in reply.head.headers:
            reply = replace(reply, is_history=True)
        self._run.observe(slot.host, reply, exchange.latency)
        request.meta[REPLY], request.meta["download_latency"] = reply, exchange.latency
        if reply.head is None or (not reply.is_whole and reply.head.status < 300):
            raise FetchFailed(reply, body)
        return _response(exchange, reply, body)

    async def _ask(
        self, url: str, message: bytes, route: Route, slot: Slot, allowance: Allowance, *, head_only: bool
    ) -> tuple[Exchange, Reply, bytes]:
        connection, limit = self._connections.take(route), allowance.body_bytes
        while True:
            exchange = Exchange(url, ReplyReader(head_only=head_only))
            try:
                await self._exchange(exchange, message, route, connection, slot, allowance)
            except asyncio.CancelledError:
                if exchange.request:
                    exchange.failure, exchange.cut_by = Block(BlockerType.NETWORK, "the run was stopped"), "unspecified"
                    self._archive(exchange, limit)
                raise
            reply, body = self._archive(exchange, limit)
            # A server may close an idle connection just as it is reused. That says nothing about the server or the URL.
            if not (connection and connection.heard_nothing and exchange.cut_by == "disconnect"):
                return exchange, reply, body
            connection = None

    async def _exchange(
        self,
        exchange: Exchange,
        message: bytes,
        route: Route,
        idle: Connection | None,
        slot: Slot,
        allowance: Allowance,
    ) -> None:
        connection = idle
        try:
            if connection is None:
                async with asyncio.timeout(allowance.seconds):
                    connection = await self._connections.open(route, public_only=self._run.is_guarded(slot.host.name))
            await slot.wait_until_due()
            if self._run.halt.called:
                raise NotNow
            self._run.sending()
            connection.send(message, exchange.reader, allowance)
            slot.sent()
            slot.host.rest_after(exchange.url)
            exchange.request, exchange.address, exchange.started = message, connection.address, datetime.now(UTC)
            self._run.hosts.changed(slot.host)
            self._crawl.sent(slot.host)
            sent_at = slot.host.last_sent
            await connection.receive()
            exchange.latency = max(connection.head_at - sent_at, 0.0)
        except (OSError, MalformedReply, BodyTooLarge) as error:
            exchange.failure, exchange.cut_by = _failure(error, exchange)
            if not exchange.request:  # An attempt to connect is paced like a request.
                slot.sent()
        finally:
            reader = exchange.reader
            reusable = reader.complete and reader.head and reader.head.keeps_alive and not reader.surplus
            if connection and connection.is_open and (reusable or not exchange.request):
                self._connections.keep(route, connection)
            elif connection:
                connection.close()

    def _archive(self, exchange: Exchange, limit: int) -> tuple[Reply, bytes]:
        exchange.ended = datetime.now(UTC)
        return archive(exchange, self._run.store, self._run.job.secrets, limit)

    def _message(self, request: Request, url: str, route: Route) -> bytes:
        """The request's bytes: the one place where a secret's token gives way to its value."""
        secrets, names = self._run.job.secrets, self._crawl.secrets_for(route.origin)
        forwarded = route.proxy is not None and not route.is_tls
        target = url if forwarded else url.removeprefix(route.origin) or "/"
        fields = [(b"Host", route.origin.partition("://")[2].encode())]
        for name, values in request.headers.items():
            if name not in _SET_HERE and (forwarded or name != b"Proxy-Authorization"):
                allowed = None if name == b"User-Agent" else names  # `contact` is written for every host
                revealed = (secrets.reveal(_in_text(value), allowed) for value in values)
                fields += [(name, _in_bytes(value)) for value in revealed if not secrets.has_token(value)]
        escape = escaper_for(_in_text(request.headers.get("Content-Type") or b""))
        body = _in_bytes(secrets.reveal(_in_text(request.body), names, escape)) if secrets else request.body
        if body or request.method in ("POST", "PUT", "PATCH"):
            fields.append((b"Content-Length", b"%d" % len(body)))
        target = secrets.reveal(target, names, in_url)
        return write_request(request.method, target, fields, body)


def _in_text(value: bytes) -> str:
    return value.decode(errors="surrogateescape")


def _in_bytes(value: str) -> bytes:
    return value.encode(errors="surrogateescape")


def _failure(error: Exception, exchange: Exchange) -> tuple[Block, str]:
    """What an error means for the URL, and WARC's word for it."""
    if isinstance(error, BodyTooLarge):
        return Block(BlockerType.TOO_LARGE, str(error)), "length"
    if isinstance(error, MalformedReply):
        return Block(BlockerType.MALFORMED, str(error)), "unspecified"
    cut_by = "time" if isinstance(error, TimeoutError) else "disconnect"
    cause = str(error) or ("timed out while connecting" if cut_by == "time" else "the connection was reset")
    if exchange.reader.head:
        promised = f" of {exchange.reader.length:,}" if exchange.reader.length else ""
        came = f"{len(exchange.reader.payload):,}{promised} bytes of the body came"
        return Block(BlockerType.TRUNCATED, f"{came}, then {cause}"), cut_by
    if isinstance(error, ssl.SSLCertVerificationError):
        return Block(BlockerType.TLS, f"the certificate was refused: {error.verify_message}"), cut_by
    if isinstance(error, ssl.SSLError) and not exchange.request and not isinstance(error, ssl.SSLEOFError):
        return Block(BlockerType.TLS, f"the TLS handshake failed: {error.reason or cause}"), cut_by
    if isinstance(error, socket.gaierror):
        cause = f"the name {host_of(exchange.url)} cannot be resolved: {error.strerror}"
    elif isinstance(error, ConnectionRefusedError):
        cause = "the connection was refused"
    return Block(BlockerType.NETWORK, cause), cut_by


def _response(exchange: Exchange, reply: Reply, body: bytes) -> Response:
    assert reply.head is not None and exchange.reader.head is not None
    # The body is already decoded. Cookies go to the jar as they came; they never reach the disk.
    fields = [field for field in reply.head.fields if field[0].lower() not in (b"content-encoding", b"set-cookie")]
    fields += [field for field in exchange.reader.head.fields if field[0].lower() == b"set-cookie"]
    telling = {name.title(): value for name, value in fields if name.lower() in _TELLING_THE_TYPE}
    return responsetypes.from_args(headers=telling, body=body)(
        url=exchange.url,
        status=reply.head.status,
        headers=fields,
        body=body,
        ip_address=_parsed_address(exchange.address) if exchange.address else None,
        protocol=f"HTTP/{reply.head.version}",
    )
