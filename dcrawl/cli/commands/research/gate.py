"""`dcrawl gate`."""

from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from dcrawl.cli.arguments import Commands, add_command, add_folder
from dcrawl.cli.printing import say, say_json

if TYPE_CHECKING:
    from dcrawl.api.research.reporting import Gate


def declare(commands: Commands) -> None:
    parser = add_command(
        commands, "gate", "score how well the claims cover the plan", epilog="Exits 0 if it passes, else 1."
    )
    add_folder(parser)


def execute(arguments: Namespace) -> int:
    from dcrawl.api.research.reporting import gate

    result = gate(arguments.folder)
    say_json(result.as_json()) if arguments.json else say(_lines(result))
    return 0 if result.passed else 1


def _lines(result: "Gate") -> Iterator[str]:
    for each in result.coverage:
        part = each.part
        yield f"{each.status:<10}{part.id}" + (f": {part.question}" if part.question != part.id else "")
        yield from (f"{'':<12}[{claim.number}] {claim.row['claim']}" for claim in each.claims)
        yield from (f"{'':<12}! {lack}" for lack in each.lacks)
    yield from [""] * bool(result.coverage)
    yield from (f"{name:<10}{check.score}  {check.reason}" for name, check in result.checks.items())
    yield from (f"Not checked: {note}" for note in result.verification.not_checked)
    yield f"Passed: {result.verdict}." if result.passed else f"Not passed: {result.verdict}. It takes 8, and no 0."
