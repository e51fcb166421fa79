"""What a folder's state says of its runs and files, as far as it can be read, and whether it can still be used."""

from dataclasses import dataclass, field

import pyarrow as pa

from dcrawl.errors import StoreError
from dcrawl.store.layout import Layout
from dcrawl.store.manifests import FileRecord
from dcrawl.store.signatures import Seal, Signatures, chunk_subject, file_subject, run_subject
from dcrawl.store.state.database import Database
from dcrawl.store.state.runs import RECOVERY, RunRecord, Runs
from dcrawl.store.state.sqlite import snapshot
from dcrawl.store.state_file.pointer import is_away
from dcrawl.store.tables.parts import unpack_staged


@dataclass
class SavedState:
    """One that has a `fault` is rebuilt, but what it still says may stand in for a lost manifest or `run.json`."""

    fault: str | None = None
    runs: dict[str, RunRecord] = field(default_factory=dict)
    files: dict[str, FileRecord] = field(default_factory=dict)
    redactions: list[tuple[str, str, str, str]] = field(default_factory=list)
    is_lent: bool = False  # A cluster's database has the rest of it.
    has_signatures: bool = False
    # Without a key, nothing is doubted:
    doubted_files: set[str] = field(default_factory=set)
    doubted_runs: set[str] = field(default_factory=set)  # of those that are open
    seals: dict[str, Seal] = field(default_factory=dict)  # those that the key has signed

    @property
    def open_runs(self) -> list[str]:
        """Those that can be resumed."""
        return [] if self.fault else [run.id for run in self.runs.values() if not run.sealed]

    @property
    def stopped_recoveries(self) -> list[RunRecord]:
        runs = (self.runs[run_id] for run_id in self.open_runs if run_id not in self.doubted_runs)
        return [run for run in runs if RECOVERY in run.job]

    def published_by(self, run_id: str) -> dict[str, FileRecord]:
        """The files of a cluster's open run that the key has signed for. The folder knows them without the database."""
        is_signed = self.is_lent and self.has_signatures and run_id in self.runs.keys() - self.doubted_runs
        return self.files_of(run_id) if is_signed else {}

    def files_of(self, run_id: str) -> dict[str, FileRecord]:
        return {name: record for name, record in self.files.items() if record.run == run_id}


def read_state(folder: Layout, key: bytes | None) -> SavedState:
    folder.check_format()
    state = SavedState()
    try:
        with snapshot(folder) as db:
            if db is None:
                return SavedState("empty" if folder.database.exists() else "missing")
            _read(state, db, Signatures(db.execute, key))
            if db.value("PRAGMA integrity_check(1)") != "ok":
                state.fault = "damaged"
    except (StoreError, ValueError, TypeError, OSError, pa.ArrowException):
        state.fault = "damaged"
    return state


def _read(state: SavedState, db: Database, signatures: Signatures) -> None:
    state.redactions = db.execute("SELECT * FROM redactions").fetchall()
    state.runs = {run.id: run for run in Runs(db).all()}
    Runs(db).sources()
    state.is_lent = is_away(db.execute)
    state.has_signatures = db.row("SELECT 1 FROM signatures") is not None
    state.seals = signatures.seals()
    for name, run_id, size, sha256 in db.execute("SELECT path, run, size, sha256 FROM files").fetchall():
        if not signatures.holds(file_subject(name), run_id, sha256):
            state.doubted_files.add(name)
        state.files[name] = FileRecord(run_id, size, sha256)
    are_rows_signed = True
    for chunk_id, table, size, packed in db.execute("SELECT id, table_name, size, lines FROM staged"):
        unpack_staged(packed, size)
        are_rows_signed &= signatures.holds(chunk_subject(chunk_id), table, packed)
    for run_id, job in db.execute("SELECT id, job FROM runs WHERE sealed = 0").fetchall():
        is_signed = are_rows_signed and signatures.holds(run_subject(run_id), job, None)
        if not is_signed or state.doubted_files & state.files_of(run_id).keys():
            state.doubted_runs.add(run_id)
