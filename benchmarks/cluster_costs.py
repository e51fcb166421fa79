"""What a page costs a cluster beside the embedded engine, and what a URL costs its database."""

import multiprocessing
import random
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil
from measuring import ENVIRONMENT, Cost, run_job, write_job
from serving import vocabulary
from support.bare_worker import BareWorker, in_loop, open_shift
from support.nginx import nginx
from support.pages import html
from support.servers import PostgresServer

from dcrawl.cluster.home.addresses import ClusterAddress
from dcrawl.cluster.home.moving import move_in
from dcrawl.cluster.membership import Membership, WorkerReport
from dcrawl.cluster.postgres import Postgres
from dcrawl.extract.minhash import BANDS, SAMPLE_SIZE, MinHash
from dcrawl.items import Link
from dcrawl.store.state.dedup_index import Indexed, Standing, TextSource
from dcrawl.store.state.fingerprints import fingerprint_of
from dcrawl.store.state.frontier import Entry
from dcrawl.store.state.hosts import Clock
from dcrawl.store.state.interface import Compared, ComparedText
from dcrawl.store.state.recrawl_cache import CachedPage, packed
from dcrawl.store.state.revisit_index import ArchivedBody
from dcrawl.store.state.runs import RunRecord
from dcrawl.store.state.versions import Version, document_identity, lineage_of
from dcrawl.store.store import Store

MOST_ROUND_TRIPS, MOST_CPU_RATIO, LEAST_URLS_A_SECOND = 0.2, 1.3, 1500
SITES, PAGES = 20, 20_000
HOSTS, WORKERS, LINKS, URLS_A_COMMIT, URLS_AT_ONCE = 2000, 4, 20, 500, 50
NEW_LINKS = (10, 1)  # of each page, in a crawl that is growing, and over a whole one
_DONE = "SELECT count(*) FROM frontier WHERE state = 4"
_SIZES = "SELECT pg_total_relation_size('frontier'), pg_database_size(current_database()), pg_current_wal_lsn() - '0/0'"
_FILL = """
    WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < ?1)
    INSERT INTO frontier (source, key, host, role, state, rank, depth, found_on)
    SELECT 1, printf('https://%05d.invalid/articles/%d', n * ?2 / ?1, n), printf('%05d.invalid', n * ?2 / ?1),
        2, 0, 4, 1, printf('https://%05d.invalid/', n * ?2 / ?1) FROM numbers
"""


def pages(folder: Path, server: PostgresServer, size: float) -> list[str]:
    each = max(2, round(PAGES * size / SITES))
    with _sites(folder / "sites", each) as urls, closing(Relay(server.port)) as relay:
        ENVIRONMENT["DCRAWL_DB"] = server.url.replace(f":{server.port}/", f":{relay.port}/")
        source = {"kind": "site", "urls": [f"{url}/0.html" for url in urls], "max_depth": 30, "max_pages": 10 * PAGES}
        alone = _run(write_job(folder / "alone", source, workers=2))
        before = server.cpu_seconds()
        shared = _run(write_job(folder / "shared", source, cluster={"database": "${DCRAWL_DB}", "workers": 2}))
        time.sleep(1)  # A server process's time is its parent's once it has ended.
        database_cpu = server.cpu_seconds() - before
    count = SITES * each
    if not alone.counts["documents"] == shared.counts["documents"] == count:
        raise SystemExit(f"of {count:,} pages, {alone.counts} were collected alone and {shared.counts} by the cluster")
    ratio, round_trips = (shared.cpu + database_cpu) / alone.cpu, relay.round_trips / count
    print(f"  embedded: {1000 * alone.cpu / count:.2f} ms of CPU for each of {count:,} pages; {alone.wall:.0f} s")
    print(
        f"  cluster: {1000 * shared.cpu / count:.2f} ms with the driver and Ray, and "
        f"{1000 * database_cpu / count:.2f} ms in PostgreSQL; {shared.wall:.0f} s\n"
        f"  {ratio:.2f} times the CPU; {round_trips:.3f} round trips a page"
    )
    return ["CPU a page"] * (ratio > MOST_CPU_RATIO) + ["round trips"] * (round_trips > MOST_ROUND_TRIPS)


