"""The lock on a folder at a URL: an object that names its holder, and says when it runs out.

In S3 each write of it has the condition that it is as this process last saw it, so no two can both take it.
Elsewhere, and on a server without conditions, it is written and then read again.
"""

import json
import os
import socket
import threading
import time
from contextlib import suppress
from typing import Any

from dcrawl.errors import FolderHeld, StoreError
from dcrawl.paths import is_in_s3
from dcrawl.s3.objects import ConditionFailed, ConditionRefused, delete_if, keeps_conditions, put_if, read_tagged
from dcrawl.store import files
from dcrawl.store.folder import Folder

LOCK_SECONDS = 60.0
_SETTLING_SECONDS = 0.5  # Of two runs that write the lock at once with no condition, the last keeps it.
_MOST_TRIES = 3

Holder = dict[str, Any]


def holder_of(folder: Folder) -> Holder | None:
    """What the folder's lock says, whether or not it has run out."""
    return _read(folder)[0]


def _read(folder: Folder) -> tuple[Holder | None, str | None]:
    """With the object's ETag, if it is in S3."""
    try:
        content, tag = read_tagged(folder.lock) if is_in_s3(folder.lock) else (files.read_changing(folder.lock), None)
    except FileNotFoundError:
        return None, None
    with suppress(ValueError, TypeError, KeyError):
        holder = json.loads(content)
        return {"id": holder["id"], "holder": holder["holder"], "until": float(holder["until"])}, tag
    return None, tag


def is_this_machine(folder: Folder, holder: Holder) -> bool:
    mark = folder.local_state / "holder"
    return mark.exists() and mark.read_text() == holder["id"]


def _is_kept(folder: Folder, holder: Holder) -> bool:
    """A lock that ends too far ahead comes from a wrong clock, so only its renewal shows that its holder lives."""
    if (left := holder["until"] - time.time()) <= 2 * LOCK_SECONDS:
        return bool(left > 0)
    deadline = time.monotonic() + LOCK_SECONDS
    while (is_same := holder_of(folder) == holder) and time.monotonic() < deadline:
        time.sleep(LOCK_SECONDS / 20)
    return not is_same


class RemoteLock:
    """Making one only looks at the lock, and raises FolderHeld if another machine keeps it."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._is_conditional = is_in_s3(folder.lock)
        self._writing = threading.RLock()
        self._id: str | None = None
        self._until = 0.0
        self.found, self._tag = _read(folder)
        self.is_from_here = self.found is not None and is_this_machine(folder, self.found)
        if self.found and not self.is_from_here and _is_kept(folder, self.found):
            raise self._loss_to(self.found)

    @property
    def warning(self) -> str | None:
        if self._is_conditional or not is_in_s3(self._folder.lock):
            return None
        return (
            f"the S3 server of {self._folder.root} does not keep to conditional writes, so its lock cannot "
            "rule out two runs that start at the same moment on different machines"
        )

    def take(self, own_id: str) -> None:
        """Raises FolderHeld if another was quicker."""
        self._id = own_id
        content = self._write(LOCK_SECONDS, is_first=True)
        self._is_conditional = self._is_conditional and keeps_conditions(self._folder.lock, content)
        if self._is_conditional:
            self.renew()  # Some servers fail every If-Match.
        if not self._is_conditional:
            time.sleep(_SETTLING_SECONDS)
            self.check()

    def renew(self) -> None:
        self._write(LOCK_SECONDS)

    def check(self) -> None:
        """Raises unless the lock is this process's, with time left for a write."""
        if self._until - time.time() < LOCK_SECONDS / 2:
            self.renew()
        else:
            self._require(holder_of(self._folder))

    def run_out(self) -> None:
        """Anyone may take it, and this machine can still tell that nobody has."""
        self._write(0)

    def remove(self) -> None:
        self.renew()  # Many servers ignore a delete's condition, or refuse it.
        if self._is_conditional and self._tag:
            with suppress(ConditionRefused, ConditionFailed):
                return delete_if(self._folder.lock, self._tag)
        self._require(holder_of(self._folder))
        return self._folder.lock.unlink()

    def _write(self, seconds: float, *, is_first: bool = False) -> bytes:
        with self._writing:
            holder, until = f"process {os.getpid()} on {socket.gethostname()}", time.time() + seconds
            content = json.dumps({"id": self._id, "holder": holder, "until": until}).encode()
            self._is_conditional = self._is_conditional and self._write_if_unchanged(content)
            if not self._is_conditional:
                if not is_first:
                    self._require(holder_of(self._folder))
                self._folder.lock.write_bytes(content)
            self._until = until
        if seconds and until - time.time() < seconds / 2:  # It had to wait for the server.
            return self._write(seconds)
        return content

    def _write_if_unchanged(self, content: bytes) -> bool:
        """False if the server refuses conditions, or fails one that holds."""
        for _ in range(_MOST_TRIES):
            try:
                self._tag = put_if(self._folder.lock, content, self._tag)
            except ConditionRefused:
                break
            except ConditionFailed:
                holder, tag = _read(self._folder)
                if tag != self._tag:
                    self._require(holder)  # It may be this process's own write, whose reply was lost.
                    self._tag = tag
            else:
                return True
        return False

    def _require(self, holder: Holder | None) -> None:
        if holder is None:
            raise StoreError(f"this run has lost its lock on {self._folder.root}")
        if holder["id"] != self._id:
            raise self._loss_to(holder)

    def _loss_to(self, holder: Holder) -> FolderHeld:
        return FolderHeld(
            f"another run ({holder['holder']}) holds {self._folder.root}; wait for it to end. "
            f"If it has died, its lock runs out within {LOCK_SECONDS:g} s"
        )
