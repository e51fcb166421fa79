"""The report on a question: its answer, with the evidence and all that is wrong, lacking or uncertain."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Any, TypedDict

from dcrawl.enums import RunOutcome
from dcrawl.evidence.claims.addresses import public_name, without_emails, without_personal
from dcrawl.evidence.claims.standing import NOT_COUNTED, AssessedClaim, Evidence, cited
from dcrawl.evidence.gate.collecting import latest_blockers
from dcrawl.evidence.gate.gate import Gate, GateJson
from dcrawl.evidence.plans import collecting_runs
from dcrawl.evidence.reports.answers import Answer
from dcrawl.evidence.reports.checking import AnswerCheck, Objection, check_statements
from dcrawl.evidence.search.hits import Hit
from dcrawl.items import Row
from dcrawl.protocols.urls import host_of
from dcrawl.store.folder import Folder
from dcrawl.wording import plural

_MOST_BLOCKERS = 50


@dataclass
class Findings:
    """What the caller adds to what the folder holds."""

    answer: str | None = None
    passages: Sequence[Hit] = ()  # shown in place of an answer
    failures: list[str] = field(default_factory=list)
    shortfall: tuple[RunOutcome, str] | None = None


class ReportJson(TypedDict):
    """A report as plain data."""

    outcome: RunOutcome
    reason: str
    title: str
    answer: str | None
    unsupported: list[dict[str, str]]
    doubtful: list[dict[str, str]]
    passages: list[dict[str, Any]]
    conflicts: list[list[int]]
    gaps: list[str]
    uncertainty: list[str]
    failures: list[str]
    blockers: list[Row]
    gate: GateJson


@dataclass(frozen=True)
class Report:
    """All that a report shows."""

    title: str
    outcome: RunOutcome
    reason: str
    gate: Gate
    answer: Answer | None
    answer_fault: str | None  # why a written answer was left out
    unsupported: list[Objection]
    doubtful: list[Objection]
    passages: Sequence[Hit]
    failures: list[str]
    blockers: list[Row]  # of each source's latest pass
    more_blockers: int

    @property
    def claims(self) -> list[AssessedClaim]:
        """Those that are counted."""
        return self.gate.evidence.counted

    @property
    def gaps(self) -> list[str]:
        gaps = [
            f"{each.part.id} is {each.status}: {'; '.join(each.lacks)}." for each in self.gate.coverage if each.lacks
        ]
        return gaps if self.gate.coverage else ["There is no checked claim."]

    @property
    def uncertainty(self) -> list[str]:
        return list(self._uncertainty())

    def as_json(self) -> ReportJson:
        return {
            "outcome": self.outcome,
            "reason": self.reason,
            "title": self.title,
            "answer": self.answer.text if self.answer else None,
            "unsupported": list(map(asdict, self.unsupported)),
            "doubtful": list(map(asdict, self.doubtful)),
            "passages": [asdict(hit) for hit in self.passages],
            "conflicts": [[earlier.n, later.n] for earlier, later in self.gate.evidence.conflicts],
            "gaps": self.gaps,
            "uncertainty": self.uncertainty,
            "failures": self.failures,
            "blockers": self.blockers,
            "gate": self.gate.as_json(),
        }

    def sources_json(self) -> dict[str, Any]:
        evidence = self.gate.evidence
        source_of = {number: source.id for source in evidence.sources for number in source.claims}
        claims = [claim.as_json() | {"source": source_of[claim.n]} for claim in evidence.standing]
        for signed in (each for claim in claims for each in (claim, *claim["reviews"])):
            signed["by"] = signed["by"] and public_name(signed["by"])
        return {"title": self.title, "sources": list(map(asdict, evidence.sources)), "claims": claims}

    def _uncertainty(self) -> Iterator[str]:
        evidence = self.gate.evidence
        yield from (f"“{each.statement}” is in doubt: {each.cause}." for each in (self.doubtful if self.answer else ()))
        for source in evidence.sources:
            numbers = "".join(f"[{number}]" for number in source.claims)
            yield from (f"Source {source.id}, of {numbers}, is {warning.lower()}." for warning in source.warnings)
        for claim in self.claims:
            doubts = [
                f"{public_name(each.by)} found it only partly supported"
                for each in claim.reviews
                if each.verdict == "partly"
            ]
            doubts += [f"its author's confidence is {claim.confidence}"] * (claim.confidence in ("low", "medium"))
            doubts += ["its quote is not in its source's latest version"] * (claim in self.gate.outdated)
            if "text_uncertain" in (evidence.quoted[claim.doc_id]["flags"] or ()):
                doubts.append("a part of its source could not be read faithfully")
            if doubts or claim.warnings:
                yield f"Claim [{claim.n}]: {'; '.join([*doubts, *claim.warnings])}."
        yield from (
            f"Claim [{claim.n}] {NOT_COUNTED[claim.standing]}, and is not counted."
            for claim in evidence.standing
            if not claim.is_counted
        )
        yield from (
            f"{each.part.id} rests on one source."
            for each in self.gate.coverage
            if each.sources == 1 and not each.lacks
        )
        for each in self.gate.coverage:
            hosts = {host_of(claim.url) for claim in each.claims if claim.url.startswith("http")}
            if each.sources > 1 and len(hosts) == 1 and hosts != {"doi.org"}:
                yield f"The sources of {each.part.id} are all on {hosts.pop()}, and may not be independent."
        if unread := [claim for claim in self.claims if all(review.is_by_author for review in claim.reviews)]:
            yield f"Nobody but the author has judged whether the quote supports the claim in {cited(unread)}."


def judge_answer(answer: Answer, evidence: Evidence) -> AnswerCheck:
    research = evidence.research
    questions = (
        [research.question, *research.constraints, *(part.question for part in research.parts)] if research else []
    )
    return check_statements(answer, evidence.claims, "\n".join(questions))


def compile_report(folder: Folder, gate: Gate, findings: Findings) -> Report:
    research, verification = gate.plan.research, gate.verification
    written = None if findings.answer is None else Answer.parse(findings.answer)
    fault = written.fault({claim.n for claim in gate.claims}) if written else None
    check = judge_answer(written, gate.evidence) if written else AnswerCheck()
    if written and verification.problem_count:
        fault = "the collection failed verification, so no claim can be relied on"
    answer = None if fault else written
    outcome, reason = _outcome(gate, findings, fault, check)
    short = (each for each in gate.sources if each.outcome != RunOutcome.COMPLETE)
    failures = [
        *findings.failures,
        *(f"Verification: {problem}" for problem in verification.problems),
        *(f"Source {each.source} is {each.outcome}: {each.reason}" for each in short),
    ]
    blockers = latest_blockers(folder)
    return Report(
        title=research.question
        if research
        else next((run["job"]["name"] for run in collecting_runs(folder)), folder.root.name),
        outcome=outcome,
        reason=without_emails(reason),
        gate=gate,
        answer=answer,
        answer_fault=fault,
        unsupported=check.unsupported,
        doubtful=check.doubtful,
        passages=() if answer else findings.passages,
        failures=list(map(without_emails, failures)),
        blockers=[
            row | {"url": without_personal(row["url"]), "evidence": without_emails(row["evidence"] or "")}
            for row in islice(blockers, _MOST_BLOCKERS)
        ],
        more_blockers=sum(1 for _ in blockers),
    )


def _outcome(gate: Gate, findings: Findings, answer_fault: str | None, check: AnswerCheck) -> tuple[RunOutcome, str]:
    if gate.verification.problem_count:
        return RunOutcome.FAILED, "the collection failed verification"
    outcome, causes = (
        (findings.shortfall[0], [findings.shortfall[1]]) if findings.shortfall else (RunOutcome.PARTIAL, [])
    )
    if findings.answer is None and (findings.passages or causes):
        return (outcome, causes[0]) if causes else (RunOutcome.COMPLETE, "it has passages, and no written answer")
    if answer_fault:
        causes.insert(0, f"the answer was left out, as {answer_fault}")
    elif check.unsupported:
        causes.insert(0, f"the answer has {plural(len(check.unsupported), 'unsupported statement')}")
    if not gate.passed and gate.rounds.is_spent:
        causes.append(f"the research is incomplete after {plural(gate.rounds.used, 'round')} of revision")
    elif not gate.passed and gate.plan.research and findings.answer is not None:
        causes.append("it is a draft, as the research has yet to pass the gate")
    if causes:
        return outcome, "; ".join(causes)
    if findings.answer is None:
        return RunOutcome.COMPLETE, "there is no written answer"
    doubts = f", though {len(check.doubtful):,} may go beyond the claims" * bool(check.doubtful)
    return RunOutcome.COMPLETE, f"every statement of the answer cites a claim that stands{doubts}"
