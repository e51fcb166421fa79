"""A job's editor, for a new job and for a collection's. Its text is all its state, and comes with each request."""

from typing import Any

from starlette.responses import Response

from dcrawl.api import drafting
from dcrawl.api.authoring import building, pages
from dcrawl.api.authoring.building import SiteBuilder
from dcrawl.api.authoring.drafts import ChangedMeanwhile, JobDraft
from dcrawl.api.errors import BadJob
from dcrawl.api.workspace.library import job_to_edit
from dcrawl.errors import DcrawlError, UsageError
from dcrawl.web.formatting import url
from dcrawl.web.screen import WebVisit, framed, get, post


def new(visit: WebVisit) -> Response:
    return visit.render("job_new.html", examples=drafting.EXAMPLES, error=None)


def probe(visit: WebVisit) -> Response:
    try:
        return visit.redirect("/jobs/draft", probe=pages.probe_page(visit.root, visit.text("url")).id)
    except DcrawlError as error:
        return visit.render("job_new.html", 400, examples=drafting.EXAMPLES, error=str(error))


def draft(visit: WebVisit) -> Response:
    name = visit.text("probe")
    text = pages.probed_page(visit.root, name).job if name else drafting.example_text(visit.text("example"))
    return _Editor(visit, JobDraft(visit.root, None, text)).render()


def job(visit: WebVisit) -> Response:
    if (file := job_to_edit(visit.root, visit.entry)) is None:
        return visit.render("job_absent.html")
    return _Editor(visit, JobDraft(visit.root, file)).render()


def change(visit: WebVisit) -> Response:
    """Does what `do` names to the text, and answers with the editor as it is then."""
    file = job_to_edit(visit.root, visit.entry) if visit.text("c") else None
    if visit.text("c") and file is None:
        raise UsageError("its job file is gone; copy your text, and make a new job of it")
    editor = _Editor(visit, JobDraft(visit.root, file, visit.text("text"), visit.text("version")))
    try:
        return editor.save() if visit.text("do") in ("save", "overwrite") else editor.change(visit.text("do"))
    except ChangedMeanwhile:
        return editor.render(409, is_refused=True)
    except BadJob:
        return editor.render(400, is_refused=True)
    except DcrawlError as error:
        return editor.render(400, error=editor.draft.mask(str(error)))


def page(visit: WebVisit) -> Response:
    found = _page(visit, visit.text("probe"), visit.text("source"), visit.text("url"))
    if found is None:
        raise UsageError("there is no such page to point at")
    return framed(building.shown_page(found))


class _Editor:
    def __init__(self, visit: WebVisit, draft: JobDraft) -> None:
        self._visit, self.draft, self._probe = visit, draft, visit.text("probe")
        self._sources = building.site_sources(draft.text)
        index = visit.number("index")
        self._index = index if index in self._sources else min(self._sources, default=index)
        self._source, self._url = self._sources.get(self._index, ""), visit.text("url")
        self._builder = SiteBuilder(draft.text, self._index) if self._sources else None

    def save(self) -> Response:
        if self._visit.text("do") == "overwrite":
            self.draft.version = self._visit.text("value")
        kept = {name: self._visit.text(name) for name in ("probe", "url", "view")}
        return self._visit.redirect("/job", c=self.draft.save().name, saved="job", index=self._index or None, **kept)

    def change(self, action: str) -> Response:
        visit, builder, value, changed = self._visit, self._builder, self._visit.text("value"), None
        if action == "try":
            return self._try()
        if action == "look":
            self._look(value)
        elif action == "name":
            self.draft.rename(value)
        elif builder and action != "check":
            if action == "point" and (page := self._page()):
                if building.digest_of(page) != visit.text("shown"):
                    raise UsageError("a run has archived a newer page, which is shown now; point again")
                changed = builder.point(page, visit.number("value"), visit.text("purpose"))
            elif action == "set":
                builder.set(visit.text("part"), value)
            elif action == "field":
                builder.change_field(visit.number("position"), visit.text("part"), value)
            elif action == "remove":
                builder.remove_field(visit.number("position"))
            elif action == "clear":
                builder.clear()
            self.draft.text = builder.text
        return self.render(changed=changed)

    def render(self, status: int = 200, **context: Any) -> Response:
        visit, builder, page, unread = self._visit, self._builder, None, None
        try:
            page = self._page()
        except DcrawlError as error:
            unread = str(error)
        address = {"probe": self._probe} if self._probe else {"c": visit.text("c"), "source": self._source}
        shown = page and building.digest_of(page)
        usual = {"error": None, "is_refused": False, "changed": None, "tried": None, "agreement": None}
        return visit.render(
            "job.html",
            status,
            draft=self.draft,
            check=self.draft.check(),
            sources=self._sources,
            index=self._index,
            builder=builder,
            probe=self._probe,
            page=page,
            page_url=self._url,
            unread=unread,
            frame=page and url("/job/page", **address, url=self._url, shown=shown),
            shown=shown,
            table=builder.table(page) if builder and page else None,
            types=building.TYPES,
            most_shown=building.MOST_SHOWN,
            **usual | context,
        )

    def _try(self) -> Response:
        agreement = self.draft.agreement()
        if agreement and self._visit.text("value") != agreement:
            return self.render(agreement=agreement)
        return self.render(tried=self.draft.try_it())

    def _look(self, address: str) -> None:
        """What the collection has archived is not asked for again."""
        if address.strip() and _page(self._visit, "", self._source, address):
            self._probe, self._url = "", address
            return
        found = pages.probe_page(self._visit.root, address)
        if pages.parsed(found.reply) is None:
            raise UsageError("that address gives no web page, so there is nothing to point at")
        self._probe, self._url = found.id, ""

    def _page(self) -> pages.Fragment | None:
        return _page(self._visit, self._probe, self._source, self._url) if self._builder else None


def _page(visit: WebVisit, probe: str, source: str, address: str) -> pages.Fragment | None:
    if probe:
        return pages.parsed(pages.probed_page(visit.root, probe).reply)
    reply = pages.newest_reply(visit.entry.folder, source, address) if visit.text("c") and visit.entry.exists else None
    return pages.parsed(reply) if reply else None


ROUTES = [
    get("/jobs/new", new),
    post("/jobs/new", probe),
    get("/jobs/draft", draft),
    get("/job", job),
    post("/job/change", change),
    get("/job/page", page),
]
