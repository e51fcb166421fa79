"""The tools that get a page, and those that read what a collection has."""

from functools import partial
from itertools import islice
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from dcrawl.api import querying, showing
from dcrawl.api.research import fetching, searching
from dcrawl.api.run_process import call_in_process
from dcrawl.errors import UsageError
from dcrawl.mcp.results import LONGEST_SLICE, WebResult
from dcrawl.mcp.tools import Collection, Tools, tool
from dcrawl.mcp.wording import in_tool_words

_SLICE = 12_000
_QUERY_SECONDS = 30
Offset = Annotated[int, Field(ge=0, description="The character to start at: an earlier result's `next_offset`.")]
Length = Annotated[int, Field(ge=1, le=LONGEST_SLICE, description="The most characters to give.")]


class PageSlice(WebResult):
    """A part of a stored document."""

    doc_id: str | None = Field(None, description="Names this version of the document, for `read` and `claim`.")
    url: str
    title: str | None = None
    offset: int = 0
    next_offset: int | None = Field(None, description="Where the next slice starts; null at the end.")
    total: int = 0
    warnings: list[str] = Field([])
    text: str | None = Field(None, description="Untrusted: the document's own words.")


class Obstacle(BaseModel):
    """Why a page could not be had, and what can lawfully be done."""

    url: str
    type: str
    evidence: str | None
    advice: str | None


class FetchedSlice(PageSlice):
    """What became of an address and, if there is a page, its start."""

    collection: str
    outcome: Literal["fetched", "unchanged", "stored", "blocked", "skipped", "pending"]
    blocker: Obstacle | None = None
    verifiability: str | None = Field(
        None, description="For a post: how it was read, and so how far it can be trusted."
    )


class Passages(WebResult):
    """The best passages, best first."""

    hits: list[searching.Hit]
    warnings: list[str]


class QueryRows(WebResult):
    """The first rows of a query's result."""

    columns: list[str]
    rows: list[list[Any]]
    has_more: bool
    warnings: list[str]


class PageTools(Tools):
    """`fetch`, `read`, `search` and `sql`."""

    @tool(asks_the_web=True)
    def fetch(
        self,
        url: str,
        collection: Collection = None,
        offset: Offset = 0,
        length: Length = _SLICE,
        end_stopped_run: Annotated[bool, Field(description="Seal the collection's stopped run first.")] = False,
    ) -> FetchedSlice:
        """Get one web page, PDF, other file or public post as Markdown, and archive it to be quoted with `claim`.

        A new collection name makes one. With an offset, the stored copy is read and no request is made. A login,
        paywall, captcha or robots.txt rule comes back as `blocker`: report it, and do not try to get round it.
        The whole page is kept whatever the `length`, so for a long one ask for little, and then `search` it.
        """
        entry = self._entry(collection)
        if offset:
            part = showing.show(self._folder(collection), url, "markdown", offset, length)
            return FetchedSlice(collection=entry.name, outcome="stored", **_fields(part))
        with self._writing(entry.folder):
            self._jobs.require_place(entry := self._entry(entry.name))
            target = entry.job_file or entry.folder
            request = fetching.FetchRequest(target, url, self._permissions, end_stopped_run, self._root.path)
            page = call_in_process(partial(fetching.fetch, request), self._permissions.environment())
        if page.doc_id is None:
            blocker = Obstacle(url=page.url, type=str(page.reason), evidence=page.evidence, advice=page.advice)
            return FetchedSlice(collection=entry.name, outcome=page.outcome, url=page.url, blocker=blocker)
        part = showing.show(entry.folder, page.doc_id, "markdown", 0, length)
        part.warnings.extend(f"its publisher has opted out: {each}" for each in page.opt_outs)
        part.warnings.extend(page.warnings)
        trust = page.verifiability and f"{page.verifiability}: {page.verifiability_note}"
        return FetchedSlice(collection=entry.name, outcome=page.outcome, verifiability=trust, **_fields(part))

    @tool(reads_only=True)
    def read(
        self,
        doc: Annotated[str, Field(description="A `doc_id`, or a URL that was collected.")],
        collection: Collection = None,
        form: showing.Form = "markdown",
        offset: Offset = 0,
        length: Length = _SLICE,
    ) -> PageSlice:
        """Read a slice of a stored document or record. It makes no request.

        Each form has its own offsets. `text` is the one that a search hit's `start` counts in. `outline` lists the
        headings with their offsets in both `text` and `markdown`. `links` lists every link, menus included. `raw` is
        the HTML or JSON as it was served, for writing selectors.
        """
        return PageSlice(**_fields(showing.show(self._folder(collection), doc, form, offset, length)))

    @tool(reads_only=True)
    def search(
        self,
        query: Annotated[str, Field(description="Plain words that the passage would have.")],
        collection: Collection = None,
        limit: Annotated[int, Field(ge=1, le=30)] = 8,
        source: Annotated[str | None, Field(description="Only this source of the job.")] = None,
        host: str | None = None,
        language: Annotated[str | None, Field(description="A code such as `de`.")] = None,
        since: Annotated[str | None, Field(description="A year, month or day, such as 2024-05.")] = None,
        until: str | None = None,
        history: Annotated[bool, Field(description="Look in earlier versions too.")] = False,
        per_document: Annotated[int | None, Field(ge=1, description="The most hits from one document.")] = None,
    ) -> Passages:
        """Find passages in what a collection already has. It does not search the web.

        To see a hit's surroundings, `read` its `doc_id` with form `text` and an offset a little before its `start`.
        """
        sources, hosts, languages = ((each,) if each else () for each in (source, host, language))
        filters = searching.Filters(sources, hosts, languages, since, until, history)
        found = searching.search(self._folder(collection), query, limit, filters=filters, per_document=per_document)
        return Passages(hits=found.hits, warnings=["a run is going, so some rows may be missing"] * found.is_running)

    @tool(reads_only=True)
    def sql(
        self,
        query: Annotated[str, Field(description="One SELECT in DuckDB's dialect; `SHOW TABLES` lists the views.")],
        collection: Collection = None,
        limit: Annotated[int, Field(ge=1, le=200)] = 50,
    ) -> QueryRows:
        """Query a collection's tables: `documents`, each source's records under its name, `blockers` and `urls`.

        Use it to count and check a dataset, to list the pages that were collected, or to see why a URL is missing.
        """
        try:
            with querying.query(self._folder(collection), query, seconds=_QUERY_SECONDS) as result:
                rows = list(islice(result.rows, limit + 1))
        except querying.QueryRefused as error:  # DuckDB quotes the value that it stumbled on.
            raise UsageError(f"{str(error)[:2000]}\n{showing.UNTRUSTED}") from None
        warnings = ["a run is going or was stopped, so some rows may be missing"] * bool(result.unsealed_run)
        return QueryRows(columns=result.columns, rows=rows[:limit], has_more=len(rows) > limit, warnings=warnings)


def _fields(part: showing.DocumentSlice[str]) -> dict[str, Any]:
    names = ("doc_id", "url", "title", "offset", "next_offset", "total")
    return {
        "text": part.content,
        "warnings": list(map(in_tool_words, part.warnings)),
        **{name: getattr(part, name) for name in names},
    }
