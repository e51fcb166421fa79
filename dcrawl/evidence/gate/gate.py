"""Five mechanical checks on a collection and its claims. They measure the process, not whether a claim is true.

Only counted claims earn points, and owning up costs none: neither a conflict nor a withdrawal lowers a check.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypedDict

from dcrawl.audit.claims import SUBMISSION, read_entries
from dcrawl.audit.verifying.verify import Verification, verify_rows
from dcrawl.enums import RobotsStatus, RunOutcome
from dcrawl.evidence.claims.addresses import without_emails
from dcrawl.evidence.claims.standing import NOT_COUNTED, AssessedClaim, Evidence, cited
from dcrawl.evidence.gate.collecting import SourceOutcome, latest_runs, source_outcomes
from dcrawl.evidence.gate.coverage import Coverage, CoverageJson, coverage_of, outdated
from dcrawl.evidence.gate.steps import Rounds, Step, steps_for, steps_for_claims
from dcrawl.evidence.plans import Plan, plan_of
from dcrawl.job.research import REVISIONS
from dcrawl.store.folder import Folder
from dcrawl.store.manifests import signing_key

PASS_MARK = 8
_PERMITTED = (RobotsStatus.ALLOWED, RobotsStatus.NOT_APPLICABLE)


class Check(NamedTuple):
    """A score from 0 to 2, why, and what would raise it if no sub-question's steps say so."""

    score: int
    reason: str
    remedy: str | None = None


class GateJson(TypedDict):
    """A gate as plain data."""

    passed: bool
    score: int
    verdict: str
    checks: dict[str, dict[str, Any]]
    coverage: list[CoverageJson]
    steps: list[dict[str, Any]]
    rounds: dict[str, Any]
    unrecorded: str | None
    claims: list[dict[str, Any]]
    verification: dict[str, Any]


