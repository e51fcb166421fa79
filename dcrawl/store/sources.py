"""Making the folder ready for a job's sources."""

from dcrawl.errors import UsageError
from dcrawl.job.model import Job
from dcrawl.job.sources.base import Source
from dcrawl.store.field_changes import FieldChanges, field_changes, rows_before
from dcrawl.store.folder import Folder
from dcrawl.store.layout import EMPTY_PART
from dcrawl.store.migrations.parts import has_schema
from dcrawl.store.state.database import Database
from dcrawl.store.state.runs import Runs, SourceRecord
from dcrawl.store.state.sqlite import snapshot
from dcrawl.store.state.versions import Versions
from dcrawl.store.state_file.pointer import moved_to
from dcrawl.store.store import Store
from dcrawl.tables import records_name


def check_folder(job: Job) -> list[FieldChanges]:
    """`check_shapes` and `changed_fields`, without taking the folder."""
    with snapshot(folder := Folder(job.folder)) as db:
        if db:
            check_shapes(db, job)
        return changed_fields(folder, db, job) if db else []


def check_shapes(db: Database, job: Job) -> None:
    """Refuse a job that would make a source's new rows mean something other than its old ones."""
    known = {name.lower(): record for name, record in Runs(db).sources().items()}
    for index, source in job.table_sources:
        record = known.get(source.name.lower())
        if record is None:
            continue
        if record.name != source.name:
            raise UsageError(
                f'{job.line_of("sources", index, "name")}: {job.folder} has a source "{record.name}", and some file '
                f'systems would take "{source.name}" for it; use that name or a different one'
            )
        if (key := _fixed_key_changed(db, record, source)) and _has_versions(db, source.name):
            raise refusal(job, source, key, "but the folder already has its rows")


def refusal(job: Job, source: Source, key: str, why: str) -> UsageError:
    index = next(index for index, each in job.table_sources if each.name == source.name)
    return UsageError(
        f'{job.line_of("sources", index, key)}: "{key}" in source "{source.name}" has changed, {why}; rebuild '
        f"{job.folder} with `dcrawl replay {job.origin} -o NEW`, or give the source a new name"
    )


def _fixed_key_changed(db: Database, record: SourceRecord, source: Source) -> str | None:
    before, now = record.shape, source.shape
    if before["kind"] != now["kind"]:
        return "kind"
    can_gain_key = source.kind in ("site", "api", "database") and not getattr(source, "then", None)
    if before["key"] != now["key"] and (before["key"] or not can_gain_key):
        return "key"
    # Without a key, `rows` says whether a record is known by its content or by its page.
    is_reshaped = before["fields"] and now["fields"] and before["fields"] != now["fields"] and not now["key"]
    return "rows" if is_reshaped and bool(rows_before(db, source)) != bool(getattr(source, "rows", None)) else None


def changed_fields(folder: Folder, db: Database, job: Job) -> list[FieldChanges]:
    """Of the sources that have a table of records with rows, be they only staged."""
    known = Runs(db).sources()
    filled = (source for _, source in job.table_sources if _has_records(folder, db, known.get(source.name)))
    return list(filter(None, (field_changes(db, known[source.name], source) for source in filled)))


def _has_records(folder: Folder, db: Database, record: SourceRecord | None) -> bool:
    if record is None or record.records is None:
        return False
    return _has_versions(db, record.name) or len(folder.part_names(record.records.name)) > 1


def _has_versions(db: Database, source: str) -> bool:
    return source in pointer.versioned if (pointer := moved_to(db.execute)) else Versions(db).any_of(source)


def declare_sources(store: Store, job: Job) -> None:
    """Their rows must have been brought into line with them."""
    before = store.state.runs.sources()
    for _, source in job.table_sources:
        columns = source.columns
        if _has_records(store.folder, store.db, before.get(source.name)):
            columns = field_changes(store.db, before[source.name], source).columns
        store.state.runs.declare_source(source.name, source.shape, columns)
    for record in store.state.runs.sources().values():
        if table := record.records:
            store.parts.create(table, replace=not has_schema(store.folder.root / table.name / EMPTY_PART, table))
        else:
            store.parts.remove_empty(records_name(record.name))
