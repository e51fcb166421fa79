"""dcrawl beside its last release and its peers, on the same work in one run. `make bench`, or `make bench WORK=api`.

CPU time, memory and counts decide the exit status. Time on the clock follows the machine's load, and is only shown.
"""

import argparse
import compileall
import gzip
import json
import os
import platform
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import breadth
import browsing
import history
import literature
import memory
import serving
from measuring import DCRAWL, ENVIRONMENT, Cost, cheapest, measure, run_job, write_job
from psutil import Popen
from support.archives import record
from support.nginx import MANUALS, nginx
from support.project import ROOT

PEERS = ROOT / "benchmarks" / "peers"
# The Makefile sets up these two environments.
PEERS_PYTHON = Path(sys.prefix, "peers", "bin", "python")
RELEASED = Path(sys.prefix, "release", "bin", "dcrawl")
WORKS = (
    "release",
    "release-site",
    "release-api",
    "release-pages",
    "site",
    "hosts",
    "silent",
    "api",
    "oai",
    "alike",
    "scale",
    "memory",
    "inputs",
    "history",
    "table",
    "works",
)
WHOLE_SITE = {"kind": "site", "max_depth": None, "max_pages": None}
MOST_CPU_RATIO = 1.2
MOST_CPU_BESIDE_RELEASE = {"manuals": 1.25, "API": 1.0, "pages": 1.0}

Source = dict[str, Any]


