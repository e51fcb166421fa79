"""Rows wait in the database, and are published as large Parquet parts.

A thread writes a part in `state/staging` and syncs it. One transaction then records it and deletes its rows, and only
after that is it moved into its table. So a part that readers can see never changes, and recovery finishes the move.
"""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

import orjson
import pyarrow as pa

from dcrawl.background import work_in_background
from dcrawl.items import Row
from dcrawl.store import files
from dcrawl.store.folder import Folder
from dcrawl.store.index.keys import Digests, keys_of
from dcrawl.store.index.stored import drop_digests, save_digests
from dcrawl.store.inventory import OwnState
from dcrawl.store.layout import EMPTY_PART, STAGED_SLASH
from dcrawl.store.signatures import chunk_subject
from dcrawl.store.state.database import Database
from dcrawl.store.tables import quarantine
from dcrawl.store.tables.parquet import write_part
from dcrawl.tables import Table

PART_BYTES = 64_000_000  # of staged rows, before compression
LONG_ROW_BYTES = 16_000_000  # A part with such a row is not written while the crawl goes on to the next.
_CHUNK_BYTES = 1_000_000
_PACKER = pa.Codec("lz4")


class _Draft(NamedTuple):
    """A part that another thread is writing."""

    table: str
    path: str
    run_id: str
    chunk_ids: list[int]
    staged_bytes: int
    written: Future[tuple[int, str, Digests]]  # its size and hash, and its keys


class Parts:
    """Stages one writer's rows, and publishes them and any other file that a run records."""

    def __init__(self, folder: Folder, db: Database) -> None:
        self._folder = folder
        self._db = db
        self._staged: Counter[str] = Counter()
        self._held: dict[str, list[bytes]] = defaultdict(list)  # not yet in the database
        self._held_bytes = 0
        self.with_long_rows: set[str] = set()  # tables, until the writer has published them
        self._draft: _Draft | None = None
        self._show_records()

    def recover(self) -> None:
        """Take over all staged rows, finish publishing each part that was recorded, and drop every other file that was
        being written."""
        self._show_records()
        self._db.execute("UPDATE staged SET writer = ?1 WHERE writer != ?1", self._db.writer)
        sizes = self._db.execute("SELECT table_name, sum(size) FROM staged GROUP BY table_name")
        self._staged = Counter({name: size for name, size in sizes if not name.startswith(quarantine.PREFIX)})
        for staged in sorted(self._folder.staging.glob("*")):
            path = staged.name.replace(STAGED_SLASH, "/")
            if self._db.row("SELECT 1 FROM files WHERE path = ? AND sha256 = ?", path, files.sha256_of(staged)):
                files.move_into_place(staged, self._folder.root / path)
            else:
                staged.unlink()

    def create(self, table: Table, *, replace: bool = False) -> None:
        """Start a table with a part of no rows, so that it can be read at once."""
        path = self._folder.root / table.name / EMPTY_PART
        if replace or not path.exists():
            with self._folder.writing(path) as file:
                write_part(file, table, [])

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
                if len(row) >= LONG_ROW_BYTES:
                    self.with_long_rows.add(name)
                self.flush()

    def flush(self) -> None:
        """Put the rows into the open transaction, in one chunk for each table."""
        for name, rows in self._held.items():
            size = sum(map(len, rows)) + len(rows)
            sql = "INSERT INTO staged (writer, table_name, size, lines) VALUES (?, ?, ?, ?)"
            is_lasting = name.startswith(quarantine.PREFIX)
            packed = self._db.pieces.keep(
                _PACKER.compress(b"\n".join([*rows, b""]), asbytes=True), is_lasting=is_lasting
            )
            if self._db.signatures.key:
                chunk_id = self._db.insert(sql, self._db.writer, name, size, packed)
                self._db.signatures.sign(chunk_subject(chunk_id), name, packed)
            else:  # A cluster's database would need a round trip to give the id.
                self._db.execute(sql, self._db.writer, name, size, packed)
            if not is_lasting:
                self._staged[name] += size
        self._held.clear()
        self._held_bytes = 0

    def quarantined(self, source: str, *, reverse: bool = False) -> Iterator[bytes]:
        """The lines that any writer has flushed for a source, in the order of their commits."""
        name = quarantine.PREFIX + source
        for chunk_id in sorted(self._chunk_ids(name), reverse=reverse):
            chunk = _Chunk(*self._db.row("SELECT id, size, lines FROM staged WHERE id = ?", chunk_id))
            if not self._db.signatures.holds(chunk_subject(chunk_id), name, chunk.packed):
                raise self._db.fail(f"the rows that wait in {self._folder.state} were changed during the run")
            yield from chunk.read(self._db).lines().splitlines()[:: -1 if reverse else 1]

    def clear_quarantine(self, source: str) -> None:
        name = quarantine.PREFIX + source
        self._db.signatures.withdraw(map(chunk_subject, self._chunk_ids(name)))
        self._db.execute("DELETE FROM staged WHERE table_name = ?", name)

    def _chunk_ids(self, name: str) -> list[int]:
        return [chunk_id for (chunk_id,) in self._db.execute("SELECT id FROM staged WHERE table_name = ?", name)]

    def waiting(self) -> list[str]:
        return list(self._staged)

    def large(self) -> list[str]:
        return [name for name, size in self._staged.items() if size >= PART_BYTES]

    @property
    def is_writing(self) -> bool:
        return self._draft is not None

    def is_part_due(self) -> bool:
        """Whether to `finish`: the part is written, or rows are coming faster than it can be."""
        return self._draft is not None and (self._draft.written.done() or max(self._staged.values()) >= 2 * PART_BYTES)

    def start(self, table: Table, run_id: str) -> None:
        """Have another thread write a table's staged rows, or the first of them. Call it after a checkpoint."""
        assert self._draft is None
        path = f"{table.name}/{run_id}-{self._db.file_number(run_id, is_warc=False):06}.parquet"
        chunks = _first_chunks(self._db, table.name)
        if not all(self._db.signatures.holds(chunk_subject(each.id), table.name, each.packed) for each in chunks):
            raise self._db.fail(f"the rows that wait in {self._folder.state} were changed during the run")
        chunks = [chunk.read(self._db) for chunk in chunks]
        thread = ThreadPoolExecutor(1, initializer=work_in_background)
        chunk_ids, size = [each.id for each in chunks], sum(each.size for each in chunks)
        written = thread.submit(_write_draft, self._folder.staged(path), table, chunks)
        thread.shutdown(wait=False)
        self._draft = _Draft(table.name, path, run_id, chunk_ids, size, written)

    def finish(self) -> None:
        """Wait for that part, and publish it. Call this straight after a checkpoint, as it commits."""
        assert self._draft is not None
        draft, self._draft = self._draft, None
        size, sha256, digests = draft.written.result()
        sql = "DELETE FROM staged WHERE table_name = ? AND writer = ? AND id <= ?"
        self._db.execute(sql, draft.table, self._db.writer, draft.chunk_ids[-1])
        self._db.signatures.withdraw(map(chunk_subject, draft.chunk_ids))
        save_digests(self._db, draft.path, sha256, digests)
        self._put(draft.path, draft.run_id, size, sha256)
        self._staged -= Counter({draft.table: draft.staged_bytes})

    def abandon(self) -> None:
        """Nothing may be writing once the folder is let go. Recovery drops the file."""
        if self._draft:
            wait([self._draft.written])
            self._draft = None

    @contextmanager
    def putting(self, path: str, run_id: str) -> Iterator[BinaryIO]:
        """A file that is recorded as a run's, by a commit, and then put at `path` in place of any other."""
        with files.creating(self._folder.staged(path)) as file:
            yield file
            size, sha256 = _measured(file)
        drop_digests(self._db, ((key.name, path) for key in keys_of(path.rpartition("/")[0])))
        self._put(path, run_id, size, sha256)

    def _put(self, path: str, run_id: str, size: int, sha256: str) -> None:
        files.sync(self._folder.staging)
        self._db.record_file(path, run_id, size, sha256)
        self._db.commit()
        files.move_into_place(self._folder.staged(path), self._folder.root / path)

    def _show_records(self) -> None:
        """Have the folder go by this database, which alone has the newest records of the run's files."""
        db = self._db.records
        self._folder.inventories.writer = OwnState(db.execute, db.signatures.key, db.version)


