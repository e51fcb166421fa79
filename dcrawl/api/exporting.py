"""Writing a collection's rows, or its archive, in another format."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from dcrawl.api.errors import storage_errors
from dcrawl.api.folders import existing_folder, unsealed_run
from dcrawl.audit.exports.export import (
    DOCUMENT_FORMATS,
    TABLE_FORMATS,
    export_documents,
    export_tables,
    export_to_database,
    export_whole,
)
from dcrawl.audit.exports.selection import ExportChoice
from dcrawl.errors import UsageError
from dcrawl.paths import local_path

ExportFormat = Literal["csv", "jsonl", "parquet", "database", "markdown", "chunks", "files", "wacz", "prov", "package"]
_CHUNK_SIZE, _LEAST_CHUNK_SIZE = 2000, 100  # characters


@dataclass(frozen=True)
class ExportResult:
    """An export that is in place."""

    output: Path | str  # a database's address has no password
    rows: dict[str, int]  # of each table that was written as one, or as documents
    unsealed_run: str | None  # some of whose rows may be missing
    chunks: int | None = None
    warnings: list[str] = field(default_factory=list)


@storage_errors()
def export(
    root: Path,
    form: ExportFormat,
    output: Path | str,
    *,
    table: str | None = None,
    columns: Sequence[str] | None = None,
    history: bool = False,
    without: Collection[str] = (),
    chunk_size: int | None = None,
    prefix: str = "",
) -> ExportResult:
    """`table` and `history` go with the formats of tables and of documents, and `columns` with the former.

    A package can be `without` warc, text or both. A database's `output` may be a URL, and its tables have a `prefix`.
    """
    if form not in get_args(ExportFormat):
        raise UsageError(f'there is no format "{form}"; choose from {", ".join(get_args(ExportFormat))}')
    if set(without) - ({"warc", "text"} if form == "package" else set()):
        raise UsageError("--without takes warc, text or both, and goes only with the format package")
    if chunk_size is not None and (form != "chunks" or chunk_size < _LEAST_CHUNK_SIZE):
        raise UsageError(f"--chunk-size must be at least {_LEAST_CHUNK_SIZE}, and goes only with the format chunks")
    if prefix and (form != "database" or not prefix.isidentifier()):
        raise UsageError("--prefix takes letters, digits and _, such as shop_, and goes only with the format database")
    if form not in (*TABLE_FORMATS, "database"):
        if columns is not None:
            raise UsageError("--columns goes only with the formats csv, jsonl, parquet and database")
        if form not in DOCUMENT_FORMATS and (table or history):
            raise UsageError(f"--table and --history do not go with the format {form}")
    folder, choice = existing_folder(root), ExportChoice(table, columns, history)
    if form == "database":
        shown, rows = export_to_database(folder, str(output), choice, prefix)
        return ExportResult(shown, rows, unsealed_run(folder))
    output = local_path(str(output))
    if form in DOCUMENT_FORMATS:
        size = chunk_size or _CHUNK_SIZE
        done = export_documents(folder, form, output, table=table, history=history, chunk_size=size)
        chunks = done.chunks if form == "chunks" else None
        return ExportResult(output, {"documents": done.documents}, unsealed_run(folder), chunks, done.warnings())
    if form in TABLE_FORMATS:
        return ExportResult(output, export_tables(folder, form, output, choice), unsealed_run(folder))
    export_whole(folder, form, output, set(without))
    return ExportResult(output, {}, unsealed_run(folder))
