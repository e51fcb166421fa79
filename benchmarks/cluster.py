"""What a cluster's database sustains, and what more workers gain. `make bench-cluster`."""

import argparse
import multiprocessing
import random
import shutil
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from cluster_opening import opening
from measuring import ENVIRONMENT, run_job, write_job
from support.archives import record
from support.pages import html, words
from support.servers import PostgresServer

from dcrawl.cluster.home.addresses import ClusterAddress
from dcrawl.cluster.home.moving import move_in, move_out
from dcrawl.cluster.membership import Membership
from dcrawl.cluster.postgres import Postgres
from dcrawl.cluster.state import ClusterWriter
from dcrawl.extract.minhash import minhash
from dcrawl.items import Link
from dcrawl.store.folder import Folder
from dcrawl.store.state.dedup_index import Indexed
from dcrawl.store.state.runs import RunRecord
from dcrawl.store.state.versions import Version, document_identity, lineage_of
from dcrawl.store.store import Store

HOSTS, NEW_LINKS, KNOWN_LINKS, WARC_BYTES, ROW_BYTES = 10_000, 10, 10, 20_000, 5_000
_SLOW = """import time
class Slow:
    def process_item(self, item):
        time.sleep(0.1)
        return item
"""
_FILL = """
    WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < ?1)
    INSERT INTO frontier (source, key, host, role, state, rank, depth, found_on)
    SELECT 1, printf('https://%05d.invalid/articles/%d', n * ?2 / ?1, n), printf('%05d.invalid', n * ?2 / ?1),
        2, 0, 4, 1, printf('https://%05d.invalid/', n * ?2 / ?1) FROM numbers
"""


def queued_urls(size: float) -> int:
    return max(HOSTS, round(10_000_000 * size))


def writing_seconds(size: float) -> float:
    return max(1, 30 * size)


def settle_urls(address: str, schema: str, root: Path, run: RunRecord, number: int, writers: int, size: float) -> int:
    """A worker's statements for each page, without the fetching and the extraction."""
    queued, seconds = queued_urls(size), writing_seconds(size)
    rng, db = random.Random(f"{number} {writers}"), Postgres(address, schema)
    Membership(db).join(3600, None)
    store = ClusterWriter(Folder(root), db, run, None)
    frontier = store.state.frontier(1, None, is_counted=False)
    settled, end = 0, time.monotonic() + seconds

    def link_to(host: int, name: object) -> Link:
        url = f"https://{host:05}.invalid/articles/{name}"
        return Link(url, url, f"{host:05}.invalid")

    while time.monotonic() < end:
        if not (entry := frontier.peek(f"{rng.randrange(number, HOSTS, writers):05}.invalid")):
            continue  # In a small trial, a host may have run out.
        frontier.lease(entry)
        store.checkpoint()
        store.state.revisit_index.last(entry.id)
        db.execute("INSERT INTO spool (path, piece) VALUES (?, ?)", f"bench/{number}", rng.randbytes(WARC_BYTES))
        store.tally.add("s", "requests")
        store.checkpoint()
        identity, text = document_identity("s", entry.url), minhash(words(entry.key, 30))
        lineage = lineage_of(identity)
        db.reserve(text.bands)
        store.state.versions.current(identity)
        store.state.dedup_index.find(text, lineage, 0.8)
        frontier.depth_of(entry)
        links = [link_to(rng.randrange(HOSTS), rng.random()) for _ in range(NEW_LINKS)]
        links += [link_to(n * HOSTS // queued, n) for n in rng.sample(range(queued), KNOWN_LINKS)]
        frontier.add(links, entry)
        store.parts.stage([("documents", rng.randbytes(ROW_BYTES))])
        store.state.versions.save({identity: Version(1, text.content_hash, 1)})
        store.state.dedup_index.add(lineage, Indexed(f"{lineage}-1", text))
        frontier.settle(entry)
        store.tally.add("s", "fetched")
        store.checkpoint()
        db.release(text.bands)
        settled += 1
    return settled


def database(folder: Path, server: PostgresServer, size: float) -> None:
    queued, seconds = queued_urls(size), writing_seconds(size)
    with closing(Store(folder / "out")) as home:
        home.take_up(home.state.runs.new({}, ["s"]))
        home.state.runs.declare_source("s", {}, None)
        home.db.execute(_FILL, queued, HOSTS)
        began = time.monotonic()
        pointer = move_in(home.folder, home.own, ClusterAddress("", server.url))
        db = Postgres(server.url, pointer.schema)
        stored = db.value("SELECT pg_total_relation_size('frontier')")
        print(
            f"  {queued:,} URLs moved in: {time.monotonic() - began:.0f} s, {stored / queued:.0f} bytes each",
            flush=True,
        )
        db.script("CHECKPOINT")
        for writers in (1, 4):
            orders = [(server.url, db.schema, home.folder.root, home.run, n, writers, size) for n in range(writers)]
            with multiprocessing.get_context("spawn").Pool(writers) as pool:
                before, logged = server.cpu_seconds(), db.value("SELECT pg_current_wal_lsn() - '0/0'")
                settled = sum(pool.starmap(settle_urls, orders))
                time.sleep(1)
                cpu, logged = server.cpu_seconds() - before, db.value("SELECT pg_current_wal_lsn() - '0/0'") - logged
            print(
                f"  {writers} writing: {settled / seconds:.0f} URLs a second; for each, {1000 * cpu / settled:.1f} ms "
                f"of PostgreSQL's CPU and {logged / settled / 1000:.0f} kB of its log",
                flush=True,
            )
        began = time.monotonic()
        move_out(home.folder, home.own, db, pointer)
        print(f"  moved back: {time.monotonic() - began:.0f} s", flush=True)


def archives(folder: Path, server: PostgresServer, size: float) -> None:
    each = max(1, round(250 * size))
    for number in range(8):
        pages = (
            html(f"{number} {n}", body="".join(f"<p>{words((number, n, k), 40)}</p>" for k in range(300)))
            for n in range(each)
        )
        records = (
            record(
                f"http://example.org/{number}/{n}",
                "2020-01-01",
                b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n" + page.encode(),
            )
            for n, page in enumerate(pages)
        )
        (folder / f"{number}.warc.gz").write_bytes(b"".join(records))
    source = {"kind": "archive", "provider": "files", "paths": [str(folder / "*.warc.gz")]}
    ENVIRONMENT["DCRAWL_DB"] = server.url
    for workers in (1, 2):
        cluster = {"database": "${DCRAWL_DB}", "workers": workers}
        job = write_job(folder / str(workers), source, cluster=cluster)
        time_run(job, workers, 8 * each)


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
    works = {work.__name__: work for work in (database, opening, archives, sharing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="+", choices=works)
    parser.add_argument("--size", type=float, default=1, help="scales the work, for a quick trial")
    arguments, folder = parser.parse_args(), Path(tempfile.mkdtemp(prefix="dcrawl-bench-"))
    with closing(PostgresServer("-c shared_buffers=2GB -c max_wal_size=8GB")) as server:
        for work in arguments.work:
            print(work, flush=True)
            works[work](folder, server, arguments.size)
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
