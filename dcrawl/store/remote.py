"""The state of a folder at an fsspec URL. A run works on a copy on its own machine, and uploads that as it goes.

A killed run's copy stays, so resuming on the same machine loses nothing. Another machine goes on from the last upload,
which is always as new as every WARC file and part that readers can see.
"""

import json
import os
import socket
import threading
import time
import uuid
from contextlib import suppress
from typing import Any

from dcrawl.errors import FolderHeld, StoreError
from dcrawl.store import files
from dcrawl.store.folder import Folder
from dcrawl.store.state.sqlite import Sqlite
from dcrawl.store.state.uploads import StateUploads
from dcrawl.store.state_file.layers import Layer, assemble

LOCK_SECONDS = 60.0
_SETTLING_SECONDS = 0.5  # Of two runs that write the lock at once, the last keeps it.
_LEAST_SECONDS_BETWEEN = 5.0
_WAIT_PER_UPLOAD_SECOND = 10


def holder_of(folder: Folder) -> dict[str, Any] | None:
    """What the folder's lock says, whether or not it has run out."""
    try:
        return dict(json.loads(files.read_changing(folder.lock)))
    except (FileNotFoundError, ValueError):
        return None


def is_this_machine(folder: Folder, holder: dict[str, Any]) -> bool:
    mark = folder.local_state / "holder"
    return mark.exists() and mark.read_text() == holder["id"]


def _is_kept(folder: Folder, holder: dict[str, Any]) -> bool:
    """A lock that ends too far ahead comes from a wrong clock, so only its renewal shows that its holder lives."""
    if (left := holder["until"] - time.time()) <= 2 * LOCK_SECONDS:
        return bool(left > 0)
    deadline = time.monotonic() + LOCK_SECONDS
    while (is_same := holder_of(folder) == holder) and time.monotonic() < deadline:
        time.sleep(LOCK_SECONDS / 20)
    return not is_same


class RemoteState:
    """Holds a remote folder against other machines, and keeps its state as new as the local copy."""

    def __init__(self, folder: Folder, *, may_be_damaged: bool = False) -> None:
        """If the state `may_be_damaged` and cannot be put together, there is no local copy."""
        self._folder = folder
        self._fetched: tuple[files.FileStat | None, list[Layer]] | None = None
        self._copy = folder.local_state / folder.database.name
        self._is_behind = False
        self._upload_due = 0.0
        self.ends_well = False
        holder = holder_of(folder)
        is_resumed = holder is not None and is_this_machine(folder, holder) and self._copy.exists()
        if holder and not is_this_machine(folder, holder) and _is_kept(folder, holder):
            raise self._held_by(holder)
        self.taken_over_at = time.time() if holder and not is_resumed else None
        self._id = holder["id"] if holder and is_resumed else uuid.uuid4().hex
        if not is_resumed:
            self._remove_copy()
        self._write_lock(LOCK_SECONDS)
        self._ended = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)
        self._renewer.start()
        try:
            if not is_resumed:
                self._fetch(may_be_damaged)
        except BaseException:
            self.let_go()
            raise

    def follow(self, db: Sqlite) -> None:
        is_as_fetched = self._fetched and self._fetched[0] == files.entry_at(self._copy)
        uploads = StateUploads(self._folder, db, self._fetched[1] if self._fetched and is_as_fetched else None)

        def upload(is_routine: bool) -> None:
            self._is_behind, began = True, time.monotonic()
            if is_routine and began < self._upload_due:
                uploads.trim_log()
                return
            self._check_lock()
            uploads.upload()
            took = time.monotonic() - began
            self._is_behind = False
            self._upload_due = began + took + max(_LEAST_SECONDS_BETWEEN, _WAIT_PER_UPLOAD_SECOND * took)

        db.after_commit = upload

    def let_go(self) -> None:
        """A copy that is newer than the folder's stays, and so does the lock that names it, run out."""
        self._ended.set()
        self._renewer.join()
        with suppress(Exception):  # The storage may be what failed.
            self._check_lock()
            if self.ends_well and not self._is_behind:
                self._folder.lock.unlink()
                self._remove_copy()
            else:
                self._write_lock(0)

    def _fetch(self, may_be_damaged: bool) -> None:
        time.sleep(_SETTLING_SECONDS)
        self._check_lock()
        with suppress(FileNotFoundError, *[StoreError] * may_be_damaged):
            layers = assemble(self._folder, fetched := self._copy.with_suffix(".new"))
            files.sync(fetched)
            fetched.replace(self._copy)
            self._fetched = files.entry_at(self._copy), layers
        (self._folder.local_state / "holder").write_text(self._id)

    def _remove_copy(self) -> None:
        for path in (self._folder.local_state / "holder", *self._folder.local_state.glob(f"{self._copy.stem}.*")):
            path.unlink(missing_ok=True)

    def _renew(self) -> None:
        while not self._ended.wait(LOCK_SECONDS / 4):
            with suppress(Exception):  # The next upload reports it.
                self._check_lock()
                self._write_lock(LOCK_SECONDS)

    def _write_lock(self, seconds: float) -> None:
        holder = f"process {os.getpid()} on {socket.gethostname()}"
        self._folder.lock.write_text(json.dumps({"id": self._id, "holder": holder, "until": time.time() + seconds}))

    def _check_lock(self) -> None:
        holder = holder_of(self._folder)
        if holder is None:
            raise StoreError(f"this run has lost its lock on {self._folder.root}")
        if holder["id"] != self._id:
            raise self._held_by(holder)

    def _held_by(self, holder: dict[str, Any]) -> FolderHeld:
        return FolderHeld(
            f"another run ({holder['holder']}) holds {self._folder.root}; wait for it to end. "
            f"If it has died, its lock runs out within {LOCK_SECONDS:g} s"
        )
