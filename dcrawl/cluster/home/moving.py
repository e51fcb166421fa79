"""Moving a state into PostgreSQL, and back. One commit of the folder's own database decides where it is."""

import secrets
import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import closing
from itertools import islice

from dcrawl.cluster.batch_files import resolve_references
from dcrawl.cluster.home import schema, summary
from dcrawl.cluster.home.addresses import ClusterAddress
from dcrawl.cluster.home.ownership import StateLost, add_owner, check_owner, new_token
from dcrawl.cluster.postgres import Postgres
from dcrawl.store.adoption import sign_files, sign_staged_rows
from dcrawl.store.folder import Folder
from dcrawl.store.migrations.formats import present_names
from dcrawl.store.signatures import chunk_subject
from dcrawl.store.state.hosts import HostRecords
from dcrawl.store.state.runs import Runs
from dcrawl.store.state.sqlite import Sqlite
from dcrawl.store.state_file.pointer import Pointer, remove_pointer
from dcrawl.tables import FORMAT_VERSION

_BATCH = 5000
_ROWS_ARE_LARGE = {"spool": 16, "staged": 16, "policies": 100}
_COLUMNS = (
    "SELECT table_name::text, column_name::text FROM information_schema.columns "
    "WHERE table_schema = current_schema() ORDER BY table_name, ordinal_position"
)


def move_in(folder: Folder, own: Sqlite, address: ClusterAddress) -> Pointer:
    """The schema is named in the folder before it is made, so that a kill leaves none behind for good."""
    pointer = Pointer(f"dcrawl_{secrets.token_hex(8)}", address.written, new_token())
    with closing(Postgres(address.revealed, pointer.schema)) as db:
        pointer.save(own.execute, own.signatures)
        own.commit()
        schema.create_tables(db)
        for table in schema.TABLES:
            _copy_in(own, db, table)
        numbers = (own.file_number(run.id, is_warc=kind) for run in Runs(own).unsealed() for kind in (True, False))
        db.execute("SELECT setval('file_numbers', ?, false)", max(numbers, default=0))
        schema.complete_tables(db)
        add_owner(db, folder, pointer)
        db.commit()
        summary.pull(db, own, pointer)
    own.signatures.withdraw(chunk_subject(id_) for (id_,) in own.execute("SELECT id FROM staged").fetchall())
    for table in schema.MOVED:
        own.execute(f"DELETE FROM {table}")
    pointer.is_there = pointer.is_held = True
    pointer.save(own.execute, own.signatures)
    own.scrub()
    return pointer


def _copy_in(own: Sqlite, db: Postgres, table: str) -> None:
    rows = own.execute(f"SELECT * FROM {table}")
    has_ids, is_filled = rows.description[0][0] == "id" and table != "runs", False
    while batch := list(islice(rows, _ROWS_ARE_LARGE.get(table, _BATCH))):
        db.copy_in(table, batch)
        is_filled = len(batch) == _BATCH or is_filled
    if has_ids:
        db.execute(f"SELECT setval('{table}_id_seq', max(id)) FROM {table}")
    if is_filled:
        db.script(f"ANALYZE {table}")


def move_out(folder: Folder, own: Sqlite, db: Postgres, pointer: Pointer, *, is_copy: bool = False) -> None:
    """The folder must know all that the schema has of runs. A copy of the owner leaves the schema as it is."""
    db.begin()
    db.script("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
    check_owner(db, folder, pointer)
    _copy_back(folder, own, db, schema.MOVED, FORMAT_VERSION)
    db.roll_back()
    pointer.is_there = False
    remove_pointer(own.execute) if is_copy else pointer.save(own.execute, own.signatures)
    own.commit()
    if not is_copy:
        drop_leftover(folder, own, db, pointer)


def drop_leftover(folder: Folder, own: Sqlite, db: Postgres, pointer: Pointer) -> None:
    """The schema of a state that is in the folder, unless a copy of the folder has gone on with it."""
    try:
        check_owner(db, folder, pointer)
        schema.drop_schema(db)
    except StateLost:
        pass
    remove_pointer(own.execute)
    own.commit()


def take_back_loan(folder: Folder, own: Sqlite, db: Postgres, version: int) -> None:
    """Format 1 had the state in the database only during a run, and left it there if that was killed."""
    sql = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE starts_with(application_name, ?)"
    db.execute(sql, f"{db.schema} ")
    db.execute("UPDATE shift SET name = NULL, source = NULL")
    db.execute("DELETE FROM workers")
    db.commit()
    _copy_back(folder, own, db, schema.TABLES, version)
    for (host,) in db.execute("SELECT host FROM leases"):  # Their last requests are known to nobody.
        HostRecords(own).save_clock(host, HostRecords(own).clock(host)._replace(last_sent=time.time()))
    db.commit()
    for run in Runs(own).unsealed():
        sign_files(own, run.id)
    own.execute("DELETE FROM loans")
    own.commit()
    folder.progress.unlink(missing_ok=True)
    schema.drop_schema(db)


def _copy_back(folder: Folder, own: Sqlite, db: Postgres, tables: Collection[str], version: int) -> None:
    there = defaultdict(list)
    for table, column in db.execute(_COLUMNS):
        there[table].append(column)
    for table, columns in there.items():
        name, names = present_names(version, table, columns)
        if name not in tables:
            continue
        own.execute(f"DELETE FROM {name}")
        insert = f"INSERT INTO {name} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
        db.execute(f"DECLARE all_{name} CURSOR FOR SELECT * FROM {table}")
        while rows := db.execute(f"FETCH {_ROWS_ARE_LARGE.get(name, _BATCH)} FROM all_{name}").fetchall():
            own.execute_many(insert, rows)
    resolve_references(folder, own)
    sign_staged_rows(own)
