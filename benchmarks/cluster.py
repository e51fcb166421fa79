"""What a cluster's database sustains, and what more workers gain. `make bench-cluster`."""

import argparse
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from cluster_costs import database, pages
from cluster_opening import opening
from measuring import ENVIRONMENT, run_job, write_job
from support.archives import record
from support.servers import PostgresServer

_SLOW = """import time
class Slow:
    def process_item(self, item):
        time.sleep(0.1)
        return item
"""


def sharing(folder: Path, server: PostgresServer, size: float) -> None:
    """Each page holds its worker up without using a core, so that two cores can stand in for four machines."""
    each = max(1, round(100 * size))
    for number in range(8):
        records = (record(f"http://example.org/{number}/{n}", "2020-01-01", f"{number} {n}") for n in range(each))
        (folder / f"{number}.warc").write_bytes(b"".join(records))
    source = {"kind": "archive", "provider": "files", "paths": [str(folder / "*.warc")]}
    ENVIRONMENT["DCRAWL_DB"] = server.url
    for workers in (1, 4):
        cluster, settings = {"database": "${DCRAWL_DB}", "workers": workers}, {"ITEM_PIPELINES": {"slow.Slow": 300}}
        job = write_job(folder / f"sharing-{workers}", source, cluster=cluster, settings=settings)
        job.with_name("slow.py").write_text(_SLOW)
        time_run(job, workers, 8 * each)


def time_run(job: Path, workers: int, documents: int) -> None:
    cost = run_job(job)
    if cost.counts["documents"] != documents:
        raise SystemExit(f"{job} gave {cost.counts['documents']:,} of {documents:,} documents")
    print(f"  {workers} working: {cost.wall:.0f} s for {documents:,} documents", flush=True)


def main() -> int:
    works = {work.__name__: work for work in (pages, database, opening, sharing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="+", choices=works)
    parser.add_argument("--size", type=float, default=1, help="scales the work, for a quick trial")
    arguments, folder = parser.parse_args(), Path(tempfile.mkdtemp(prefix="dcrawl-bench-"))
    missed: list[str] = []
    with closing(PostgresServer("-c shared_buffers=2GB -c max_wal_size=8GB")) as server:
        for work in arguments.work:
            print(work, flush=True)
            (folder / work).mkdir()
            missed += works[work](folder / work, server, arguments.size) or ()
    shutil.rmtree(folder)
    if missed and arguments.size >= 1:
        raise SystemExit(f"past the limit: {', '.join(missed)}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
