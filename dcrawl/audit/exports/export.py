"""Choosing what to export, and putting it in place whole."""

import os
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dcrawl.audit.documents.archived import ArchivedDocuments
from dcrawl.audit.exports.document_files import DocumentExport
from dcrawl.audit.exports.flat import write_csv, write_jsonl
from dcrawl.audit.exports.package import write_package
from dcrawl.audit.exports.prov import write_prov
from dcrawl.audit.exports.wacz import write_wacz
from dcrawl.audit.redaction import refuse_half_redacted
from dcrawl.enums import Change
from dcrawl.errors import StoreError, UsageError
from dcrawl.items import Row
from dcrawl.store.folder import Folder, count_rows
from dcrawl.store.state.runs import Runs
from dcrawl.store.state.sqlite import snapshot
from dcrawl.store.tables.current import current_batches, is_versioned
from dcrawl.tables import DOCUMENTS, FIXED_TABLES, URLS, Table, records_name

DOCUMENT_FORMATS = ("markdown", "chunks", "files")
_FLAT = {"csv": write_csv, "jsonl": write_jsonl}
_FILE_ENDINGS = (".csv", ".jsonl", ".ndjson", ".json", ".txt")


def export(
    folder: Folder, form: str, target: Path, *, table: str | None, history: bool, without: set[str]
) -> dict[str, int]:
    """Returns the number of rows of each table that was written as CSV or JSON Lines."""
    if form not in _FLAT and (table or history):
        raise UsageError("--table and --history go only with the formats csv and jsonl, markdown, chunks and files")
    refuse_half_redacted(folder)
    with snapshot(folder) as db:
        if db is None or (latest := Runs(db).latest()) is None:
            raise StoreError(f"{folder.root} has no state, which describes its tables")
        tables = [*FIXED_TABLES, *(source.records for source in Runs(db).sources().values() if source.records)]
    is_one_file = form != "package" and (form not in _FLAT or bool(table) or target.suffix.lower() in _FILE_ENDINGS)
    chosen = (
        [_chosen(folder, tables, table)]
        if form in _FLAT and is_one_file
        else [each for each in tables if each is not URLS]
    )
    written: Counter[str] = Counter()
    with _placing(target, folder, is_one_file=is_one_file) as staged:
        if form == "package":
            write_package(staged, folder, chosen, without, latest.job["name"])
        elif form in _FLAT:
            for each in chosen:
                rows = _rows(folder, each.name, written, history=history)
                with (staged if is_one_file else staged / f"{each.name.replace('/', '-')}.{form}").open("wb") as file:
                    _FLAT[form](file, each, list(each.types), rows)
        else:
            with staged.open("wb") as file:
                write_prov(file, folder) if form == "prov" else write_wacz(file, folder, latest.job["name"])
    return dict(written)


def export_documents(
    folder: Folder, form: str, target: Path, *, table: str | None, history: bool, chunk_size: int
) -> DocumentExport:
    """In one of DOCUMENT_FORMATS. A deletion has no content, so it is never written."""
    if table not in (None, DOCUMENTS.name):
        raise UsageError(f"the format {form} is made of documents; for another table, use csv or jsonl")
    refuse_half_redacted(folder)
    batches = current_batches(folder, DOCUMENTS.name, history=history, duplicates=history)
    rows = (row for batch in batches for row in batch.to_pylist() if row["change"] != Change.DELETED)
    writer = DocumentExport(ArchivedDocuments(folder), rows)
    with _placing(target, folder, is_one_file=form == "chunks") as staged:
        if form == "chunks":
            writer.write_chunks(staged, chunk_size)
        else:
            writer.write_markdown(staged) if form == "markdown" else writer.write_files(staged)
    return writer


def _rows(folder: Folder, table: str, counts: Counter[str], *, history: bool) -> Iterator[Row]:
    counts[table] = 0
    for batch in current_batches(folder, table, history=history, duplicates=history):
        counts[table] += len(batch)
        yield from batch.to_pylist()


def _chosen(folder: Folder, tables: list[Table], name: str | None) -> Table:
    """Unless one is named: the only table of records that has rows, else the documents."""
    names = ", ".join(table.name for table in tables)
    if name:
        if found := next((table for table in tables if table.name in (name, records_name(name))), None):
            return found
        raise UsageError(f'there is no table "{name}"; choose from {names}')
    filled = [
        table
        for table in tables
        if is_versioned(table.name) and table is not DOCUMENTS and count_rows(folder.parts(table.name))
    ]
    if len(filled) > 1:
        raise UsageError(f"a file holds one table: name it with --table ({names}), or give a folder for all")
    return filled[0] if filled else DOCUMENTS


@contextmanager
def _placing(target: Path, folder: Folder, *, is_one_file: bool) -> Iterator[Path]:
    target = target.resolve()
    root = folder.root.resolve()
    derived = (path.name for path in (folder.ledger_csv, folder.ledger_signature, folder.datapackage, folder.report))
    own = (*folder.table_names(), "records", "warc", "runs", "state", *derived)
    if not folder.is_remote and any(target.is_relative_to(root / name) for name in own):
        raise UsageError(f"{target} is part of the collection; export to another place")
    if (target.is_dir() and (is_one_file or any(target.iterdir()))) or (
        target.exists() and not target.is_dir() and not (is_one_file and target.is_file())
    ):
        raise UsageError(f"{target} already exists; name a new {'file' if is_one_file else 'folder'}")
    staged = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        (staged.parent if is_one_file else staged).mkdir(parents=True, exist_ok=True)
        yield staged
        staged.replace(target)
    except OSError as error:
        raise StoreError(f"cannot write {target}: {error.strerror or error}") from None
    finally:
        if staged.is_dir():
            shutil.rmtree(staged)
        elif staged.exists():
            staged.unlink()
