"""A study's report, and writing its answer."""

from starlette.responses import FileResponse, Response

from dcrawl.api.research.confined_reports import report_within
from dcrawl.api.studies.gathering import require_idle
from dcrawl.api.studies.standing import REPORT_FILES, kept_report, shown_report, study_standing
from dcrawl.errors import DcrawlError, UsageError
from dcrawl.web.screen import WebVisit, framed, get, post


def report(visit: WebVisit, error: str | None = None) -> Response:
    it, kept = study_standing(visit.entry), kept_report(visit.root, visit.entry)
    return visit.render(
        "research_report.html", 400 if error else 200, it=it, kept=kept, kinds=REPORT_FILES, error=error
    )


def write(visit: WebVisit) -> Response:
    entry = visit.entry
    try:
        require_idle(entry)
        if kept_report(visit.root, entry).version != visit.text("version"):
            raise UsageError("the answer was changed meanwhile. The report shows that one; write again to replace it")
        report_within(
            visit.root, entry.folder, visit.text("answer"), docx=bool(visit.text("docx")), pdf=bool(visit.text("pdf"))
        )
    except DcrawlError as error:
        return report(visit, str(error))
    return visit.redirect("/research/report", c=entry.name)


def shown(visit: WebVisit) -> Response:
    return framed(shown_report(visit.root, visit.entry))


def download(visit: WebVisit) -> Response:
    if (file := kept_report(visit.root, visit.entry).files.get(visit.text("kind"))) is None:
        raise UsageError("the report has no such file; write it again")
    return FileResponse(file, media_type="application/octet-stream", filename=file.name)


ROUTES = [
    get("/research/report", report),
    post("/research/report", write),
    get("/research/report/page", shown),
    get("/research/report/file", download),
]
