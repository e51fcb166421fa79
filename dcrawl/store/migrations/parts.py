"""Finding the parts that lack a declared column, and writing them again with it."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from dcrawl.errors import StoreError
from dcrawl.store.files import entries_in
from dcrawl.store.folder import Folder
from dcrawl.store.part_format import arrow_schema, open_part, part_writer
from dcrawl.tables import Table


def lacks_columns(part: Path) -> bool:
    with suppress(StoreError), open_part(part) as file:
        return bool(file.lacking)
    return False


def has_schema(part: Path, table: Table) -> bool:
    with suppress(StoreError), open_part(part) as file:
        return not file.lacking and bool(file.schema == arrow_schema(table.columns))
    return False


def outdated_parts(folder: Folder, table: Table) -> Iterator[tuple[str, str]]:
    """Each one's name, and the run that last wrote it. No new hash may vouch for one that someone else has changed."""
    inventory, entries = folder.inventories.current(), entries_in(folder.root / table.name)
    for name in inventory.names_in(table.name):
        entry = entries.get(name.rpartition("/")[2])
        if entry and lacks_columns(folder.root / name) and folder.is_unaltered(name, entry, inventory):
            yield name, inventory.records_of(name)[0].run


def rewrite_part(part: Path, table: Table, file: BinaryIO) -> None:
    with open_part(part) as old:
        groups = range(old.group_count)
    with part_writer(file, table) as writer:
        for group in groups:  # Opened each time, so that a failure to write is not taken for one to read.
            with open_part(part) as old:
                rows = old.group(group, list(table.types))
            writer.write_table(rows.cast(writer.schema))