def _run(job: Path) -> Cost:
    """Ray does not wait for its workers, so their time reaches no parent. Each process's is read while it lives."""
    ours, seconds, ended = set(psutil.Process().children(recursive=True)), {}, threading.Event()

    def watch() -> None:
        while not ended.wait(0.1):
            for process in set(psutil.Process().children(recursive=True)) - ours:
                with suppress(psutil.Error):
                    seconds[process] = sum(process.cpu_times()[:2])

    threading.Thread(target=watch, daemon=True).start()
    try:
        cost = run_job(job)
    finally:
        ended.set()
    return cost._replace(cpu=max(cost.cpu, sum(seconds.values())))


@contextmanager
def _sites(folder: Path, each: int) -> Iterator[list[str]]:
    """Trees of pages of 20 kB. Each page also has its site's menu, and two links to pages of other sites."""
    dice, words, hosts = random.Random(0), vocabulary(), [f"127.0.1.{number + 1}" for number in range(SITES)]
    folder.mkdir(parents=True)
    with nginx(folder, {host: f"root {folder}/{host};" for host in hosts}) as urls:
        for host in hosts:
            (folder / host).mkdir()
            for number in range(each):
                own = [*range(min(10, each)), *range(8 * number + 1, min(8 * number + 9, each))]
                others = (f"{dice.choice(urls)}/{dice.randrange(each)}.html" for _ in range(2))
                body = "".join(f"<p>{' '.join(dice.choices(words, k=65))}.</p>" for _ in range(40))
                page = html(f"{host} {number}", *(f"{n}.html" for n in own), *others, text="", body=body)
                (folder / host / f"{number}.html").write_text(page)
        yield urls


class Relay:
    """Passes connections on to a port, and counts how often a client speaks after the server has."""

    def __init__(self, port: int) -> None:
        self.round_trips = 0
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, args=(port,), daemon=True).start()

    def close(self) -> None:
        self._listener.close()

    def _accept(self, port: int) -> None:
        with suppress(OSError):
            while True:
                client, server = self._listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                last = [server]
                for ends in ((client, server), (server, client)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pass_on, args=(*ends, client, last), daemon=True).start()

    def _pass_on(self, source: socket.socket, target: socket.socket, client: socket.socket, last: list) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 20):
                self.round_trips += source is client and last[0] is not client
                last[0] = source
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)


def database(folder: Path, server: PostgresServer, size: float) -> list[str]:
    queued, each = max(50 * HOSTS, round(10_000_000 * size)), max(2, round(100 * size)) * URLS_A_COMMIT
    with closing(Store(folder / "out")) as home:
        home.take_up(home.state.runs.new({}, ["s"]))
        home.state.runs.declare_source("s", {}, None)
        home.db.execute(_FILL, queued, HOSTS)
        with closing(Postgres(server.url, move_in(home.folder, home.own, ClusterAddress("", server.url)).schema)) as db:
            open_shift(db)
            db.script("VACUUM")
            db.script("CHECKPOINT")
            print(f"  {queued:,} URLs queued, in {db.row(_SIZES)[0] / queued:.0f} bytes each", flush=True)
            order = server.url, db.schema, home.folder.root, home.run, queued, each
            rates = [_rate(server, db, order, new_links) for new_links in NEW_LINKS]
    return ["URLs a second"] * (min(rates) < LEAST_URLS_A_SECOND)


