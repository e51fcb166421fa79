"""Rows wait in the database, and are published as large Parquet parts.

A part is written in `state/staging` and synced. One transaction then records it and deletes its rows, and only after
that is it moved into its table. So a part that readers can see never changes, and recovery just finishes the move.
"""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, BinaryIO, cast

import orjson
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq

from dcrawl.items import Row
from dcrawl.store import files
from dcrawl.store.database import Database, upsert
from dcrawl.store.folder import EMPTY_PART, Folder
from dcrawl.tables import Table
from dcrawl.vocabulary import FieldType

PART_BYTES = 64_000_000  # of staged rows, before compression
_SLASH = "+"  # stands for "/" in a staged part's name; no table's name has one
_GROUP_BYTES = 4_000_000
_CHUNK_BYTES = 1_000_000
_PACKER = pa.Codec("lz4")
_NEVER_ALIKE = frozenset("text data content_hash tables structured claim_id claim evidence".split())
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
        self._staged: Counter[str] = Counter()
        self._held: dict[str, list[bytes]] = defaultdict(list)  # not yet in the database
        self._held_bytes = 0

    def recover(self) -> None:
        """Take over all staged rows, finish publishing each part that was recorded, and drop every other file that was
        being written."""
        self._db.execute("UPDATE staged SET writer = ?1 WHERE writer != ?1", self._db.writer)
        sizes = self._db.execute("SELECT table_name, sum(size) FROM staged GROUP BY table_name")
        self._staged = Counter(dict(sizes.fetchall()))
        for staged in sorted(self._folder.staging.glob("*")):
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
            if path.parent.exists():
                path.parent.rmdir()

    def stage(self, rows: list[tuple[str, bytes]]) -> None:
        """Add encoded rows, each with its table's name."""
        for name, row in rows:
            self._held[name].append(row)
            self._held_bytes += len(row)
        if self._held_bytes >= _CHUNK_BYTES:
            self.flush()

    def flush(self) -> None:
        """Put the rows into the open transaction, in one chunk for each table."""
        for name, rows in self._held.items():
            lines = b"\n".join([*rows, b""])
            sql = "INSERT INTO staged (writer, table_name, size, lines) VALUES (?, ?, ?, ?)"
            self._db.execute(sql, self._db.writer, name, len(lines), _PACKER.compress(lines, asbytes=True))
            self._staged[name] += len(lines)
        self._held.clear()
        self._held_bytes = 0

    def waiting(self, least_bytes: int) -> list[str]:
        return [name for name, size in self._staged.items() if size >= least_bytes]

    def publish(self, table: Table, run_id: str) -> None:
        """Publish all of a table's staged rows. Call this straight after a checkpoint, as it commits."""
        path = f"{table.name}/{run_id}-{self._db.file_number(run_id, is_warc=False):06}.parquet"
        with self.putting(path, run_id) as file:
            _write(file, table, self._groups(table.name))
            self._db.execute("DELETE FROM staged WHERE table_name = ? AND writer = ?", table.name, self._db.writer)
        del self._staged[table.name]

    @contextmanager
    def putting(self, path: str, run_id: str) -> Iterator[BinaryIO]:
        """A file that is recorded as a run's, by a commit, and then put at `path` in place of any other."""
        staged = self._folder.staging / path.replace("/", _SLASH)
        with files.creating(staged) as file:
            yield file
            file.seek(0)
            sha256 = hashlib.file_digest(cast(Any, file), "sha256").hexdigest()
            size = file.seek(0, os.SEEK_END)
        files.sync(staged.parent)
        self._db.execute(upsert("files", "path", "run size sha256"), path, run_id, size, sha256)
        self._db.commit()
        files.move_into_place(staged, self._folder.root / path)

    def _groups(self, name: str) -> Iterator[bytearray]:
        group = bytearray()
        for lines in _chunks(self._db, name):
            group += lines
            if len(group) >= _GROUP_BYTES:
                yield group
                group = bytearray()
        if group:
            yield group


def staged_rows(db: Database, name: str) -> Iterator[Row]:
    """A table's committed rows that are not published yet."""
    for lines in _chunks(db, name):
        yield from map(orjson.loads, lines.splitlines())


def _chunks(db: Database, name: str) -> Iterator[bytes]:
    sql = "SELECT size, lines FROM staged WHERE table_name = ? AND writer = ? ORDER BY id"
    for size, lines in db.execute(sql, name, db.writer):
        yield _PACKER.decompress(lines, size, asbytes=True)


def _write(file: BinaryIO, table: Table, groups: Iterable[bytearray]) -> None:
    schema = pa.schema([(column.name, _ARROW_TYPES[column.type]) for column in table.columns])
    as_staged = pa.schema([(each.name, pa.string() if each.type == pa.date32() else each.type) for each in schema])
    repetitive = [name for name in table.types if name not in _NEVER_ALIKE]
    with pq.ParquetWriter(
        file, schema, compression="zstd", use_dictionary=repetitive, write_statistics=repetitive
    ) as writer:
        for rows in _one_ahead(partial(_parsed, schema=as_staged), groups):
            writer.write_table(rows if as_staged == schema else rows.cast(schema))


def _one_ahead(function: Callable[[bytearray], Any], groups: Iterable[bytearray]) -> Iterator[Any]:
    """Each result, while another thread works on the next."""
    with ThreadPoolExecutor(1) as thread:
        last = None
        for group in groups:
            last, done = thread.submit(function, group), last
            if done:
                yield done.result()
        if last:
            yield last.result()


def _parsed(lines: bytearray, schema: Any) -> Any:
    """Arrow reads JSON Lines without making a Python object, but refuses a line of more than a megabyte or so."""
    reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines))
    with suppress(pa.ArrowInvalid):
        return pyarrow.json.read_json(pa.BufferReader(lines), reading, pyarrow.json.ParseOptions(schema))
    rows = [orjson.loads(line) for line in lines.splitlines()]
    staged = (pa.string() if pa.types.is_temporal(each.type) else each.type for each in schema)
    columns = [pa.array([row.get(name) for row in rows], kind) for name, kind in zip(schema.names, staged, strict=True)]
    return pa.Table.from_arrays(columns, schema.names).cast(schema)
