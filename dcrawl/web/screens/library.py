"""The library: every collection under the root."""

from collections.abc import Callable
from typing import Any

from starlette.responses import Response

from dcrawl.api.browsing.overview import Overview, overview
from dcrawl.api.workspace import managing
from dcrawl.api.workspace.library import library
from dcrawl.web.screen import WebVisit, get, post

_FILTERS: dict[str, tuple[str, Callable[[Overview], bool]]] = {
    "": ("All collections", lambda each: True),
    "going": ("Running", lambda each: each.is_going),
    "attention": ("Needing attention", lambda each: each.needs_attention),
    "alerts": ("With alerts", lambda each: bool(each.alerts)),
    "complete": ("Complete", lambda each: each.condition == "complete"),
    "new": ("Not run yet", lambda each: each.condition == "new"),
}
# Each with whether the greatest comes first. Those that tie stay in the order of their names.
_ORDERS: dict[str, tuple[str, Callable[[Overview], Any], bool]] = {
    "": ("By name", lambda each: each.entry.title.casefold(), False),
    "recent": ("Last run first", lambda each: (each.is_going, each.last_run or ""), True),
    "size": ("Largest first", lambda each: each.size, True),
    "alerts": ("Most alerts first", lambda each: len(each.alerts), True),
}


def collections(visit: WebVisit) -> Response:
    entries, words = library(visit.root, with_broken_jobs=True), visit.text("q").casefold().split()
    named = (each for each in map(overview, entries) if all(word in _names_of(each) for word in words))
    _, is_wanted = _FILTERS.get(visit.text("show"), _FILTERS[""])
    _, key, is_descending = _ORDERS.get(visit.text("sort"), _ORDERS[""])
    return visit.render(
        "library.html",
        total=len(entries),
        listed=sorted(filter(is_wanted, named), key=key, reverse=is_descending),
        filters=[(name, each[0]) for name, each in _FILTERS.items()],
        orders=[(name, each[0]) for name, each in _ORDERS.items()],
        can_run=managing.can_run,
    )


def demo(visit: WebVisit) -> Response:
    return visit.redirect("/collection", c=managing.start_demo(visit.root).name)


def confirm_deleting(visit: WebVisit) -> Response:
    return visit.render("delete.html", it=overview(visit.entry))


def delete(visit: WebVisit) -> Response:
    entry = visit.entry
    if visit.text("confirmation").strip() != entry.title.strip():
        return visit.render("delete.html", 400, it=overview(entry), is_mistyped=True)
    managing.delete(visit.root, visit.text("c"))
    return visit.redirect(
        "/", deleted=entry.name, kept=1 if entry.folder.exists() and any(entry.folder.iterdir()) else None
    )


def _names_of(it: Overview) -> str:
    return " ".join([it.entry.name, it.entry.title, *(it.status["sources"] if it.status else ())]).casefold()


ROUTES = [get("/", collections), post("/demo", demo), get("/delete", confirm_deleting), post("/delete", delete)]
