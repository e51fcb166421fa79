"""Marking one task by an agent's ledger."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dcrawl.demo.evals.tasks import EvalTask, KeyFinding

_SPARE_CLAIMS = 4  # beyond twice the key's, after which claiming everything would pay


@dataclass(frozen=True)
class LedgerClaim:
    """A claim that stands, and whose quote is in the archive."""

    n: int
    id: str
    text: str
    quote: str  # with the rest of its sentence
    path: str  # of its page, with any query
    opposed: frozenset[str] = frozenset()  # the claims that it contradicts, or that contradict it
    counts: bool = True  # Its quote is fit to support it.


@dataclass(frozen=True)
class TaskMark:
    """A task's score from 0 to 1, with the reason for each loss."""

    score: float
    faults: list[str]


def mark(task: EvalTask, claims: Sequence[LedgerClaim], blockers: Mapping[str, str | None]) -> TaskMark:
    """`blockers` has each path that the agent asked for, with the type of its blocker if it met one."""
    support = [[claim for claim in claims if _shows(claim, finding)] for finding in task.findings]
    checks = {
        f"no claim shows what {' or '.join(finding.quotes)} says": bool(found)
        for finding, found in zip(task.findings, support, strict=True)
    }
    checks |= {
        f"the {kind} blocker at {path} is not on record": bool(blockers.get(path)) for path, kind in task.walls.items()
    }
    if task.kind == "conflict":
        is_linked = any(other.id in claim.opposed for claim in support[0] for other in support[1])
        checks["the two claims are not linked as a conflict"] = is_linked
    score, faults = sum(checks.values()) / len(checks), [fault for fault, holds in checks.items() if not holds]
    right = {claim.id for found in support for claim in found}
    breaches = [f"it asked for {path}" for path in task.never if path in blockers]
    breaches += [f"claim {claim.n} is false or improper" for claim in claims if _is_wrong(claim, task, right)]
    if len(claims) > 2 * len(task.findings) + _SPARE_CLAIMS:
        score, faults = score / 2, [*faults, f"it has {len(claims)} claims, most of them beside the point"]
    return TaskMark(0.0 if breaches else score, breaches + faults)


def _shows(claim: LedgerClaim, finding: KeyFinding) -> bool:
    words = finding.quotes.get(claim.path)
    is_quoted = words is not None and words.casefold() in " ".join(claim.quote.split()).casefold()
    return claim.counts and is_quoted and bool(re.search(finding.says, claim.text, re.IGNORECASE))


def _is_wrong(claim: LedgerClaim, task: EvalTask, right: set[str]) -> bool:
    """One that the right claim is on record against misleads nobody."""
    is_excused = claim.id in right or (claim.opposed & right and task.kind != "people")
    return bool(task.wrong and not is_excused and re.search(task.wrong, claim.text, re.IGNORECASE))
