"""`dcrawl verify`."""

from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from dcrawl.cli.arguments import Commands, add_command, add_folder
from dcrawl.cli.printing import say, say_json
from dcrawl.wording import plural

if TYPE_CHECKING:
    from dcrawl.api.inspecting import Verification


def declare(commands: Commands) -> None:
    parser = add_command(
        commands,
        "verify",
        "check files, rows and signatures against the archive",
        epilog="Exits 0 if all is well, else 1.",
    )
    add_folder(parser)
    parser.add_argument("--since", metavar="RUN", help="read only what this run and later ones wrote, and the chain")


def execute(arguments: Namespace) -> int:
    from dcrawl.api.inspecting import verify

    result = verify(arguments.folder, arguments.since)
    say_json(result.as_json()) if arguments.json else say(_lines(result))
    return 1 if result.problem_count else 0


def _lines(result: "Verification") -> Iterator[str]:

    yield from (f"Problem: {problem}" for problem in result.problems)
    yield from (f"Not checked: {note}" for note in result.not_checked)
    kinds = ["run", "file", "row", *(kind for kind in ("quote", "signature") if result.checked[kind + "s"])]
    checked = ", ".join(plural(result.checked[kind + "s"], kind) for kind in kinds)
    verdict = f"Failed, with {plural(result.problem_count, 'problem')}" if result.problem_count else "Verified"
    if result.problem_count:
        yield "Restore what is damaged from a copy, or run `dcrawl recover`."
    yield f"{verdict}. Checked {checked}."
