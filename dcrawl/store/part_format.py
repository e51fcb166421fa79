"""A Parquet part's schema, and opening one so that it has every declared column, whatever format wrote it.

pyarrow is imported only when it is needed, as that takes longer than some commands do.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, BinaryIO

from dcrawl.enums import FieldType
from dcrawl.errors import StoreError
from dcrawl.items import Row
from dcrawl.paths import is_remote
from dcrawl.tables import Column, Table, built_in_columns

_NEVER_ALIKE = frozenset("text data content_hash tables structured claim_id claim evidence".split())


def arrow_schema(columns: Iterable[Column]) -> Any:
    import pyarrow as pa

    types = {
        FieldType.STRING: pa.string(),
        FieldType.INT: pa.int64(),
        FieldType.FLOAT: pa.float64(),
        FieldType.BOOL: pa.bool_(),
        FieldType.DATE: pa.date32(),
        FieldType.TIMESTAMP: pa.timestamp("us", "UTC"),
        FieldType.LIST: pa.list_(pa.string()),
        FieldType.JSON: pa.string(),
        FieldType.URL: pa.string(),
    }
    return pa.schema([(column.name, types[column.type]) for column in columns])


def part_writer(file: BinaryIO, table: Table) -> Any:
    import pyarrow.parquet as pq

    repetitive = [name for name in table.types if name not in _NEVER_ALIKE]
    return pq.ParquetWriter(
        file, arrow_schema(table.columns), compression="zstd", use_dictionary=repetitive, write_statistics=repetitive
    )


class OpenPart:
    """A part's rows as Arrow data. A declared column that the file lacks is null."""

    def __init__(self, file: Any, path: Path) -> None:
        self._file = file
        self.schema = own = file.schema_arrow
        self.group_count: int = file.num_row_groups
        self.row_count: int = file.metadata.num_rows
        has = set(own.names)
        # By its columns, since a source may be named like a fixed table.
        built_in = built_in_columns("records/" if "fetched_from" in has else path.parent.name)
        self.lacking = [column for column in built_in if column.name not in has]
        if self.lacking:
            self.schema = arrow_schema(built_in)
            for field in (field for field in own if field.name not in self.schema.names):
                self.schema = self.schema.append(field)

    def batches(self, rows: int, columns: Sequence[str] | None) -> Iterator[Any]:
        """None spans two groups. Those are bounded in bytes, which so many long texts are not."""
        for number in range(self.group_count):
            yield from self.group(number, columns).to_batches(rows)

    def group(self, number: int, columns: Sequence[str] | None) -> Any:
        return self._completed(self._file.read_row_group(number, columns, use_threads=False), columns)

    def group_spans(self) -> list[tuple[int, int]]:
        """The number of each group's first row, and that of the next group's."""
        sizes = (self._file.metadata.row_group(number).num_rows for number in range(self.group_count))
        return list(pairwise(accumulate(sizes, initial=0)))

    def rows_at(self, group: int, places: Any, columns: Sequence[str] | None) -> list[Row]:
        """`places` is a NumPy array. `pa.array` would load pandas."""
        import pyarrow as pa

        indices = pa.Array.from_buffers(pa.int64(), len(places), [None, pa.py_buffer(places.astype("int64"))])
        return list(self.group(group, columns).take(indices).to_pylist())

    def _completed(self, data: Any, columns: Sequence[str] | None) -> Any:
        if not self.lacking:
            return data
        import pyarrow as pa

        names = list(self.schema.names if columns is None else columns)
        for field in arrow_schema(column for column in self.lacking if column.name in names):
            data = data.append_column(field, pa.nulls(data.num_rows, field.type))
        return data.select(names)


@contextmanager
def open_part(part: Path) -> Iterator[OpenPart]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with (
            part.open("rb") if is_remote(part) else nullcontext(part) as source,
            pq.ParquetFile(source, pre_buffer=False) as file,
        ):
            yield OpenPart(file, part)
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise StoreError(f"{part} cannot be read: {error}") from None
