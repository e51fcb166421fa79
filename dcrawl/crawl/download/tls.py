"""TLS on a connection, always verified."""

import asyncio
import os
import socket
import ssl
from asyncio.sslproto import SSLProtocol
from contextlib import suppress
from functools import cache
from pathlib import Path

import certifi

from dcrawl.crawl.download.connection import Connection

_NO_LIMIT = 86400  # The caller times the handshake.


class _LeanTls(SSLProtocol):
    """asyncio gives each connection a buffer of 256 kB, which for thousands of them is a gigabyte."""

    max_size = 32 * 1024


async def secure(connection: Connection, sock: socket.socket, host: str) -> None:
    """Start TLS on a socket, and make it the connection's."""
    loop = asyncio.get_running_loop()
    shaken = loop.create_future()
    tls = _LeanTls(loop, connection, _context(), shaken, server_hostname=host, ssl_handshake_timeout=_NO_LIMIT)
    transport = None
    try:
        transport, _ = await loop.create_connection(lambda: tls, sock=sock)
        await shaken
    except BaseException:
        shaken.cancel()
        if transport:
            transport.abort()
        raise


async def secure_tunnel(connection: Connection, host: str) -> None:
    """Start TLS on a connection that leads through a proxy, perhaps inside the proxy's own."""
    connection.transport = await asyncio.get_running_loop().start_tls(
        connection.transport, connection, _context(), server_hostname=host, ssl_handshake_timeout=_NO_LIMIT
    )


@cache
def _context() -> ssl.SSLContext:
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
