"""Giving a state of an earlier format the tables that are declared: for good, or for one reader."""

import sqlite3
from contextlib import closing
from typing import NamedTuple

from dcrawl.store.migrations.formats import changes_since, present_names
from dcrawl.tables import FORMAT_VERSION


class _Column(NamedTuple):
    name: str
    type: str
    is_required: int
    default: str | None
    place_in_key: int


class _Schema(NamedTuple):
    columns: dict[str, list[_Column]]  # by table
    tables: dict[str, str]  # by name, the statement that makes it
    indexes: dict[str, str]


def migrate_state(connection: sqlite3.Connection, version: int, schema: str) -> None:
    """Within the open transaction, so that nothing has changed until its next commit."""
    declared = _declared(schema)
    for table, columns in _schema_of(connection).columns.items():
        old_names = [column.name for column in columns]
        name, names = present_names(version, table, old_names)
        if name != table:
            connection.execute(f"ALTER TABLE {table} RENAME TO {name}")
        for old, new in zip(old_names, names, strict=True):
            if old != new:
                connection.execute(f"ALTER TABLE {name} RENAME COLUMN {old} TO {new}")
    found = _schema_of(connection)
    for name, statement in found.indexes.items():
        if declared.indexes.get(name) != statement:
            connection.execute(f"DROP INDEX {name}")
    for table, statement in declared.tables.items():
        if table not in found.tables:
            connection.execute(statement)
        elif found.columns[table] != declared.columns[table]:
            _rebuild(connection, table, found, declared)
    for name in declared.indexes.keys() - _schema_of(connection).indexes.keys():
        connection.execute(declared.indexes[name])
    for change in changes_since(version):
        for statement in change.statements:
            connection.execute(statement)
    connection.execute("INSERT INTO pending_migration VALUES (?)", [version])
    connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


def view_state(connection: sqlite3.Connection, version: int, schema: str) -> None:
    """Temporary views show it under the present names. A table that it lacks is empty, and a column has its default."""
    sources = {}
    for table, columns in _schema_of(connection).columns.items():
        old_names = [column.name for column in columns]
        name, names = present_names(version, table, old_names)
        sources[name] = f"FROM main.{table}", dict(zip(names, old_names, strict=True))
    for table, columns in _declared(schema).columns.items():
        source, kept = sources.get(table, ("WHERE 0", {}))
        cells = (f"{kept.get(column.name) or column.default or 'NULL'} AS {column.name}" for column in columns)
        connection.execute(f"CREATE TEMP VIEW {table} AS SELECT {', '.join(cells)} {source}")


def _rebuild(connection: sqlite3.Connection, table: str, found: _Schema, declared: _Schema) -> None:
    """ALTER TABLE could only add a column at the end, and statements rely on the declared order."""
    had = {column.name for column in found.columns[table]}
    kept = ", ".join(column.name for column in declared.columns[table] if column.name in had)
    connection.execute(f"ALTER TABLE {table} RENAME TO former")
    connection.execute(declared.tables[table])
    connection.execute(f"INSERT INTO {table} ({kept}) SELECT {kept} FROM former")
    connection.execute("DROP TABLE former")


def _declared(schema: str) -> _Schema:
    with closing(sqlite3.connect(":memory:")) as blank:
        blank.executescript(schema)
        return _schema_of(blank)


def _schema_of(connection: sqlite3.Connection) -> _Schema:
    sql = "SELECT name, sql FROM sqlite_master WHERE type = ? AND name NOT LIKE 'sqlite%'"
    tables, indexes = (dict(connection.execute(sql, [kind])) for kind in ("table", "index"))
    columns = {
        table: [_Column(*row[1:]) for row in connection.execute("SELECT * FROM pragma_table_info(?, 'main')", [table])]
        for table in tables
    }
    return _Schema(columns, tables, indexes)
