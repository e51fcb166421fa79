"""`dcrawl report`."""

from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from dcrawl.cli.arguments import REPORT_EXIT_CODES, Commands, add_command, add_folder, add_report_folder
from dcrawl.cli.printing import say, say_json
from dcrawl.paths import local_path

if TYPE_CHECKING:
    from dcrawl.api.research.reporting import WrittenReport


def declare(commands: Commands) -> None:
    parser = add_command(
        commands, "report", "write the answer and its evidence as HTML and Markdown", epilog=REPORT_EXIT_CODES
    )
    add_folder(parser)
    parser.add_argument("--answer", type=local_path, metavar="FILE", help="text or Markdown that cites claims as [n]")
    add_report_folder(parser)


def execute(arguments: Namespace) -> int:
    from dcrawl.api.research.reporting import report

    written = report(arguments.folder, arguments.answer, arguments.output)
    say_json(written.as_json()) if arguments.json else say(report_lines(written))
    return written.report.outcome.exit_code


def report_lines(written: "WrittenReport") -> Iterator[str]:
    report, gate = written.report, written.report.gate
    yield f"{report.outcome.capitalize()}: {report.reason}."
    yield f"It {'passed' if gate.passed else 'has not passed'} the gate: {gate.verdict}."
    yield f"Wrote {written.html} and {written.markdown}."
