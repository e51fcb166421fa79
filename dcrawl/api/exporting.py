"""Writing a collection's rows, or its archive, in another format."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder, unsealed_run
from dcrawl.audit.exports.export import export as write
from dcrawl.errors import UsageError

ExportFormat = Literal["csv", "jsonl", "wacz", "prov", "package"]


@dataclass(frozen=True)
class ExportResult:
    """An export that is in place."""

    output: Path
    rows: dict[str, int]  # of each table that was written as CSV or JSON Lines
    unsealed_run: str | None  # some of whose rows may be missing


@storage_errors()
def export(
    root: Path,
    form: ExportFormat,
    output: Path,
    *,
    table: str | None = None,
    history: bool = False,
    without: Collection[str] = (),
) -> ExportResult:
    """`table` and `history` go with csv and jsonl. A package can be `without` warc, text or both."""
    if form not in get_args(ExportFormat):
        raise UsageError(f'there is no format "{form}"; choose from {", ".join(get_args(ExportFormat))}')
    folder = existing_folder(root)
    rows = write(folder, form, output, table=table, history=history, without=set(without))
    return ExportResult(output, rows, unsealed_run(folder))
