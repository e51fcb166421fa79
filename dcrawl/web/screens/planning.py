"""The first steps of research: the question, and the plan that is confirmed."""

from dataclasses import replace

from starlette.responses import Response

from dcrawl.api.authoring.drafts import ChangedMeanwhile, JobDraft
from dcrawl.api.research.asking import DEPTHS
from dcrawl.api.studies import plans
from dcrawl.api.studies.gathering import ask_setup
from dcrawl.api.studies.plans import TypedPart, TypedPlan
from dcrawl.api.studies.standing import study_standing
from dcrawl.errors import DcrawlError
from dcrawl.web.screen import WebVisit, get, post
from dcrawl.web.screens.consent import ask_about_code


def question(visit: WebVisit, error: str | None = None) -> Response:
    return visit.render("research_new.html", 400 if error else 200, plan=_typed(visit), depths=DEPTHS, error=error)


def begin(visit: WebVisit) -> Response:
    try:
        return visit.redirect("/research/plan", c=plans.begin(visit.root, _typed(visit), _lines(visit, "seeds")).name)
    except DcrawlError as error:
        return question(visit, str(error))


def plan(visit: WebVisit) -> Response:
    if visit.entry.job_file is None:
        return visit.render("research_no_plan.html", it=study_standing(visit.entry))
    saved = plans.saved_plan(visit.root, visit.entry)
    return _plan_page(visit, saved if saved.parts else replace(saved, parts=[TypedPart("q1")]))


def edit(visit: WebVisit) -> Response:
    root, entry, typed, action = visit.root, visit.entry, _typed(visit), visit.text("do")
    try:
        if visit.text("remove"):
            return _plan_page(visit, typed.without(visit.text("remove")))
        if action == "add":
            return _plan_page(visit, plans.with_new_part(root, entry, typed))
        if action == "suggest":
            return _plan_page(visit, plans.with_suggestions(root, entry, typed))
        if action != "confirm":
            plans.save_plan(root, entry, replace(typed, version=visit.text("over") or typed.version))
            return visit.redirect("/research/plan", c=entry.name, saved=1)
        if entry.job_file and plans.reads_seeds(root, entry) and (asking := ask_about_code(visit, entry.job_file)):
            return asking
        plans.confirm(root, entry, typed, visit.text("by"))
        return visit.redirect("/research", c=entry.name)
    except ChangedMeanwhile:
        return _plan_page(visit, typed, "the job file was changed meanwhile", plans.saved_plan(root, entry))
    except DcrawlError as error:
        return _plan_page(visit, typed, visit.mask(error))


def _plan_page(visit: WebVisit, typed: TypedPlan, error: str | None = None, newer: TypedPlan | None = None) -> Response:
    try:
        standing = study_standing(visit.entry)
    except DcrawlError:  # The job's mistakes are listed, and the plan may be where they are mended.
        standing = None
    return visit.render(
        "research_plan.html",
        400 if error else 200,
        it=standing,
        plan=typed,
        depths=DEPTHS,
        check=JobDraft(visit.root, visit.entry.job_file).check(),
        seeds=plans.seeds_of(visit.root, visit.entry),
        model=ask_setup().model,
        error=error,
        newer=newer,
    )


def _typed(visit: WebVisit) -> TypedPlan:
    parts = [
        TypedPart(
            name,
            visit.text(f"question-{at}"),
            _lines(visit, f"criteria-{at}"),
            visit.texts(f"needs-{at}"),
            visit.text(f"sources-{at}").strip(),
        )
        for at, name in enumerate(visit.texts("part"))
    ]
    depth = visit.text("depth", "standard")
    return TypedPlan(visit.text("question"), _lines(visit, "constraints"), depth, parts, visit.text("version"))


def _lines(visit: WebVisit, name: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, visit.text(name).splitlines()))))


ROUTES = [
    get("/research/new", question),
    post("/research/new", begin),
    get("/research/plan", plan),
    post("/research/plan", edit),
]
