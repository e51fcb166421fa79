"""Telling the user of the code that a job names, before anything loads it."""

import hashlib
from pathlib import Path

from starlette.responses import Response

from dcrawl.api.workspace.library import code_named_by
from dcrawl.web.screen import WebVisit


def ask_about_code(visit: WebVisit, job_file: Path) -> Response | None:
    """None if there is no code, or if this form agrees to exactly that code. The page's button sends the form again."""
    named = code_named_by(job_file)
    agreement = hashlib.sha256(repr((str(job_file), named)).encode(errors="replace")).hexdigest()
    if not named or visit.text("agreed") == agreement:
        return None
    form = visit.request.state.form
    again = {name: form.getlist(name) for name in form if name != "token"} | {"agreed": agreement}
    query = {name: value for name, value in visit.request.query_params.items() if name != "token"}
    return visit.render("consent.html", named=named, file=visit.root.name_of(job_file), again=query | again)
