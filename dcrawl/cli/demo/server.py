"""Serving the sample web."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import as_file, files
from pathlib import Path

from dcrawl.cli.demo import files as sample_files
from dcrawl.cli.demo.services import services
from dcrawl.cli.demo.site import page, site
from dcrawl.job.loading import load_job
from dcrawl.job.model import Job

_PORT = 8731  # The same each time if it is free, so that a second demo finds the pages of the first unchanged.


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "_Server"

    def do_GET(self) -> None:
        answers = self.server.site
        answer = answers.get(self.path) or answers.get(self.path.partition("?")[0]) or page("Not found", "", status=404)
        self.send_response(answer.status)
        for name, value in (*answer.headers, ("Content-Length", str(len(answer.body)))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body)

    def log_message(self, format: str, *args: object) -> None:
        """The crawl has the terminal."""


class _Server(ThreadingHTTPServer):
    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.site = site(self.origin) | services(self.origin) | sample_files.files()

    def handle_error(self, request: object, client_address: object) -> None:
        """A crawl that is stopped drops its connections."""


@contextmanager
def demo_job(output: Path) -> Iterator[Job]:
    """Serve the sample web for as long as the job is in use."""
    try:
        server = _Server(_PORT)
    except OSError:
        server = _Server(0)
    with server, as_file(files("dcrawl.configs") / "demo.yaml") as path:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        os.environ["DCRAWL_DEMO_URL"] = server.origin
        os.environ["no_proxy"] = "127.0.0.1"  # A proxy elsewhere could not reach this machine's loopback.
        try:
            yield load_job(path, output)
        finally:
            server.shutdown()
