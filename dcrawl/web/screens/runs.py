"""A collection's overview, live while it runs; starting and stopping; and checking all of it."""

from starlette.responses import Response

from dcrawl.api import inspecting
from dcrawl.api.browsing.overview import MOST_BLOCKERS, blocked_hosts, overview, recent_runs
from dcrawl.api.workspace import background, managing
from dcrawl.errors import DcrawlError
from dcrawl.web.screen import WebVisit, get, post
from dcrawl.web.screens.consent import ask_about_code


def collection(visit: WebVisit) -> Response:
    it, blocked, runs, unreadable = overview(visit.entry), [], [], None
    if it.status and it.status["run_id"]:
        try:
            runs = recent_runs(it.entry.folder)
            blocked = blocked_hosts(it.entry.folder, it.status["run_id"]) if it.status["counts"].get("blocked") else []
        except DcrawlError as error:
            unreadable = str(error)
    return visit.render(
        "overview.html",
        it=it,
        blocked=blocked,
        runs=runs,
        unreadable=unreadable,
        most_blockers=MOST_BLOCKERS,
        can_run=managing.can_run,
    )


def run(visit: WebVisit) -> Response:
    entry = visit.entry
    if entry.job_file and (question := ask_about_code(visit, entry.job_file)):
        return question
    managing.start(entry, restart=bool(visit.text("restart")), accept=bool(visit.text("accept")))
    return visit.redirect("/collection", c=entry.name)


def stop(visit: WebVisit) -> Response:
    it = overview(visit.entry)
    # A second signal would end it at once, and a run that has just ended is no failure.
    if (
        it.condition == "running"
        and not background.stop(it.entry.folder, whoever_started=True)
        and overview(it.entry).is_going
    ):
        raise DcrawlError("this run cannot be stopped from here; it is on another machine, or about to end")
    return visit.redirect("/collection", c=it.entry.name)


def verify(visit: WebVisit) -> Response:
    return visit.render("verified.html", result=inspecting.verify(visit.entry.folder))


ROUTES = [get("/collection", collection), post("/run", run), post("/stop", stop), get("/verify", verify)]