class _Chunk(NamedTuple):
    id: int
    size: int
    packed: bytes

    def read(self, db: Database) -> "_Chunk":
        return self._replace(packed=db.pieces.read(self.packed))

    def lines(self) -> bytes:
        return unpack_staged(self.packed, self.size)


def unpack_staged(packed: bytes, size: int) -> bytes:
    return cast(bytes, _PACKER.decompress(packed, size, asbytes=True))


def staged_lines(db: Database, name: str) -> Iterator[bytes]:
    """Those that any writer has committed under a name."""
    for size, packed in db.execute("SELECT size, lines FROM staged WHERE table_name = ? ORDER BY id", name):
        yield from unpack_staged(db.pieces.read(packed), size).splitlines()


def staged_rows(db: Database, name: str) -> Iterator[Row]:
    """A table's committed rows that are not published yet."""
    return map(orjson.loads, staged_lines(db, name))


def _first_chunks(db: Database, name: str) -> list[_Chunk]:
    """They are held in memory while their part is written, and one reply may have staged any number."""
    sql, total, last = "SELECT id, size FROM staged WHERE table_name = ? AND writer = ? ORDER BY id", 0, 0
    for chunk_id, size in db.execute(sql, name, db.writer).fetchall():
        if total < 2 * PART_BYTES:
            total, last = total + size, chunk_id
    sql = "SELECT id, size, lines FROM staged WHERE table_name = ? AND writer = ? AND id <= ? ORDER BY id"
    return list(map(_Chunk._make, db.execute(sql, name, db.writer, last)))


def _write_draft(path: Path, table: Table, chunks: list[_Chunk]) -> tuple[int, str, Digests]:
    """It empties `chunks` as it goes."""
    digests = Digests(keys_of(table.name))
    with files.creating(path) as file:
        write_part(file, table, (chunks.pop(0).lines() for _ in range(len(chunks))), digests.add)
        return *_measured(file), digests


def _measured(file: BinaryIO) -> tuple[int, str]:
    file.seek(0)
    sha256 = hashlib.file_digest(cast(Any, file), "sha256").hexdigest()
    return file.seek(0, os.SEEK_END), sha256
