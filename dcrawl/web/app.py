"""The workspace as an ASGI application."""

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from dcrawl.api.workspace.root import Root
from dcrawl.web.guard import Guard, Keys
from dcrawl.web.screen import WebVisit, refusal
from dcrawl.web.screens import data, evidence, frames, jobs, library, planning, repairs, reports, runs, screening

_SCREENS = (library, runs, data, frames, jobs, repairs, planning, evidence, reports, screening)


def workspace(root: Root, keys: Keys) -> ASGIApp:
    routes = [route for module in _SCREENS for route in module.ROUTES]
    static = Mount("/static", StaticFiles(packages=[("dcrawl.web", "static")]))
    app = Starlette(routes=[*routes, static], exception_handlers={404: _no_such_page, 405: _no_such_page})
    app.state.root = root
    return Guard(app, keys, refusal)


def _no_such_page(request: Request, error: Exception) -> Response:
    return WebVisit(request).failure(getattr(error, "status_code", 404), "There is no such page", "Check the address.")
