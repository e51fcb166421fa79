"""Putting what the scouts proposed and the evaluator said into the ledger."""

from collections.abc import Sequence
from typing import Protocol

from dcrawl.evidence.ask.evaluator import DraftClaim
from dcrawl.evidence.ask.progress import AskProgress
from dcrawl.evidence.ask.prompts import Roles
from dcrawl.evidence.claims.proposals import Proposal
from dcrawl.evidence.claims.standing import NOT_COUNTED, AssessedClaim, Evidence, Verdict
from dcrawl.evidence.gate.gate import Gate


class LedgerWriter(Protocol):
    """The operations that add to a folder's ledger. Each is a sealed run."""

    def claim(self, proposals: Sequence[Proposal]) -> list[AssessedClaim | str]:
        """For each, the claim or why it was refused."""

    def review(self, reviews: Sequence[tuple[int, Verdict, str | None]], by: str) -> None:
        """Each has a claim's number, the verdict and a note."""

    def withdraw(self, number: int, reason: str, by: str) -> None: ...

    def submit(self) -> Gate: ...


def record(
    ledger: LedgerWriter, roles: Roles, progress: AskProgress, found: Sequence[tuple[str, DraftClaim]]
) -> set[int]:
    """`found` has each candidate with its sub-question. Those that fail are recorded too, so that all can be audited.

    Returns the numbers of those that were set aside.
    """
    # Only a new row can say that a claim contradicts another.
    new = [(part, each) for part, each in found if each.contradicts or not each.label.isdecimal()]
    numbers = {each: int(each.label) for _, each in found if each.label.isdecimal()}
    proposals = [
        Proposal(
            each.text,
            each.doc_id,
            each.quote,
            part,
            each.criterion,
            each.contradicts,
            by=roles.scout_name,
            label=each.label,
        )
        for part, each in new
    ]
    for (part, each), claim in zip(new, ledger.claim(proposals) if new else (), strict=True):
        if isinstance(claim, str):
            progress.fail(part, f"A claim was refused: {claim}")
            continue
        progress.tell("claim", part, f"Claim [{claim.n}]: {claim.claim}", url=claim.url, claim=claim.n)
        if claim.standing not in ("slight", "unrelated"):  # A model's word does not outweigh the comparing of words.
            numbers[each] = claim.n
    reviews = {numbers[each]: (part, each.review) for part, each in found if each.review and each in numbers}
    if reviews:
        said = [(number, review.verdict, review.reason) for number, (_, review) in reviews.items()]
        ledger.review(said, roles.evaluator_name)
    for number, (part, review) in reviews.items():
        text = f"Review of [{number}]: {review.verdict}"
        progress.tell("review", part, text, claim=number, status=review.verdict)
    return {number for each, number in numbers.items() if each.is_set_aside}


def withdraw_failed(
    ledger: LedgerWriter, roles: Roles, progress: AskProgress, evidence: Evidence, set_aside: set[int]
) -> None:
    """A scout's claims that did not pass. One that a person made is theirs to withdraw."""
    for claim in (claim for claim in evidence.standing if (claim.by or "").startswith("scout (")):
        if cause := "got no review that can be trusted" if claim.n in set_aside else _fault_of(claim):
            ledger.withdraw(claim.n, f"It {cause}.", roles.scout_name)
            text = f"Withdrawn: [{claim.n}] {cause}"
            progress.tell("review", claim.question, text, claim=claim.n, status="withdrawn")


def _fault_of(claim: AssessedClaim) -> str | None:
    if any(review.verdict == "partly" for review in claim.reviews):
        return "was reviewed as only partly supported"
    return None if claim.standing in ("counted", "unreviewed") else NOT_COUNTED[claim.standing]
