"""An output folder, held for writing: its lock, its recovery and its seals."""

import sqlite3
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from dcrawl.errors import StoreError
from dcrawl.paths import storage_fault
from dcrawl.store import files
from dcrawl.store.adoption import refuse_forgery
from dcrawl.store.folder import Folder
from dcrawl.store.index.refreshing import refresh_catalog, refresh_index
from dcrawl.store.layout import is_run_file, warc_name
from dcrawl.store.lock import FolderLock
from dcrawl.store.manifests import write_manifest
from dcrawl.store.remote import RemoteState
from dcrawl.store.signatures import Seal, file_subject, run_subject
from dcrawl.store.state.database import HeldDatabase
from dcrawl.store.state.interface import EmbeddedState
from dcrawl.store.state.journal import FileJournal
from dcrawl.store.state.runs import RunRecord, Runs
from dcrawl.store.state.sqlite import Sqlite
from dcrawl.store.state_file.opening import cause_of
from dcrawl.store.state_file.pointer import is_away, moved_to
from dcrawl.store.writer import Writer
from dcrawl.tables import FIXED_TABLES

Step = Callable[["Store"], None]


class Store(Writer):
    """Opening one recovers from whatever ended the last process. `take_up` then binds it to a run."""

    db: HeldDatabase  # `own`, unless this process works on a state that lives in a cluster's database
    own: Sqlite  # the folder's

    def __init__(self, root: Path, reach: Step | None = None, check: Step | None = None) -> None:
        """`reach` gets at a state in a cluster's database, where that may have more than the folder knows of.

        `check` may refuse the folder before it is recovered, and so before its format has changed.
        """
        self._is_recovered = False
        self._open = ExitStack()
        self.has_saved_clocks = False  # Without that, the next run assumes that any host was contacted just now.
        self._remote: RemoteState | None = None
        try:
            self._lock_and_recover(Folder(root), reach, check)
        except BaseException as error:
            self._open.close()
            if cause := cause_of(error) if isinstance(error, sqlite3.Error) else storage_fault(error):
                raise StoreError(f"cannot write to {root}: {cause}") from error
            raise

    def _lock_and_recover(self, folder: Folder, reach: Step | None, check: Step | None) -> None:
        folder.check_format()
        if not ((entry := files.entry_at(folder.database)) and entry.size):
            _refuse_strangers(folder)
        files.make_folder(folder.staging)
        files.make_folder(folder.local_state)
        self._open.callback(FolderLock(folder).release)
        if folder.is_remote:
            self._remote = RemoteState(folder)
            self._open.callback(self._remote.let_go)
        self.own = db = Sqlite.for_writing(folder)
        self._open.callback(db.close)
        db.signatures.key = folder.key
        if self._remote:
            self._remote.follow(db)
        super().__init__(folder, EmbeddedState(db), can_append=not folder.is_remote)
        self._open.callback(lambda: self.db.let_go())
        self._open.callback(lambda: self.parts.abandon())
        self._open.callback(setattr, folder.inventories, "writer", None)
        latest, on_disk = self.state.runs.latest(), folder.run_folders()
        if on_disk and on_disk[-1] > (latest.id if latest else ""):
            raise StoreError(
                f"{folder.state} is older than the run {on_disk[-1]} beside it, or that run was made up; "
                "restore the whole folder from one copy, or run `dcrawl recover`"
            )
        refuse_forgery(folder, db)
        loan, pointer = db.row("SELECT 1 FROM loans"), moved_to(db.execute)
        if latest and not (latest.sealed or loan or pointer) and self._has_gone_on(latest.id):
            raise StoreError(
                f"{folder.state} is older than the files of run {latest.id}; restore the whole folder from one copy, "
                "or run `dcrawl recover`"
            )
        if check and not loan:
            check(self)
        if loan or (pointer and pointer.is_ahead):
            if reach is None:
                raise StoreError(f"the state of {folder.root} is in a cluster's database")
            reach(self)
            if check:
                check(self)
        if not self._is_recovered:
            self._recover()

    def work_on(self, db: HeldDatabase) -> None:
        """Go on with the state where it now is. No run may be open in this process."""
        self.own.before_commit = lambda: None
        Writer.__init__(self, self.folder, EmbeddedState(db), can_append=not self.folder.is_remote)
        with self.writing():
            self._recover()

    def _recover(self) -> None:
        if self._is_recovered:
            self.journal.use(self.db)
        else:
            self.journal = journal = FileJournal(self.folder, self.db)
            self._open.callback(lambda: journal.close(clocks_saved=self.has_saved_clocks and not self.db.failure))
            if self._remote and self._remote.taken_over_at:
                journal.last_contact = self._remote.taken_over_at
        self._is_recovered = True
        if last_contact := self.journal.last_contact:
            self.state.hosts.assume_contact(last_contact)
        self.recover()
        if not is_away(self.own.execute):  # What a cluster has left is of no use then, and no redaction would reach it.
            files.remove(self.folder.batches)
            self.folder.cookie_key.unlink(missing_ok=True)
        self.folder.require_files()  # Else a run would fail only when it closes, or go on from half a table.
        self.has_saved_clocks = not last_contact
        for table in FIXED_TABLES:
            self.parts.create(table)

    def _has_gone_on(self, run_id: str) -> bool:
        """Whether a stopped run has files that this state never recorded, as when it was put back from a copy."""
        known = {name for (name,) in self.db.execute("SELECT path FROM files WHERE run = ?", run_id)}
        manifest = self.folder.inventories.current().chain.trusted.get(run_id)
        sealed = [name for name in manifest.files if not is_run_file(name)] if manifest else []
        next_warc = warc_name(run_id, self.db.file_number(run_id, is_warc=True))
        return not known.issuperset(sealed) or (self.folder.root / next_warc).exists()

    @property
    def lock_warning(self) -> str | None:
        return self._remote.lock.warning if self._remote else None

    @property
    def migrating_from(self) -> int | None:
        """The format that the folder had, until the run that migrates its tables has begun."""
        version: int | None = self.own.value("SELECT min(from_version) FROM pending_migration")
        return version

    def take_up(self, run: RunRecord) -> None:
        self.bind(run)
        self._open.callback(self.warc.abandon)
        self.state.runs.save(run)
        with self.writing():
            self.db.commit()
            files.make_folder(self.folder.run(run.id))
            # A process that died while sealing may have left one. The seal is made again.
            self.folder.manifest(run.id).unlink(missing_ok=True)
        self.diagnostics.flush()  # In object storage, a folder is there only once it has a file.

    def seal(self) -> None:
        """Write the manifest. Nothing that the run added may change after this."""
        db, runs = self.own, Runs(self.own)
        if self.db is not db:  # That tells the folder of all the run's files.
            with self.writing():
                self.db.commit()
        added = db.execute("SELECT path, size, sha256 FROM files WHERE run = ? ORDER BY path", self.run.id).fetchall()
        signatures = db.signatures
        if forged := [path for path, _, sha in added if not signatures.holds(file_subject(path), self.run.id, sha)]:
            raise self.db.fail(f"the record of {forged[0]} in {self.folder.state} was changed during the run")
        if doubts := self.folder.inventories.current().doubts:
            raise self.db.fail(f"{self.folder.root} cannot be trusted, since {doubts[0]}")
        refresh_index(self.folder, db)
        previous = runs.latest(sealed_only=True)
        self.diagnostics.flush()
        with self.writing():
            files.sync(self.diagnostics.path)
            manifest = write_manifest(
                self.folder, self.run.id, added, previous.id if previous else None, self.folder.key
            )
        facts = manifest.files.get(f"runs/{self.run.id}/run.json")
        signatures.sign_seal(Seal(self.run.id, manifest.sha256, str(facts and facts.sha256)))
        self.run.sealed = True
        runs.save(self.run)
        runs.drop_samples(self.run.id)
        signatures.withdraw(map(run_subject, runs.sealed_ids()))  # No sealed run can be opened again.
        with self.writing():
            db.commit(is_routine=True)
            db.shrink()
            self.db.note_seal()
        with suppress(Exception):  # The run is sealed, whatever the storage now does. The next one tries again.
            refresh_catalog(self.folder)

    def close(self) -> None:
        """Let go of the folder."""
        self.db.let_go()
        if self._remote:
            self._remote.ends_well = not (self.db.failure or self.own.failure)
        self._open.close()


def _refuse_strangers(folder: Folder) -> None:
    if folder.run_folders() or folder.runs_with_data():
        raise StoreError(
            f"{folder.root} holds runs but not their {folder.database.name}, without which their rows would be added "
            f"again; restore {folder.state}, or run `dcrawl recover`"
        )
    ours = [folder.ledger_csv, folder.datapackage, folder.report, *(folder.root / table.name for table in FIXED_TABLES)]
    if taken := [path.name for path in ours if path.exists() and not folder.database.exists()]:
        raise StoreError(
            f"{folder.root} already holds {', '.join(taken)}, not written by dcrawl; choose another folder"
        )
