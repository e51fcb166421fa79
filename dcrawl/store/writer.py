"""What a process needs to add to a run: the state, a WARC, staged rows, and checkpoints that hold them together."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from dcrawl.extract.cleaning import text_hash
from dcrawl.places import storage_fault
from dcrawl.store.bodies import Bodies
from dcrawl.store.database import Database
from dcrawl.store.flights import Crashes
from dcrawl.store.folder import Folder
from dcrawl.store.frontier import Frontier, return_leases
from dcrawl.store.hosts import HostRecords
from dcrawl.store.memory import Memory, landmarks_backlog
from dcrawl.store.originals import Originals
from dcrawl.store.parts import Parts
from dcrawl.store.runs import RunRecord, Runs, Tally
from dcrawl.store.spool import Spool, SpooledWarc
from dcrawl.store.versions import Versions
from dcrawl.store.warc import Warc, WarcWriter, recover_warcs
from dcrawl.tables import FIXED_TABLES, Table


class Writer:
    run: RunRecord
    tally: Tally
    warc: Warc
    flights: Crashes

    def __init__(self, folder: Folder, db: Database) -> None:
        self.folder, self.db = folder, db
        self.runs, self.hosts, self.parts = Runs(db), HostRecords(db), Parts(folder, db)
        self.versions, self.originals, self.bodies = Versions(db), Originals(db), Bodies(db)
        self.redacted = {key for (key,) in db.execute("SELECT key FROM redactions")}
        self.owed: Callable[[], None] | None = None  # writes the rest of a unit that is only partly in the transaction
        self._landmarks = landmarks_backlog(db)
        self._spool = Spool(folder, db, self.parts)
        self._is_spooling = folder.is_remote or db.is_shared
        self._is_bound = False
        self._notes: list[str] = []
        db.before_commit = self._save

    def bind(self, run: RunRecord) -> None:
        self.run, self.tally = run, Tally(self.db, run.id)
        if self._is_spooling:
            self.warc = SpooledWarc(self._spool, self.db, run.id, self.checkpoint)
        else:
            self.warc = WarcWriter(self.folder, self.db, run.id, self.checkpoint)
        self._is_bound = True

    def recover(self) -> None:
        """Put right what other writers left when they ended. None may still be writing."""
        self.torn_bytes = recover_warcs(self.folder, self.db)
        self.returned_leases = return_leases(self.db)
        self._settle_backlogs()
        self.db.commit()
        self.parts.recover()
        self._spool.write_all()
        self.db.commit()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Any failure to write ends the run: after it, nothing more is committed."""
        if self.db.failure:
            raise self.db.failure
        try:
            yield
        except Exception as error:
            if cause := storage_fault(error):
                raise self.db.fail(f"cannot write to {self.folder.root}: {cause}") from error
            raise

    def frontier(self, source_id: int, max_depth: int | None, *, is_counted: bool) -> Frontier:
        return Frontier(self.db, source_id, max_depth, is_counted=is_counted)

    def memory(self, source_id: int) -> Memory:
        return Memory(self.db, source_id, self._landmarks)

    def tables(self) -> list[Table]:
        return [*FIXED_TABLES, *(source.records for source in self.runs.sources().values() if source.records)]

    def catch_up(self) -> None:
        owed, self.owed = self.owed, None
        if owed:
            owed()

    def checkpoint(self) -> None:
        """Commit every finished unit of work, with the WARC bytes that it points to."""
        self.catch_up()
        with self.writing():
            self.db.commit(is_routine=True)

    def publish_large(self) -> None:
        """Checkpoint, and move on the publishing of tables that have enough rows for a large part."""
        self.checkpoint()
        with self.writing():
            if self.parts.is_part_due():
                self._finish_part()
            if not self.parts.is_writing and (names := self.parts.large()):
                self.parts.start(next(table for table in self.tables() if table.name in names), self.run.id)

    def publish(self, only: str | None = None) -> None:
        """Checkpoint, and publish all rows of all tables, or of one."""
        self.checkpoint()
        with self.writing():
            self._finish_part()
            for table in self.tables():
                if table.name in self.parts.waiting() and only in (None, table.name):
                    self.parts.start(table, self.run.id)
                    self._finish_part()

    def publish_all(self) -> None:
        self.catch_up()
        with self.writing():
            self._settle_backlogs()
            self.warc.finish()
        self.publish()

    def _finish_part(self) -> None:
        if self.parts.is_writing:
            if self._is_spooling:  # A reader must be able to follow every row that it can see.
                self.warc.finish()
            self.parts.finish()

    def _settle_backlogs(self) -> None:
        self.versions.backlog.settle()
        self._landmarks.settle()

    def save_screenshot(self, about: str, picture: bytes) -> str:
        path = self.folder.run(self.run.id) / "screenshots" / f"{text_hash(about)[:24]}.png"
        with self.writing(), self.folder.writing(path) as file:
            file.write(picture)
        return self.folder.relative(path)

    @property
    def diagnostics(self) -> Path:
        return self.folder.run(self.run.id) / "diagnostics.jsonl"

    def note(self, event: str, **facts: object) -> None:
        """Add a line to the run's diagnostics."""
        line = json.dumps({"at": datetime.now(UTC).isoformat(), "event": event, **facts}, default=str) + "\n"
        if self._is_spooling:
            self._notes.append(line)  # Any thread may log.
            return
        with self.writing(), self.diagnostics.open("a+b") as file:
            if file.tell():
                file.seek(-1, 2)
                line = line if file.read(1) == b"\n" else "\n" + line  # A full disk can leave half a line.
            file.write(line.encode())

    def write_notes(self) -> None:
        if self._is_spooling:
            with self.writing():
                self._save()
                self._spool.write_log(self.folder.relative(self.diagnostics))

    def _save(self) -> None:
        self.parts.flush()
        if self._is_bound:
            self.warc.sync()
            self.tally.save()
            if self._notes:
                notes, self._notes = self._notes, []
                self._spool.add(self.folder.relative(self.diagnostics), "".join(notes).encode())
