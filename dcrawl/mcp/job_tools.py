"""The tools that write, try, run and watch a collection's job."""

import time
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from dcrawl.api import inspecting
from dcrawl.api.research.fetching import FETCH_SOURCE
from dcrawl.api.workspace import background
from dcrawl.api.workspace.library import LibraryEntry, library
from dcrawl.errors import DcrawlError, UsageError
from dcrawl.mcp.page_tools import Obstacle
from dcrawl.mcp.results import ToolResult, WebResult
from dcrawl.mcp.tools import Collection, Tools, tool
from dcrawl.mcp.wording import in_tool_words

_NAP_SECONDS = 0.2
_MOST_BLOCKERS = 10
_OF_FETCHES = {
    "running": "a page is being fetched",
    "resumable": "the last fetch was cut short; ask for its page again",
    "idle": "no job has run, and its pages were fetched one by one",
}
SourceName = Annotated[str | None, Field(description="Only this source of the job.")]


class ListedCollection(BaseModel):
    """A collection, or a job that has not run yet."""

    name: str
    job_file: str | None
    has_data: bool


class Collections(ToolResult):
    """What is under the server's root, and what the user allowed."""

    root: str
    collections: list[ListedCollection]
    private_hosts: list[str]
    variables: list[str] = Field(description="Those that a job may name, as ${NAME}.")
    least_delay: float


class Planned(ToolResult):
    """A collection's job, as the user should see it."""

    collection: str
    job_file: str
    job: str | None = Field(description="The file's text, unless this call gave it.")
    research: dict[str, Any] | None
    sources: list[dict[str, Any]]
    estimated_seconds: float | None
    approval: Literal["approved", "needed", "not needed"]
    next_step: str


class SampledSource(BaseModel):
    """The first rows of one source."""

    name: str
    rows: list[dict[str, Any]]
    fields: dict[str, Any] = Field(description="How often each field matched.")
    blockers: list[Obstacle]
    notes: list[str]


class Sampled(WebResult):
    """What a short trial gave."""

    sources: list[SampledSource]


class RunState(WebResult):
    """Where a collection stands."""

    collection: str
    state: Literal["running", "stopping", "resumable", "idle", "empty"]
    outcome: str | None = Field(None, description="Of the last run: complete, partial or failed.")
    reason: str | None = None
    next_step: str | None = None
    error: str | None = Field(None, description="Why the last `run` could not start or died.")
    counts: dict[str, int] = Field({}, description="Of the last run.")
    tables: dict[str, int] = Field({}, description="Rows in all, with earlier versions.")
    alerts: list[dict[str, Any]] = Field([])
    warnings: list[str] = Field([])
    blockers: list[Obstacle] = Field([], description="The latest few; `sql` has them all.")


