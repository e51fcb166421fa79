"""The report on a question: its answer, if that holds, with the evidence and all that is wrong or lacking."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from dcrawl.audit.claims import Claim
from dcrawl.audit.reports import fill
from dcrawl.enums import RunOutcome
from dcrawl.errors import StoreError, UsageError
from dcrawl.evidence.answers import Answer
from dcrawl.evidence.gate import Gate, run_gate
from dcrawl.evidence.plans import collecting_runs
from dcrawl.evidence.search.hits import Hit
from dcrawl.items import Row
from dcrawl.paths import is_remote
from dcrawl.store.files import replacing
from dcrawl.store.folder import Folder
from dcrawl.tables import BLOCKERS

_MOST_BLOCKERS = 50


@dataclass
class Findings:
    """What the caller adds to what the folder holds."""

    answer: str | None = None
    passages: Sequence[Hit] = ()  # shown in place of an answer
    failures: list[str] = field(default_factory=list)
    shortfall: tuple[RunOutcome, str] | None = None


def destination(folder: Path, chosen: Path | None) -> Path:
    """Beside the collection, whose own files are all sealed or derived."""
    if is_remote(folder):
        folder = Path(folder.name or "collection")
    root = folder.resolve()
    if chosen and chosen.resolve().is_relative_to(root):
        raise UsageError(f"{chosen} is inside the collection; choose a folder outside {folder}")
    if chosen and chosen.is_file():
        raise UsageError(f"{chosen} is a file; -o names a folder")
    named = root if folder.name in ("", "..") else folder
    return chosen or named.with_name(f"{named.name}-report")


def write_file(path: Path, pieces: Iterable[str]) -> Path:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, path.parent) as file:
            file.writelines(piece.encode(errors="replace") for piece in pieces)
    except OSError as error:
        raise StoreError(f"cannot write {path}: {error.strerror}") from None
    return path


@dataclass(frozen=True)
class Report:
    """All that a report shows."""

    title: str
    outcome: RunOutcome
    reason: str
    gate: Gate
    answer: Answer | None
    answer_fault: str | None  # why a written answer was left out
    passages: Sequence[Hit]
    failures: list[str]
    blockers: list[Row]  # of each source's latest pass
    more_blockers: int

    @property
    def claims(self) -> list[Claim]:
        return self.gate.evidence.claims

    @property
    def sources(self) -> list[tuple[Row, list[int]]]:
        """Each quoted version's ledger cells, with the numbers of its claims."""
        found: dict[str, tuple[Row, list[int]]] = {}
        for claim in self.claims:
            found.setdefault(claim.doc_id, (claim.row, []))[1].append(claim.number)
        return list(found.values())

    @property
    def gaps(self) -> list[str]:
        gaps = [
            f"{each.part.id} is {each.status}: {'; '.join(each.lacks)}." for each in self.gate.coverage if each.lacks
        ]
        gaps += [
            f"The quote of [{claim.number}] is not in its source's latest version." for claim in self.gate.outdated
        ]
        return gaps if self.gate.coverage else ["There is no checked claim."]

    def write(self, home: Path, kind: Literal["html", "md"]) -> Path:
        return write_file(home / f"report.{kind}", fill(f"answer.{kind}", {"report": self}))

    def as_json(self) -> dict[str, Any]:
        return {
            "outcome": self.outcome,
            "reason": self.reason,
            "title": self.title,
            "answer": self.answer and self.answer.text,
            "passages": [asdict(hit) for hit in self.passages],
            "gaps": self.gaps,
            "failures": self.failures,
            "blockers": self.blockers,
            "gate": self.gate.as_json(),
        }


def compile_report(folder: Folder, findings: Findings) -> Report:
    gate, runs = run_gate(folder), collecting_runs(folder)
    research, verification = gate.plan.research, gate.verification
    written = None if findings.answer is None else Answer.parse(findings.answer)
    fault = written.fault({claim.number for claim in gate.evidence.claims}) if written else None
    if written and verification.problem_count:
        fault = "the collection failed verification, so no claim can be relied on"
    answer = None if fault else written
    outcome, reason = _outcome(gate, findings, fault)
    short = (each for each in gate.sources if each.outcome != RunOutcome.COMPLETE)
    passes = {name: source_run["pass"] for run in runs for name, source_run in run["sources"].items()}
    blockers = folder.rows(BLOCKERS.name, ("source", "pass", "url", "type", "evidence"))
    latest = (row for row in blockers if row["pass"] == passes.get(row["source"]))
    return Report(
        title=research.question if research else runs[-1]["job"]["name"] if runs else folder.root.name,
        outcome=outcome,
        reason=reason,
        gate=gate,
        answer=answer,
        answer_fault=fault,
        passages=() if answer else findings.passages,
        failures=[
            *findings.failures,
            *(f"Verification: {problem}" for problem in verification.problems),
            *(f"Source {each.source} is {each.outcome}: {each.reason}" for each in short),
        ],
        blockers=list(islice(latest, _MOST_BLOCKERS)),
        more_blockers=sum(1 for _ in latest),
    )


def _outcome(gate: Gate, findings: Findings, answer_fault: str | None) -> tuple[RunOutcome, str]:
    if gate.verification.problem_count:
        return RunOutcome.FAILED, "the collection failed verification"
    if answer_fault:
        return RunOutcome.PARTIAL, f"the answer was left out, as {answer_fault}"
    if findings.shortfall:
        return findings.shortfall
    if findings.answer is None:
        return RunOutcome.COMPLETE, "there is no written answer"
    return RunOutcome.COMPLETE, "every citation in the answer is a checked claim"
