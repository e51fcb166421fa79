"""From a collection's claims to the gate's verdict, a report and references. Files go beside the collection."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder
from dcrawl.api.research.claiming import add_rows
from dcrawl.audit.claims import SUBMISSION, read_entries
from dcrawl.evidence.claims.recording import submission_row
from dcrawl.evidence.claims.standing import Evidence
from dcrawl.evidence.gate.gate import Gate, GateJson, run_gate
from dcrawl.evidence.gate.steps import Rounds, Step
from dcrawl.evidence.plans import plan_of
from dcrawl.evidence.reports.answers import Answer, read_answer
from dcrawl.evidence.reports.checking import Objection
from dcrawl.evidence.reports.files import KEPT_ANSWER, SOURCES, destination, kept_answer, write_file
from dcrawl.evidence.reports.html import html_of
from dcrawl.evidence.reports.markdown import markdown_of
from dcrawl.evidence.reports.report import Findings, Report, ReportJson, compile_report, judge_answer
from dcrawl.evidence.reports.sections import document_of
from dcrawl.items import Row
from dcrawl.store.folder import Folder
from dcrawl.store.store import Store

__all__ = [
    "Gate", "GateJson", "Objection", "Report", "ReportJson", "Rounds", "Step", "WrittenReferences", "WrittenReport",
    "check_answer", "cite", "gate", "report", "submit", "write_report",
]  # fmt: skip


@dataclass(frozen=True)
class WrittenReport:
    """A report, and its files."""

    report: Report
    html: Path
    markdown: Path
    sources: Path
    docx: Path | None = None
    pdf: Path | None = None
    kept_answer: Path | None = None  # if no answer was given, and that of the last report was used
    stale: tuple[Path, ...] = ()  # an earlier report's DOCX and PDF, which were not asked for this time

    @property
    def files(self) -> dict[str, Path]:
        named = {name: getattr(self, name) for name in ("html", "markdown", "sources", "docx", "pdf")}
        return {name: path for name, path in named.items() if path}

    def as_json(self) -> dict[str, Any]:
        return {**self.report.as_json(), **{name: str(path) for name, path in self.files.items()}}


@dataclass(frozen=True)
class WrittenReferences:
    """A collection's references, as they were written to files."""

    count: int
    files: list[Path]
    styled: list[str]  # an entry for each, if a style was asked for
    warnings: list[str]  # of retractions and expressions of concern


@storage_errors()
def gate(root: Path) -> Gate:
    """It only reads, so it uses up no round of revision."""
    return run_gate(existing_folder(root))


@storage_errors()
def submit(root: Path) -> Gate:
    """Run the gate and record a failure, which opens the next round of revision if the plan allows one.

    Its `unrecorded` says why a failure used no round.
    """

    def prepare(store: Store) -> tuple[list[Row], bool]:
        earlier = read_entries(store.folder, SUBMISSION)
        is_new = [entry.row["run_id"] for entry in earlier[-1:]] != store.folder.run_ids()[-1:]
        return [submission_row(len(earlier) + 1, result.score)] * is_new, is_new

    result = gate(root)
    if result.passed:
        return result
    obstacles = {
        "the rounds are spent": result.rounds.is_spent,
        "the last run has not ended": not result.is_sealed,
        "the plan lacks approval": result.plan.lacks_approval,
        "the collection failed verification": bool(result.verification.problem_count),
    }
    cause = next((cause for cause, holds in obstacles.items() if holds), None)
    if cause or not add_rows(root, "submission", prepare):
        return replace(result, unrecorded=cause or "nothing was added since the last submission")
    return gate(root)


@storage_errors()
def check_answer(root: Path, answer: str) -> list[Objection]:
    """The statements for which a report would be partial. Nothing is written."""
    folder = existing_folder(root)
    return judge_answer(Answer.parse(answer), Evidence(folder, plan_of(folder).research)).unsupported


@storage_errors()
def report(
    root: Path, answer: Path | str | None = None, output: Path | None = None, *, docx: bool = False, pdf: bool = False
) -> WrittenReport:
    """`answer` is a file, or the text itself, that cites claims as [n]. Without one, the last is checked again."""
    folder = existing_folder(root)
    home = destination(folder.root, output)
    findings = Findings(read_answer(answer) if isinstance(answer, Path) else answer)
    return write_report(folder, findings, home, docx=docx, pdf=pdf)


@storage_errors()
def cite(
    root: Path,
    *,
    style: str | None = None,
    claimed_only: bool = False,
    only: Sequence[str] | None = None,
    output: Path | None = None,
) -> WrittenReferences:
    """As BibTeX, RIS and CSL-JSON, and as text in a CSL style, which is given by its name or file.

    `only` names some works, and leaves out everything else.
    """
    from dcrawl.evidence.references import references
    from dcrawl.literature.citations.formats import bibtex, ris
    from dcrawl.literature.citations.styles import style_file, styled
    from dcrawl.literature.references.csl import warnings_of

    folder = existing_folder(root)
    home, rules = destination(folder.root, output), style_file(style) if style else None
    items = references(folder, claimed_only=claimed_only, only=only)
    entries = styled(items, rules) if rules and items else []
    texts: dict[str, Iterable[str]] = {
        "bib": bibtex(items),
        "ris": ris(items),
        "json": [json.dumps(items, indent=1, ensure_ascii=False), "\n"],
    }
    texts |= {"txt": [f"{entry}\n" for entry in entries]} if rules else {}
    files = [write_file(home / f"references.{kind}", pieces) for kind, pieces in texts.items()]
    warnings = [f"{warning}: {item['title']} ({item['id']})" for item in items for warning in warnings_of(item)]
    return WrittenReferences(len(items), files, entries, warnings)


def write_report(
    folder: Folder, findings: Findings, home: Path, *, docx: bool = False, pdf: bool = False
) -> WrittenReport:
    result, given = run_gate(folder), findings.answer
    answer = given if given and given.strip() else kept_answer(home, result.claims)
    made = compile_report(folder, result, replace(findings, answer=answer))
    blocks = document_of(made)
    page = html_of(made.title, blocks)
    kept = write_file(home / KEPT_ANSWER, [answer]) if answer else None
    written = WrittenReport(
        made,
        html=write_file(home / "report.html", [page]),
        markdown=write_file(home / "report.md", [markdown_of(blocks)]),
        sources=write_file(home / SOURCES, [json.dumps(made.sources_json(), indent=1, ensure_ascii=False), "\n"]),
        kept_answer=None if answer is given else kept,
    )
    if docx:
        from dcrawl.evidence.reports.word import docx_of

        written = replace(written, docx=write_file(home / "report.docx", [docx_of(made.title, blocks)]))
    if pdf:
        from dcrawl.evidence.reports.pdf import pdf_of

        written = replace(written, pdf=write_file(home / "report.pdf", [pdf_of(page)]))
    others = (path for path in (home / "report.docx", home / "report.pdf") if path not in written.files.values())
    return replace(written, stale=tuple(filter(Path.exists, others)))
