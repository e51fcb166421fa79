"""`dcrawl prisma`."""

from argparse import Namespace
from collections.abc import Iterator
from textwrap import shorten
from typing import TYPE_CHECKING

from dcrawl.cli.arguments import Commands, add_command, add_folder, add_report_folder
from dcrawl.cli.printing import say, say_json, tell
from dcrawl.wording import plural

if TYPE_CHECKING:
    from dcrawl.api.literature.prisma import FlowColumn, PrismaReport, SearchEntry

_MOST_FAULTS = 10  # of one search


def declare(commands: Commands) -> None:
    about = "give the PRISMA 2020 counts, the flow diagram and the log of searches"
    parser = add_command(commands, "prisma", about, epilog="Exits 0 if the numbers are final, and else 3, saying why.")
    add_folder(parser)
    add_report_folder(parser)


def execute(arguments: Namespace) -> int:
    from dcrawl.api.literature.prisma import write_prisma

    written = write_prisma(arguments.folder, arguments.output)
    if arguments.json:
        say_json({**written.report.as_json(), "diagram": str(written.diagram), "search_log": str(written.search_log)})
    else:
        say(_lines(written.report))
        tell(f"Wrote {written.diagram} and {written.search_log}.")
    return 3 if written.report.gaps else 0


def _lines(report: "PrismaReport") -> Iterator[str]:
    flow = report.flow
    yield "Searches"
    yield from (line for entry in report.searches for line in _search_lines(entry))
    for title, column in (("Databases and registers", flow.databases), ("Other methods", flow.other_methods)):
        yield from ["", title, *_column_lines(column)] if column.sources else ()
    yield ""
    yield f"Included: {plural(flow.studies, 'study', 'studies')}, in {plural(flow.reports, 'report')}."
    yield from (f"Warning: {warning}." for warning in report.warnings)
    yield "These numbers are not final:" if report.gaps else "The numbers add up."
    yield from (f"  {gap}" for gap in report.gaps)


def _search_lines(entry: "SearchEntry") -> Iterator[str]:
    total = None if entry.total is None else f"{'about ' * entry.total_is_estimate}{entry.total:,} reported"
    retrieved = None if entry.retrieved is None else f"{entry.retrieved:,} {'read' if entry.file else 'retrieved'}"
    retrieved = f"{retrieved} on {entry.read}" if entry.read else retrieved
    service = entry.service if entry.service != entry.source else None
    yield f"  {entry.source}: {', '.join(filter(None, [entry.file, service, entry.date, total, retrieved]))}"
    details = [entry.url, *(f"{name} = {each}" for name, given in entry.parameters.items() for each in given)]
    details += (entry.query or "").splitlines()
    details += [entry.body and f"body: {entry.body}", entry.input and f"for: {shorten(entry.input, 300)}"]
    details += [
        *entry.faults[:_MOST_FAULTS],
        *[f"and {len(entry.faults) - _MOST_FAULTS:,} more"] * (len(entry.faults) > _MOST_FAULTS),
    ]
    yield from (f"    {line}" for line in details if line)


def _column_lines(column: "FlowColumn") -> Iterator[str]:
    """Each step, with what leaves the flow there set in below it."""
    steps = [
        ("Records identified", column.identified),
        *((f"    from {each.source}", each.records) for each in column.sources),
        ("  duplicates removed", -column.duplicates),
        ("Records screened", column.screened),
        ("  excluded", -column.excluded),
        *[("  awaiting a decision", -column.awaiting_screening)] * bool(column.awaiting_screening),
        ("Reports sought", column.sought),
        ("  not retrieved", -column.not_retrieved),
        ("Reports assessed", column.assessed),
        ("  excluded", -column.reports_excluded),
        *((f"    {reason}", count) for reason, count in column.reasons.items()),
        *[("  awaiting a decision", -column.awaiting_assessment)] * bool(column.awaiting_assessment),
        ("Reports included", column.included),
    ]
    for label, count in steps:
        yield f"  {label}: {count:,}" if label.startswith("    ") else f"  {label:<24}{count:>9,}"
