"""Making the folder ready for a job's sources."""

from dcrawl.errors import UsageError
from dcrawl.job.model import Job
from dcrawl.job.sources.base import Source
from dcrawl.store.folder import Folder
from dcrawl.store.state.database import Database
from dcrawl.store.state.runs import Runs, SourceRecord
from dcrawl.store.state.sqlite import snapshot
from dcrawl.store.state.versions import Versions
from dcrawl.store.store import Store
from dcrawl.tables import records_name


def check_folder(job: Job) -> None:
    """`check_shapes`, without taking the folder."""
    with snapshot(Folder(job.folder)) as db:
        if db:
            check_shapes(db, job)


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
        changed = [key for key, value in source.shape.items() if record.shape.get(key) != value]
        if changed == ["fields"] and _has_same_columns(record, source):
            continue
        if changed and Versions(db).any_of(source.name):
            raise UsageError(
                f'{job.line_of("sources", index, changed[0])}: "{changed[0]}" in source "{source.name}" has changed, '
                f"but {job.folder} already has its rows; rebuild them with `dcrawl replay {job.origin} -o NEW`, "
                "or give the source a new name"
            )


def _has_same_columns(record: SourceRecord, source: Source) -> bool:
    tables = {table.name: table.types for table in source.tables}
    return record.records is not None and record.records.types == tables.get(record.records.name)


def declare_sources(store: Store, job: Job) -> None:
    before = store.state.runs.sources()
    for _, source in job.table_sources:
        store.state.runs.declare_source(source.name, source.shape, source.columns)
    for name, record in store.state.runs.sources().items():
        _make_table(store, record, reshaped=name not in before or before[name].shape != record.shape)


def _make_table(store: Store, record: SourceRecord, *, reshaped: bool) -> None:
    if record.records:
        store.parts.create(record.records, replace=reshaped)
    else:
        store.parts.remove_empty(records_name(record.name))
