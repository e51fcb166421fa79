"""Rows wait in the database, and are published as large Parquet parts.

A part is written in `state/staging` and synced. One transaction then records it and deletes its rows, and only after
that is it moved into its table. So a part that readers can see never changes, and recovery just finishes the move.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import orjson
import pyarrow as pa
import pyarrow.parquet as pq

from dcrawl.items import Row
from dcrawl.store import files
from dcrawl.store.database import Database
from dcrawl.store.folder import EMPTY_PART, Folder
from dcrawl.tables import Table
from dcrawl.vocabulary import FieldType

PART_BYTES = 64_000_000  # of staged rows, before compression
_SLASH = "%"  # stands for "/" in a staged part's name; no table's name has one
_GROUP_BYTES = 8_000_000
_ARROW_TYPES = {
    FieldType.STRING: pa.string(),
    FieldType.INT: pa.int64(),
    FieldType.FLOAT: pa.float64(),
    FieldType.BOOL: pa.bool_(),
    FieldType.DATE: pa.date32(),
    FieldType.TIMESTAMP: pa.timestamp("us", "UTC"),
    FieldType.LIST: pa.list_(pa.string()),
    FieldType.JSON: pa.string(),
}


class Parts:
    def __init__(self, folder: Folder, db: Database) -> None:
        self._folder = folder
        self._db = db
        sizes = db.execute("SELECT table_name, sum(length(row)) FROM staged GROUP BY table_name")
        self._staged: Counter[str] = Counter(dict(sizes.fetchall()))

    def recover(self) -> None:
        """Finish publishing each part that was recorded, and drop every other file that was being written."""
        for staged in sorted(self._folder.staging.iterdir()):
            path = staged.name.replace(_SLASH, "/")
            if self._db.row("SELECT 1 FROM files WHERE path = ? AND sha256 = ?", path, files.sha256_of(staged)):
                files.move_into_place(staged, self._folder.root / path)
            else:
                staged.unlink()

    def create(self, table: Table, *, replace: bool = False) -> None:
        """Start a table with a part of no rows, so that it can be read at once."""
        path = self._folder.root / table.name / EMPTY_PART
        if replace or not path.exists():
            with self._folder.writing(path) as file:
                _write(file, table, [])

    def remove_empty(self, name: str) -> None:
        path = self._folder.root / name / EMPTY_PART
        if path.exists():
            path.unlink()
            path.parent.rmdir()

    def stage(self, rows: list[tuple[str, bytes]]) -> None:
        """Add encoded rows, each with its table's name."""
        self._db.execute_many("INSERT INTO staged (table_name, row) VALUES (?, ?)", rows)
        for name, row in rows:
            self._staged[name] += len(row)

    def waiting(self, least_bytes: int) -> list[str]:
        return [name for name, size in self._staged.items() if size >= least_bytes]

    def publish(self, table: Table, run_id: str) -> None:
        """Publish all of a table's staged rows. Call this straight after a checkpoint, as it commits."""
        earlier = self._db.value("SELECT count(*) FROM files WHERE run = ?", run_id)
        path = f"{table.name}/{run_id}-{earlier:06}.parquet"
        with self.putting(path, run_id) as file:
            _write(file, table, self._groups(table.name))
            self._db.execute("DELETE FROM staged WHERE table_name = ?", table.name)
        del self._staged[table.name]

    @contextmanager
    def putting(self, path: str, run_id: str) -> Iterator[BinaryIO]:
        """A file that is recorded as a run's, by a commit, and then put at `path` in place of any other."""
        staged = self._folder.staging / path.replace("/", _SLASH)
        with staged.open("w+b") as file:
            yield file
        files.sync(staged)
        files.sync(staged.parent)
        facts = (path, run_id, staged.stat().st_size, files.sha256_of(staged))
        self._db.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)", *facts)
        self._db.commit()
        files.move_into_place(staged, self._folder.root / path)

    def _groups(self, name: str) -> Iterator[list[Row]]:
        group, size = [], 0
        for (row,) in self._db.execute("SELECT row FROM staged WHERE table_name = ? ORDER BY id", name):
            group.append(orjson.loads(row))
            size += len(row)
            if size >= _GROUP_BYTES:
                yield group
                group, size = [], 0
        if group:
            yield group


def staged_rows(db: Database, name: str) -> Iterator[Row]:
    """A table's committed rows that are not published yet."""
    for (row,) in db.execute("SELECT row FROM staged WHERE table_name = ? ORDER BY id", name):
        yield orjson.loads(row)


def _write(file: BinaryIO, table: Table, groups: Iterable[list[Row]]) -> None:
    schema = pa.schema([(column.name, _ARROW_TYPES[column.type]) for column in table.columns])
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for rows in groups:
            columns = [_array([row.get(field.name) for row in rows], field.type) for field in schema]
            writer.write_table(pa.Table.from_arrays(columns, schema=schema))


def _array(values: list[Any], arrow_type: Any) -> Any:
    """Dates and times are staged as ISO text."""
    return (
        pa.array(values, pa.string()).cast(arrow_type)
        if pa.types.is_temporal(arrow_type)
        else pa.array(values, arrow_type)
    )
