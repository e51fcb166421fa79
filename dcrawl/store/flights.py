"""Which requests were in flight when a process died.

Leases reach the database only at a checkpoint, which a request that kills the process never lets happen. So each is
also noted in a small file, unsynced: the kernel keeps it through the death of the process.
"""

import hashlib
import os
from array import array

from dcrawl.store.database import Database
from dcrawl.store.folder import Folder

_SLOT = 8
_CLOCK_GRAIN = 0.1  # seconds by which a file's time may lag


def mark_of(source: str, key: str) -> int:
    return int.from_bytes(hashlib.blake2b(f"{source} {key}".encode(), digest_size=_SLOT).digest(), signed=True)


class Flights:
    def __init__(self, folder: Folder, db: Database) -> None:
        self._path = folder.flights
        self._db = db
        self._free: list[int] = []
        self._slots = 0
        # A process that ends in good order removes the file.
        self.last_contact = self._path.stat().st_mtime + _CLOCK_GRAIN if self._path.exists() else None
        self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
        noted = self._path.read_bytes()
        marks = set(array("q", noted[: len(noted) // _SLOT * _SLOT])) - {0}
        os.ftruncate(self._descriptor, 0)  # before counting, so that a crash now cannot count them twice
        sql = "INSERT INTO crashes VALUES (?, 1) ON CONFLICT DO UPDATE SET seen = seen + 1"
        db.execute_many(sql, [(mark,) for mark in marks])
        self._crashes: dict[int, int] = dict(db.execute("SELECT mark, seen FROM crashes").fetchall())

    def crashes(self, mark: int) -> int:
        return self._crashes.get(mark, 0)

    def acquit(self, mark: int) -> None:
        if self._crashes.pop(mark, None):
            self._db.execute("DELETE FROM crashes WHERE mark = ?", mark)

    def depart(self, mark: int) -> int:
        """Note a request as in flight, and return the slot to give to `land`."""
        if not self._free:
            self._free.append(self._slots)
            self._slots += 1
        slot = self._free.pop()
        os.pwrite(self._descriptor, array("q", [mark]), slot * _SLOT)
        return slot

    def land(self, slot: int) -> None:
        os.pwrite(self._descriptor, bytes(_SLOT), slot * _SLOT)
        self._free.append(slot)

    def touch(self) -> None:
        """Note that a request is being sent, so that the next process knows how long hosts have had to rest."""
        os.utime(self._descriptor)

    def close(self, *, clocks_saved: bool) -> None:
        os.ftruncate(self._descriptor, 0)
        os.close(self._descriptor)
        if clocks_saved:
            self._path.unlink()
