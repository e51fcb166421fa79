"""Real HTTP servers on loopback, each on an address of its own, that can misbehave in any way."""

import contextlib
import json
import socket
import struct
import sys
import threading
import time
from dataclasses import dataclass, field
from itertools import pairwise
from urllib.parse import parse_qsl

_SO_TIMESTAMP = 29  # Linux


@dataclass
class Answer:
    body: bytes | str = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    content_type: str | None = "text/html; charset=utf-8"

    def __bytes__(self):
        body = self.body.encode() if isinstance(self.body, str) else self.body
        headers = {"Content-Type": self.content_type, "Content-Length": len(body), **self.headers}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items() if value is not None)
        return f"HTTP/1.1 {self.status} Status\r\n{lines}\r\n".encode() + body


@dataclass
class Visit:
    at: float  # when the kernel received it, where the system can tell
    method: str
    target: str
    headers: dict
    raw: bytes
    connection: socket.socket

    @property
    def path(self):
        return self.target.partition("?")[0]

    @property
    def query(self):
        return dict(parse_qsl(self.target.partition("?")[2], keep_blank_values=True))

    @property
    def body(self):
        return self.raw.partition(b"\r\n\r\n")[2]

    @property
    def is_for_policy(self):
        return self.path.endswith(("/robots.txt", "/tdmrep.json"))


class Site:
    """`routes` maps a target, a path or "*" to what is served, or to a function of the Visit that returns it.

    An Answer keeps the connection open. Bytes are sent as they are, and the connection closes; None just closes it.
    """

    def __init__(self, address, routes, tls=None):
        self.routes, self.visits, self.host, self._tls = routes, [], address, tls
        self.open_now = self.most_open = 0
        self._lock = threading.Lock()
        self._listener = socket.create_server((address, 0), backlog=256)
        self._stamped = sys.platform == "linux" and not tls
        if self._stamped:
            self._listener.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMP, 1)
        self.port = self._listener.getsockname()[1]
        self.url = f"{'https' if tls else 'http'}://{address}:{self.port}"
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def pages(self):
        return [visit for visit in self.visits if not visit.is_for_policy]

    @property
    def paths(self):
        return [visit.path for visit in self.pages]

    def close(self):
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection):
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            stack.enter_context(connection).setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                connection = stack.enter_context(self._tls.wrap_socket(connection, server_side=True))
            while visit := self._read(connection):
                self.visits.append(visit)
                answer = self._answer(visit)
                connection.sendall(bytes(answer or b""))
                if not isinstance(answer, Answer):
                    return

    def _read(self, connection):
        raw, at = b"", None
        while b"\r\n\r\n" not in raw:
            data, stamps = connection.recvmsg(65536, 64)[:2] if self._stamped else (connection.recv(65536), [])
            if not data:
                return None
            raw += data
            for _, _, stamp in stamps:
                seconds, microseconds = struct.unpack("ll", stamp)
                at = at or seconds + microseconds / 1e6
        first, *lines = raw.decode("latin-1").partition("\r\n\r\n")[0].split("\r\n")
        headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
        while len(raw.partition(b"\r\n\r\n")[2]) < int(headers.get("content-length", 0)) and (
            data := connection.recv(65536)
        ):
            raw += data
        return Visit(at or time.time(), *[*first.split(" "), ""][:2], headers, raw, connection)

    def _answer(self, visit):
        keys = (visit.target, visit.path, *(() if visit.is_for_policy else ("*",)))
        route = next((self.routes[key] for key in keys if key in self.routes), Answer("Nothing here", 404))
        with self._lock:
            self.open_now += 1
            self.most_open = max(self.most_open, self.open_now)
        try:
            return route(visit) if callable(route) else route
        finally:
            with self._lock:
                self.open_now -= 1


def in_turn(*answers):
    """Serve each answer once, and the last from then on."""
    waiting = list(answers)
    return lambda visit: waiting.pop(0) if len(waiting) > 1 else waiting[0]


def after(seconds, answer):
    return lambda visit: time.sleep(seconds) or answer


def moved(location, status=302, **headers):
    return Answer(status=status, headers={"Location": location, **headers})


def text_file(text, status=200, **headers):
    return Answer(text, status, headers, "text/plain")


def as_json(value, status=200, **headers):
    return Answer(json.dumps(value), status, headers, "application/json")


def as_xml(text, status=200, **headers):
    return Answer(text, status, headers, "text/xml")


def gaps(visits):
    return [later - earlier for earlier, later in pairwise(sorted(visit.at for visit in visits))]


def proxy_routes(destinations):
    """Routes that make a Site a forward proxy. It reaches only `destinations`: Sites, by the authority asked for."""

    def relay(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def forward(visit):
        authority = visit.target if visit.method == "CONNECT" else visit.target.split("/")[2]
        if authority not in destinations:
            return Answer("No route", 502)
        site = destinations[authority]
        with socket.create_connection((site.host, site.port)) as upstream:
            if visit.method == "CONNECT":
                visit.connection.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
                threading.Thread(target=relay, args=(visit.connection, upstream), daemon=True).start()
            else:
                upstream.sendall(visit.raw.replace(f"http://{authority}".encode(), b"", 1))
                upstream.shutdown(socket.SHUT_WR)
            relay(upstream, visit.connection)
        return None

    policies = [f"http://{name}{path}" for name in destinations for path in ("/robots.txt", "/.well-known/tdmrep.json")]
    return dict.fromkeys(["*", *policies], forward)
