"""Runs that are processes of their own. They outlive whoever started them, and anyone may poll or stop them."""

import fcntl
import json
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from dcrawl.api.errors import storage_errors
from dcrawl.api.run_process import start_process
from dcrawl.api.workspace.root import in_turn
from dcrawl.errors import DcrawlError, FolderHeld
from dcrawl.paths import notes_on
from dcrawl.store.folder import Folder
from dcrawl.store.lock import is_locked

_LAST_WORDS = 1000  # characters that are shown of a process that died


@dataclass(frozen=True)
class BackgroundRun:
    """The last run that was started in the background for a folder. `status` says what it collected."""

    state: Literal["running", "stopping", "ended", "stopped", "failed"]
    error: str | None = None  # why it failed: it could not start, or its process died

    @property
    def is_going(self) -> bool:
        return self.state in ("running", "stopping")


class _Notes:
    def __init__(self, folder: Path) -> None:
        home = notes_on(folder)
        self.alive, self.pid, self.stderr = home / "run.alive", home / "run.pid", home / "run.stderr"
        self.ending, self.stop = home / "run.json", home / "run.stop"


@storage_errors()
def start_in_background(
    folder: Path, operation: Callable[[], object], environment: Mapping[str, str] = os.environ
) -> None:
    """Returns at once. `operation` runs a job into the folder, and must pickle. Raises FolderHeld."""
    notes = _Notes(folder)
    with in_turn(folder, "starting"):
        if _is_alive(notes) or is_locked(Folder(folder)):
            raise FolderHeld(f"a run of {folder} is going; wait for it to end, or stop it")
        for earlier in (notes.ending, notes.stop, notes.pid):
            earlier.unlink(missing_ok=True)
        with notes.alive.open("wb") as alive, notes.stderr.open("wb") as stderr:
            # The process inherits this lock, so it is held from before the start until the end, however that comes.
            fcntl.flock(alive, fcntl.LOCK_EX)
            noted = partial(_note_ending, operation, notes.ending)
            process = start_process(noted, environment, alive, stderr, is_detached=True)
        notes.pid.write_text(str(process.pid))
    threading.Thread(target=process.wait, daemon=True).start()  # or it would stay a zombie


@storage_errors()
def poll(folder: Path) -> BackgroundRun | None:
    """None if no run was started in the background, or if another run has been made since."""
    notes = _Notes(folder)
    with in_turn(folder, "starting"):
        if _is_alive(notes):
            return BackgroundRun("stopping" if notes.stop.exists() else "running")
        if not notes.pid.exists() or _has_run_since(folder, notes):
            return None
        if notes.stop.exists():
            return BackgroundRun("stopped")
        try:
            error = json.loads(notes.ending.read_bytes())["error"]
        except (OSError, ValueError):
            said = notes.stderr.read_text(errors="replace")[-_LAST_WORDS:].strip()
            error = "its process ended without warning; the next run resumes it" + f":\n{said}" * bool(said)
    return BackgroundRun("failed" if error else "ended", error)


@storage_errors()
def stop(folder: Path, *, whoever_started: bool = False) -> bool:
    """Ask the run to stop in good order, and say whether there was one. It resumes when its job is run again.

    `whoever_started` also reaches a run on this machine that is not in the background, as from the command line.
    """
    notes = _Notes(folder)
    with in_turn(folder, "starting"):
        if _is_alive(notes):
            notes.stop.touch()
            pid = int(notes.pid.read_text()) if notes.pid.exists() else _holder(Folder(folder))
        else:
            pid = _holder(Folder(folder)) if whoever_started else None
        if pid:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)
    return bool(pid)


@contextmanager
def forgetting(folder: Path) -> Iterator[None]:
    """Surrounds the deleting of a collection. No run starts meanwhile, and none is known of afterwards."""
    notes = _Notes(folder)
    with in_turn(folder, "starting"):
        if _is_alive(notes) or is_locked(Folder(folder)):
            raise FolderHeld(f"a run of {folder} is going; stop it first")
        yield
        notes.pid.unlink(missing_ok=True)


def _note_ending(operation: Callable[[], object], ending: Path) -> None:
    try:
        operation()
    except DcrawlError as error:
        ending.write_text(json.dumps({"error": str(error)}))
    else:
        ending.write_text(json.dumps({"error": None}))


def _is_alive(notes: _Notes) -> bool:
    try:
        with notes.alive.open("rb") as alive:
            fcntl.flock(alive, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _has_run_since(path: Path, notes: _Notes) -> bool:
    """A process that died left no time of its end, and no run.json either."""
    folder, ended = Folder(path), (notes.ending if notes.ending.exists() else notes.pid).stat().st_mtime_ns
    summaries = (folder.run(run_id) / "run.json" for run_id in folder.run_folders()[-1:])
    return any(each.exists() and each.stat().st_mtime_ns > ended for each in summaries)


def _holder(folder: Folder) -> int | None:
    words = folder.lock.read_text().split() if is_locked(folder) else []
    pid = int(words[1]) if words[2:] == ["on", socket.gethostname()] else None
    return None if pid == os.getpid() else pid  # A server holds the folder while it records a claim.
