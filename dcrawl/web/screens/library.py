"""The library."""

from starlette.responses import Response

from dcrawl.api.workspace.library import library
from dcrawl.web.screen import Visit, get


def collections(visit: Visit) -> Response:
    return visit.render("library.html", entries=library(visit.root))


ROUTES = [get("/", collections)]
