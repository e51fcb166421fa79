"""One writer for each folder. The kernel drops the lock when its holder dies, so none is ever stale."""

import fcntl
import os
import socket
import time

from dcrawl.errors import FolderHeld
from dcrawl.store.folder import Folder
from dcrawl.store.remote_lock import holder_of, is_this_machine

_PATIENCE = 0.5  # seconds; a reader that asks whether a run is going holds the lock for an instant


class FolderLock:
    """Holds a folder against other processes on this machine, or raises FolderHeld."""

    def __init__(self, folder: Folder) -> None:
        self._descriptor = os.open(folder.local_state / "lock", os.O_RDWR | os.O_CREAT, 0o666)
        deadline = time.monotonic() + _PATIENCE
        while not _take(self._descriptor, fcntl.LOCK_EX):
            if time.monotonic() > deadline:
                holder = os.read(self._descriptor, 200).decode(errors="replace").strip()
                self.release()
                raise FolderHeld(f"another run ({holder}) holds {folder.root}; wait for it to end, or stop it")
            time.sleep(0.02)
        os.pwrite(self._descriptor, f"process {os.getpid()} on {socket.gethostname()}".ljust(200).encode(), 0)

    def release(self) -> None:
        os.close(self._descriptor)


def is_locked(folder: Folder) -> bool:
    if folder.is_remote and (holder := holder_of(folder)) and not is_this_machine(folder, holder):
        return bool(holder["until"] > time.time())
    try:
        with (folder.local_state / "lock").open("rb") as file:
            return not _take(file.fileno(), fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def _take(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
