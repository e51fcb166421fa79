"""An alert's page before and after the change, and the repair that is proposed."""

from pathlib import Path

from starlette.responses import Response

from dcrawl.api.authoring.repairs import accept_repair, compared_page, offer_repair
from dcrawl.api.browsing.overview import overview
from dcrawl.errors import DcrawlError, UsageError
from dcrawl.web.screen import WebVisit, framed, get, post


def repair(visit: WebVisit, error: str | None = None) -> Response:
    source = visit.text("source")
    alerts = [each for each in overview(visit.entry).alerts if each["source"] == source]
    offer = offer_repair(_job_file(visit), source)
    return visit.render("job_repair.html", 409 if error else 200, offer=offer, alerts=alerts, error=error)


def accept(visit: WebVisit) -> Response:
    try:
        accept_repair(_job_file(visit), visit.text("source"), visit.text("digest"))
    except DcrawlError as error:
        return repair(visit, str(error))
    return visit.redirect("/job", c=visit.entry.name, saved="repair")


def page(visit: WebVisit) -> Response:
    selectors = dict(zip(visit.texts("name"), visit.texts("selector"), strict=False))
    source, name, rows = map(visit.text, ("source", "page", "rows"))
    return framed(compared_page(_job_file(visit), source, name, rows, selectors, is_before=bool(visit.text("before"))))


def _job_file(visit: WebVisit) -> Path:
    if visit.entry.job_file is None:
        raise UsageError(f'no job file in this workspace writes to "{visit.entry.name}"')
    return visit.entry.job_file


ROUTES = [get("/job/repair", repair), post("/job/repair", accept), get("/job/repair/page", page)]
