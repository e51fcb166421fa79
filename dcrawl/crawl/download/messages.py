"""From Scrapy's request to the bytes that are sent, and from an archived reply to Scrapy's response."""

import os
from dataclasses import replace
from functools import lru_cache
from ipaddress import ip_address

from scrapy import Request
from scrapy.http import Response
from scrapy.responsetypes import responsetypes

from dcrawl.crawl.download.capture import Exchange
from dcrawl.crawl.download.connector import Route
from dcrawl.crawl.download.meta import CAPTURE, REPLY, FetchFailed
from dcrawl.crawl.download.responses import response_with
from dcrawl.crawl.run.results import Reply
from dcrawl.masking import Secrets, escaper_for, in_url
from dcrawl.protocols.http import write_request
from dcrawl.protocols.urls import origin_of
from dcrawl.spooling.body import Body

_SET_HERE = (b"Host", b"Content-Length", b"Transfer-Encoding")
_TELLING_THE_TYPE = (b"content-type", b"content-disposition")
_SNIFFED_BYTES = 5000
_parsed_address = lru_cache(maxsize=1024)(ip_address)


def route_of(request: Request) -> Route:
    proxy = request.meta.get("proxy")
    return Route(origin_of(request.url), proxy and _as_meant(proxy), request.headers.get("Proxy-Authorization"))


def message_of(request: Request, route: Route, revealed: Secrets, known: Secrets) -> bytes:
    """A request's bytes: the one place where the token of a `revealed` secret gives way to its value.

    A header that would still have the token of a `known` secret was meant for another origin, and is left out.
    """
    url, forwarded = request.url.partition("#")[0], route.proxy is not None and not route.is_tls
    target = url if forwarded else url.removeprefix(route.origin) or "/"
    fields = [(b"Host", route.origin.partition("://")[2].encode())]
    for name, values in request.headers.items():
        if name not in _SET_HERE and (forwarded or name != b"Proxy-Authorization"):
            texts = (revealed.reveal(_in_text(value)) for value in values)
            fields += [(name, _in_bytes(text)) for text in texts if not known.has_token(text)]
    escape = escaper_for(_in_text(request.headers.get("Content-Type") or b""))
    body = _in_bytes(revealed.reveal(_in_text(request.body), escape)) if revealed else request.body
    if body or request.method in ("POST", "PUT", "PATCH"):
        fields.append((b"Content-Length", b"%d" % len(body)))
    return write_request(request.method, revealed.reveal(target, in_url), fields, body)


def as_asked(request: Request, reply: Reply) -> Reply:
    """The reply, marked if it is the archive's copy that the request asked for."""
    is_copy = CAPTURE in request.meta and reply.head and reply.is_whole and "memento-datetime" in reply.head.headers
    return replace(reply, is_history=True) if is_copy else reply


def response_to(request: Request, exchange: Exchange, reply: Reply, body: Body) -> Response:
    """It has what the server sent, decompressed. Raises FetchFailed if that is nothing, or only part of a page."""
    request.meta[REPLY], request.meta["download_latency"] = reply, exchange.latency
    if reply.head is None or (not reply.is_whole and reply.head.status < 300):
        raise FetchFailed(reply, body)
    fields = [field for field in reply.head.fields if field[0].lower() != b"content-encoding"]
    telling = {name.title(): value for name, value in fields if name.lower() in _TELLING_THE_TYPE}
    return response_with(
        responsetypes.from_args(headers=telling, body=body.read(0, _SNIFFED_BYTES)),
        body,
        url=exchange.url,
        status=reply.head.status,
        headers=fields,
        ip_address=_parsed_address(exchange.address) if exchange.address else None,
        protocol=f"HTTP/{reply.head.version}",
    )


def _as_meant(proxy: str) -> str:
    """A proxy with no scheme speaks plain HTTP, as curl takes it. Scrapy gives it the scheme of its variable."""
    authority, stated = proxy.rpartition("//")[2], os.environ.get("https_proxy") or os.environ.get("HTTPS_PROXY", "")
    is_bare = "://" not in stated and stated.rpartition("@")[2].strip("/") == authority
    return f"http://{authority}" if is_bare or "://" not in proxy else proxy


def _in_text(value: bytes) -> str:
    return value.decode(errors="surrogateescape")


def _in_bytes(value: str) -> bytes:
    return value.encode(errors="surrogateescape")
