"""Choosing small parts that follow each other, and writing their rows as one."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from dcrawl.store.layout import span_of
from dcrawl.store.part_format import open_part, part_writer
from dcrawl.tables import Table

SMALL_BYTES = 8_000_000  # So no later compaction writes more than this again.
_MERGED_BYTES = 32_000_000
_GROUP_BYTES = 4_000_000


def series_of(sizes: dict[str, int], bookmarks: set[str]) -> Iterator[list[str]]:
    """The names of parts that can become one. Some reader goes on after each bookmark, so a series ends there."""
    series: list[str] = []
    total, ends = 0, {span_of(name)[1] for name in bookmarks}
    for name, size in [*sizes.items(), ("", SMALL_BYTES)]:
        if size >= SMALL_BYTES or total + size > _MERGED_BYTES or (series and span_of(series[-1])[1] in ends):
            if len(series) > 1:
                yield series
            series, total = [], 0
        if size < SMALL_BYTES:
            series.append(name)
            total += size


def write_merged(file: BinaryIO, table: Table, parts: Sequence[Path]) -> None:
    with part_writer(file, table) as writer:
        waiting: list[Any] = []
        size = 0
        for rows in _groups(parts, table):
            waiting.append(rows.cast(writer.schema))
            if (size := size + rows.nbytes) >= _GROUP_BYTES:
                writer.write_table(pa.concat_tables(waiting))
                waiting, size = [], 0
        if waiting:
            writer.write_table(pa.concat_tables(waiting))


def _groups(parts: Sequence[Path], table: Table) -> Iterator[Any]:
    for part in parts:
        with open_part(part) as file:
            yield from (file.group(group, list(table.types)) for group in range(file.group_count))
