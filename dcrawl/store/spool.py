"""Files that grow where nothing can be appended to, or where a writer may be lost with its machine.

Their pieces are committed with the rows that point to them, and become a file once it is whole.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress

from dcrawl.spooling.body import PIECE_BYTES
from dcrawl.store.folder import Folder
from dcrawl.store.state.database import Database
from dcrawl.store.tables.parts import Parts
from dcrawl.store.warc.writing import Warc

ROTATE_BYTES = 100_000_000


class Spool:
    """Keeps the pieces of growing files in the state, and writes each file when it is whole."""

    def __init__(self, folder: Folder, db: Database, parts: Parts) -> None:
        self._folder = folder
        self._db = db
        self._parts = parts

    def add(self, path: str, piece: bytes) -> None:
        self._db.execute("INSERT INTO spool (path, piece) VALUES (?, ?)", path, piece)

    def write_warc(self, path: str) -> None:
        """This commits."""
        with self._parts.putting(path, path.removeprefix("warc/").rpartition("-")[0]) as file:
            file.writelines(self._taken(path))

    def write_all(self) -> None:
        """For when nobody else is writing. A log's lines follow those that it has."""
        for (name,) in self._db.execute("SELECT DISTINCT path FROM spool").fetchall():
            if name.startswith("warc/"):
                self.write_warc(name)
            else:
                self.write_log(name)

    def write_log(self, name: str) -> None:
        """A crash before the next commit repeats this, so a line, which has its time, is added only once."""
        path, lines = self._folder.root / name, []
        with suppress(FileNotFoundError):
            lines = path.read_bytes().splitlines(keepends=True)
        lines += (line for piece in self._taken(name) for line in piece.splitlines(keepends=True))
        with self._folder.writing(path) as file:
            file.writelines(dict.fromkeys(lines))

    def _taken(self, path: str) -> Iterator[bytes]:
        sql, last = "SELECT id, piece FROM spool WHERE path = ? AND id > ? ORDER BY id LIMIT 16", 0
        while rows := self._db.execute(sql, path, last).fetchall():
            yield from (self._db.pieces.read(piece) for _, piece in rows)
            last = rows[-1][0]
        self._db.execute("DELETE FROM spool WHERE path = ? AND id <= ?", path, last)


class SpooledWarc(Warc):
    """A WARC file that grows in the spool."""

    def __init__(self, spool: Spool, db: Database, run_id: str, checkpoint: Callable[[], None]) -> None:
        super().__init__(db, run_id)
        self._checkpoint = checkpoint
        self._spool = spool
        self._held: list[bytes] = []

    def sync(self) -> None:
        if self._held:
            self._spool.add(self._path, self._db.pieces.keep(b"".join(self._held)))
            self._held.clear()

    def finish(self) -> None:
        """This commits."""
        self._checkpoint()
        if self._path:
            self._spool.write_warc(self._path)
            self.abandon()

    def make_readable(self) -> None:
        self.finish()

    def _is_full(self) -> bool:
        return self._size >= ROTATE_BYTES

    def _write(self, data: bytes) -> None:
        self._held.append(data)
        self._size += len(data)
        if len(data) >= PIECE_BYTES:  # A large record goes into the open transaction as it comes.
            self.sync()
