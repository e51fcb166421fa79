"""Writing a collection in each format."""

from pathlib import Path

from dcrawl.audit.documents.archived import ArchivedDocuments
from dcrawl.audit.exports.databases.targets import target_at
from dcrawl.audit.exports.databases.updating import update_tables
from dcrawl.audit.exports.document_files import DocumentExport
from dcrawl.audit.exports.flat import write_csv, write_jsonl
from dcrawl.audit.exports.package import write_package
from dcrawl.audit.exports.parquet import write_parquet
from dcrawl.audit.exports.placing import placing, refuse_inside
from dcrawl.audit.exports.prov import write_prov
from dcrawl.audit.exports.selection import ExportChoice, TableRows, select
from dcrawl.audit.exports.wacz import write_wacz
from dcrawl.audit.redaction import refuse_half_redacted
from dcrawl.enums import Change
from dcrawl.errors import RECOVER, StoreError, UsageError
from dcrawl.store.folder import Folder
from dcrawl.store.layout import WARC_FOLDER
from dcrawl.store.state.runs import Runs
from dcrawl.store.state.sqlite import snapshot
from dcrawl.store.tables.current import current_batches
from dcrawl.store.tables.names import SqlNames
from dcrawl.tables import DOCUMENTS, FIXED_TABLES, URLS, Table

TABLE_FORMATS = ("csv", "jsonl", "parquet")
DOCUMENT_FORMATS = ("markdown", "chunks", "files")
_FILE_ENDINGS = (".csv", ".jsonl", ".ndjson", ".json", ".txt", ".parquet", ".pq")


def export_tables(folder: Folder, form: str, target: Path, choice: ExportChoice) -> dict[str, int]:
    """In one of TABLE_FORMATS. Returns the number of rows of each table."""
    is_one_file = bool(choice.table or choice.columns) or target.suffix.lower() in _FILE_ENDINGS
    selections = select(folder, described(folder)[1], choice, only_one=is_one_file)
    with placing(target, folder, is_one_file=is_one_file) as staged:
        for each in selections:
            path = staged if is_one_file else staged / f"{each.table.name.replace('/', '-')}.{form}"
            write_table(path, form, each)
    return _counts(selections)


def write_table(path: Path, form: str, selection: TableRows) -> None:
    if form == "parquet":
        write_parquet(path, selection)
        return
    with path.open("wb") as file:
        write = write_csv if form == "csv" else write_jsonl
        write(file, selection.table, list(selection.table.types), selection.rows())


def export_to_database(folder: Folder, address: str, choice: ExportChoice, prefix: str) -> tuple[str, dict[str, int]]:
    """Returns the address without its password, and the number of rows of each table."""
    target, (collection, tables) = target_at(address), described(folder)
    if target.file:
        refuse_inside(target.file, folder)
    selections, names = select(folder, tables, choice, only_one=False), SqlNames(table.name for table in tables)
    named = {prefix + names[each.table.name]: each for each in selections}
    update_tables(target, collection, named)
    return target.shown, _counts(selections)


def export_whole(folder: Folder, form: str, target: Path, without: set[str]) -> None:
    """As a package, as PROV or as a WACZ."""
    collection, tables = described(folder)
    with placing(target, folder, is_one_file=form != "package") as staged:
        if form == "package":
            write_package(staged, folder, [each for each in tables if each is not URLS], without, collection)
        else:
            with staged.open("wb") as file:
                write_prov(file, folder) if form == "prov" else write_wacz(file, folder, collection)


def export_documents(
    folder: Folder, form: str, target: Path, *, table: str | None, history: bool, chunk_size: int
) -> DocumentExport:
    """In one of DOCUMENT_FORMATS. A deletion has no content, so it is never written."""
    if table not in (None, DOCUMENTS.name):
        raise UsageError(f"the format {form} is made of documents; for another table, use csv, jsonl or parquet")
    refuse_half_redacted(folder)
    if form == "files":  # The others can do with the stored text.
        folder.require_files(WARC_FOLDER)
    batches = current_batches(folder, DOCUMENTS.name, history=history, duplicates=history)
    rows = (row for batch in batches for row in batch.to_pylist() if row["change"] != Change.DELETED)
    writer = DocumentExport(ArchivedDocuments(folder), rows)
    with placing(target, folder, is_one_file=form == "chunks") as staged:
        if form == "chunks":
            writer.write_chunks(staged, chunk_size)
        else:
            writer.write_markdown(staged) if form == "markdown" else writer.write_files(staged)
    return writer


def described(folder: Folder) -> tuple[str, list[Table]]:
    """Its job's name, and its tables."""
    refuse_half_redacted(folder)
    with snapshot(folder) as db:
        if db is None or (latest := Runs(db).latest()) is None:
            raise StoreError(f"{folder.root} has no state, which describes its tables; {RECOVER}")
        records = [source.records for source in Runs(db).sources().values() if source.records]
    return latest.job["name"], [*FIXED_TABLES, *records]


def _counts(selections: list[TableRows]) -> dict[str, int]:
    return {each.table.name: each.count for each in selections}
