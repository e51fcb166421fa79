"""Which tables, columns and rows an export has."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from dcrawl.errors import UsageError
from dcrawl.items import Row
from dcrawl.store.folder import Folder, count_rows
from dcrawl.store.tables.current import current_batches, is_versioned
from dcrawl.tables import DOCUMENTS, URLS, Table, records_name


@dataclass(frozen=True)
class ExportChoice:
    """What was asked for."""

    table: str | None = None
    columns: Sequence[str] | None = None
    history: bool = False  # every version, deletion and duplicate


@dataclass
class TableRows:
    """The rows of one table that are to be written, counted as they are read."""

    folder: Folder
    table: Table  # with only the chosen columns, in the chosen order
    history: bool
    count: int = field(default=0, init=False)

    def batches(self) -> Iterator[Any]:
        names = list(self.table.types)
        for batch in current_batches(
            self.folder, self.table.name, names, history=self.history, duplicates=self.history
        ):
            self.count += len(batch)
            yield batch.select(names)

    def rows(self) -> Iterator[Row]:
        return (row for batch in self.batches() for row in batch.to_pylist())


def select(folder: Folder, tables: list[Table], choice: ExportChoice, *, only_one: bool) -> list[TableRows]:
    """Naming a table or columns means one table. Otherwise all but `urls` are meant, if the target can hold them."""
    if only_one or choice.table or choice.columns is not None:
        return [TableRows(folder, _with_columns(_one(folder, tables, choice.table), choice.columns), choice.history)]
    return [TableRows(folder, table, choice.history) for table in tables if table is not URLS]


def _one(folder: Folder, tables: list[Table], name: str | None) -> Table:
    """Unless one is named: the only table of records that has rows, else the documents."""
    names = ", ".join(table.name for table in tables)
    if name:
        if found := next((table for table in tables if table.name in (name, records_name(name))), None):
            return found
        raise UsageError(f'there is no table "{name}"; choose from {names}')
    filled = [
        table
        for table in tables
        if is_versioned(table.name) and table is not DOCUMENTS and count_rows(folder.parts(table.name))
    ]
    if len(filled) > 1:
        raise UsageError(
            f"a file holds one table, and --columns is of one: name it with --table ({names}), or give a folder for all"
        )
    return filled[0] if filled else DOCUMENTS


def _with_columns(table: Table, names: Sequence[str] | None) -> Table:
    if names is None:
        return table
    columns = {column.name: column for column in table.columns}
    if not names:
        raise UsageError(f"--columns names no column; {table.name} has {', '.join(columns)}")
    for name in names:
        if name not in columns:
            close = get_close_matches(name.lower(), columns, 1)
            hint = f'did you mean "{close[0]}"?' if close else f"it has {', '.join(columns)}"
            raise UsageError(f'{table.name} has no column "{name}"; {hint}')
    return Table(table.name, table.description, tuple(columns[name] for name in dict.fromkeys(names)))