def _rate(server: PostgresServer, db: Postgres, order: tuple, new_links: int) -> float:
    done, before, cpu = db.value(_DONE), db.row(_SIZES), server.cpu_seconds()
    with multiprocessing.get_context("spawn").Pool(WORKERS) as pool:
        settled = sum(pool.starmap(in_loop, [(_settle_urls, *order, new_links, n) for n in range(WORKERS)]))
    time.sleep(1)
    cpu, after = server.cpu_seconds() - cpu, db.row(_SIZES)
    if (done := db.value(_DONE) - done) != settled:
        raise SystemExit(f"the database has {done:,} of {settled:,} settled URLs")
    queue, stored, logged = ((new - old) / settled for new, old in zip(after, before, strict=True))
    print(
        f"  {new_links} of {LINKS} links new: {settled / cpu:,.0f} URLs a second for each core, over {settled:,}; "
        f"for each, {logged / 1000:.0f} kB of log, and {(stored - queue) / 1000:.1f} kB stored besides the queue",
        flush=True,
    )
    return settled / cpu


def _settle_urls(
    address: str, schema: str, root: Path, run: RunRecord, queued: int, count: int, new_links: int, number: int
) -> int:
    """All of a worker's dealings with the database, without the fetching and the extraction."""
    dice, hosts = random.Random(f"{new_links} {number}"), [f"{n:05}.invalid" for n in range(number, HOSTS, WORKERS)]
    with closing(BareWorker(address, schema, root, run, max_depth=30)) as worker:
        frontier, settled = worker.frontier, 0
        worker.take(*hosts)
        while settled < count:
            entries = []
            for host in dice.sample(hosts, URLS_AT_ONCE):
                if host in frontier.dry:
                    worker.state.take_entries()
                frontier.lease(entry := frontier.peek(host))
                entries.append(entry)
            for entry, reserved in zip(
                entries, worker.reserve(*(_compared(entry, dice) for entry in entries)), strict=True
            ):
                _settle(worker, entry, reserved.compared.text, _links(dice, queued, new_links))
                worker.reservations.release(reserved)
            if (settled := settled + len(entries)) % URLS_A_COMMIT == 0:
                worker.commit()
            if settled % (2 * URLS_AT_ONCE) == 0:
                Membership(worker.session).exchange(WorkerReport(sorted(frontier.called), [], [], {}, None, True, 0))
                frontier.called.clear()
    return settled


def _compared(entry: Entry, dice: random.Random) -> Compared:
    bands = tuple(dice.getrandbits(64) - (1 << 63) for _ in range(BANDS))
    minhash = MinHash(dice.randbytes(32).hex(), bands, dice.randbytes(4 * SAMPLE_SIZE))
    identity = document_identity("s", entry.url)
    source = TextSource(dice.getrandbits(63), "0123456789ab")
    return Compared({identity}, ComparedText(minhash, lineage_of(identity), source, Standing.PLAIN))


def _links(dice: random.Random, queued: int, new: int) -> list[Link]:
    places = [(dice.randrange(HOSTS), dice.random()) for _ in range(new)]
    places += [(n * HOSTS // queued, n) for n in dice.sample(range(queued), LINKS - new)]
    urls = ((f"https://{host:05}.invalid/articles/{name}", f"{host:05}.invalid") for host, name in places)
    return [Link(url, url, host) for url, host in urls]


def _settle(worker: BareWorker, entry: Entry, text: ComparedText, links: list[Link]) -> None:
    state, digest, place = worker.state, text.minhash.content_hash, f"warc/{worker.store.run.id}-00000.warc.gz"
    state.hosts.save_clock(entry.host, Clock(time.time()))
    body = ArchivedBody(f"{digest} text/html", place, 1 << 20, digest[:47], digest[:27], digest[:37])
    state.revisit_index.save(fingerprint_of(entry.url, ""), body)
    worker.frontier.add(links, entry)
    state.source_state(1).add_fingerprints(text.minhash.bands[:1])
    worker.store.parts.stage([(table, b"{}") for table in ("documents", "urls", "ledger")])
    state.versions.save({document_identity("s", entry.url): Version(1, digest, 1, None, 0, f"{digest[:40]} {place} 1")})
    state.dedup_index.add(text.lineage, Indexed(f"{text.lineage}-1", text.minhash, source=text.source))
    page = CachedPage(digest[:16], digest[:32], outlinks=packed(links, []))
    state.recrawl_cache(1).save(entry.key, entry.url, page, None)
    worker.frontier.settle(entry)
    worker.store.tally.add("s", "fetched")