class Bench:
    """Each of `WORKS` is a method, which prints its figures and adds what it misses to `missed`."""

    def __init__(self, folder: Path, rounds: int, size: float) -> None:
        self.folder, self.rounds, self.size = folder, rounds, size
        self.records = self.sized(200_000)
        self.missed: list[str] = []

    def release(self) -> None:
        self.release_site()
        self.release_api()

    def release_site(self) -> None:
        with self.manuals() as source:
            self.beside_release("manuals", source, "documents")

    def release_api(self) -> None:
        with self.listing() as source:
            ours = self.beside_release("API", source, "records")
        self.require("API: every record is collected", ours.counts["records"] == self.records)

    def release_pages(self) -> None:
        """Real pages, whose main text the model chooses. Walls and duplicates are not judged as the release did."""
        pages = sorted(Path(os.environ["DCRAWL_TEST_DATA"], "pages").glob("*.html.gz"))
        head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n\r\n"
        with (self.folder / "pages.warc.gz").open("wb") as file:
            for each in pages:
                file.write(
                    record(f"http://example.org/{each.stem}", "2026-06-01", head + gzip.decompress(each.read_bytes()))
                )
        source = {"kind": "archive", "provider": "files", "paths": [file.name]}
        ours = self.beside_release("pages", source, "documents", has_same_counts=False)
        self.require("pages: every one is a document", ours.counts["documents"] == len(pages))

    def site(self) -> None:
        with self.manuals() as source:
            urls, rounds = source["urls"], []
            wget = ["wget", "--quiet", "--recursive", "--level=inf", "--warc-file=site", *urls]
            for folder in self.round_folders():
                job = write_job(folder / "ours", source)
                rounds.append((run_job(job), run_job(job), measure(wget, folder / "wget", (0, 8))))
            ours, again, fetcher = map(cheapest, zip(*rounds, strict=True))
            show("dcrawl", ours, ours.counts["documents"])
            show("dcrawl, second pass", again, again.counts["unchanged"])
            show("wget", fetcher, None)
            both = run_job(write_job(self.folder / "markdown", source, extract={"markdown": True}))
            show("dcrawl, with Markdown", both, both.counts["documents"])
            stack = self.peer("Scrapy stack", sys.executable, "scrapy_stack.py", "trafilatura", *urls)
            alike = self.peer("stack, same extractor", sys.executable, "scrapy_stack.py", "dcrawl", *urls)
            crawlee = self.peer("Crawlee", PEERS_PYTHON, "crawlee_site.py", *urls)
        compare("a second pass", again, "the first", ours)
        compare("dcrawl", ours, "wget", fetcher)
        compare("dcrawl", ours, "the Scrapy stack", stack)
        compare("dcrawl", ours, "the Scrapy stack with dcrawl's extractor", alike)
        compare("dcrawl", ours, "Crawlee", crawlee)

    def hosts(self) -> None:
        hosts = self.sized(5000)
        with breadth.tls_hosts(self.folder / "served", hosts) as urls:
            rounds = [
                (breadth.crawl_list(folder / "ours", urls), breadth.crawl_list_with_scrapy(folder / "stack", urls))
                for folder in self.round_folders()
            ]
        ours, stack = map(cheapest, zip(*rounds, strict=True))
        pages = ours.counts["fetched"]
        show("dcrawl", ours, pages)
        show("Scrapy stack", stack, printed_count(stack))
        self.require("both collect every page", pages == printed_count(stack) == hosts * breadth.PAGES_A_HOST)
        ratio = stack.cpu / ours.cpu
        self.require(f"pages for a second of CPU time: {ratio:.2f} times the Scrapy stack's, at least 5", ratio >= 5)

    def silent(self) -> None:
        pages = max(2, self.sized(130))
        cost, share, shortest_gap = breadth.among_silent_hosts(self.folder / "silent", pages)
        show("dcrawl", cost, cost.counts["documents"])
        self.require(f"share of the rate that the delay allows: {share:.1%}, at least 90%", share >= 0.9)
        self.require(f"no request came early: the shortest gap is {shortest_gap:.3f} s", shortest_gap >= 1)
        self.require("every page is collected", cost.counts["documents"] == pages * breadth.HEALTHY)
        self.require("every silent host has a blocker", cost.counts["blocked"] == breadth.SILENT)

    def api(self) -> None:
        with self.listing() as source:
            self.beside_peer(source, "dlt", "dlt_api.py")

    def oai(self) -> None:
        with serving.repository(self.folder / "oai", self.records) as url:
            self.beside_peer({"kind": "oai", "url": url}, "oaipmh-scythe", "scythe_oai.py")

    def scale(self) -> None:
        costs: dict[str, list[Cost]] = {}
        with serving.endless_site(self.folder / "endless") as url:
            for pages in (self.sized(20_000), 10 * self.sized(20_000)):
                job = write_job(self.folder / str(pages), {**WHOLE_SITE, "urls": [url], "max_pages": pages})
                crawl = run_job(job, expect=3)
                show(f"run, with {crawl.counts['pending']:,} queued", crawl, crawl.counts["documents"])
                costs.setdefault("run", []).append(crawl)
                for name, *more in (
                    ["verify"],
                    ["export", "--format", "jsonl", "-o", "rows.jsonl", "--table", "documents"],
                ):
                    costs.setdefault(name, []).append(measure([DCRAWL, name, "out", *more], job.parent))
                    show(name, costs[name][-1], pages)
            print(f"  from the command to the first reply, after kill -9: {seconds_to_resume(job):.1f} s")
        for name, (small, large) in costs.items():
            self.judge(f"{name}: peak memory at ten times the size", large.megabytes / small.megabytes, 1.25)
            self.judge(f"{name}: CPU time a page at ten times the size", large.cpu / small.cpu / 10, MOST_CPU_RATIO)
        self.judge("peak memory in MB", costs["run"][-1].megabytes, 1000)

    def memory(self) -> None:
        memory.many_records(self)
        memory.large_files(self)
        memory.large_texts(self)

    def inputs(self) -> None:
        memory.long_list(self)

    def history(self) -> None:
        history.compare(self.folder, self.rounds, self.size, self.require)

    def table(self) -> None:
        self.records = self.sized(browsing.ROWS)
        with self.listing() as source:
            run_job(write_job(self.folder / "root", source, ledger_csv=False))
        browsing.time_pages(self.folder / "root", self.records, self.rounds, self.require)

    def works(self) -> None:
        literature.time_works(self.folder, self.sized(literature.RECORDS), self.require)

    def alike(self) -> None:
        """Pages that share 80% of their words, which is too little for near duplicates but fills the same bands."""
        costs = []
        with serving.endless_site(self.folder / "alike", shared_words=120) as url:
            for pages in (self.sized(2_000), 10 * self.sized(2_000)):
                job = write_job(self.folder / f"alike-{pages}", {**WHOLE_SITE, "urls": [url], "max_pages": pages})
                costs.append(run_job(job, expect=3))
                show("dcrawl", costs[-1], costs[-1].counts["documents"])
        self.judge("CPU time a page at ten times the size", costs[1].cpu / costs[0].cpu / 10, MOST_CPU_RATIO)

    @contextmanager
    def manuals(self) -> Iterator[Source]:
        with nginx(self.folder, {host: f"root {root};" for host, root in MANUALS.items()}) as origins:
            yield {**WHOLE_SITE, "urls": [f"{origin}/index.html" for origin in origins]}

    @contextmanager
    def listing(self) -> Iterator[Source]:
        typed = {"published": "date", "cited_by": "int", "is_open": "bool", "authors": "list"}
        fields = {"doi": "doi", "title": "title", "abstract": "abstract", "venue": "venue.name", "issn": "venue.issn"}
        fields |= {name: {"path": name, "type": kind} for name, kind in typed.items()}
        with serving.api(self.folder / "api", self.records) as url:
            source = {"kind": "api", "url": url, "records": "items", "key": "id", "total": "total", "fields": fields}
            yield source | {"paginate": {"type": "cursor", "param": "cursor", "path": "next"}, "max_pages": None}

    def sized(self, count: int) -> int:
        return max(1, round(count * self.size))

    def round_folders(self) -> Iterator[Path]:
        """A folder for each round. In a round each program runs once, so a change in the machine's speed hits all."""
        for number in range(self.rounds):
            yield (folder := self.folder / f"round-{number}")
            shutil.rmtree(folder)

    def beside_release(self, name: str, source: Source, items: str, *, has_same_counts: bool = True) -> Cost:
        ours, released = [], []
        for number, folder in enumerate(self.round_folders(), 1):
            released.append(run_job(write_job(folder / "released", source), program=RELEASED))
            ours.append(run_job(write_job(folder / "ours", source)))
            print(f"  {name}, round {number}: {ours[-1].cpu:.1f} s of CPU; the release {released[-1].cpu:.1f} s")
            if number == self.rounds:
                verdict = json.loads(measure([DCRAWL, "verify", "out", "--json"], folder / "ours", (0, 1)).output)
        own, other = cheapest(ours), cheapest(released)
        show(f"{name}: working tree", own, own.counts[items])
        show(f"{name}: release", other, other.counts[items])
        differences = {
            f"{key}: {cost.counts.get(key)}, not {count}"
            for cost in (*ours, *released)
            for key, count in other.counts.items()
            if cost.counts.get(key) != count
        }
        if has_same_counts:
            self.require(f"{name}: the counts are the release's", not differences, *sorted(differences))
        self.require(f"{name}: the folder verifies", verdict["ok"], *verdict["problems"][:10])
        self.judge(f"{name}: CPU time, times the release's", own.cpu / other.cpu, MOST_CPU_BESIDE_RELEASE[name])
        return own

    def beside_peer(self, source: Source, peer: str, script: str) -> None:
        ours, theirs = [], []
        for folder in self.round_folders():
            ours.append(run_job(write_job(folder / "ours", source)))
            theirs.append(measure([PEERS_PYTHON, PEERS / script, source["url"]], folder / "theirs"))
        own, other = cheapest(ours), cheapest(theirs)
        show("dcrawl", own, own.counts["records"])
        show(peer, other, printed_count(other))
        compare("dcrawl", own, peer, other)
        self.require("both collect every record", own.counts["records"] == printed_count(other) == self.records)

    def peer(self, name: str, python: str | Path, script: str, *arguments: str) -> Cost:
        cost = measure([python, PEERS / script, *arguments], self.folder / script)
        show(name, cost, printed_count(cost))
        return cost

    def judge(self, name: str, value: float, most: float) -> None:
        self.require(f"{name}: {value:.3g} (at most {most:g})", value <= most)

    def require(self, aim: str, is_met: bool, *details: object) -> None:
        self.missed += [] if is_met else [aim]
        print(f"  {'ok' if is_met else 'MISSED'}: {aim}", *details, sep="\n    ")


