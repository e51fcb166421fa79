"""The library."""

from starlette.responses import Response

from dcrawl.api.workspace.library import library
from dcrawl.web.screen import WebVisit, get


def collections(visit: WebVisit) -> Response:
    return visit.render("library.html", entries=library(visit.root))


ROUTES = [get("/", collections)]
