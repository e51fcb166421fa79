"""A damaged folder, held for mending. Unlike a `Store`, this does not need the state to be sound."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Protocol

from dcrawl.audit.ledger_csv import COLUMNS
from dcrawl.job.model import Job
from dcrawl.recovery.mending import Mending
from dcrawl.recovery.past import PastRuns
from dcrawl.recovery.sealing import put_in_place
from dcrawl.recovery.survey.damage import Damage, require_same_key, survey
from dcrawl.recovery.survey.derived import csv_faults, derived_faults, has_stale_csv
from dcrawl.recovery.survey.disk import Disk
from dcrawl.recovery.survey.saved_state import SavedState, read_state
from dcrawl.store import files
from dcrawl.store.folder import Folder, read_rows
from dcrawl.store.layout import Layout
from dcrawl.store.lock import FolderLock, is_locked
from dcrawl.store.remote import RemoteState
from dcrawl.store.state.database import Database
from dcrawl.store.state.interface import EmbeddedState
from dcrawl.store.state.sqlite import Sqlite, snapshot
from dcrawl.tables import LEDGER


class ClusterDatabase(Protocol):
    """Where the rest of a folder's state may be."""

    def fault(self, own: Database) -> str | None: ...
    def bring_back(self, own: Sqlite) -> None: ...


Reach = Callable[[], ClusterDatabase]


def mend(folder: Folder, job: Job | None, reach: Reach | None) -> list[str]:
    """Returns the recoveries that are now to be sealed. A sound folder is only read.

    Without `reach`, a cluster's database is taken for lost.
    """
    hashes: dict[str, str] = {}
    if not is_locked(folder):
        state = _whole_state(folder, folder, reach)
        if not state.stopped_recoveries and _damage_in(folder, state, hashes) is None:
            return []
    with _held(folder) as remote:
        own = folder.with_state_in(folder.local_state)  # For a remote folder, the copy on this machine.
        state = _whole_state(folder, own, reach)
        for run in state.stopped_recoveries:
            put_in_place(folder, run, state.files)
        damage = _damage_in(folder, state, hashes)
        if damage is not None and reach and state.is_lent and not state.fault:
            _bring_back(folder, reach(), remote)
            damage = _damage_in(folder, state := read_state(own, folder.key), hashes)
        if damage is not None:
            _rebuild(folder, own, damage, job) if state.fault else _mend_in_place(folder, damage, job)
            state = read_state(own, folder.key)
        _upload(folder, remote)
        for run in state.stopped_recoveries:
            put_in_place(folder, run, state.files)
        return [run.id for run in state.stopped_recoveries]


def _whole_state(folder: Folder, own: Layout, reach: Reach | None) -> SavedState:
    """It has a fault too if a cluster's database should have the rest of it, and does not."""
    require_same_key(folder, state := read_state(own, folder.key))
    if state.is_lent and not state.fault and reach:
        with snapshot(own) as db:
            state.fault = reach().fault(db) if db else None
    elif state.is_lent and not reach:
        state.fault = state.fault or "lost with its database"
    return state


def _bring_back(folder: Folder, database: ClusterDatabase, remote: RemoteState | None) -> None:
    """All that a recovery changes is one commit, so it needs the state in one place."""
    with closing(Sqlite.for_writing(folder)) as db:
        db.signatures.key = folder.key
        if remote:
            remote.follow(db)
        database.bring_back(db)


def _damage_in(folder: Folder, state: SavedState, hashes: dict[str, str]) -> Damage | None:
    damage = survey(folder, state, Disk(folder, hashes))
    is_sound = not damage and bool(state.stopped_recoveries or not _has_derived_faults(folder, damage))
    return None if is_sound else damage


def _has_derived_faults(folder: Folder, damage: Damage) -> bool:
    if not damage.seals.manifests:  # No run has got as far as writing them.
        return False
    rows = read_rows(damage.parts(LEDGER.name), COLUMNS)
    has_csv = PastRuns(damage, folder.root, None).job(damage.run_ids[-1])["ledger_csv"]
    is_csv_wrong = csv_faults(folder, damage, rows) if has_csv else has_stale_csv(folder, damage)
    return bool(is_csv_wrong or derived_faults(folder, damage))


@contextmanager
def _held(folder: Folder) -> Iterator[RemoteState | None]:
    with ExitStack() as held:
        for path in (folder.staging, folder.local_state):
            files.make_folder(path)
        held.callback(FolderLock(folder).release)
        remote = RemoteState(folder, may_be_damaged=True) if folder.is_remote else None
        if remote:
            held.callback(remote.let_go)
        yield remote
        if remote:
            remote.ends_well = True


def _mend_in_place(folder: Folder, damage: Damage, job: Job | None) -> None:
    with closing(Sqlite.for_writing(folder)) as db:
        db.signatures.key = folder.key
        Mending(folder, damage, EmbeddedState(db), job).prepare()
        db.commit()


def _rebuild(folder: Folder, own: Layout, damage: Damage, job: Job | None) -> None:
    scratch = folder.with_state_in(folder.local_state / "rebuilt")
    files.remove(scratch.state)
    files.make_folder(scratch.state)
    try:
        with closing(Sqlite.for_writing(scratch)) as db:
            db.signatures.key = folder.key
            mending = Mending(folder, damage, EmbeddedState(db), job)
            mending.aside.keep_state(_state_files(folder))
            mending.prepare()
            db.empty_log()
        # The old log must not meet the new database, nor may the old database pass for sound without its log.
        for path in _state_files(own):
            files.remove(path)
        files.sync(own.state)
        files.move_into_place(scratch.database, own.database)
    finally:
        files.remove(scratch.state)


def _upload(folder: Folder, remote: RemoteState | None) -> None:
    """The copy on this machine may also be newer than the folder's because a run was killed here."""
    if remote:
        with closing(Sqlite.for_writing(folder)) as db:
            remote.follow(db)
            db.commit()


def _state_files(folder: Layout) -> list[Path]:
    """The database first."""
    names = sorted(name for name in files.entries_in(folder.state) if name.startswith(folder.database.name))
    return [folder.state / name for name in names]
