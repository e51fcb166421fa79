"""What a screen's function is given, and the ways in which it can answer."""

import logging
import secrets
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from dcrawl.api.browsing.overview import overview
from dcrawl.api.errors import NotACollection, OutsideRoot
from dcrawl.api.workspace import background
from dcrawl.api.workspace.hidden_secrets import STAND_IN, HiddenSecrets
from dcrawl.api.workspace.library import LibraryEntry, entry_at, secrets_written_in
from dcrawl.api.workspace.root import Root
from dcrawl.errors import DcrawlError, FolderHeld, UsageError
from dcrawl.version import VERSION
from dcrawl.web import navigation
from dcrawl.web.formatting import FILTERS, shown, url

# The same origin lets the page around it see what is pointed at. Without scripts, that gives the frame nothing.
_FRAME_POLICY = (
    "sandbox allow-same-origin; default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'none'; "
    "base-uri 'none'; frame-ancestors 'self'"
)
_FAILURES = (
    (OutsideRoot, 403, "That is outside the workspace"),
    (NotACollection, 404, "There is no such collection"),
    (FolderHeld, 409, "A run is going"),
    (UsageError, 400, "That cannot be done"),
    (DcrawlError, 409, "That did not work"),
)
_templates = Environment(
    loader=PackageLoader("dcrawl.web"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=shown,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= FILTERS
_templates.globals |= {"url": url, "navigation": navigation, "version": VERSION}


class WebVisit:
    """One request. A value is read from its form, or else from its query."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.root: Root = request.app.state.root

    def texts(self, name: str) -> list[str]:
        """Line ends are as in a file, not as a browser sends them."""
        if not (given := self.request.state.form.getlist(name)):
            given = self.request.query_params.getlist(name)
            if name != "c" and any(map(STAND_IN.search, given)) and self.job_secrets:
                given = list(map(self.job_secrets.restore_in_address, given))
        return [each.replace("\r\n", "\n") for each in given]

    def text(self, name: str, default: str = "") -> str:
        return next(reversed(self.texts(name)), default)

    def number(self, name: str, default: int = 0) -> int:
        written = self.text(name).strip()
        if written and not (written.isdecimal() and len(written) < 16):
            raise UsageError(f'"{name}" must be a whole number, not "{written[:40]}"')
        return int(written) if written else default

    @cached_property
    def entry(self) -> LibraryEntry:
        """The collection that `c` names. It has a folder, a job, or a run that is starting."""
        entry = entry_at(self.root, self.text("c"))
        if not (entry.exists or entry.job_file or entry.broken_job or background.poll(entry.folder)):
            raise NotACollection(f'nothing in this workspace is called "{self.text("c")}"; it may have been deleted')
        return entry

    def render(self, template: str, status: int = 200, /, **context: Any) -> Response:
        page = _templates.get_template(template).render(visit=self, **context)
        # The answer to a form has what was typed in it, which must come back as it is.
        return HTMLResponse(page if self.request.method == "POST" else self.without_keys(page), status)

    def without_keys(self, page: str) -> str:
        """With a stand-in for each of the job's keys that is in an address."""
        return self.job_secrets.hide_in_addresses(page) if self.job_secrets else page

    def mask(self, error: object) -> str:
        """Its message, which may quote the job."""
        return self.job_secrets.mask(str(error)) if self.job_secrets else str(error)

    def redirect(self, path: str, /, **query: Any) -> Response:
        return RedirectResponse(url(path, **query), 303)

    def failure(self, status: int, title: str, message: str) -> Response:
        message = message.replace(f"{self.root.path}/", "")
        if self.request.headers.get("sec-fetch-dest") == "iframe":
            return framed(_templates.get_template("frame_error.html").render(title=title, message=message), status)
        return self.render("error.html", status, title=title, message=message)

    @cached_property
    def job_secrets(self) -> HiddenSecrets | None:
        """Those that are written in the job file of the collection that `c` names."""
        with suppress(DcrawlError):
            if self.text("c") and (file := self.entry.job_file or self.entry.broken_job):
                return secrets_written_in(file)
        return None


def framed(inert_html: str, status: int = 200) -> Response:
    """The answer for a frame that shows an archived page."""
    return HTMLResponse(inert_html.encode(errors="replace"), status, {"Content-Security-Policy": _FRAME_POLICY})


def refusal(status: int, reason: str) -> Response:
    """It says nothing of the workspace, and brings its own style since it may fetch none."""
    nonce = secrets.token_urlsafe()
    policy = f"default-src 'none'; style-src 'nonce-{nonce}'; img-src data:; frame-ancestors 'none'"
    page = _templates.get_template("refusal.html").render(reason=reason, nonce=nonce)
    return HTMLResponse(page, status, {"Content-Security-Policy": policy})


def get(path: str, screen: Callable[[WebVisit], Response]) -> Route:
    """It must change nothing. Like `post`, it is called in a thread."""
    return Route(path, _answering(screen), methods=["GET"])


def post(path: str, action: Callable[[WebVisit], Response]) -> Route:
    return Route(path, _answering(action), methods=["POST"])


def _answering(screen: Callable[[WebVisit], Response]) -> Callable[[Request], Response]:
    def answer(request: Request) -> Response:
        visit = WebVisit(request)
        try:
            return screen(visit)
        except DcrawlError as error:
            status, title = next((status, title) for kind, status, title in _FAILURES if isinstance(error, kind))
            return visit.failure(status, title, visit.mask(error))
        except Exception:  # Its message may hold anything, so it goes only to the terminal.
            with suppress(DcrawlError):
                if visit.text("c") and (it := overview(visit.entry)).is_unreadable:
                    return visit.failure(409, "This folder cannot be read", it.problem or "")
            logging.getLogger(__name__).exception("%s %s failed", request.method, request.url.path)
            advice = (
                "This is a fault in dcrawl, or in a file that it read. The terminal of `dcrawl serve` has the details."
            )
            return visit.failure(500, "Something went wrong", advice)

    return answer