class JobTools(Tools):
    """`collections`, `plan`, `try_job`, `run`, `status` and `stop`."""

    @tool(reads_only=True)
    def collections(self) -> Collections:
        """List the collections and jobs that there are, and the hosts and variables that the user has allowed."""
        given, name_of = self._permissions, self._root.name_of
        return Collections(
            root=str(self._root.path),
            collections=[
                ListedCollection(
                    name=each.name, job_file=each.job_file and name_of(each.job_file), has_data=each.exists
                )
                for each in library(self._root)
            ],
            private_hosts=sorted(map(str, (*given.private_hosts.names, *given.private_hosts.networks))),
            variables=sorted(given.variables),
            least_delay=given.least_delay,
        )

    @tool(replaces=True)
    def plan(
        self,
        collection: Collection = None,
        job: Annotated[
            str | None, Field(description="The whole job, as YAML text. Leave out to see the present one.")
        ] = None,
    ) -> Planned:
        """Write or replace a collection's job: the questions to answer, the sources to crawl, or both.

        It makes no request. Leave out `name` and `output`. Without `sources`, get pages with `fetch`. For example:

        research:
          question: When did the viaduct open, and what did it cost?
          profile: standard  # independent sources for each sub-question: compact 1, standard 2, extended 3 and review
          sub_questions:
            - {id: opened, question: "When did it open?", criteria: [a year]}
            - {id: cost, question: "What did it cost?", min_sources: 1}
        sources:
          - {name: archive, kind: site, urls: ["https://example.org/bridges/"], allow: [/bridges/], max_pages: 30}
        """
        entry = self._entry(collection)
        if job is None:
            saved = self._jobs.read(entry)
        else:
            with self._writing(entry.folder):
                saved = self._jobs.save(self._entry(entry.name), job)
        outline, research = saved.outline, saved.outline["research"]
        is_needed = bool(research and research["require_approval"] and not outline["approval"])
        step = (
            "`run` collects its sources; `try_job` shows a few rows first." if outline["sources"] else "`fetch` pages."
        )
        if is_needed:
            step = f"Show the user the plan. Only they can approve it, by `dcrawl plan {saved.file} --approve NAME`."
        return Planned(
            collection=entry.name,
            job_file=self._root.name_of(saved.file),
            job=saved.text if job is None else None,
            research=research and dict(research),
            sources=[dict(source) for source in outline["sources"]],
            estimated_seconds=outline["estimated_seconds"],
            approval="needed" if is_needed else "approved" if outline["approval"] else "not needed",
            next_step=step,
        )

    @tool(reads_only=True, asks_the_web=True)
    def try_job(
        self, collection: Collection = None, source: SourceName = None, rows: Annotated[int, Field(ge=1, le=20)] = 5
    ) -> Sampled:
        """Get the first rows of the job that `plan` saved, and how often each field matched. Nothing is kept."""
        tried = self._jobs.try_job(self._entry(collection), source, rows).as_json()["sources"].values()
        for each in tried:  # `data` repeats the fields, or is a service's whole record.
            each["rows"] = [_without_data(row) if each["fields"] else row for row in each["rows"]]
        return Sampled(sources=[SampledSource.model_validate(each) for each in tried])

    @tool(asks_the_web=True)
    def run(
        self,
        collection: Collection = None,
        source: SourceName = None,
        restart: Annotated[bool, Field(description="Drop pending URLs and begin a new pass. Rows are kept.")] = False,
    ) -> RunState:
        """Start or resume the job that `plan` saved. It returns at once; poll `status`.

        The run goes on if this server ends. Until it is over, its collection can be read, but not added to.
        """
        entry = self._entry(collection)
        with self._writing(entry.folder):
            self._jobs.start(entry, source, restart=restart)
        return RunState(collection=entry.name, state="running", next_step="Call `status` with `wait` until it ends.")

    @tool(reads_only=True)
    def status(
        self,
        collection: Collection = None,
        wait: Annotated[float, Field(ge=0, le=45, description="Seconds to wait for a run to end.")] = 0,
    ) -> RunState:
        """Say whether a collection's run is going, how the last one ended, its counts, and its latest blockers."""
        return self._state_after(self._entry(collection), wait)

    @tool()
    def stop(self, collection: Collection = None) -> RunState:
        """Stop a run that `run` started. Nothing is lost, and `run` resumes it."""
        entry = self._entry(collection)
        if not background.stop(entry.folder) and self._state_after(entry, 0).state == "running":
            raise UsageError(f'the run of "{entry.name}" was not started by `run`; only the user can stop it')
        return self._state_after(entry, 20)

    def _state_after(self, entry: LibraryEntry, seconds: float) -> RunState:
        deadline = time.monotonic() + seconds
        while (run := background.poll(entry.folder)) and run.is_going and time.monotonic() < deadline:
            time.sleep(_NAP_SECONDS)
        entry = self._entry(entry.name)
        state = RunState(collection=entry.name, state="empty", next_step="Use `fetch` or `run`.")
        try:
            if entry.exists or not entry.job_file:
                state = self._stored_state(entry.name)
        except DcrawlError:
            if not (run and run.is_going):  # Its process may be making the folder just now.
                raise
        if run and run.is_going:
            state.state = "stopping" if run.state == "stopping" else "running"
            state.outcome, state.reason, state.next_step = None, None, "Call `status` with `wait` until it ends."
        elif state.state == "resumable":
            state.next_step = "`run` resumes it."
        state.error = run.error if run else None
        return state

    def _stored_state(self, name: str) -> RunState:
        status = inspecting.status(folder := self._folder(name))
        sources = status["sources"].items()
        state = RunState(
            collection=name,
            state=status["state"],
            outcome=status["outcome"],
            reason=status["reason"] and in_tool_words(status["reason"]),
            next_step=status["next_step"] and in_tool_words(status["next_step"]),
            counts={what: count for what, count in status["counts"].items() if count},
            tables=status["tables"],
            alerts=status["alerts"],
            warnings=[f"{source}: {warning}" for source, facts in sources for warning in facts.get("warnings", ())],
            blockers=[Obstacle.model_validate(row) for row in inspecting.latest_blockers(folder, _MOST_BLOCKERS)],
        )
        if status["sources"].keys() == {FETCH_SOURCE}:  # The fate of the last page is not that of a job.
            state.outcome, state.counts, state.next_step = None, {}, None
            state.reason = _OF_FETCHES[status["state"]]
            state.state = "running" if state.state == "running" else "idle"
        return state


def _without_data(row: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in row.items() if name != "data"}
