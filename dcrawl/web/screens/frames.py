"""What the sandboxed frames show."""

from starlette.responses import Response

from dcrawl.api.browsing.archived_pages import archived_page
from dcrawl.web.screen import WebVisit, framed, get


def archived(visit: WebVisit) -> Response:
    folder, doc, as_text = visit.entry.folder, visit.text("doc"), visit.text("view") == "text"
    page = archived_page(folder, doc, quote=visit.text("quote"), field=visit.text("field"), as_text=as_text)
    return framed(visit.without_keys(page))


ROUTES = [get("/archived", archived)]
