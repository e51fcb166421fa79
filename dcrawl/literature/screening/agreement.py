"""How far two reviewers agree."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations

from dcrawl.literature.screening.votes import Ruling, Stage, WorkVotes


@dataclass(frozen=True)
class Agreement:
    """Of two reviewers, on the works that both have decided at a stage. Settling does not change it."""

    stage: Stage
    reviewers: tuple[str, str]
    works: int
    agreed: int
    kappa: float | None  # Cohen's; None if both said one thing of every work


def agreements(stage: Stage, works: Iterable[WorkVotes]) -> list[Agreement]:
    names: dict[str, str] = {}
    tables = defaultdict[tuple[str, str], Counter[tuple[Ruling, Ruling]]](Counter)
    for votes in works:
        said = defaultdict[str, set[Ruling]](set)
        for vote in votes.own:
            names.setdefault(vote.reviewer, vote.by)
            said[vote.reviewer].add(vote.ruling)
        # After a merge one reviewer may have said two things, which is no opinion to compare.
        single = sorted((reviewer, rulings.pop()) for reviewer, rulings in said.items() if len(rulings) == 1)
        for (one, first), (other, second) in combinations(single, 2):
            tables[one, other][first, second] += 1
    return [_agreement(stage, (names[one], names[other]), table) for (one, other), table in sorted(tables.items())]


def _agreement(stage: Stage, reviewers: tuple[str, str], table: Counter[tuple[Ruling, Ruling]]) -> Agreement:
    total, agreed = table.total(), sum(table[ruling, ruling] for ruling in Ruling)
    by_chance = sum(
        sum(table[ruling, other] for other in Ruling) * sum(table[other, ruling] for other in Ruling)
        for ruling in Ruling
    )
    kappa = None if by_chance == total**2 else round((agreed * total - by_chance) / (total**2 - by_chance), 3)
    return Agreement(stage, reviewers, total, agreed, kappa)
