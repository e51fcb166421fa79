"""Taking a URL's content out of tables, WARC files and state. Each step can be repeated after a crash."""

import json
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from dcrawl.errors import RECOVER, StoreError
from dcrawl.items import Row
from dcrawl.protocols.archives.records import ForeignRecord
from dcrawl.store.files import entry_at
from dcrawl.store.folder import read_rows
from dcrawl.store.state import aliases
from dcrawl.store.state.database import Database
from dcrawl.store.store import Store
from dcrawl.store.warc.index import Member, members
from dcrawl.store.warc.salvage import REDACTED
from dcrawl.store.warc.tombstones import tombstone

_START_LENGTH = 100  # A cluster's database can compare only the start of a long text.


def check_unaltered(store: Store, path: Path) -> None:
    """A new hash must not vouch for a file that someone else has changed."""
    folder, entry = store.folder, entry_at(path)
    if entry is None or not folder.is_unaltered(folder.relative(path), entry, folder.inventories.current()):
        raise StoreError(f"{path} has changed since its run was sealed; {RECOVER}, then redact again")


def erase_rows(store: Store, part: Path, judged_by: list[str], is_doomed: Callable[[Row], bool]) -> None:
    if not any(map(is_doomed, read_rows([part], judged_by))):
        return
    check_unaltered(store, part)
    with (
        store.parts.putting(store.folder.relative(part), store.run.id) as file,
        part.open("rb") as source,
        pq.ParquetFile(source) as old,
        pq.ParquetWriter(file, old.schema_arrow, compression="zstd") as writer,
    ):
        for group in map(old.read_row_group, range(old.num_row_groups)):
            writer.write_table(
                group.filter(pa.array([not is_doomed(row) for row in group.select(judged_by).to_pylist()], pa.bool_()))
            )


def erase_records(store: Store, path: Path, is_doomed: Callable[[ForeignRecord], bool]) -> None:
    """Each record gives way to a tombstone of its own length, so every other row's offset still holds."""
    doomed = [
        each
        for each in _with_companions(members(path, path.stat().st_size), is_doomed)
        if each.record.content_type != REDACTED
    ]
    if not doomed:
        return
    check_unaltered(store, path)
    name = store.folder.relative(path)
    with store.parts.putting(name, store.run.id) as file, path.open("rb") as old:
        shutil.copyfileobj(old, file)
        for member in doomed:
            file.seek(member.offset)
            record = member.record
            assert record.date is not None
            file.writelines(tombstone(record.id, record.date, record.url or "", member.length))
        store.state.revisit_index.forget(name, [member.offset for member in doomed])


def _with_companions(found: Iterator[Member], is_doomed: Callable[[ForeignRecord], bool]) -> Iterator[Member]:
    last = None
    for member in found:
        if is_doomed(member.record) or (last and member.record.concurrent_to == last):
            last = member.record.concurrent_to or member.record.id
            yield member


def erase_versions(store: Store, table: str, is_doomed: Callable[[str], bool]) -> None:
    """Forget the records that came from doomed URLs, since a key is content too. Call it before their rows go.

    Where another URL gave a version, numbering must go on, and the record counts as changed when it is next met.
    """
    source, columns = table.partition("/")[2], ("key", "version", "fetched_from")
    doomed = {row["key"]: row["version"] for row in store.folder.rows(table, columns) if is_doomed(row["fetched_from"])}
    rows = store.folder.rows(table, columns) if doomed else ()
    shared = {row["key"] for row in rows if row["key"] in doomed and not is_doomed(row["fetched_from"])}
    for key in doomed:
        aliases.undo(store.db, source, key)
    where = "WHERE source = ? AND kind = 'record' AND identity = ?"
    store.db.execute_many(f"DELETE FROM versions {where}", [(source, key) for key in doomed.keys() - shared])
    store.db.execute_many(
        f"UPDATE versions SET digest = 'redacted' {where} AND version = ?",
        [(source, key, doomed[key]) for key in shared],
    )


def erase_state(store: Store, keys: set[str], lineages: list[str]) -> None:
    for lineage in lineages:
        store.state.dedup_index.remove(lineage)
    for key in keys:
        store.db.execute("DELETE FROM recrawl_cache WHERE key = ?", key)
        store.db.execute("DELETE FROM known_inputs WHERE page = ?", key)
        store.db.execute("UPDATE feed_items SET items = '[]' WHERE origin = ?", key)
        _erase_document_versions(store.db, key)
    _erase_waiting_blockers(store.db, keys)


def _erase_document_versions(db: Database, key: str) -> None:
    """Also those of its copies in archives, whose identity has a time after the key."""
    start = key[:_START_LENGTH]
    sql = f"SELECT source, identity FROM versions WHERE kind = 'document' AND substr(identity, 1, {len(start)}) = ?"
    found = db.execute(sql, start).fetchall()
    doomed = [(source, identity) for source, identity in found if f"{identity} ".startswith(f"{key} ")]
    db.execute_many("DELETE FROM versions WHERE source = ? AND kind = 'document' AND identity = ?", doomed)


def _erase_waiting_blockers(db: Database, keys: set[str]) -> None:
    """The evidence of those that wait in the queue for their fallback."""
    sql, last = "SELECT id, data FROM frontier WHERE id > ? AND data IS NOT NULL ORDER BY id LIMIT 2000", 0
    while batch := db.execute(sql, last).fetchall():
        for id_, data in ((id_, json.loads(text)) for id_, text in batch if '"blocker"' in text):
            if (waiting := data.get("blocker")) and waiting[0] in keys:
                waiting[1]["evidence"] = "redacted"
                db.execute("UPDATE frontier SET data = ? WHERE id = ?", json.dumps(data), id_)
        last = batch[-1][0]
