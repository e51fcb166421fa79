"""One table as one Parquet file."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from dcrawl.audit.exports.selection import TableRows
from dcrawl.store.tables.current import schema_of

_GROUP_BYTES = 64_000_000
_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.float64(): pd.Float64Dtype()}


def write_parquet(path: Path, selection: TableRows) -> None:
    stored = schema_of(selection.folder, selection.table.name)
    schema = _with_pandas_types(pa.schema(map(stored.field, selection.table.types)))
    waiting, size = [], 0
    with path.open("wb") as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for batch in selection.batches():
            waiting.append(batch)
            if (size := size + batch.nbytes) > _GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(waiting, schema))
                waiting, size = [], 0
        writer.write_table(pa.Table.from_batches(waiting, schema))


def _with_pandas_types(schema: Any) -> Any:
    """Without these hints pandas, and so Frictionless, reads whole numbers beside a null as floats."""
    empty = schema.empty_table().to_pandas(types_mapper=_NULLABLE.get)
    return schema.with_metadata(pa.Table.from_pandas(empty, schema, preserve_index=False).schema.metadata)
