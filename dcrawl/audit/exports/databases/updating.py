"""Making a database's table equal to a selection, by changing only the rows that differ.

The table itself stays, and so do the views, indexes, grants and columns that its owner has added.
"""

import json
from collections.abc import Sequence
from typing import NamedTuple

from dcrawl.audit.exports.databases.targets import Target
from dcrawl.audit.exports.selection import TableRows
from dcrawl.errors import UsageError
from dcrawl.store.tables.current import is_versioned
from dcrawl.store.tables.names import quoted
from dcrawl.tables import DOCUMENTS, LEDGER

_REGISTRY = "dcrawl_exports"  # says which tables and columns are dcrawl's to change
_INCOMING = "dcrawl_incoming"


class _Exported(NamedTuple):
    """What an export put into a table."""

    collection: str  # its job's name
    table: str
    columns: dict[str, str]  # each with its type
    key: list[str]  # none if the rows cannot be told apart


def update_tables(target: Target, collection: str, selections: dict[str, TableRows]) -> None:
    """Each under its name in the database. A reader sees all the old rows or all the new."""
    for name, selection in selections.items():
        for each in (name, *selection.table.types):
            if len(each.encode()) > target.longest_name:
                raise UsageError(f'"{each}" is longer than the {target.longest_name} bytes that a name may have there')
    with target.transaction():
        target.execute(f"CREATE TABLE IF NOT EXISTS {_REGISTRY} (name TEXT, exported TEXT)")
        registry = target.execute(f"SELECT name, exported FROM {_REGISTRY}").fetchall()
        earlier = {name: _Exported(**json.loads(exported)) for name, exported in registry}
        for name, selection in selections.items():
            columns = {column: target.types[kind] for column, kind in selection.table.types.items()}
            now = _Exported(collection, selection.table.name, columns, _key_of(selection))
            _update_table(target, name, selection, earlier.get(name), now)
            target.execute(f"DELETE FROM {_REGISTRY} WHERE name = {target.mark}", [name])
            sql = f"INSERT INTO {_REGISTRY} VALUES ({target.mark}, {target.mark})"
            target.execute(sql, [name, json.dumps(now._asdict())])


def _key_of(selection: TableRows) -> list[str]:
    name = selection.table.name
    key = {DOCUMENTS.name: ["doc_id"], LEDGER.name: ["claim_id"]}.get(name) or (
        ["key", *["version"] * selection.history] if is_versioned(name) else []
    )
    return key if set(key) <= set(selection.table.types) else []


def _update_table(target: Target, name: str, selection: TableRows, before: _Exported | None, now: _Exported) -> None:
    declared = ", ".join(f"{quoted(column)} {kind}" for column, kind in now.columns.items())
    key = now.key if before and before.key == now.key else []
    if not (present := target.columns_of(name)):
        target.execute(f"CREATE TABLE {quoted(name)} ({declared})")
    elif before is None or (before.collection, before.table) != (now.collection, now.table):
        owner = f'holds {before.table} of the job "{before.collection}"' if before else "was not made by dcrawl"
        raise UsageError(f'the table "{name}" in {target.shown} {owner}; drop it, or give a --prefix for these tables')
    else:
        _refuse_losing_columns(name, [column for column in present if column not in before.columns], now, key)
        _change_columns(target, name, {column: before.columns.get(column) for column in present}, now.columns)
    target.execute(f"CREATE TEMPORARY TABLE {_INCOMING} ({declared})")
    target.load(_INCOMING, selection, key)
    _merge(target, quoted(name), list(map(quoted, now.columns)), list(map(quoted, key)))
    target.execute(f"DROP TABLE {_INCOMING}")


def _refuse_losing_columns(name: str, added: list[str], now: _Exported, key: Sequence[str]) -> None:
    for column in added:
        if not key or column.lower() in map(str.lower, now.columns):
            cause = "the export has one of that name" if key else "these rows cannot be matched with the earlier ones"
            raise UsageError(
                f'"{column}" was added to the table "{name}", and its values would be lost, since {cause}; '
                "rename or drop that column, or give a --prefix"
            )


def _change_columns(target: Target, name: str, present: dict[str, str | None], wanted: dict[str, str]) -> None:
    """A column that is no longer exported goes, since its values would grow stale. The owner's have no type here."""
    outdated = [column for column, kind in present.items() if kind and wanted.get(column) != kind]
    alter, spare = f"ALTER TABLE {quoted(name)}", len(outdated) == len(present)  # A table must keep a column.
    steps = ["ADD COLUMN dcrawl_spare TEXT"] * spare + [f"DROP COLUMN {quoted(column)}" for column in outdated]
    steps += [f"ADD COLUMN {quoted(column)} {kind}" for column, kind in wanted.items() if present.get(column) != kind]
    for step in steps + ["DROP COLUMN dcrawl_spare"] * spare:
        target.execute(f"{alter} {step}")


def _merge(target: Target, table: str, columns: list[str], key: list[str]) -> None:
    """Without a key no row matches, so all are replaced."""
    same = " AND ".join(f"{table}.{column} = {_INCOMING}.{column}" for column in key) or "1 = 0"
    target.execute(f"DELETE FROM {table} WHERE NOT EXISTS (SELECT 1 FROM {_INCOMING} WHERE {same})")
    if others := [column for column in columns if column not in key]:
        values = ", ".join(f"{column} = {_INCOMING}.{column}" for column in others)
        differs = " OR ".join(target.differs.format(f"{table}.{each}", f"{_INCOMING}.{each}") for each in others)
        target.execute(f"UPDATE {table} SET {values} FROM {_INCOMING} WHERE {same} AND ({differs})")
    target.execute(
        f"INSERT INTO {table} ({', '.join(columns)}) SELECT {_INCOMING}.* FROM {_INCOMING} "
        f"LEFT JOIN {table} ON {same} WHERE {table}.{(key or columns)[0]} IS NULL"
    )
