"""oaipmh-scythe to one Parquet file. Usage: URL"""

import sys
from itertools import islice

import pyarrow as pa
import pyarrow.parquet as pq
from oaipmh_scythe import Scythe

ELEMENTS = """title creator subject description publisher contributor date type format identifier source language
relation coverage rights""".split()
SCHEMA = pa.schema(
    [("key", pa.string()), ("datestamp", pa.string()), *((name, pa.list_(pa.string())) for name in ELEMENTS)]
)

if __name__ == "__main__":
    count = 0
    with Scythe(sys.argv[1]) as scythe, pq.ParquetWriter("records.parquet", SCHEMA, compression="zstd") as writer:
        rows = (
            {"key": record.header.identifier, "datestamp": record.header.datestamp, **record.metadata}
            for record in scythe.list_records(metadata_prefix="oai_dc")
        )
        while batch := list(islice(rows, 10_000)):
            writer.write_table(pa.Table.from_pylist(batch, SCHEMA))
            count += len(batch)
    print(count)
