"""What the sandboxed frames show."""

from starlette.responses import Response

from dcrawl.api.workspace.archived_pages import archived_page
from dcrawl.web.screen import WebVisit, framed, get


def archived(visit: WebVisit) -> Response:
    return framed(archived_page(visit.entry.folder, visit.text("doc"), quote=visit.text("quote")))


ROUTES = [get("/archived", archived)]
