"""Writing a collection's rows, or its archive, in another format."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder, unsealed_run
from dcrawl.audit.exports.export import DOCUMENT_FORMATS, export_documents
from dcrawl.audit.exports.export import export as write
from dcrawl.errors import UsageError

ExportFormat = Literal["csv", "jsonl", "markdown", "chunks", "files", "wacz", "prov", "package"]
_CHUNK_SIZE, _LEAST_CHUNK_SIZE = 2000, 100  # characters


@dataclass(frozen=True)
class ExportResult:
    """An export that is in place."""

    output: Path
    rows: dict[str, int]  # of each table that was written as CSV or JSON Lines, or as documents
    unsealed_run: str | None  # some of whose rows may be missing
    chunks: int | None = None
    warnings: list[str] = field(default_factory=list)


@storage_errors()
def export(
    root: Path,
    form: ExportFormat,
    output: Path,
    *,
    table: str | None = None,
    history: bool = False,
    without: Collection[str] = (),
    chunk_size: int | None = None,
) -> ExportResult:
    """`table` and `history` go with csv, jsonl and the formats of documents.

    A package can be `without` warc, text or both.
    """
    if form not in get_args(ExportFormat):
        raise UsageError(f'there is no format "{form}"; choose from {", ".join(get_args(ExportFormat))}')
    if set(without) - ({"warc", "text"} if form == "package" else set()):
        raise UsageError("--without takes warc, text or both, and goes only with the format package")
    if chunk_size is not None and (form != "chunks" or chunk_size < _LEAST_CHUNK_SIZE):
        raise UsageError(f"--chunk-size must be at least {_LEAST_CHUNK_SIZE}, and goes only with the format chunks")
    folder = existing_folder(root)
    if form in DOCUMENT_FORMATS:
        size = chunk_size or _CHUNK_SIZE
        done = export_documents(folder, form, output, table=table, history=history, chunk_size=size)
        chunks = done.chunks if form == "chunks" else None
        return ExportResult(output, {"documents": done.documents}, unsealed_run(folder), chunks, done.warnings())
    rows = write(folder, form, output, table=table, history=history, without=set(without))
    return ExportResult(output, rows, unsealed_run(folder))
