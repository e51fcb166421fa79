"""What a process needs to add to a run: the state, a WARC, staged rows, and checkpoints that hold them together."""

from collections.abc import Iterator
from contextlib import contextmanager

from dcrawl.extract.cleaning import text_hash
from dcrawl.paths import storage_fault
from dcrawl.store.diagnostics import AppendedDiagnostics, Diagnostics, SpooledDiagnostics
from dcrawl.store.folder import Folder
from dcrawl.store.spool import Spool, SpooledWarc
from dcrawl.store.state.frontier import return_leases
from dcrawl.store.state.interface import State
from dcrawl.store.state.journal import InFlightJournal
from dcrawl.store.state.runs import RunRecord, Tally
from dcrawl.store.tables.parts import Parts
from dcrawl.store.warc.writing import Warc, WarcWriter, recover_warcs
from dcrawl.tables import FIXED_TABLES, Table


class Writer:
    """Adds to the run that it is bound to. Only a checkpoint makes what was added durable."""

    journal: InFlightJournal
    # Once it is bound:
    run: RunRecord
    tally: Tally
    warc: Warc
    diagnostics: Diagnostics

    def __init__(self, folder: Folder, state: State, *, can_append: bool) -> None:
        """Without `can_append`, the WARC and the diagnostics grow in the state, and become files once whole."""
        self.folder, self.state, self.db = folder, state, state.db
        self.db.write_for(folder)
        self.parts = Parts(folder, self.db)
        self._spool = Spool(folder, self.db, self.parts)
        self._can_append = can_append
        self.db.before_commit = self.parts.flush

    def bind(self, run: RunRecord) -> None:
        self.run, self.tally = run, self.state.tally(run.id)
        if self._can_append:
            self.warc = WarcWriter(self.folder, self.db, run.id, self.checkpoint)
            self.diagnostics = AppendedDiagnostics(self.folder, run.id, self.writing)
        else:
            self.warc = SpooledWarc(self._spool, self.db, run.id, self.checkpoint)
            self.diagnostics = SpooledDiagnostics(self.folder, run.id, self.writing, self._spool)
        self.db.before_commit = self._save

    def recover(self) -> None:
        """Put right what other writers left when they ended. None may still be writing."""
        self.torn_bytes = recover_warcs(self.folder, self.db)
        self.returned_leases = return_leases(self.db)
        self.state.settle_buffers()
        self.db.commit()
        self.parts.recover()
        self._spool.write_all()
        self.db.commit()
        self.db.pieces.sweep(is_alone=True)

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

    def tables(self) -> list[Table]:
        return [*FIXED_TABLES, *(source.records for source in self.state.runs.sources().values() if source.records)]

    def checkpoint(self) -> None:
        """Commit every finished unit of work, with the WARC bytes that it points to."""
        with self.writing():
            self.db.commit(is_routine=True)

    def publish_large(self) -> None:
        """Checkpoint, and move on the publishing of tables that have enough rows for a large part."""
        self.checkpoint()
        while self.parts.with_long_rows:
            self.publish(self.parts.with_long_rows.pop())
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
                while table.name in self.parts.waiting() and only in (None, table.name):
                    self.parts.start(table, self.run.id)
                    self._finish_part()

    def publish_all(self) -> None:
        with self.writing():
            self.state.settle_buffers()
            self.warc.finish()
        self.publish()
        with self.writing():
            self.db.pieces.sweep(is_alone=not self.db.writer)

    def _finish_part(self) -> None:
        if self.parts.is_writing:
            self.warc.make_readable()  # A reader must be able to follow every row that it can see.
            self.parts.finish()

    def keep_redacted(self, redactions: list[tuple[str, str, str, str]]) -> None:
        """Each is a URL's key, the URL, the reason and the run."""
        self.db.execute_many("INSERT INTO redactions VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", redactions)
        self.state.redacted.update(key for key, *_ in redactions)

    def save_screenshot(self, about: str, picture: bytes) -> str:
        path = self.folder.run(self.run.id) / "screenshots" / f"{text_hash(about)[:24]}.png"
        with self.writing(), self.folder.writing(path) as file:
            file.write(picture)
        return self.folder.relative(path)

    def _save(self) -> None:
        self.parts.flush()
        self.warc.sync()
        self.tally.save()
        self.diagnostics.save()
