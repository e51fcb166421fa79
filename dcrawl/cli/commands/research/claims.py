"""`dcrawl claims`."""

from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from dcrawl.cli.arguments import Commands, add_command, add_folder
from dcrawl.cli.printing import say, say_json

if TYPE_CHECKING:
    from dcrawl.api.research.claiming import AssessedClaim


def declare(commands: Commands) -> None:
    add_folder(add_command(commands, "claims", "list the claims, each with its quote in its sentence and its reviews"))


def execute(arguments: Namespace) -> int:
    from dcrawl.api.research.claiming import claims

    found = claims(arguments.folder)
    if arguments.json:
        say_json([claim.as_json() for claim in found])
        return 0
    for claim in found:
        about = [claim.question, claim.by and f"by {claim.by}", claim.confidence and f"{claim.confidence} confidence"]
        say([*claim_lines(claim), f"    {', '.join(filter(None, [claim.url, *about]))}"])
    say(["There is no claim."] * (not found))
    return 0


def claim_lines(claim: "AssessedClaim") -> Iterator[str]:
    yield f"[{claim.n}] {claim.claim}"
    yield from (f"    {line}" for line in details(claim))


def details(claim: "AssessedClaim") -> Iterator[str]:
    """Its quote in its sentence, and all that bears on how it stands."""
    from dcrawl.api.research.claiming import NOT_COUNTED

    yield from filter(None, [claim.columns])
    yield " ".join(f"{claim.before}«{claim.quote}»{claim.after}".replace("\t", " | ").split())
    if claim.withdrawn:
        yield f"Withdrawn: {claim.withdrawn}"
        return
    if claim.translation:
        yield f"{claim.translation.label}: {claim.translation.text}"
        yield from (f"Warning: {warning}." for warning in [claim.translation_warning] if warning)
    for review in claim.reviews:
        note = f" ({review.note})" if review.note else ""
        yield f"Reviewed by {review.by}{', its author' * review.is_by_author}: {review.verdict}{note}"
    yield from (f"Contradicted by [{number}]." for number in claim.contradicted_by)
    is_explained = claim.standing in ("slight", "unrelated")
    yield from (f"Warning: {'it is not counted, as ' * is_explained}{warning}." for warning in claim.warnings)
    if not (claim.is_counted or is_explained):
        yield f"Not counted: it {NOT_COUNTED[claim.standing]}."
