"""From a collection's claims to the gate's verdict, a report and references. Files go beside the collection."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder
from dcrawl.evidence.answers import read_answer
from dcrawl.evidence.gate import Gate, run_gate
from dcrawl.evidence.report import Findings, Report, compile_report, destination, write_file
from dcrawl.store.folder import Folder

__all__ = ["Gate", "Report", "WrittenReferences", "WrittenReport", "cite", "gate", "report", "write_report"]


@dataclass(frozen=True)
class WrittenReport:
    """A report, and its two files."""

    report: Report
    html: Path
    markdown: Path

    def as_json(self) -> dict[str, Any]:
        return {**self.report.as_json(), "html": str(self.html), "markdown": str(self.markdown)}


@dataclass(frozen=True)
class WrittenReferences:
    """A collection's references, as they were written to files."""

    count: int
    files: list[Path]
    styled: list[str]  # an entry for each, if a style was asked for


@storage_errors()
def gate(root: Path) -> Gate:
    return run_gate(existing_folder(root))


@storage_errors()
def report(root: Path, answer: Path | str | None = None, output: Path | None = None) -> WrittenReport:
    """`answer` is a file, or the text itself, that cites claims as [n]."""
    folder = existing_folder(root)
    home = destination(folder.root, output)
    return write_report(folder, Findings(read_answer(answer) if isinstance(answer, Path) else answer), home)


@storage_errors()
def cite(
    root: Path, *, style: str | None = None, claimed_only: bool = False, output: Path | None = None
) -> WrittenReferences:
    """As BibTeX, RIS and CSL-JSON, and as text in a CSL style, which is given by its name or file."""
    from dcrawl.evidence.bibliography import bibtex, ris, style_file, styled
    from dcrawl.evidence.references import references

    folder = existing_folder(root)
    home, rules = destination(folder.root, output), style_file(style) if style else None
    items = references(folder, claimed_only=claimed_only)
    entries = styled(items, rules) if rules and items else []
    texts: dict[str, Iterable[str]] = {
        "bib": bibtex(items),
        "ris": ris(items),
        "json": [json.dumps(items, indent=1, ensure_ascii=False), "\n"],
    }
    texts |= {"txt": [f"{entry}\n" for entry in entries]} if rules else {}
    files = [write_file(home / f"references.{kind}", pieces) for kind, pieces in texts.items()]
    return WrittenReferences(len(items), files, entries)


def write_report(folder: Folder, findings: Findings, home: Path) -> WrittenReport:
    made = compile_report(folder, findings)
    return WrittenReport(made, made.write(home, "html"), made.write(home, "md"))
