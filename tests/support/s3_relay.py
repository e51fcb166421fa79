"""A relay in front of the tests' S3 server, which makes it fail, or behave as other servers do."""

import http.client
import threading
from contextlib import closing
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

_NOT_PASSED_ON = ("authorization", "host", "expect", "x-amz-date", "x-amz-content-sha256")


@dataclass
class S3Request:
    method: str
    target: str
    headers: dict
    body: bytes

    @property
    def conditions(self):
        return {name: value for name, value in self.headers.items() if name in ("if-match", "if-none-match")}


@dataclass
class S3Reply:
    status: int
    headers: dict
    body: bytes


def s3_error(status, code):
    body = f"<Error><Code>{code}</Code><Message>The relay says {code}</Message></Error>".encode()
    return S3Reply(status, {"Content-Length": len(body)}, body)


class S3Relay(ThreadingHTTPServer):
    """`answer` is given each request, and may call `forward`. If it returns None, the connection is closed."""

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self._upstream, self.answer, self.requests = upstream, self.forward, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def forward(self, request):
        headers = {name: value for name, value in request.headers.items() if name not in _NOT_PASSED_ON}
        signed = AWSRequest(request.method, self._upstream.url + request.target, headers, request.body)
        login = (self._upstream.variables[f"AWS_{name}"] for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY"))
        S3SigV4Auth(Credentials(*login), "s3", "us-east-1").add_auth(signed)
        with closing(http.client.HTTPConnection("127.0.0.1", self._upstream.port)) as connection:
            connection.request(request.method, request.target, request.body, dict(signed.headers))
            reply = connection.getresponse()
            return S3Reply(reply.status, dict(reply.headers), reply.read())

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = S3Request(
            self.command, self.path, {name.lower(): value for name, value in self.headers.items()}, body
        )
        self.server.requests.append(request)
        self.close_connection = True
        if reply := self.server.answer(request):
            self.send_response_only(reply.status)
            for name, value in (reply.headers | {"Connection": "close"}).items():
                if name != "Transfer-Encoding":
                    self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else reply.body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay
