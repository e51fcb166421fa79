"""Which requests were in flight when a process died.

On one machine, leases reach the database only at a checkpoint, which a request that kills the process never lets
happen. So each is also noted in a small file, unsynced: the kernel keeps it through the death of the process.
"""

import os
import time
from array import array

from dcrawl.store.folder import Folder
from dcrawl.store.state.database import Database

_SLOT = 8
_CLOCK_GRAIN = 0.1  # seconds by which a file's time may lag


class InFlightJournal:
    """Notes the requests in flight, and counts how often each was among them when its process died."""

    last_contact: float | None = None  # the latest that a dead process may have sent a request

    def __init__(self, db: Database) -> None:
        self._db = db
        self.reload()

    def use(self, db: Database) -> None:
        """The state has moved."""
        self._db = db
        self.reload()

    def reload(self) -> None:
        self._crashes: dict[int, int] = dict(self._db.execute("SELECT mark, seen FROM crashes").fetchall())

    def suspect(self, requests: set[int]) -> None:
        sql = "INSERT INTO crashes VALUES (?, 1) ON CONFLICT (mark) DO UPDATE SET seen = crashes.seen + 1"
        self._db.execute_many(sql, [(request,) for request in requests])
        self.reload()

    def crashes(self, request: int) -> int:
        return self._crashes.get(request, 0)

    def forget(self, request: int) -> None:
        if self._crashes.pop(request, None):
            self._db.execute("DELETE FROM crashes WHERE mark = ?", request)

    def begin(self, request: int) -> int:
        """Note a request as in flight, and return the slot to give to `end`."""
        return 0

    def end(self, slot: int) -> None:
        pass

    def touch(self) -> None:
        """Note that a request is being sent, so that the next process knows how long hosts have had to rest."""


class FileJournal(InFlightJournal):
    """The journal of the process that holds the folder."""

    def __init__(self, folder: Folder, db: Database) -> None:
        super().__init__(db)
        self._path = folder.journal
        self._free: list[int] = []
        self._slots = 0
        # A process that ends in good order removes the file.
        self.last_contact = min(self._path.stat().st_mtime + _CLOCK_GRAIN, time.time()) if self._path.exists() else None
        self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
        noted = self._path.read_bytes()
        os.ftruncate(self._descriptor, 0)  # before counting, so that a crash now cannot count them twice
        self.suspect(set(array("q", noted[: len(noted) // _SLOT * _SLOT])) - {0})

    def begin(self, request: int) -> int:
        if not self._free:
            self._free.append(self._slots)
            self._slots += 1
        slot = self._free.pop()
        os.pwrite(self._descriptor, array("q", [request]), slot * _SLOT)
        return slot

    def end(self, slot: int) -> None:
        os.pwrite(self._descriptor, bytes(_SLOT), slot * _SLOT)
        self._free.append(slot)

    def touch(self) -> None:
        os.utime(self._descriptor)

    def close(self, *, clocks_saved: bool) -> None:
        os.ftruncate(self._descriptor, 0)
        os.close(self._descriptor)
        if clocks_saved:
            self._path.unlink()
