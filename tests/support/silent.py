"""Hosts on loopback that keep a client waiting, each in another way."""

import socket
import threading
from contextlib import ExitStack, closing

from .web import Site

KINDS = ("never accepts", "never shakes hands", "never answers", "trickles", "answers only for robots.txt")


class SilentHosts(ExitStack):
    """Leaving the context ends them all."""

    def __init__(self):
        super().__init__()
        self._over = threading.Event()
        self.callback(self._over.set)

    def start(self, address, kind):
        """Gives its URL."""
        if kind == "trickles":
            return self.enter_context(closing(Site(address, {"/robots.txt": self._trickle}))).url
        if kind == "answers only for robots.txt":
            return self.enter_context(closing(Site(address, {"*": self.hang}))).url
        # The kernel completes connections until the backlog is full, and ignores the rest.
        listener = self.enter_context(socket.create_server((address, 0), backlog=0 if kind == "never accepts" else 64))
        if kind == "never accepts":
            self.enter_context(socket.socket()).connect(listener.getsockname())
        return f"{'https' if kind == 'never shakes hands' else 'http'}://{address}:{listener.getsockname()[1]}"

    def hang(self, visit=None):
        self._over.wait()

    def _trickle(self, visit):
        visit.connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n")
        while not self._over.wait(0.5):
            visit.connection.sendall(b"#")
