"""The state of a folder at an fsspec URL. A run works on a copy on its own machine, and uploads that as it goes.

A killed run's copy stays, so resuming on the same machine loses nothing. Another machine goes on from the last upload,
which is always as new as every WARC file and part that readers can see.
"""

import threading
import time
import uuid
from contextlib import ExitStack, suppress

from dcrawl.errors import StoreError
from dcrawl.s3.outages import waiting_for_s3
from dcrawl.store import files
from dcrawl.store.folder import Folder
from dcrawl.store.remote_lock import LOCK_SECONDS, RemoteLock
from dcrawl.store.state.sqlite import Sqlite
from dcrawl.store.state.uploads import StateUploads
from dcrawl.store.state_file.layers import Layer, assemble

_LEAST_SECONDS_BETWEEN = 5.0
_WAIT_PER_UPLOAD_SECOND = 10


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
        self.lock = lock = RemoteLock(folder)
        is_resumed = lock.is_from_here and self._copy.exists()
        self.taken_over_at = time.time() if lock.found and not is_resumed else None
        own_id = lock.found["id"] if lock.found and lock.is_from_here else uuid.uuid4().hex
        if not is_resumed:
            self._remove_copy()
            (folder.local_state / "holder").write_text(own_id)  # First, so that a kill cannot lock this machine out.
        lock.take(own_id)
        self._waiting = ExitStack()
        self._waiting.enter_context(waiting_for_s3(folder.root, lock.check))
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
            self.lock.check()
            uploads.upload()
            took = time.monotonic() - began
            self._is_behind = False
            self._upload_due = began + took + max(_LEAST_SECONDS_BETWEEN, _WAIT_PER_UPLOAD_SECOND * took)

        db.after_commit = upload

    def let_go(self) -> None:
        """A copy that is newer than the folder's stays, and so does the lock that names it, run out."""
        self._ended.set()
        with self._waiting, suppress(Exception):  # The storage may be what failed.
            self._renewer.join()
            if self.ends_well and not self._is_behind:
                with suppress(OSError):  # A role may have no right to delete.
                    self.lock.remove()
                    self._remove_copy()
                    return
            self.lock.run_out()

    def _fetch(self, may_be_damaged: bool) -> None:
        with suppress(FileNotFoundError, *[StoreError] * may_be_damaged):
            layers = assemble(self._folder, fetched := self._copy.with_suffix(".new"))
            files.sync(fetched)
            fetched.replace(self._copy)
            self._fetched = files.entry_at(self._copy), layers

    def _remove_copy(self) -> None:
        for path in (self._folder.local_state / "holder", *self._folder.local_state.glob(f"{self._copy.stem}.*")):
            path.unlink(missing_ok=True)

    def _renew(self) -> None:
        while not self._ended.wait(LOCK_SECONDS / 4):
            with suppress(Exception):  # The next upload reports it.
                self.lock.renew()
