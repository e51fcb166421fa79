"""Five mechanical checks on a collection and its claims. They measure the process, not whether a claim is true."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from dcrawl.audit.claims import Claim
from dcrawl.audit.verifying.verify import Verification, verify
from dcrawl.enums import RobotsStatus, RunOutcome
from dcrawl.evidence.coverage import Coverage, Evidence
from dcrawl.evidence.plans import Plan, collecting_runs, plan_of
from dcrawl.store.folder import Folder
from dcrawl.store.manifests import signing_key

PASS_MARK = 8
_PERMITTED = (RobotsStatus.ALLOWED, RobotsStatus.NOT_APPLICABLE)


class Check(NamedTuple):
    """A score from 0 to 2, and why."""

    score: int
    reason: str


@dataclass(frozen=True)
class SourceOutcome:
    """How a source's last run went."""

    source: str
    outcome: str
    reason: str


@dataclass(frozen=True)
class Gate:
    """How well a collection's claims cover its plan, and the scores of the five checks."""

    verification: Verification
    plan: Plan
    evidence: Evidence
    coverage: list[Coverage]
    outdated: list[Claim]
    sources: list[SourceOutcome]
    is_sealed: bool  # whether the last run is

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

    @property
    def passed(self) -> bool:
        """A failed verification makes readiness 0."""
        return self.score >= PASS_MARK and all(check.score for check in self.checks.values())

    @property
    def verdict(self) -> str:
        zeros = [name for name, check in self.checks.items() if not check.score]
        return f"{self.score} of 10" + (f", with 0 for {' and '.join(zeros)}" if zeros else "")

    def as_json(self) -> dict[str, Any]:
        return {
            "passed": self.passed,
            "score": self.score,
            "checks": {name: check._asdict() for name, check in self.checks.items()},
            "coverage": [each.as_json() for each in self.coverage],
            "claims": [claim.as_json() for claim in self.evidence.claims],
            "verification": self.verification.as_json(),
        }

    def _alignment(self) -> Check:
        filed = {(claim.doc_id, claim.row["evidence"]) for each in self.coverage for claim in each.claims}
        # No claim can be withdrawn, so one that lacks its sub-question is mended by making it again with one.
        stray = [claim for claim in self.evidence.claims if (claim.doc_id, claim.row["evidence"]) not in filed]
        if not filed:
            return Check(0, "no claim is filed under a sub-question")
        if self.plan.research is None:
            return Check(1, "the job has no `research` block to hold the claims against")
        if stray:
            return Check(1, f"under no sub-question of the plan: {_numbers(stray)}; claim again with --question")
        return Check(2, "every claim is filed under a sub-question of the plan")

    def _evidence(self) -> Check:
        for score, statuses in enumerate((("missing",), ("thin", "contested"))):
            if short := [f"{each.part.id} is {each.status}" for each in self.coverage if each.status in statuses]:
                return Check(score, "; ".join(short))
        return Check(2, "every sub-question is covered") if self.coverage else Check(0, "there is no checked claim")

    def _execution(self) -> Check:
        if not self.is_sealed:
            return Check(0, "the last run is going, or was stopped; finish it")
        if all(each.outcome == RunOutcome.FAILED for each in self.sources):
            return Check(0, "no source got a usable answer")
        if short := [
            f"{each.source} is {each.outcome}" for each in self.sources if each.outcome != RunOutcome.COMPLETE
        ]:
            return Check(1, "; ".join(short))
        return Check(2, "every source's last run was complete")

    def _conduct(self) -> Check:
        claims = self.evidence.claims
        if self.plan.lacks_approval:
            return Check(0, "the plan needs approval, and has none as it now stands")
        if opted_out := [claim for claim in claims if self.evidence.quoted[claim.doc_id].get("opt_outs")]:
            return Check(1, f"from a page whose publisher has opted out of reuse: {_numbers(opted_out)}")
        if unasked := [claim for claim in claims if claim.row["robots_status"] not in _PERMITTED]:
            return Check(1, f"from a copy for which no robots.txt was read: {_numbers(unasked)}")
        return Check(2, "no approval is lacking, and robots.txt or the terms allow every quoted source")

    def _readiness(self) -> Check:
        if self.verification.problem_count:
            return Check(0, f"verification failed: {self.verification.problems[0]}")
        if not self.evidence.claims:
            return Check(0, "there is nothing that an answer could cite")
        if self.evidence.conflicts:
            return Check(1, f"in conflict: {_numbers([claim for pair in self.evidence.conflicts for claim in pair])}")
        if self.outdated:
            return Check(1, f"no longer in the source's latest version: {_numbers(self.outdated)}")
        return Check(2, "the folder verifies, and no claim is contradicted or outdated")


def run_gate(folder: Folder) -> Gate:
    verification, plan, evidence = verify(folder, signing_key()), plan_of(folder), Evidence(folder)
    is_sealed = all(folder.manifest(run_id).exists() for run_id in folder.run_ids()[-1:])
    coverage = evidence.coverage(plan.research)
    return Gate(verification, plan, evidence, coverage, evidence.outdated(), _source_outcomes(folder), is_sealed)


def _source_outcomes(folder: Folder) -> list[SourceOutcome]:
    runs = collecting_runs(folder)
    last = {name: source_run for run in runs for name, source_run in run["sources"].items()}
    declared = (source["name"] for run in runs[-1:] for source in run["job"]["sources"])
    return [
        *(SourceOutcome(name, source_run["outcome"], source_run["reason"]) for name, source_run in last.items()),
        *(SourceOutcome(name, RunOutcome.FAILED, "it has not been run") for name in declared if name not in last),
    ]


def _numbers(claims: list[Claim]) -> str:
    return " ".join(f"[{number}]" for number in sorted({claim.number for claim in claims}))
