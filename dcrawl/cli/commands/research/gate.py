"""`dcrawl gate`."""

from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from dcrawl.cli.arguments import Commands, add_command, add_folder
from dcrawl.cli.commands.research.claims import claim_lines
from dcrawl.cli.printing import say, say_json

if TYPE_CHECKING:
    from dcrawl.api.research.reporting import Gate


def declare(commands: Commands) -> None:
    parser = add_command(
        commands, "gate", "score how well the claims cover the plan", epilog="Exits 0 if it passes, else 1."
    )
    add_folder(parser)
    parser.add_argument("--submit", action="store_true", help="record a failure, which opens a round of revision")


def execute(arguments: Namespace) -> int:
    from dcrawl.api.research.reporting import gate, submit

    result = (submit if arguments.submit else gate)(arguments.folder)
    say_json(result.as_json()) if arguments.json else say(_lines(result))
    return 0 if result.passed else 1


def _lines(result: "Gate") -> Iterator[str]:
    for each in result.coverage:
        part = each.part
        yield f"{each.status:<10}{part.id}" + (f": {part.question}" if part.question != part.id else "")
        for claim in sorted([*each.claims, *each.not_counted], key=lambda claim: claim.n):
            yield from (f"{'':<12}{line}" for line in claim_lines(claim))
        yield from (f"{'':<12}! {lack}" for lack in each.lacks)
    yield from [""] * bool(result.coverage)
    yield from (f"{name:<10}{check.score}  {check.reason}" for name, check in result.checks.items())
    yield from (f"Not checked: {note}" for note in result.verification.not_checked)
    yield f"{'Passed' if result.passed else 'Not passed'}: {result.verdict}."
    if result.unrecorded:
        yield f"This used no round of revision, as {result.unrecorded}."
    yield from ["", "Next:"] * bool(result.steps)
    yield from (f"  {step.question}: {step.text}" if step.question else f"  {step.text}" for step in result.steps)
