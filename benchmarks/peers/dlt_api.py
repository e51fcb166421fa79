"""dlt's `rest_api` source to Parquet files. Usage: URL"""

import os
import sys
from pathlib import Path

os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"

import dlt
from dlt.sources.rest_api import rest_api_source

if __name__ == "__main__":
    paginator = {"type": "cursor", "cursor_path": "next", "cursor_param": "cursor"}
    endpoint = {"path": sys.argv[1], "data_selector": "items", "paginator": paginator}
    works = {"name": "works", "endpoint": endpoint, "primary_key": "id"}
    source = rest_api_source({"client": {"base_url": sys.argv[1]}, "resources": [works]})
    destination = dlt.destinations.filesystem(str(Path("out").absolute()))
    pipeline = dlt.pipeline("bench", pipelines_dir="work", destination=destination)
    pipeline.run(source, loader_file_format="parquet")
    print(pipeline.last_trace.last_normalize_info.row_counts["works"])
