"""Screening sheets, in which no cell is a formula, a number or a date."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from dcrawl.audit.csv_lines import csv_line, inert
from dcrawl.extract.cleaning import clean_line
from dcrawl.literature.screening.standing import Screening
from dcrawl.literature.screening.votes import Stage, folded
from dcrawl.literature.works.model import Work

_LONGEST_CELL = 16_000  # characters; Excel's limit is 32,767 halves of one
_WIDTHS = {
    "work_id": 16, "decision": 14, "reason": 24, "study": 16, "title": 45, "abstract": 100, "authors": 24, "year": 6,
    "venue": 20, "doi": 24, "link": 24, "reviewer": 12, "stage": 10, "records": 16,
}  # fmt: skip
_WRAPPED = ("reason", "title", "abstract")

Cells = Mapping[str, str | None]


def sheet_row(screening: Screening, work: Work, stage: Stage, by: str | None) -> Cells:
    """With that reviewer's decision, unless a merge has left them with several."""
    own = screening.votes_on(work, stage).of(folded(by))
    said = own[0] if len({vote.gist for vote in own}) == 1 else None
    return {
        "work_id": work.id,
        "decision": said.ruling.replace("_", " ") if said else None,
        "reason": said.reason if said else None,
        "study": "; ".join(screening.studies_of(work)) if said else None,
        "title": work.title,
        "abstract": f"{'RETRACTED. ' * work.is_retracted}{work.abstract or ''}",
        "authors": "; ".join(work.authors),
        "year": str(work.year or ""),
        "venue": work.venue,
        "doi": work.identifiers.get("doi"),
        "link": work.url,
        "reviewer": by,
        "stage": stage.label,
        "records": " ".join(work.member_ids),
    }


def csv_sheet(stage: Stage, rows: Iterable[Cells]) -> Iterator[bytes]:
    """With a byte order mark, without which Excel takes it for the local encoding."""
    yield "\ufeff".encode() + csv_line(columns := _columns(stage))
    yield from (csv_line(inert(_text(row.get(name))) for name in columns) for row in rows)


def xlsx_sheet(stage: Stage, rows: Sequence[Cells], reasons: Sequence[str]) -> bytes:
    """Its cells offer the decisions and the review's reasons, and take other words too."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    book, columns, last = Workbook(write_only=True), _columns(stage), len(rows) + 1
    sheet: Any = book.create_sheet(stage.label)
    lists: Any = book.create_sheet("reasons")
    letters = {name: get_column_letter(number) for number, name in enumerate(columns, 1)}
    alignments = {name: Alignment(vertical="top", wrap_text=name in _WRAPPED) for name in columns}

    def cell(name: str, text: str | None, font: Font | None = None) -> Any:
        made: Any = WriteOnlyCell(sheet, _text(text) or None)
        made.data_type, made.number_format, made.alignment = "s", "@", alignments[name]
        if font:
            made.font = font
        return made

    for name, letter in letters.items():
        sheet.column_dimensions[letter].width = _WIDTHS[name]
    sheet.freeze_panes, sheet.auto_filter.ref, lists.sheet_state = "D2", f"A1:{letters['records']}{last}", "hidden"
    offers = {"decision": f'"include,exclude,unsure{",not retrieved" * (stage is Stage.FULL_TEXT)}"'}
    offers |= {"reason": f"reasons!$A$1:$A${len(reasons)}"} if reasons else {}
    for name, offer in offers.items():
        place = f"{letters[name]}2:{letters[name]}{max(last, 2)}"
        sheet.data_validations.append(DataValidation(type="list", formula1=offer, allow_blank=True, sqref=place))
    sheet.append([cell(name, name, Font(bold=True)) for name in columns])
    for row in rows:
        sheet.append([cell(name, row.get(name)) for name in columns])
    for reason in reasons:
        lists.append([cell("reason", reason)])
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def _columns(stage: Stage) -> list[str]:
    return [name for name in _WIDTHS if name != "study" or stage is Stage.FULL_TEXT]


def _text(text: str | None) -> str:
    """On one line, so that a row's number in a spreadsheet is its line in a CSV file."""
    line = (clean_line(text) or "").replace("\ufffe", "").replace("\uffff", "")
    return line if len(line) <= _LONGEST_CELL else f"{line[:_LONGEST_CELL]}…"
