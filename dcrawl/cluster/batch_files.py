"""The WARC bytes and rows of a commit, in a file of the shared folder. The database has only references to them.

Object storage cannot append, and a WARC file and a part for each commit would be millions of files. So a commit has one
small file, which goes once large ones have been made of it.
"""

import hashlib
import os
import tempfile
import uuid
import weakref
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO

from dcrawl.errors import RECOVER
from dcrawl.store import files
from dcrawl.store.layout import Layout
from dcrawl.store.state.database import Database
from dcrawl.store.state.pieces import Pieces
from dcrawl.store.state.sqlite import Sqlite

_MARK = b"\0in a batch file "
_HOLDERS = (("staged", "lines"), ("spool", "piece"))
_REFERENCES = " UNION ALL ".join(
    f"SELECT {column} FROM {table} WHERE substr({column}, 1, length(?1::bytea)) = ?1" for table, column in _HOLDERS
)


@dataclass
class _Unwritten:
    name: str
    size: int = 0
    references: list[bytes] = field(default_factory=list)


class BatchFiles(Pieces):
    """One writer's. It keeps a copy on its own machine, so that it need not download what it has uploaded."""

    def __init__(self, folder: Layout, db: Database) -> None:
        self._folder, self._db = folder, db
        self._unwritten: dict[bool, _Unwritten] = {}  # by whether they are lasting
        self._copies: dict[bytes, tuple[int, int]] = {}  # by reference: the length, and the place in `_local`
        self.file_count = self.size = 0  # since the last sweep

    @cached_property
    def _local(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def keep(self, piece: bytes, *, is_lasting: bool = False) -> bytes:
        if is_lasting not in self._unwritten:
            self._unwritten[is_lasting] = _Unwritten(f"{self._db.writer}-{uuid.uuid4().hex}")
        batch = self._unwritten[is_lasting]
        reference = _MARK + f"{batch.name} {batch.size} {len(piece)} {hashlib.sha256(piece).hexdigest()}".encode()
        self._local.write(piece)
        self._local.flush()
        self._copies[reference] = len(piece), self.size
        batch.references.append(reference)
        batch.size, self.size = batch.size + len(piece), self.size + len(piece)
        return reference

    def read(self, kept: bytes) -> bytes:
        """A state that was moved into the database, or that an earlier version wrote, has the bytes themselves."""
        if not kept.startswith(_MARK):
            return kept
        if kept in self._copies:
            return os.pread(self._local.fileno(), *self._copies[kept])
        if (piece := _piece_at(self._folder, kept)) is None:
            path = self._folder.batches / kept.removeprefix(_MARK).decode().split()[0]
            raise self._db.fail(f"{path} is missing or damaged, and has committed work; {RECOVER}")
        return piece

    def flush(self) -> None:
        for batch in self._unwritten.values():
            files.make_folder(self._folder.batches)
            with files.creating(self._folder.batches / batch.name) as file:
                file.writelines(map(self.read, batch.references))
            files.sync(self._folder.batches)
            self.file_count += 1
        self._unwritten.clear()

    def sweep(self, *, is_alone: bool) -> None:
        self.remove_unused(None if is_alone else self._db.writer)
        if self.size and not self._unwritten:
            self._local.seek(0)
            self._local.truncate()
            self._copies.clear()
            self.file_count = self.size = 0

    def remove_unused(self, writer: int | None) -> None:
        """Those of a writer, or of all, that no commit names. None of them may have a commit under way."""
        start = "" if writer is None else f"{writer}-"
        if names := {name for name in files.entries_in(self._folder.batches) if name.startswith(start)}:
            references = self._db.execute(_REFERENCES, _MARK + start.encode())
            names -= {reference.removeprefix(_MARK).split()[0].decode() for (reference,) in references}
            files.remove_files([self._folder.batches / name for name in sorted(names)])


def _piece_at(folder: Layout, reference: bytes) -> bytes | None:
    name, offset, length, sha256 = reference.removeprefix(_MARK).decode().split()
    try:
        piece = files.read_range(folder.batches / name, int(offset), int(length))
    except FileNotFoundError:
        return None
    return piece if hashlib.sha256(piece).hexdigest() == sha256 else None


def has_lost_batches(folder: Layout, db: Database) -> bool:
    """It looks twice, since a worker that outlived its driver may just have made large files of them."""
    lost = {reference for (reference,) in db.execute(_REFERENCES, _MARK) if _piece_at(folder, reference) is None}
    return any(reference in lost for (reference,) in db.execute(_REFERENCES, _MARK))


def resolve_references(folder: Layout, own: Sqlite) -> None:
    """Give a state that has just come back from PostgreSQL the bytes themselves. The files may go after its commit."""
    batch_files = BatchFiles(folder, own)
    for table, column in _HOLDERS:
        sql = f"SELECT id, {column} FROM {table} WHERE substr({column}, 1, length(?1)) = ?1"
        for id_, reference in own.execute(sql, _MARK).fetchall():
            own.execute(f"UPDATE {table} SET {column} = ? WHERE id = ?", batch_files.read(reference), id_)
