"""Serving the demo site."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from dcrawl.demo import files as sample_files
from dcrawl.demo.services import services
from dcrawl.demo.site import DemoReply, page, site

_PORT = 8731  # The same each time if it is free, so that a second demo finds the pages of the first unchanged.


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "DemoServer"

    def do_GET(self) -> None:
        answer = self.server.answer(self.path)
        self.send_response(answer.status)
        for name, value in (*answer.headers, ("Content-Length", str(len(answer.body)))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body)

    def log_message(self, format: str, *args: object) -> None:
        """The crawl has the terminal."""


class DemoServer(ThreadingHTTPServer):
    """Answers on loopback from `site`, which has a reply for each path."""

    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.site = site(self.origin) | services(self.origin) | sample_files.files()

    def answer(self, target: str) -> DemoReply:
        return self.site.get(target) or self.site.get(target.partition("?")[0]) or page("Not found", "", status=404)

    def handle_error(self, request: object, client_address: object) -> None:
        """A crawl that is stopped drops its connections."""


@contextmanager
def serving(port: int = _PORT) -> Iterator[DemoServer]:
    """At that port, or at any other if it is taken."""
    try:
        server = DemoServer(port)
    except OSError:
        server = DemoServer(0)
    with running(server):
        yield server


@contextmanager
def running(server: DemoServer) -> Iterator[None]:
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
