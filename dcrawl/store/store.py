"""An output folder, held for writing: its lock, its recovery and its checkpoints."""

import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from dcrawl.errors import StoreError
from dcrawl.extract.cleaning import text_hash
from dcrawl.store import files
from dcrawl.store.bodies import Bodies
from dcrawl.store.database import Database
from dcrawl.store.flights import Flights
from dcrawl.store.folder import Folder
from dcrawl.store.frontier import return_leases
from dcrawl.store.hosts import HostRecords
from dcrawl.store.lock import FolderLock
from dcrawl.store.manifests import write_manifest
from dcrawl.store.originals import Originals
from dcrawl.store.parts import PART_BYTES, Parts
from dcrawl.store.runs import RunRecord, Runs, Tally
from dcrawl.store.versions import Versions
from dcrawl.store.warc import WarcWriter, recover_warcs
from dcrawl.tables import FIXED_TABLES, Table


class Store:
    """Opening one recovers from whatever ended the last process. `take_up` then binds it to a run."""

    run: RunRecord
    tally: Tally
    warc: WarcWriter

    def __init__(self, root: Path) -> None:
        self.folder = Folder(root)
        self._open = ExitStack()
        self._clocks_saved = False
        self.owed: Callable[[], None] | None = None  # writes the rest of a unit that is only partly in the transaction
        try:
            self._lock_and_recover()
        except BaseException as error:
            self._open.close()
            if isinstance(error, OSError | sqlite3.Error):
                raise StoreError(f"cannot write to {root}: {getattr(error, 'strerror', None) or error}") from error
            raise

    def _lock_and_recover(self) -> None:
        folder = self.folder
        folder.check_format()
        if not folder.database.exists():
            _refuse_strangers(folder)
        files.make_folder(folder.staging)
        self._open.callback(FolderLock(folder).release)
        self.db = db = Database.for_writing(folder)
        self._open.callback(db.close)
        self.runs, self.hosts, self.parts = Runs(db), HostRecords(db), Parts(folder, db)
        self.versions, self.originals, self.bodies = Versions(db), Originals(db), Bodies(db)
        self.redacted = {key for (key,) in db.execute("SELECT key FROM redactions")}
        latest, on_disk = self.runs.latest(), folder.run_ids()
        if on_disk and on_disk[-1] > (latest.id if latest else ""):
            raise StoreError(
                f"{folder.state} is older than the run {on_disk[-1]} beside it; restore the whole folder from one "
                "copy, or choose a new output folder"
            )
        self.flights = Flights(folder, db)
        self._open.callback(lambda: self.flights.close(clocks_saved=self._clocks_saved))
        if self.flights.last_contact:
            self.hosts.assume_contact(self.flights.last_contact)
        self.torn_bytes = recover_warcs(folder, db)
        self.returned_leases = return_leases(db)
        self.parts.recover()
        db.commit()
        for table in FIXED_TABLES:
            self.parts.create(table)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Any failure to write ends the run: after it, nothing more is committed."""
        if self.db.failure:
            raise self.db.failure
        try:
            yield
        except OSError as error:
            raise self.db.fail(f"cannot write to {self.folder.root}: {error.strerror or error}") from error

    def take_up(self, run: RunRecord) -> None:
        self.run, self.tally = run, Tally(self.db, run.id)
        self.warc = WarcWriter(self.folder, self.db, run.id, self.checkpoint)
        self._open.callback(self.warc.abandon)
        self.runs.save(run)
        self.checkpoint()
        with self.writing():
            files.make_folder(self.folder.run(run.id))
            # A process that died while sealing may have left one. The seal is made again.
            self.folder.manifest(run.id).unlink(missing_ok=True)

    def tables(self) -> list[Table]:
        return [*FIXED_TABLES, *(source.records for source in self.runs.sources().values() if source.records)]

    def catch_up(self) -> None:
        owed, self.owed = self.owed, None
        if owed:
            owed()

    def checkpoint(self) -> None:
        """Sync the WARC, then commit every finished unit of work with the WARC's length."""
        self.catch_up()
        with self.writing():
            self.warc.sync()
            self.tally.save()
            self.runs.save_seconds(self.run)
            self.db.commit()

    def publish(self, least_bytes: int | None = None, only: str | None = None) -> None:
        """Checkpoint, then publish each table that has enough rows for a large part, or `least_bytes` of them."""
        self.checkpoint()
        if names := self.parts.waiting(PART_BYTES if least_bytes is None else least_bytes):
            with self.writing():
                for table in self.tables():
                    if table.name in names and only in (None, table.name):
                        self.parts.publish(table, self.run.id)

    def publish_all(self) -> None:
        with self.writing():
            self.warc.finish()
        self.publish(least_bytes=1)

    def keep_redacted(self, redactions: list[tuple[str, str, str, str]]) -> None:
        """Each is a URL's key, the URL, the reason and the run."""
        self.db.execute_many("INSERT OR IGNORE INTO redactions VALUES (?, ?, ?, ?)", redactions)
        self.redacted.update(key for key, *_ in redactions)

    def save_screenshot(self, about: str, picture: bytes) -> str:
        path = self.folder.run(self.run.id) / "screenshots" / f"{text_hash(about)[:24]}.png"
        with self.writing(), self.folder.writing(path) as file:
            file.write(picture)
        return self.folder.relative(path)

    def note(self, event: str, **facts: object) -> None:
        """Add a line to the run's diagnostics."""
        line = json.dumps({"at": datetime.now(UTC).isoformat(), "event": event, **facts}, default=str)
        with self.writing(), (self.folder.run(self.run.id) / "diagnostics.jsonl").open("a+b") as file:
            if file.tell():
                file.seek(-1, 2)
                line = line if file.read(1) == b"\n" else "\n" + line  # A full disk can leave half a line.
            file.write(line.encode() + b"\n")

    def seal(self) -> None:
        """Write the manifest. Nothing that the run added may change after this."""
        added = self.db.execute(
            "SELECT path, size, sha256 FROM files WHERE run = ? ORDER BY path", self.run.id
        ).fetchall()
        previous = self.runs.latest(sealed_only=True)
        with self.writing():
            files.sync(self.folder.run(self.run.id) / "diagnostics.jsonl")
            write_manifest(self.folder, self.run.id, added, previous.id if previous else None)
        self.run.sealed = True
        self.runs.save(self.run)
        self.runs.drop_samples()
        self.db.commit()
        self.db.shrink()

    def close(self, *, clocks_saved: bool = False) -> None:
        """Let go of the folder. Without `clocks_saved`, the next run assumes that any host was contacted just now."""
        self._clocks_saved = clocks_saved and not self.db.failure
        self._open.close()


def _refuse_strangers(folder: Folder) -> None:
    if folder.run_ids():
        raise StoreError(
            f"{folder.root} holds runs but not their {folder.database.name}, without which their rows would be added "
            f"again; restore {folder.state}, or choose a new output folder"
        )
    ours = [folder.ledger_csv, folder.datapackage, folder.report, *(folder.root / table.name for table in FIXED_TABLES)]
    if taken := [path.name for path in ours if path.exists() and not folder.database.exists()]:
        raise StoreError(
            f"{folder.root} already holds {', '.join(taken)}, not written by dcrawl; choose another folder"
        )
