"""The report on a question: its answer, if that holds, with the evidence and all that is wrong or lacking."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from dcrawl.audit.reports import fill
from dcrawl.enums import RunOutcome
from dcrawl.errors import StoreError, UsageError
from dcrawl.evidence.answers import Answer
from dcrawl.evidence.gate import Gate
from dcrawl.evidence.plans import collecting_runs
from dcrawl.evidence.search import Hit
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


class Report:
    def __init__(self, folder: Folder, findings: Findings) -> None:
        self.gate = gate = Gate(folder)
        self.claims = gate.evidence.claims
        runs, research = collecting_runs(folder), gate.plan.research
        self.title = research.question if research else runs[-1]["job"]["name"] if runs else folder.root.name
        written = None if findings.answer is None else Answer.parse(findings.answer)
        self.answer_fault = written and written.fault({claim.number for claim in self.claims})
        if written and gate.verification.problem_count:
            self.answer_fault = "the collection failed verification, so no claim can be relied on"
        self.answer = None if self.answer_fault else written
        self.passages = () if self.answer else findings.passages
        self.outcome, self.reason = self._outcome(findings)
        self.failures = [*findings.failures, *(f"Verification: {problem}" for problem in gate.verification.problems)]
        self.failures += [
            f"Source {turn.source} is {turn.outcome}: {turn.reason}"
            for turn in gate.turns
            if turn.outcome != RunOutcome.COMPLETE
        ]
        passes = {name: turn["pass"] for run in runs for name, turn in run["sources"].items()}
        blockers = folder.rows(BLOCKERS.name, ("source", "pass", "url", "type", "evidence"))
        latest = (row for row in blockers if row["pass"] == passes.get(row["source"]))
        self.blockers, self.more_blockers = list(islice(latest, _MOST_BLOCKERS)), sum(1 for _ in latest)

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

    def write(self, home: Path) -> list[Path]:
        return [
            write_file(home / f"report.{kind}", fill(f"answer.{kind}", {"report": self})) for kind in ("html", "md")
        ]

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

    def _outcome(self, findings: Findings) -> tuple[RunOutcome, str]:
        if self.gate.verification.problem_count:
            return RunOutcome.FAILED, "the collection failed verification"
        if self.answer_fault:
            return RunOutcome.PARTIAL, f"the answer was left out, as {self.answer_fault}"
        if findings.shortfall:
            return findings.shortfall
        return (
            RunOutcome.COMPLETE,
            "every citation in the answer is a checked claim" if self.answer else "there is no written answer",
        )