def printed_count(peer: Cost) -> int:
    return int(peer.output.split()[-1])


def show(name: str, cost: Cost, items: int | None) -> None:
    count = f"{items:>9,} items" if items else ""
    print(f"  {name:<28}{cost.wall:7.1f} s {cost.cpu:7.1f} s of CPU {cost.megabytes:6.0f} MB {count}")


def compare(name: str, cost: Cost, other_name: str, other: Cost) -> None:
    speed, cpu = other.wall / cost.wall, cost.cpu / other.cpu
    print(f"  {name} beside {other_name}: {speed:.2f} times the speed, {cpu:.2f} times the CPU time")


def seconds_to_resume(job: Path) -> float:
    """Kill a run that has written a few megabytes, and time the next one until it has archived a reply."""
    for wanted in (3_000_000, 1000):
        warcs, began = job.parent / "out" / "warc", time.monotonic()
        before = set(warcs.iterdir())
        with (job.parent / "stderr").open("wb") as log:
            process = Popen([DCRAWL, "run", job], env=ENVIRONMENT, stderr=log, process_group=0)
        try:
            while sum(path.stat().st_size for path in set(warcs.iterdir()) - before) < wanted:
                if process.poll() is not None:
                    raise RuntimeError(f"the run ended early; see {log.name}")
                time.sleep(0.02)
            seconds = time.monotonic() - began
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="+", choices=WORKS)
    parser.add_argument("--rounds", type=int, default=5, help="runs of all but the longest commands; the best counts")
    parser.add_argument("--size", type=float, default=1, help="scales the generated work, for a quick trial")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    sys.stdout.reconfigure(line_buffering=True)
    for package in ("dcrawl", "spiders", "pipelines"):
        compileall.compile_dir(ROOT / package, quiet=1)  # As pip has done for the others.
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    missed = []
    for work in arguments.work:
        print(work)
        bench = Bench(Path(tempfile.mkdtemp(prefix="dcrawl-bench-")), arguments.rounds, arguments.size)
        getattr(bench, work.replace("-", "_"))()
        shutil.rmtree(bench.folder)  # After an error it stays, to be looked at.
        missed += [f"{work}: {aim}" for aim in bench.missed]
    print(*(f"MISSED: {aim}" for aim in missed) if missed else ["Every aim is met."], sep="\n")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
