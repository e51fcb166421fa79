"""`dcrawl report`."""

from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from dcrawl.cli.arguments import REPORT_EXIT_CODES, Commands, add_command, add_folder, add_report_folder
from dcrawl.cli.printing import say, say_json
from dcrawl.paths import local_path

if TYPE_CHECKING:
    from dcrawl.api.research.reporting import WrittenReport

_MOST_SHOWN = 30


def declare(commands: Commands) -> None:
    parser = add_command(
        commands, "report", "write the answer and its evidence as HTML and Markdown", epilog=REPORT_EXIT_CODES
    )
    add_folder(parser)
    parser.add_argument(
        "--answer",
        type=local_path,
        metavar="FILE",
        help="text or Markdown that cites claims as [n]; default: the last report's",
    )
    parser.add_argument("--docx", action="store_true", help="also write report.docx")
    parser.add_argument("--pdf", action="store_true", help="also write report.pdf, which needs Chromium")
    add_report_folder(parser)


def execute(arguments: Namespace) -> int:
    from dcrawl.api.research.reporting import report

    written = report(arguments.folder, arguments.answer, arguments.output, docx=arguments.docx, pdf=arguments.pdf)
    say_json(written.as_json()) if arguments.json else say(report_lines(written))
    return written.report.outcome.exit_code


def report_lines(written: "WrittenReport") -> Iterator[str]:
    report, gate = written.report, written.report.gate
    yield f"{report.outcome.capitalize()}: {report.reason}."
    for word, objections in (("Unsupported", report.unsupported), ("In doubt", report.doubtful)):
        for each in objections[:_MOST_SHOWN]:
            yield from (f"  {word}: {each.statement[:300]}{'…' * (len(each.statement) > 300)}", f"    {each.cause}")
        if len(objections) > _MOST_SHOWN:
            yield f"  and {len(objections) - _MOST_SHOWN:,} more, which --json lists"
    advice = "" if gate.passed else " `dcrawl gate` lists what to do."
    yield f"It {'passed' if gate.passed else 'has not passed'} the gate: {gate.verdict}.{advice}"
    if written.kept_answer:
        yield f"The answer is that of the last report, in {written.kept_answer}."
    yield from (
        f"{path} is from an earlier report; {path.suffix.replace('.', '--')} writes it again." for path in written.stale
    )
    yield f"Wrote {', '.join(map(str, written.files.values()))}."
