"""Who may ask, and who may change something. Every request passes here first.

A browser sends a cookie to every port of this machine, so the cookie only lets its holder read. A change needs the
token itself, which the workspace's own pages keep where no other port can see it.
"""

import hmac
import secrets
from collections.abc import Callable
from urllib.parse import parse_qsl

from starlette.datastructures import ImmutableMultiDict, MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_FORM_BYTES = 4_000_000
_HOSTS = ("127.0.0.1", "localhost")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    "Cache-Control": "no-store",
}
_OPEN_THE_ADDRESS = (
    "Open the address that `dcrawl serve` printed, with its token. It is new each time the server starts."
)


class Keys:
    """The secrets of one start of the server."""

    def __init__(self) -> None:
        self.token, self.cookie = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
        self._single_use: str | None = None

    def for_one_visit(self) -> str:
        """Stands for the token once. It is for a browser's command line, which other users can read."""
        self._single_use = secrets.token_urlsafe(32)
        return self._single_use

    def admits(self, token: str) -> bool:
        if self._single_use and _is_same(token, self._single_use):
            self._single_use = None
            return True
        return _is_same(token, self.token)


class _Refused(Exception):
    def __init__(self, status: int, reason: str) -> None:
        self.status, self.reason = status, reason


class Guard:
    """Checks the host, the token or cookie, and the origin. It reads a form into `request.state.form`."""

    def __init__(self, app: ASGIApp, keys: Keys, refusal: Callable[[int, str], Response]) -> None:
        self._app, self._keys, self._refusal = app, keys, refusal

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        request, answer = Request(scope, receive), self._app
        request.state.token, request.state.form = None, ImmutableMultiDict()
        try:
            await self._check(request)
        except _Refused as refused:
            answer = self._refusal(refused.status, refused.reason)
        except ClientDisconnect:
            return

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                if request.state.token:
                    cookie = f"{_cookie_name(request)}={self._keys.cookie}; Path=/; HttpOnly; SameSite=Strict"
                    headers.append("Set-Cookie", cookie)
            await send(message)

        await answer(scope, receive, send_guarded)

    async def _check(self, request: Request) -> None:
        host = request.headers.get("host", "").lower()
        name, _, port = host.partition(":")
        if name not in _HOSTS or not (port or "80").isdecimal():  # Any port, since it may be forwarded.
            raise _Refused(403, "The workspace answers only as 127.0.0.1 or localhost.")
        is_reading = request.method in ("GET", "HEAD")
        if _is_from_elsewhere(request, f"http://{host}", is_reading):
            raise _Refused(403, "This request came from another site's page, so it was refused.")
        if self._keys.admits(request.query_params.get("token", "")):
            request.state.token = self._keys.token
        elif not _is_same(request.cookies.get(_cookie_name(request), ""), self._keys.cookie):
            raise _Refused(401, _OPEN_THE_ADDRESS)
        if not is_reading:
            request.state.form = form = await _form_of(request)
            if not (request.state.token or _is_same(form.get("token", ""), self._keys.token)):
                raise _Refused(
                    403, f"Nothing was changed: this page has no token, or runs no scripts. {_OPEN_THE_ADDRESS}"
                )


def _is_from_elsewhere(request: Request, own: str, is_reading: bool) -> bool:
    """Another port is another origin. A link from there may be followed, but only in a window of its own."""
    if request.headers.get("origin", own) != own:
        return True
    is_link = is_reading and request.headers.get("sec-fetch-dest") == "document"
    return request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none") and not is_link


async def _form_of(request: Request) -> ImmutableMultiDict[str, str]:
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > MOST_FORM_BYTES:
            raise _Refused(413, f"A form may have at most {MOST_FORM_BYTES:,} bytes.")
    return ImmutableMultiDict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))


def _cookie_name(request: Request) -> str:
    """Two workspaces must not replace each other's."""
    return f"dcrawl-{request.headers['host'].partition(':')[2]}"


def _is_same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
