"""The transport for the web.

It stands in for Scrapy's download handlers, which can neither show the bytes on the wire, nor judge an address between
resolving and connecting, nor say when a request really left.
"""

import asyncio
import errno
import os
import socket
import ssl
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple

from scrapy import Request
from scrapy.http import Response

from dcrawl.crawl.download.capture import Exchange, archive, withhold
from dcrawl.crawl.download.connection import Allowance, BodyTooLarge, Connection
from dcrawl.crawl.download.connector import Connector, Route
from dcrawl.crawl.download.messages import as_asked, message_of, response_to, route_of
from dcrawl.crawl.download.meta import MIN_TIMEOUT, READ_TO_LIMIT, SHARE, TOKEN_REQUEST
from dcrawl.crawl.download.transport import Transport
from dcrawl.crawl.run.results import Reply
from dcrawl.crawl.run.run import Run
from dcrawl.crawl.run.shutdown import NotNow
from dcrawl.crawl.scheduling.address_guard import AddressGuard
from dcrawl.crawl.scheduling.capacity import Crowded, out_of_files
from dcrawl.crawl.scheduling.politeness import Hosts
from dcrawl.crawl.scheduling.slot import Slot
from dcrawl.enums import BlockerType
from dcrawl.items import Block
from dcrawl.job.secret_scopes import SecretScopes
from dcrawl.masking import NO_SECRETS
from dcrawl.protocols.http import MalformedReply, ReplyReader
from dcrawl.protocols.urls import host_of
from dcrawl.spooling.body import Body

_TRICKLE = 2000  # bytes a second. Replies that share a slow link get more, and must keep their places.
_BY_DATE = (9, 10)  # OpenSSL's codes for a certificate that is not valid yet, and for one that has expired


class _Outgoing(NamedTuple):
    route: Route
    message: bytes
    archived: bytes  # the same, with tokens for the secrets
    allowance: Allowance
    is_withheld: bool  # from the WARC, with its reply


class HttpTransport(Transport):
    """Sends each request when its host is due, and archives what comes back."""

    def __init__(
        self,
        run: Run,
        source: str,
        hosts: Hosts,
        guard: AddressGuard,
        secrets: SecretScopes,
        check_leases: Callable[[], float | None],
    ) -> None:
        self._job, self._store, self._shutdown, self._source = run.job, run.store, run.shutdown, source
        self._hosts, self._guard, self._secrets, self._check_leases = hosts, guard, secrets, check_leases
        self._connector = Connector(run.job.politeness, hosts.capacity, hosts.addresses)
        self._cut_while_held: set[str] = set()  # URLs

    async def fetch(self, request: Request, slot: Slot) -> Response:
        outgoing = self._outgoing(request)
        share = outgoing.allowance.share
        for may_reuse in (True, False):
            exchange = Exchange(request.url.partition("#")[0], ReplyReader(head_only=request.method == "HEAD"))
            try:
                async with slot.on_the_network():
                    was_closed = await self._exchange(exchange, outgoing, slot, may_reuse=may_reuse)
                head = exchange.reader.head
                if share and head and head.status < 300 and "content-encoding" in head.headers:
                    await share.room()  # It may unpack to a thousand times its size.
            except (asyncio.CancelledError, Crowded) as stop:
                if exchange.request:
                    cause = "it was left for later" if isinstance(stop, Crowded) else "the run was stopped"
                    exchange.failure, exchange.cut_by = Block(BlockerType.NETWORK, cause), "unspecified"
                    self._archive(exchange, outgoing)
                raise
            reply, body = self._archive(exchange, outgoing)
            # A server may close an idle connection just as it is reused. That says nothing about the server or the URL.
            if not was_closed:
                break
        if share and share.has_waited and exchange.failure and exchange.failure.type is BlockerType.TRUNCATED:
            # The server may have tired of waiting. That is nobody's fault, and the next attempt is not held back.
            self._cut_while_held.add(request.url)
            raise NotNow
        reply = as_asked(request, _with_proxys_blame(reply, outgoing.route))
        self._hosts.observe(slot.host, reply, exchange.latency)
        return response_to(request, exchange, reply, body)

    def slow_down(self, host: str, reply: Reply) -> None:
        self._hosts.observe(self._hosts[host], replace(reply, head=reply.head and replace(reply.head, status=429)), 0.0)

    def close(self) -> None:
        self._connector.close()

    def _outgoing(self, request: Request) -> _Outgoing:
        route, job = route_of(request), self._job
        limit = request.meta.get("download_maxsize") or job.limits.max_body_bytes
        revealed = self._secrets.sent_to(route.origin)
        message = message_of(request, route, revealed, job.secrets)
        archived = message_of(request, route, NO_SECRETS, job.secrets.without(revealed)) if revealed else message
        archived = self._secrets.notice(route.origin, archived).mask_bytes(archived)
        seconds = max(job.politeness.timeout, request.meta.get(MIN_TIMEOUT, 0))
        share = None if request.url in self._cut_while_held else request.meta.get(SHARE)
        allowance = Allowance(seconds, limit, READ_TO_LIMIT in request.meta, share)
        return _Outgoing(route, message, archived, allowance, TOKEN_REQUEST in request.meta)

    async def _exchange(self, exchange: Exchange, outgoing: _Outgoing, slot: Slot, *, may_reuse: bool) -> bool:
        """Returns whether an idle connection was taken, and turned out to have been closed."""
        connection, idle, route, host, timed_out = None, None, outgoing.route, slot.host, False
        try:
            connection = idle = await self._connector.idle(route, slot) if may_reuse else None
            if connection is None:
                seconds, public_only = outgoing.allowance.seconds, self._guard.must_be_public(host.name)
                connection = await self._connector.open(route, slot, seconds, public_only=public_only)
            await slot.wait_until_due()
            self._check_that_it_may_go(connection)
            connection.send(outgoing.message, exchange.reader, outgoing.allowance)
            slot.sent()
            slot.expect(partial(connection.quiet_since, _TRICKLE))
            host.rest_after(exchange.url)
            exchange.request, exchange.address = outgoing.archived, connection.address
            exchange.started, sent_at = datetime.now(UTC), host.last_sent
            self._store.tally.add(self._source, "requests")
            self._hosts.changed(host)
            await connection.receive()
            exchange.latency = max(connection.head_at - sent_at, 0.0)
        except (OSError, MalformedReply, BodyTooLarge) as error:
            if isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE):
                raise out_of_files(self._job) from None
            exchange.failure, exchange.cut_by = _failure(error, exchange)
            timed_out = exchange.cut_by == "time" or (slot.is_silent and not exchange.request)
            if route.proxy and connection is None and isinstance(error, TimeoutError):
                exchange.failure = Block(BlockerType.NETWORK, f"the proxy {route.proxy} timed out while connecting")
            if not exchange.request:  # An attempt to connect is paced like a request.
                slot.sent()
        finally:
            reader = exchange.reader
            self._hosts.ended(slot, exchange.latency if reader.complete else None, timed_out=timed_out)
            reusable = reader.complete and reader.head and reader.head.keeps_alive and not reader.surplus
            if connection and connection.is_open and (reusable or not exchange.request):
                self._connector.keep(route, connection)
            elif connection:
                connection.close()
        return bool(idle and idle.heard_nothing and exchange.cut_by == "disconnect")

    def _check_that_it_may_go(self, connection: Connection) -> None:
        """A reply that could not be kept is not asked for."""
        if self._shutdown.has_begun:
            raise NotNow
        with self._store.writing():
            self._store.journal.touch()
        if (seconds := self._check_leases()) is not None:
            connection.deliver_within(seconds)

    def _archive(self, exchange: Exchange, outgoing: _Outgoing) -> tuple[Reply, Body]:
        exchange.ended = datetime.now(UTC)
        secrets = self._secrets.echoed_by(outgoing.route.origin)
        keep = withhold if outgoing.is_withheld else archive
        return keep(exchange, self._store, secrets, outgoing.allowance.body_bytes)


def _with_proxys_blame(reply: Reply, route: Route) -> Reply:
    """Outside a tunnel, a proxy's own refusal comes as if it were the site's."""
    if not (route.proxy and not route.is_tls and reply.head and reply.block):
        return reply
    headers = reply.head.headers
    if reply.head.status == 407 or "x-squid-error" in headers or "error=" in headers.get("proxy-status", ""):
        return replace(reply, block=Block(reply.block.type, f"the proxy {route.proxy} answered {reply.block.evidence}"))
    return reply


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
        named = os.environ.get("SSL_CERT_FILE")
        lost = f"; SSL_CERT_FILE names {named}, which is no file" if named and not Path(named).is_file() else ""
        clock = f", by this machine's clock ({datetime.now(UTC):%Y-%m-%d})" if error.verify_code in _BY_DATE else ""
        return Block(BlockerType.TLS, f"the certificate was refused: {error.verify_message}{clock}{lost}"), cut_by
    if isinstance(error, ssl.SSLError) and not exchange.request and not isinstance(error, ssl.SSLEOFError):
        return Block(BlockerType.TLS, f"the TLS handshake failed: {error.reason or cause}"), cut_by
    if isinstance(error, socket.gaierror):
        cause = f"the name {host_of(exchange.url)} cannot be resolved: {error.strerror}"
    elif isinstance(error, ConnectionRefusedError):
        cause = "the connection was refused"
    return Block(BlockerType.NETWORK, cause), cut_by
