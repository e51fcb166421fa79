"""dcrawl beside its peers, on the same work in one run. `make bench`, or `make bench WORK="site api"`."""

import argparse
import os
import platform
import shutil
import signal
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median_high

import serving
from measuring import DCRAWL, ENVIRONMENT, Cost, measure, run_job, write_job
from psutil import Popen
from support.nginx import MANUALS, nginx
from support.pages import page
from support.web import Site, gaps

PEERS = Path(__file__).absolute().with_name("peers")
RECORDS = 200_000
WHOLE_SITE = {"kind": "site", "max_depth": None, "max_pages": None}


class Bench:
    def __init__(self, folder: Path, peers_python: Path, repeats: int) -> None:
        self.folder, self.peers_python, self.repeats = folder, peers_python, repeats
        self.missed: list[str] = []

    def site(self) -> None:
        with nginx(self.folder, {host: f"root {root};" for host, root in MANUALS.items()}) as origins:
            urls = [f"{origin}/index.html" for origin in origins]
            source, turns = {**WHOLE_SITE, "urls": urls}, []
            wget = ["wget", "--quiet", "--recursive", "--level=inf", "--warc-file=site", *urls]
            for _ in range(self.repeats):  # They take turns, as in `race`.
                with tempfile.TemporaryDirectory(dir=self.folder) as folder:
                    job = write_job(Path(folder, "ours"), source)
                    turns.append((run_job(job), run_job(job), measure(wget, Path(folder, "wget"), (0, 8))))
            ours, again, fetcher = map(median_high, zip(*turns, strict=True))
            show("dcrawl", ours, ours.counts["documents"])
            show("dcrawl, second pass", again, again.counts["unchanged"])
            show("wget", fetcher, None)
            accurate = run_job(write_job(self.folder / "accurate", source, extract={"text": "accurate"}))
            show("dcrawl, text: accurate", accurate, accurate.counts["documents"])
            stack = self.peer("Scrapy stack", sys.executable, "scrapy_stack.py", *urls)
            crawlee = self.peer("Crawlee", self.peers_python, "crawlee_site.py", *urls)
        self.judge("speed, times the Scrapy stack's", stack.wall / ours.wall, least=7)
        self.judge("time, times wget's", ours.wall / fetcher.wall, most=1.6)
        self.judge("speed with text: accurate, times the Scrapy stack's", stack.wall / accurate.wall, least=2)
        self.judge("speed of a second pass, times the first's", ours.wall / again.wall, least=3)
        self.judge("speed, times Crawlee's", crawlee.wall / ours.wall)

    def hosts(self) -> None:
        pages = 30
        with ExitStack() as stack:
            routes = {"*": lambda visit: page(visit.path, *(f"/{number}" for number in range(pages)))}
            sites = [stack.enter_context(closing(Site(f"127.0.0.{number}", routes))) for number in range(1, 101)]
            source = {**WHOLE_SITE, "urls": [f"{site.url}/0" for site in sites]}
            cost = run_job(write_job(self.folder / "hosts", source, politeness={"delay": 1}))
        show("dcrawl", cost, cost.counts["documents"])
        times = [visit.at for site in sites for visit in site.visits]
        shortest_possible = max(len(site.visits) for site in sites) - 1
        self.judge("share of the rate that the delay allows", shortest_possible / (max(times) - min(times)), least=0.95)
        self.judge("shortest gap at any server, in seconds", min(min(gaps(site.visits)) for site in sites), least=1)

    def api(self) -> None:
        typed = {"published": "date", "cited_by": "int", "is_open": "bool", "authors": "list"}
        fields = {"doi": "doi", "title": "title", "abstract": "abstract", "venue": "venue.name", "issn": "venue.issn"}
        fields |= {name: {"path": name, "type": kind} for name, kind in typed.items()}
        with serving.api(self.folder / "api", RECORDS) as url:
            source = {"kind": "api", "url": url, "records": "items", "key": "id", "total": "total", "fields": fields}
            source |= {"paginate": {"type": "cursor", "param": "cursor", "path": "next"}, "max_pages": None}
            self.race(source, "dlt", "dlt_api.py", url)

    def oai(self) -> None:
        with serving.repository(self.folder / "oai", RECORDS) as url:
            self.race({"kind": "oai", "url": url}, "oaipmh-scythe", "scythe_oai.py", url)

    def scale(self) -> None:
        costs: dict[str, list[Cost]] = {}
        with serving.endless_site(self.folder / "endless") as url:
            for pages in (20_000, 200_000):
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
            resuming = seconds_to_resume(job)
        for name, (small, large) in costs.items():
            self.judge(f"{name}: peak memory at ten times the size", large.megabytes / small.megabytes, most=1.25)
            self.judge(f"{name}: pages a second at ten times the size", 10 * small.wall / large.wall, least=0.85)
        self.judge("peak memory in MB", costs["run"][-1].megabytes, most=1000)
        self.judge("seconds from the command to the first reply, after kill -9", resuming, most=5)

    def alike(self) -> None:
        """Pages that share 80% of their words, which is too little for near duplicates but fills the same bands."""
        rates = []
        with serving.endless_site(self.folder / "alike", shared_words=120) as url:
            for pages in (2_000, 20_000):
                cost = run_job(
                    write_job(self.folder / f"alike-{pages}", {**WHOLE_SITE, "urls": [url], "max_pages": pages}), 3
                )
                show("dcrawl", cost, cost.counts["documents"])
                rates.append(pages / cost.wall)
        self.judge("pages a second at ten times the size", rates[1] / rates[0], least=0.85)

    def race(self, source: dict[str, object], peer: str, script: str, url: str) -> None:
        """The two take turns, so that a change in the machine's speed falls on both."""
        ours, theirs = [], []
        for _ in range(self.repeats):
            with tempfile.TemporaryDirectory(dir=self.folder) as folder:
                ours.append(run_job(write_job(Path(folder, "ours"), source)))
                theirs.append(measure([self.peers_python, PEERS / script, url], Path(folder, "theirs")))
        own, other = median_high(ours), median_high(theirs)
        show("dcrawl", own, own.counts["records"])
        show(peer, other, int(other.output.split()[-1]))
        print("  each turn:", ", ".join(f"{b.wall / a.wall:.2f}" for a, b in zip(ours, theirs, strict=True)))
        self.judge(f"speed, times {peer}'s", other.wall / own.wall, least=1)

    def peer(self, name: str, python: str | Path, script: str, *arguments: str) -> Cost:
        cost = measure([python, PEERS / script, *arguments], self.folder / script)
        show(name, cost, int(cost.output.split()[-1]))
        return cost

    def judge(self, name: str, value: float, least: float | None = None, most: float | None = None) -> None:
        aim = f" (at least {least:g})" if least else f" (at most {most:g})" if most else ""
        is_met = (least or 0) <= value <= (most or value)
        self.missed += [] if is_met else [name]
        print(f"  {name}: {value:.4g}{aim}{'' if is_met else ' MISSED'}", flush=True)


def show(name: str, cost: Cost, items: int | None) -> None:
    count = f"{items:>9,} items" if items else ""
    print(f"  {name:<28}{cost.wall:7.1f} s {cost.cpu:7.1f} s of CPU {cost.megabytes:6.0f} MB {count}", flush=True)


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
    works = ("site", "hosts", "api", "oai", "alike", "scale")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", help=f"any of {', '.join(works)}; all by default")
    parser.add_argument("--peers", type=Path, required=True, help="the Python that has peers/requirements.txt")
    parser.add_argument(
        "--repeats", type=int, default=3, help="runs of all but the longest commands; the median is shown"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.work) - set(works):
        parser.error(f"no such work: {', '.join(unknown)}")
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    missed = []
    for work in arguments.work or works:
        print(work, flush=True)
        bench = Bench(Path(tempfile.mkdtemp(prefix="dcrawl-bench-")), arguments.peers.absolute(), arguments.repeats)
        getattr(bench, work)()
        shutil.rmtree(bench.folder)  # After a failure it stays, to be looked at.
        missed += bench.missed
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
