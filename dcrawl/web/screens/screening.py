"""A review: screening by keyboard, settling disagreements, doubtful pairs, and the PRISMA diagram."""

import re
from base64 import b64encode
from enum import StrEnum
from typing import Any, TypeVar

from starlette.responses import JSONResponse, Response

from dcrawl.api.literature import screening_desk as desk
from dcrawl.api.literature.prisma import prisma
from dcrawl.api.literature.screening import (
    MAX_REVIEWERS,
    Ruling,
    Screening,
    Stage,
    Via,
    amend_protocol,
    decide,
    progress,
    reviewer_name,
    screening,
    seal,
)
from dcrawl.api.literature.works import PairVerdict, decide_pairs
from dcrawl.api.studies.gathering import require_idle
from dcrawl.errors import DcrawlError, FolderHeld, UsageError
from dcrawl.web.screen import WebVisit, get, post

_LISTED = 25  # disagreements or pairs on a page
_Word = TypeVar("_Word", bound=StrEnum)


def screen(visit: WebVisit, error: str | None = None) -> Response:
    entry, stage = visit.entry, _one_of(visit, "stage", Stage.ABSTRACT)
    standing = screening(entry.folder) if entry.exists else None
    if not (standing and standing.works and visit.text("by").strip()):
        stages = [progress(standing, each) for each in Stage] if standing else []
        return _page(visit, "screening_start.html", standing, error, stages=stages, most_reviewers=MAX_REVIEWERS)
    by = reviewer_name(visit.text("by"))
    desk.save(entry.folder)  # A folder that will refuse decisions says so before any is made.
    given = {
        **desk.batch_for(standing, by, stage, decided=bool(visit.text("decided"))),
        **desk.saving_state(entry.folder),
        "collection": entry.name,
        "place": str(entry.folder),
        "by": by,
        "stage": stage,
        "reasons": standing.reasons(by),
        "is_history": bool(visit.text("decided")),
    }
    return _page(visit, "screening.html", standing, given=given)


def set_protocol(visit: WebVisit) -> Response:
    try:
        require_idle(visit.entry)
        if not re.fullmatch(r"[0-9]{1,3}", needed := visit.text("reviewers")):
            raise UsageError("the number of reviewers must be a whole number")
        amend_protocol(visit.entry.folder, reviewers=int(needed), reasons=visit.text("reasons").strip().splitlines())
    except DcrawlError as error:
        return screen(visit, str(error))
    return visit.redirect("/screening", c=visit.entry.name)


def more_works(visit: WebVisit) -> Response:
    standing, stage = screening(visit.entry.folder), _one_of(visit, "stage", Stage.ABSTRACT)
    decided, after = bool(visit.text("decided")), visit.text("after")
    return JSONResponse(desk.batch_for(standing, visit.text("by"), stage, decided=decided, after=after))


def save(visit: WebVisit) -> Response:
    entry = visit.entry
    desk.save(entry.folder, visit.text("decisions"))
    fault = None
    try:
        if visit.text("seal") and not desk.saving_state(entry.folder)["is_held"]:
            require_idle(entry)
            seal(entry.folder)
    except DcrawlError as error:  # They are saved all the same, and must not be sent again.
        fault = None if isinstance(error, FolderHeld) else f"They are saved, but could not be sealed: {error}"
    return JSONResponse({**desk.saving_state(entry.folder), "seal_fault": fault})


def disagreements(visit: WebVisit, error: str | None = None) -> Response:
    standing = screening(visit.entry.folder)
    found, stages = list(standing.disagreements()), [progress(standing, each) for each in Stage]
    return _page(visit, "screening_disagreements.html", standing, error, found=found[:_LISTED], stages=stages)


def settle(visit: WebVisit) -> Response:
    entry, by = visit.entry, visit.text("by")
    said = _one_of(visit, "stage", Stage.ABSTRACT), _one_of(visit, "decision", Ruling.UNSURE), by, visit.text("reason")
    try:
        require_idle(entry)
        decide(entry.folder, [visit.text("work")], *said, settles=True, via=Via.WORKSPACE)
    except DcrawlError as error:
        return disagreements(visit, str(error))
    return visit.redirect("/screening/disagreements", c=entry.name, by=by)


def doubtful(visit: WebVisit, error: str | None = None) -> Response:
    standing = screening(visit.entry.folder)
    return _page(visit, "screening_pairs.html", standing, error, found=standing.works.doubtful[:_LISTED])


def judge_pairs(visit: WebVisit) -> Response:
    """All that are marked on the page, as the works are then grouped again."""
    marked = [(pair, visit.text(pair)) for pair in visit.texts("pair")]
    verdicts = [PairVerdict(*pair.partition(" ")[::2], said == "same") for pair, said in marked if said]
    try:
        require_idle(visit.entry)
        if not verdicts:
            raise UsageError("no pair was marked")
        decide_pairs(visit.entry.folder, verdicts, visit.text("by").strip() or None)
    except DcrawlError as error:
        return doubtful(visit, str(error))
    return visit.redirect("/screening/pairs", c=visit.entry.name, by=visit.text("by"))


def flow(visit: WebVisit) -> Response:
    folder = visit.entry.folder
    report = prisma(folder)
    files = {"svg": report.svg().encode(errors="replace"), "csv": b"".join(report.searches_csv())}
    encoded = {kind: b64encode(content).decode() for kind, content in files.items()}
    return _page(visit, "screening_prisma.html", screening(folder), report=report, files=encoded)


def _page(visit: WebVisit, name: str, standing: Screening | None, error: str | None = None, **context: Any) -> Response:
    return visit.render(name, 400 if error else 200, standing=standing, error=error, desk=desk, **context)


def _one_of(visit: WebVisit, name: str, default: _Word) -> _Word:
    try:
        return type(default)(visit.text(name) or default)
    except ValueError:
        raise UsageError(f'"{name}" must be one of {", ".join(type(default))}') from None


ROUTES = [
    get("/screening", screen),
    post("/screening/protocol", set_protocol),
    get("/screening/works", more_works),
    post("/screening/decisions", save),
    get("/screening/disagreements", disagreements),
    post("/screening/disagreements", settle),
    get("/screening/pairs", doubtful),
    post("/screening/pairs", judge_pairs),
    get("/screening/prisma", flow),
]
