"""What the folder keeps for its readers. An open run is the database's to tell of, and a sealed one the folder's."""

import time
from typing import Any

from dcrawl.cluster.postgres import Postgres
from dcrawl.store.adoption import sign_run_record
from dcrawl.store.index.stored import take_digests
from dcrawl.store.signatures import file_subject
from dcrawl.store.state.database import AMONG, Database, Many
from dcrawl.store.state.runs import Runs
from dcrawl.store.state.source_state import READ_UP_TO
from dcrawl.store.state.sqlite import Sqlite
from dcrawl.store.state.versions import Versions
from dcrawl.store.state_file.pointer import Pointer

_KEYS = {
    "runs": ("id",),
    "source_runs": ("run", "source"),
    "counts": ("run", "source", "name", "writer"),
    "files": ("path",),
    "redactions": ("key",),
    "sources": ("id",),
    "source_state": ("source", "name"),
    "hosts": ("name",),
}
_RECENT_SECONDS = 3600.0


def pull(db: Postgres, own: Sqlite, pointer: Pointer) -> None:
    """The open runs, with their files. The database is out of the folder's reach, so the key signs what it says."""
    open_runs = [run_id for (run_id,) in db.execute("SELECT id FROM runs WHERE sealed = 0")]
    for run_id in open_runs:
        changed = _copy_run(db, own, run_id)
        if changed["runs"]:
            sign_run_record(own, run_id)
        for path, _, _, sha256 in changed["files"]:
            own.signatures.sign(file_subject(path), run_id, sha256)
        take_digests(db, own, [path for path, *_ in changed["files"]])
    _copy(db, own, "sources", "1 = 1")
    db.execute("SELECT add_up_queue_changes()")
    pending = dict(db.execute("SELECT source, sum(pending) FROM queues GROUP BY source").fetchall())
    sources = Runs(own).sources()
    pointer.has_open_run = bool(open_runs)
    pointer.pending = {name: pending.get(source.id, 0) for name, source in sources.items()}
    pointer.versioned = [name for name in sources if Versions(db).any_of(name)]


def pull_the_rest(db: Postgres, own: Sqlite) -> None:
    """What a compaction and a trial need: how far sources have read others' parts, and which hosts must rest."""
    for source in Runs(own).sources().values():
        where = "source = ? AND name >= ? AND name < ?"
        _copy(db, own, "source_state", where, source.id, READ_UP_TO, f"{READ_UP_TO[:-1]}!")
    since = time.time() - _RECENT_SECONDS
    own.execute("DELETE FROM hosts WHERE last_sent <= ?1 AND paused_until <= ?1", since)
    _copy(db, own, "hosts", "last_sent > ?1 OR paused_until > ?1", since)


def push(own: Sqlite, db: Postgres) -> None:
    """The runs that the folder has sealed since, such as claims, which need no database."""
    if sealed := sorted({*Runs(own).sealed_ids()} - {*Runs(db).sealed_ids()}):
        for run_id in sealed:
            _copy_run(own, db, run_id)
        db.execute(f"DELETE FROM samples WHERE run {AMONG}", Many(sealed))
        db.execute("DELETE FROM part_keys")
        if not Runs(db).unsealed():  # A number has few digits in a file's name, and is needed only within a run.
            db.execute("SELECT setval('file_numbers', 0, false)")


def _copy_run(source: Database, target: Database, run_id: str) -> dict[str, list[Any]]:
    tables = {"runs": "id", "source_runs": "run", "counts": "run", "files": "run", "redactions": "run"}
    return {table: _copy(source, target, table, f"{column} = ?", run_id) for table, column in tables.items()}


def _copy(source: Database, target: Database, table: str, where: str, *values: Any) -> list[Any]:
    """Writes only the rows that differ, and returns the new ones."""
    wanted, there = ({*db.execute(f"SELECT * FROM {table} WHERE {where}", *values)} for db in (source, target))
    key, new = _KEYS[table], list(wanted - there)
    is_it = " AND ".join(f"{column} = ?" for column in key)
    target.execute_many(f"DELETE FROM {table} WHERE {is_it}", {row[: len(key)] for row in wanted ^ there})
    if new:
        target.execute_many(f"INSERT INTO {table} VALUES ({', '.join('?' * len(new[0]))})", new)
    return new