@dataclass(frozen=True)
class Gate:
    """How well a collection's claims cover its plan, the scores of the five checks, and what to do next."""

    verification: Verification  # of the chain of runs, and of what the claims rest on
    plan: Plan
    evidence: Evidence
    coverage: list[Coverage]
    outdated: list[AssessedClaim]
    sources: list[SourceOutcome]
    is_sealed: bool  # whether the last run is
    rounds: Rounds
    unrecorded: str | None = None  # why a submission that failed used no round

    @property
    def claims(self) -> list[AssessedClaim]:
        return self.evidence.claims

    @cached_property
    def checks(self) -> dict[str, Check]:
        return {
            "alignment": self._alignment(),
            "evidence": self._evidence(),
            "execution": self._execution(),
            "conduct": self._conduct(),
            "readiness": self._readiness(),
        }

    @property
    def score(self) -> int:
        return sum(check.score for check in self.checks.values())

    @cached_property
    def objections(self) -> list[str]:
        """Why it does not pass."""
        found = [f"{each.part.id} is {each.status}" for each in self.coverage if each.lacks]
        found += [
            f"[{claim.n}] {NOT_COUNTED[claim.standing]}"
            for claim in self.claims
            if claim.standing in ("unsupported", "unreviewed")
        ]
        found += [f"{name} is 0" for name, check in self.checks.items() if not check.score]
        return found or [f"it takes {PASS_MARK}"] * (self.score < PASS_MARK)

    @property
    def passed(self) -> bool:
        return not self.objections

    @property
    def verdict(self) -> str:
        shown, more = self.objections[:3], len(self.objections) - 3
        return "; ".join([f"{self.score} of 10", *shown, *[f"and {more} more"] * (more > 0)])

    @cached_property
    def steps(self) -> list[Step]:
        """By sub-question, then for the whole study. The last says how the rounds of revision stand."""
        if self.passed:
            return []
        filed = {claim.n for each in self.coverage for claim in each.not_counted}
        return [
            *(step for each in self.coverage for step in steps_for(each, self.evidence)),
            *steps_for_claims(None, [claim for claim in self.claims if claim.n not in filed]),
            *(Step(None, "mend", check.remedy) for check in self.checks.values() if check.remedy),
            self.rounds.step(),
        ]

    def as_json(self) -> GateJson:
        return {
            "passed": self.passed,
            "score": self.score,
            "verdict": self.verdict,
            "checks": {name: {"score": check.score, "reason": check.reason} for name, check in self.checks.items()},
            "coverage": [each.as_json() for each in self.coverage],
            "steps": [dict(vars(step)) for step in self.steps],
            "rounds": dict(vars(self.rounds)),
            "unrecorded": self.unrecorded,
            "claims": [claim.as_json() for claim in self.claims],
            "verification": self.verification.as_json(),
        }

    def _alignment(self) -> Check:
        filed = {(claim.doc_id, claim.quote) for each in self.coverage for claim in each.claims}
        # One that lacks its sub-question is mended by making it again with one.
        stray = [claim for claim in self.evidence.counted if (claim.doc_id, claim.quote) not in filed]
        remedy = f"Make {cited(stray)} again with --question, or withdraw what serves none." if stray else None
        if not filed:
            return Check(0, "no counted claim is filed under a sub-question", remedy)
        if self.plan.research is None:
            reason = "the job has no `research` block to hold the claims against"
            return Check(1, reason, "Give the job a `research` block; `dcrawl init research` shows one.")
        if stray:
            return Check(1, f"under no sub-question of the plan: {cited(stray)}", remedy)
        return Check(2, "every claim is filed under a sub-question of the plan")

    def _evidence(self) -> Check:
        for score, status in enumerate(("missing", "thin")):
            if short := [f"{each.part.id} is {status}" for each in self.coverage if each.status == status]:
                return Check(score, "; ".join(short))
        if not self.coverage:
            return Check(
                0, "there is no checked claim", "Find passages with `dcrawl search`, and claim what they show."
            )
        return Check(2, "every sub-question has the evidence that the plan asks for")

    def _execution(self) -> Check:
        again = "Run the job again; `dcrawl status` says what is in the way."
        if not self.is_sealed:
            return Check(0, "the last run is going, or was stopped", "Let the last run end, or resume it.")
        if self.sources and all(each.outcome == RunOutcome.FAILED for each in self.sources):
            return Check(0, "no source got a usable answer", again)
        if short := [each for each in self.sources if each.outcome != RunOutcome.COMPLETE]:
            return Check(1, "; ".join(f"{each.source} is {each.outcome}" for each in short), again)
        return Check(2, "every source's last run was complete")

    def _conduct(self) -> Check:
        evidence, elsewhere = self.evidence, "Quote other sources in place of {}, and withdraw those."
        if self.plan.lacks_approval:
            remedy = "Have a person read the plan with `dcrawl plan JOB`, and approve it."
            return Check(0, "the plan needs approval, and has none as it now stands", remedy)
        if opted_out := cited(each for each in evidence.standing if evidence.quoted[each.doc_id].get("opt_outs")):
            return Check(
                1, f"from a page whose publisher has opted out of reuse: {opted_out}", elsewhere.format(opted_out)
            )
        if unasked := cited(
            each for each in evidence.standing if evidence.stated_as(each).row["robots_status"] not in _PERMITTED
        ):
            return Check(1, f"from a copy for which no robots.txt was read: {unasked}", elsewhere.format(unasked))
        return Check(2, "no approval is lacking, and robots.txt or the terms allow every quoted source")

    def _readiness(self) -> Check:
        if self.verification.problem_count:
            reason = f"verification failed: {without_emails(self.verification.problems[0])}"
            return Check(0, reason, "Run `dcrawl verify`, and restore what it finds changed.")
        if not self.evidence.counted:
            return Check(0, "there is nothing that an answer could cite")
        if unsupported := self.evidence.having("unsupported"):
            return Check(1, f"reviewed as unsupported, and not withdrawn: {cited(unsupported)}")
        if numbers := cited(self.outdated):
            remedy = f"Quote the latest version in place of {numbers}, and withdraw those."
            return Check(1, f"no longer in the source's latest version: {numbers}", remedy)
        return Check(2, "the quotes are proved, and no claim is outdated or reviewed as unsupported")


def run_gate(folder: Folder) -> Gate:
    """It only reads."""
    plan = plan_of(folder)
    evidence = Evidence(folder, plan.research)
    runs = latest_runs(folder)
    verification = verify_rows(folder, signing_key(), evidence.stated, [run["run_id"] for run in runs])
    is_sealed = all(folder.manifest(run_id).exists() for run_id in folder.run_ids()[-1:])
    rounds = Rounds.after(
        len(read_entries(folder, SUBMISSION)), plan.research.revisions if plan.research else REVISIONS
    )
    sources = source_outcomes(runs)
    return Gate(verification, plan, evidence, coverage_of(evidence), outdated(evidence), sources, is_sealed, rounds)
