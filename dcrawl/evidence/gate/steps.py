"""What to do next about a gate that has not passed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from dcrawl.evidence.claims.standing import NOT_COUNTED, AssessedClaim, Evidence, cited
from dcrawl.evidence.gate.coverage import Coverage, source_count, unmet_criteria
from dcrawl.wording import plural

Action = Literal["withdraw", "review", "requote", "find_source", "meet_criterion", "mend", "submit", "report"]


@dataclass(frozen=True)
class Step:
    """One thing to do, for a sub-question or for the whole study."""

    question: str | None
    action: Action
    text: str
    claims: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Rounds:
    """The rounds of revision. Each failed submission opens one, until none is left."""

    allowed: int
    used: int  # counting the one that is going
    is_spent: bool  # whether the work of the last one has failed too

    @classmethod
    def after(cls, failed_submissions: int, allowed: int) -> "Rounds":
        return cls(allowed, min(failed_submissions, allowed), failed_submissions > allowed)

    def step(self) -> Step:
        if self.is_spent:
            spent = f"No round of revision is left, of {self.allowed}"
            return Step(None, "report", f"{spent}. Write the report; it will say that it is incomplete.")
        going = f"This is round {self.used} of {self.allowed}" if self.used else "No round of revision has been used"
        then = "opens the next round" if self.used < self.allowed else "makes the report incomplete"
        return Step(None, "submit", f"{going}. When the work is ready, `dcrawl gate --submit`; a failure then {then}.")


def steps_for(coverage: Coverage, evidence: Evidence) -> Iterator[Step]:
    part = coverage.part
    yield from steps_for_claims(part.id, coverage.not_counted)
    if not coverage.lacks:
        return
    for claim in (claim for claim in coverage.not_counted if claim.standing in ("slight", "unrelated")):
        text = f"[{claim.n}] {NOT_COUNTED[claim.standing]}: withdraw it, and claim with the sentence that supports it."
        yield Step(part.id, "requote", text, [claim.n])
    # What awaits review may yet count, so nobody is sent to look for more of it.
    hopeful = [*coverage.claims, *(claim for claim in coverage.not_counted if claim.standing == "unreviewed")]
    if (lacking := part.min_sources - source_count(evidence, hopeful)) > 0:
        sources = plural(lacking, "more source" if hopeful else "independent source")
        besides = f", independent of {cited(hopeful)}," * bool(hopeful)
        text = f"Find {sources}{besides} and claim with --question {part.id}."
        yield Step(part.id, "find_source", text, [claim.n for claim in hopeful])
    for criterion in unmet_criteria(part, hopeful):
        filing = f"--question {part.id} --criterion {part.criteria.index(criterion) + 1}"
        yield Step(part.id, "meet_criterion", f'Find what shows "{criterion}", and claim with {filing}.')


def steps_for_claims(question: str | None, claims: list[AssessedClaim]) -> Iterator[Step]:
    """For those that keep the gate from passing."""
    for claim in (claim for claim in claims if claim.standing == "unsupported"):
        names = " and ".join(review.by for review in claim.reviews if review.verdict == "unsupported")
        text = f"Withdraw [{claim.n}], which {names} found unsupported, or have them review it again."
        yield Step(question, "withdraw", text, [claim.n])
    if waiting := [claim for claim in claims if claim.standing == "unreviewed"]:
        text = f"Have {cited(waiting)} reviewed by someone other than the author, with `dcrawl review`."
        yield Step(question, "review", text, [claim.n for claim in waiting])
