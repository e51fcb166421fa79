"""The PRISMA counts of a collection, its flow diagram and log of searches, and what it includes."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder
from dcrawl.api.literature.screening import Outcome, Stage, amend_protocol, screening
from dcrawl.api.research.reporting import WrittenReferences, cite
from dcrawl.api.workspace.hidden_secrets import without_secrets
from dcrawl.errors import UsageError
from dcrawl.evidence.reports.files import destination, write_file
from dcrawl.extract.cleaning import storable
from dcrawl.literature.prisma.flow import FlowColumn
from dcrawl.literature.prisma.report import PrismaReport, prisma_report
from dcrawl.literature.prisma.searches import SearchEntry
from dcrawl.literature.screening.protocol import ExportedSearch
from dcrawl.literature.screening.votes import MAX_NAME, typed_line
from dcrawl.literature.works.members import work_tables
from dcrawl.masking import TOKEN
from dcrawl.wording import plural

__all__ = [
    "FlowColumn",
    "PrismaReport",
    "SearchEntry",
    "WrittenPrisma",
    "cite_included",
    "log_search",
    "prisma",
    "write_prisma",
]

_HIDDEN = "[hidden]"
_LONGEST_QUERY = 30_000  # characters, which a spreadsheet's cell still holds
# Beyond what is hidden in a job, where `key` may name a field.
_PRIVATE = re.compile(r'(?i)([?&](?:e-?mail|mailto)=)[^&\s]*|("key" *: *")[^"]*|^(key=)[^&]*')
# A parameter's whole value that looks made by chance, whatever its name.
_RANDOM = re.compile(r"(?<==)(?=[\w-]{0,200}?\d[A-Za-z][\w-]{0,200}?\d[A-Za-z])[\w-]{20,}(?=&|$)", re.ASCII)
_EMAIL = re.compile(r"(?i)(?<!%)(?<!%\w)(?:[\w.+-]|%2B){1,64}(?:@|%40)[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}\b")


@dataclass(frozen=True)
class WrittenPrisma:
    """A report, and its files."""

    report: PrismaReport
    diagram: Path
    search_log: Path


@storage_errors()
def prisma(root: Path) -> PrismaReport:
    """It only reads."""
    folder, standing = existing_folder(root), screening(root)
    if not (standing.works or work_tables(folder)):
        raise UsageError(f"{root} has no works to count: no source has references, or documents with a DOI")
    return prisma_report(folder, standing, _hidden)


@storage_errors()
def write_prisma(root: Path, output: Path | None = None) -> WrittenPrisma:
    home = destination(existing_folder(root).root, output)
    report = prisma(root)
    diagram = write_file(home / "prisma.svg", [report.svg()])
    return WrittenPrisma(report, diagram, write_file(home / "searches.csv", report.searches_csv()))


@storage_errors()
def log_search(root: Path, file: str, query: str | None, day: date | None, service: str | None) -> ExportedSearch:
    """Of an imported file, named by its path, its name or its source. What is None stays as it is."""
    entries = [each for each in prisma(root).searches if each.file]
    named = [each for each in entries if each.file == file.removeprefix("./")]
    named = named or [each for each in entries if file in (each.source, Path(each.file or "").name)]
    if len({each.file for each in named}) != 1:
        known = ", ".join(each.file or "" for each in (named or entries)[:20]) or "none"
        raise UsageError(f'"{file[:200]}" must name one imported file; the collection has {known}')
    entry = named[0]
    if day and day > datetime.now(UTC).date() + timedelta(days=1):
        raise UsageError(f"the date of a search cannot be {day}, which is yet to come")
    if len(query or "") > _LONGEST_QUERY:
        raise UsageError(f"a query may have {_LONGEST_QUERY:,} characters")
    said = ExportedSearch(
        storable(query or "").strip() or entry.query,
        day.isoformat() if day else entry.date,
        typed_line("a service's name", service, MAX_NAME) or entry.service,
        entry.retrieved,
    )
    amend_protocol(root, searches={entry.file or "": said})
    return said


def cite_included(root: Path, *, style: str | None = None, output: Path | None = None) -> WrittenReferences:
    standing = screening(root)
    if not (included := standing.with_outcome(Stage.FULL_TEXT, Outcome.INCLUDED)):
        raise UsageError(f"no work is included at the full-text stage; `dcrawl screen {root}` says how they stand")
    written = cite(root, style=style, only=[work.id for work in included], output=output)
    undecided = (Outcome.AWAITING, Outcome.DISPUTED, Outcome.UNSURE)
    count = sum(len(standing.with_outcome(stage, outcome)) for stage in Stage for outcome in undecided)
    warnings = [f"{plural(count, 'work is', 'works are')} not finally decided, and left out"] * bool(count)
    return replace(written, warnings=[*written.warnings, *warnings])


def _hidden(text: str) -> str:
    """The log is made to be published."""
    text = TOKEN.sub(_HIDDEN, without_secrets(f" {text}", _HIDDEN)[1:])  # A form starts with a name.
    text = _RANDOM.sub(_HIDDEN, text)
    return _EMAIL.sub(_HIDDEN, _PRIVATE.sub(rf"\1\2\3{_HIDDEN}", text))
