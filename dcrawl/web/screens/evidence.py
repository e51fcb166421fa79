"""A study's evidence: watching its coverage, finding pages, and making, reviewing and withdrawing claims."""

from typing import Any, cast

from starlette.responses import Response

from dcrawl.api.browsing.overview import blocked_hosts, overview
from dcrawl.api.browsing.tables import TableQuery, table_page
from dcrawl.api.research import claiming, reporting
from dcrawl.api.research.claiming import NOT_COUNTED, Judgement, Proposal, QuoteRefused
from dcrawl.api.research.searching import search
from dcrawl.api.studies import gathering
from dcrawl.api.studies.standing import quoted_page, study_standing
from dcrawl.api.workspace import background
from dcrawl.errors import DcrawlError, UsageError
from dcrawl.web.screen import WebVisit, get, post
from dcrawl.web.screens.consent import ask_about_code


def evidence(visit: WebVisit, **errors: str) -> Response:
    """An error is named for the form that it belongs to."""
    entry, hits, it = visit.entry, None, study_standing(visit.entry)
    if it.needs_confirming and not errors and not entry.exists:
        return visit.redirect("/research/plan", c=entry.name)
    if it.gate and visit.text("q").strip():
        try:
            hits = search(entry.folder, visit.text("q")).hits
        except DcrawlError as error:
            errors["search"] = str(error)
    run = overview(entry)
    blocked_run = run.status["run_id"] if run.status and run.status["counts"].get("blocked") else None
    return visit.render(
        "research_evidence.html",
        400 if errors and visit.request.method == "POST" else 200,
        it=it,
        run=run,
        blocked=blocked_hosts(entry.folder, blocked_run) if blocked_run else [],
        pages=table_page(entry.folder, TableQuery("documents")) if it.gate else None,
        hits=hits,
        setup=gathering.ask_setup(),
        can_ask=gathering.can_ask(entry),
        errors=errors,
    )


def fetch(visit: WebVisit) -> Response:
    try:
        doc = gathering.fetch_page(visit.root, visit.entry, visit.text("url"))
    except DcrawlError as error:
        return evidence(visit, fetch=visit.mask(error))
    return visit.redirect("/research/page", c=visit.entry.name, doc=doc)


def ask(visit: WebVisit) -> Response:
    entry = visit.entry
    try:
        if entry.job_file and (question := ask_about_code(visit, entry.job_file)):
            return question
        gathering.start_asking(visit.root, entry, allow_private=bool(visit.text("private")))
    except DcrawlError as error:
        return evidence(visit, ask=visit.mask(error))
    return visit.redirect("/research", c=entry.name)


def stop(visit: WebVisit) -> Response:
    if overview(visit.entry).condition != "stopping":  # A second signal would end it at once.
        background.stop(visit.entry.folder, whoever_started=True)
    return visit.redirect("/research", c=visit.entry.name)


def submit(visit: WebVisit) -> Response:
    try:
        gathering.require_idle(visit.entry)
        if cause := reporting.submit(visit.entry.folder).unrecorded:
            return evidence(visit, gate=f"no round was used: {cause}")
    except DcrawlError as error:
        return evidence(visit, gate=str(error))
    return visit.redirect("/research", c=visit.entry.name)


def page(visit: WebVisit, error: DcrawlError | None = None) -> Response:
    return visit.render(
        "research_page.html",
        400 if error else 200,
        it=study_standing(visit.entry),
        page=quoted_page(visit.entry, visit.text("doc")),
        error=error,
        nearest=error.passage if isinstance(error, QuoteRefused) else None,
        not_counted=NOT_COUNTED,
    )


def claim(visit: WebVisit) -> Response:
    question, _, criterion = visit.text("under").partition("\t")
    names = ("contradicts", "confidence", "by", "translation")
    optional: dict[str, Any] = {name: visit.text(name).strip() or None for name in names}
    proposal = Proposal(
        visit.text("claim"), visit.text("doc"), visit.text("quote"), question or None, criterion or None, **optional
    )
    try:
        gathering.require_idle(visit.entry)
        made = claiming.claim(visit.entry.folder, proposal).claim
    except DcrawlError as error:
        return page(visit, error)
    kept = {name: visit.text(name) for name in ("doc", "view", "under")}
    return visit.redirect("/research/page", c=visit.entry.name, made=made.n, **kept)


def claims(visit: WebVisit, error: str | None = None) -> Response:
    it = study_standing(visit.entry)
    return visit.render("research_claims.html", 400 if error else 200, it=it, error=error, not_counted=NOT_COUNTED)


def judge(visit: WebVisit) -> Response:
    folder, number, by, note = visit.entry.folder, visit.number("n"), visit.text("by"), visit.text("note")
    try:
        gathering.require_idle(visit.entry)
        if not (note if visit.text("verdict") == "withdraw" else by).strip():
            raise UsageError("a review needs your name, and a withdrawal its reason")
        if visit.text("verdict") == "withdraw":
            claiming.withdraw(folder, number, note, by.strip() or None)
        else:
            claiming.review(folder, Judgement(number, cast(Any, visit.text("verdict")), by, note))
    except DcrawlError as error:
        return claims(visit, str(error))
    answer = visit.redirect("/research/claims", c=visit.entry.name)
    answer.headers["Location"] += f"#claim-{number}"
    return answer


ROUTES = [
    get("/research", evidence),
    post("/research/fetch", fetch),
    post("/research/ask", ask),
    post("/research/stop", stop),
    post("/research/submit", submit),
    get("/research/page", page),
    post("/research/page", claim),
    get("/research/claims", claims),
    post("/research/claims", judge),
]
