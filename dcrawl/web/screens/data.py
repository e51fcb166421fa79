"""A collection's tables, one row beside its source, and what became of a URL."""

from collections.abc import Iterator
from typing import Any, BinaryIO
from urllib.parse import quote, unquote

from starlette.responses import Response, StreamingResponse

from dcrawl.api import inspecting
from dcrawl.api.browsing import tables
from dcrawl.api.browsing.rows import MOST_EDITS, row_details
from dcrawl.api.browsing.tables import ColumnFilter, TableQuery
from dcrawl.api.showing import show_bytes
from dcrawl.errors import UsageError
from dcrawl.web.formatting import url
from dcrawl.web.screen import WebVisit, get

_HISTORY_SHOWN = 8


def table(visit: WebVisit) -> Response:
    if not visit.entry.exists:
        return visit.render("no_data.html")
    folder, query, mistake = visit.entry.folder, _query(visit), None
    try:
        page = tables.table_page(folder, query, visit.number("page", 1))
    except UsageError as error:  # The controls stay, so that it can be put right. No rows are shown.
        page, mistake = tables.table_page(folder, TableQuery(query.table)), str(error)

    def state(filters: tuple[ColumnFilter, ...] = query.filters, **changes: Any) -> dict[str, Any]:
        """The values that lead back to this view, with some changed."""
        kept = {name: visit.text(name) for name in ("q", "sort", "desc", "history", "all")}
        lists = {name: [getattr(each, name) for each in filters] for name in ColumnFilter._fields}
        return {"c": visit.entry.name, "table": page.table.name, **kept, **lists, **changes}

    return visit.render(
        "table.html",
        400 if mistake else 200,
        page=page,
        query=query,
        mistake=mistake,
        tests=tables.TESTS,
        state=state,
        link=lambda **changes: url("/data", **state(**changes)),
    )


def export(visit: WebVisit) -> Response:
    form = visit.text("format")
    name, file = tables.table_file(visit.entry.folder, _query(visit), form)
    return _download(f"{visit.entry.title}-{name.rpartition('/')[2]}.{form}", file.seek(0, 2), _pieces(file))


def original(visit: WebVisit) -> Response:
    found = show_bytes(visit.entry.folder, visit.text("doc"))
    name = unquote(found.url.partition("?")[0].rpartition("/")[2]) or found.doc_id
    return _download(name, found.total, found.content.pieces())


def row(visit: WebVisit) -> Response:
    details = row_details(visit.entry.folder, visit.text("doc"), visit.text("quote"))
    return visit.render("row.html", it=details, most_edits=MOST_EDITS)


def why(visit: WebVisit) -> Response:
    typed, fates = visit.text("url").strip(), []
    fate = inspecting.why(visit.entry.folder, typed, most=_HISTORY_SHOWN) if typed else None
    while fate:
        fates.append(fate)
        fate = fate.get("target")
    return visit.render("why.html", fates=fates)


def _query(visit: WebVisit) -> TableQuery:
    given = [visit.texts(name) for name in ColumnFilter._fields]
    if len(set(map(len, given))) > 1:
        raise UsageError("each filter needs a column, a test and a value; the address may have been cut")
    switches = (bool(visit.text(name)) for name in ("desc", "history", "all"))
    filters = tuple(map(ColumnFilter, *given))
    return TableQuery(visit.text("table"), visit.text("q"), filters, visit.text("sort"), *switches)


def _download(name: str, length: int, pieces: Iterator[bytes]) -> Response:
    """Never with its own type, so that no browser shows it."""
    disposition = f"attachment; filename*=UTF-8''{quote(name[-150:], safe='', errors='replace')}"
    headers = {"Content-Disposition": disposition, "Content-Length": str(length)}
    return StreamingResponse(pieces, headers=headers, media_type="application/octet-stream")


def _pieces(file: BinaryIO) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(lambda: file.read(1 << 20), b"")


ROUTES = [get("/data", table), get("/export", export), get("/row", row), get("/original", original), get("/why", why)]
