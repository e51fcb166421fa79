"""All that `dcrawl prisma` reports of a collection."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

from dcrawl.audit.csv_lines import csv_line, inert
from dcrawl.literature.prisma.counting import count_flow, screening_gaps
from dcrawl.literature.prisma.diagram import diagram
from dcrawl.literature.prisma.flow import Flow
from dcrawl.literature.prisma.searches import SearchEntry, SearchLog
from dcrawl.literature.prisma.sources import SourceHistory
from dcrawl.literature.screening.protocol import ExportedSearch, Method
from dcrawl.literature.screening.standing import Screening
from dcrawl.literature.screening.votes import Outcome, Stage
from dcrawl.store.folder import Folder
from dcrawl.wording import plural

_LOG_COLUMNS = (
    "source method service date file query read url input parameters body total retrieved limits faults".split()
)
_MOST_REMARKS = 8  # under the diagram


@dataclass(frozen=True)
class PrismaReport:
    """The numbers are final only if there are no `gaps`."""

    flow: Flow
    searches: list[SearchEntry]
    gaps: list[str]
    warnings: list[str]  # what is worth a look, and leaves the numbers whole

    def as_json(self) -> dict[str, Any]:
        rest = {"searches": list(map(asdict, self.searches)), "gaps": self.gaps, "warnings": self.warnings}
        return {"complete": not self.gaps, **asdict(self.flow), **rest}

    def svg(self) -> str:
        more = [f"and {len(self.gaps) - _MOST_REMARKS:,} more"] * (len(self.gaps) > _MOST_REMARKS)
        return diagram(self.flow, [*self.gaps[:_MOST_REMARKS], *more])

    def searches_csv(self) -> Iterator[bytes]:
        yield "\ufeff".encode() + csv_line(_LOG_COLUMNS)
        for entry in self.searches:
            cells = asdict(entry) | {
                "parameters": "\n".join(f"{name}={each}" for name, given in entry.parameters.items() for each in given),
                "limits": "\n".join(f"{name}={most}" for name, most in entry.limits.items()),
                "faults": "\n".join(entry.faults),
            }
            yield csv_line(inert("" if cells[name] is None else str(cells[name])) for name in _LOG_COLUMNS)


def prisma_report(folder: Folder, screening: Screening, hide: Callable[[str], str]) -> PrismaReport:
    """`hide` takes secrets and email addresses out of an address or a text."""
    history, works = SourceHistory(folder), screening.works
    sources = history.for_review(screening.protocol, works)
    flow = count_flow(screening, sources)
    counted = [*flow.databases.sources, *flow.other_methods.sources]
    searches = list(SearchLog(folder, history, works, hide).entries(counted))
    gaps = [gap for entry in searches if entry.is_latest and (gap := entry.shortfall)]
    gaps += [
        f"the last run of {each.source} was not complete: {hide(shortfall)}"
        for each in counted
        if (shortfall := sources[each.source].shortfall)
    ]
    if not all(folder.manifest(run_id).exists() for run_id in folder.run_ids()[-1:]):
        gaps.append("a run is going, or was stopped, so some of its records may be missing")
    gaps += screening_gaps(screening)
    left_out = [
        name
        for name in history.names
        if (name in sources and sources[name].method is Method.IGNORED) or name not in sources
    ]
    warnings = [f"no records are counted from {', '.join(left_out)}"] * bool(left_out)
    if redacted := len(history.redacted_exports):
        warnings.append(f"the records of {plural(redacted, 'redacted file')} are missing from the counts and the log")
    warnings += _complete_files(searches, screening.protocol.searches)
    for each in counted:
        latest = [entry for entry in searches if entry.source == each.source and entry.is_latest]
        retrieved = sum(entry.retrieved or 0 for entry in latest)
        if any(entry.total is not None for entry in latest) and retrieved != each.records:
            cause = "earlier searches found the rest" if retrieved < each.records else "a repeated one counts once"
            warnings.append(f"{each.source} has {each.records:,} records, and last retrieved {retrieved:,}: {cause}")
    return PrismaReport(flow, searches, gaps, [*warnings, *_warnings(screening)])


def _complete_files(searches: list[SearchEntry], given: dict[str, ExportedSearch]) -> list[str]:
    """Adds to each file's entry what was said of its search, and gives the warnings."""
    lacking, warnings = [], []
    for entry in searches:
        if entry.file:
            said = given.get(entry.file, ExportedSearch())
            entry.query, entry.date, entry.service = said.query, said.date, said.service or entry.service
            if not (said.query and said.date):
                lacking.append(entry.file)
            elif said.records != entry.retrieved:
                then = plural(said.records or 0, "record")
                warnings.append(f"{entry.file} had {then} when its search was logged; if it is a new export, log that")
    if lacking:
        files = ", ".join(lacking) if len(lacking) <= 3 else plural(len(lacking), "file")
        how = "`dcrawl screen FOLDER log-search FILE --query TEXT --date YYYY-MM-DD` adds them"
        warnings.append(f"the log lacks the query or date of the search for {files}; {how}")
    return warnings


def _warnings(screening: Screening) -> Iterator[str]:
    yield from screening.warnings()
    included = screening.with_outcome(Stage.FULL_TEXT, Outcome.INCLUDED)
    yield from (f"the included work {work.id} has been retracted" for work in included if work.is_retracted)
    for stage in Stage:
        seen_by = Counter(len(screening.votes_on(work, stage).reviewers) for work in screening.at(stage))
        if seen_by[1] and max(seen_by) > 1 and not screening.protocol.reviewers:
            yield f"{plural(seen_by[1], 'work')} had only one reviewer at the {stage.label} stage, and others more"
