"""What people decided about pairs: that they are one work, or two."""

from collections.abc import Iterable, Sequence
from itertools import product

from dcrawl.items import Row
from dcrawl.literature.decisions import Decision, decision_row

TOPIC = "pair"


def pair_row(first: Sequence[str], second: Sequence[str], *, are_same: bool, by: str | None, note: str | None) -> Row:
    """Each side is the ids of some members."""
    verdict = "same" if are_same else "different"
    statement = f"{first[0]} and {second[0]} were judged to be {'one work' if are_same else 'different works'}."
    return decision_row(TOPIC, statement, first, others=",".join(second), verdict=verdict, by=by, note=note)


def verdicts(decisions: Iterable[Decision]) -> dict[tuple[str, str], bool]:
    """For pairs of members' ids, the lesser first: whether the last decision was that they are one work."""
    return {
        (min(pair), max(pair)): decision.values.get("verdict") == "same"
        for decision in decisions
        for pair in product(decision.members, decision.values.get("others", "").split(","))
    }
