"""A crawl of a misbehaving web through random kills and a full disk, which must end as if nothing had happened.
Then `recover`, `compact` and a migration are killed too.

`make soak`, or `make soak SOAK="--kills 10 --seed 2"`. The seed fixes the web and the faults; the timing still varies.
"""

import argparse
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import pairwise
from pathlib import Path

import psutil
import pyarrow.parquet as pq
from measuring import DCRAWL, ENVIRONMENT
from support.web import gaps
from unruly import MOST_BYTES, RETRY_AFTER, TIMEOUT, UnrulySite
from upkeep import Upkeep

DELAY = 0.02
MOST_MEGABYTES = 1000
LONGEST_RUN = 900


class Soak:
    """The sites, the job that crawls them, and each promise that was seen to break."""

    def __init__(self, folder: Path, kills: int, seed: int) -> None:
        self.folder, self.out, self.dice = folder, folder / "disk" / "out", random.Random(seed)
        self.sites = [UnrulySite(f"127.0.0.{n}", 60 + 12 * kills, seed, asks_for_delay=n == 1) for n in range(1, 5)]
        self.deaths: list[float] = []
        self.events: Counter[str] = Counter()
        self.faults: list[str] = []
        self.megabytes = 0.0
        paging = {"type": "cursor", "param": "cursor", "path": "next"}
        listing = {"kind": "api", "url": f"{self.sites[1].server.url}/records", "records": "items", "key": "id"}
        crawl = {"kind": "site", "urls": [f"{site.server.url}/page/0" for site in self.sites], "max_depth": None}
        job = {
            "name": "soak",
            "output": str(self.out),
            "politeness": {"delay": DELAY, "timeout": TIMEOUT, "retries": 4, "backoff": 0.05},
            "checkpoint": {"items": 10},
            "limits": {"max_body_bytes": MOST_BYTES, "max_error_rate": 1, "max_parse_seconds": 20},
            "sources": [
                {"name": "records", **listing, "total": "total", "paginate": paging, "max_pages": None},
                {"name": "pages", **crawl, "max_pages": None},
            ],
        }
        (folder / "job.json").write_text(json.dumps(job))

    @property
    def requests(self) -> int:
        return sum(len(site.server.visits) for site in self.sites)

    def kill_one(self) -> None:
        """After some requests or, one time in five, a moment after the start, which may be in recovery."""
        dice, before, began = self.dice, self.requests, time.monotonic()
        requests, seconds = dice.randint(10, 60), dice.uniform(0.2, 2) if dice.random() < 0.2 else LONGEST_RUN
        worker_at = dice.randint(5, requests) if dice.random() < 0.3 else None
        whole_group = dice.random() < 0.5

        def act(process: psutil.Process) -> None:
            nonlocal worker_at
            if worker_at and self.requests - before >= worker_at and (workers := process.children()):
                workers[0].kill()
                self.events["extraction processes killed"] += 1
                worker_at = None
            if self.requests - before >= requests or time.monotonic() - began >= seconds:
                (os.killpg if whole_group else os.kill)(process.pid, signal.SIGKILL)

        self.expect(self.run(act) == -signal.SIGKILL, "a run ended before it was killed")
        self.events["kills"] += 1

    def fill_disk(self, *, is_own_disk: bool) -> None:
        """Without the right to mount a small disk, a limit on file size makes the writes fail."""
        ballast = self.folder / "disk" / "ballast"
        if is_own_disk:
            with ballast.open("wb") as file:
                os.posix_fallocate(
                    file.fileno(), 0, shutil.disk_usage(ballast).free - self.dice.randint(200_000, 900_000)
                )
        limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (200_000, 200_000))
        status = self.run(lambda _: None, None if is_own_disk else limit)
        self.expect(status == 1, f"a run that could not write exited {status}")
        self.events["full disks" if is_own_disk else "runs with writes refused"] += 1
        ballast.unlink(missing_ok=True)

    def run(self, act: Callable[[psutil.Process], None], prepare: Callable[[], None] | None = None) -> int:
        command, family, began = [DCRAWL, "run", self.folder / "job.json"], set(), time.monotonic()
        options = {"env": ENVIRONMENT, "process_group": 0, "preexec_fn": prepare}
        with (self.folder / "log").open("wb") as log, psutil.Popen(command, stderr=log, **options) as process:
            while process.poll() is None:
                with suppress(psutil.Error, ProcessLookupError):
                    family.update(members := [process, *process.children(recursive=True)])
                    self.megabytes = max(self.megabytes, sum(each.memory_info().rss for each in members) / 1e6)
                    if self.megabytes > MOST_MEGABYTES or time.monotonic() - began > LONGEST_RUN:
                        os.killpg(process.pid, signal.SIGKILL)
                        raise SystemExit(f"a run hung, or took over {MOST_MEGABYTES} MB; see {self.folder}")
                    act(process)
                time.sleep(0.02)
        self.deaths.append(time.time())
        self.expect("Traceback" not in (said := (self.folder / "log").read_text()), f"a run said: {said}")
        while (left := [each for each in family if _is_alive(each)]) and time.time() < self.deaths[-1] + 30:
            time.sleep(0.02)
        self.expect(not left, f"processes were left behind: {left}")
        return process.returncode

    def check_rows(self) -> None:
        urls, documents, blockers, ledger, records = (
            pq.read_table(self.out / name).to_pylist()
            for name in ("urls", "documents", "blockers", "ledger", "records/records")
        )
        fates = {url: fate for site in self.sites for url, fate in site.fates.items()}
        found = [*((row["url"], "document") for row in documents), *((row["url"], row["type"]) for row in blockers)]
        # By design, a slow page that is in flight at four deaths in a row is given up.
        suspects = {row["url"] for row in blockers if "process died" in row["evidence"] and "/page/" not in row["url"]}
        wrong = [(url, fate) for url, fate in found if fate not in fates.get(url, ()) and url not in suspects]
        self.expect(not wrong, f"URLs with the wrong fate: {wrong[:10]}")
        self.expect(sorted(url for url, _ in found) == sorted(fates), "a page was lost or doubled")
        self.expect(fates.keys() <= {row["url"] for row in urls}, "a URL has no row")
        self.expect(len({row["url"] for row in urls}) == len(urls), "a URL has two rows")
        self.expect(
            sorted(int(row["key"]) for row in records) == [*range(self.sites[1].pages)], "a record was lost or doubled"
        )
        claims = len(records) + len(blockers) + sum(not row["duplicate_of"] for row in documents)
        self.expect(len({row["claim_id"] for row in ledger}) == len(ledger) == claims, "a claim was lost or doubled")
        self.expect(len(list(self.out.glob("runs/*"))) == 1, "the run was not resumed as itself")
        verified = subprocess.run([DCRAWL, "verify", self.out], capture_output=True, text=True, timeout=LONGEST_RUN)
        self.expect(verified.returncode == 0, f"verify failed: {verified.stdout}")
        self.events.update(
            documents=len(documents), records=len(records), blockers=len(blockers), requests=self.requests
        )
        self.events["of the blockers, given up after four deaths"] = len(suspects)

    def check_conduct(self) -> None:
        for site in self.sites:
            visits, host = sorted(site.server.visits, key=lambda visit: visit.at), site.server.host
            self.expect(
                not any(visit.path.startswith("/private") for visit in visits), f"{host}: robots.txt was broken"
            )
            self.expect(min(gaps(visits)) >= DELAY, f"{host}: the job's delay was broken")
            self.expect(min(gaps(site.server.pages)) >= site.crawl_delay, f"{host}: Crawl-delay was broken")
            for visit, following in pairwise(visits):
                was_heard = not any(visit.at < death < following.at for death in self.deaths)
                is_early = visit in site.refusals and was_heard and following.at - visit.at < RETRY_AFTER
                self.expect(not is_early, f"{host}: Retry-After was broken")

    def expect(self, condition: bool, fault: str) -> None:
        if not condition:
            self.faults.append(fault)


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def small_disk(path: Path) -> Iterator[bool]:
    path.mkdir()
    is_mounted = not subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=300m", "soak", path], capture_output=True
    ).returncode
    try:
        yield is_mounted
    finally:
        if is_mounted:
            subprocess.run(["umount", path], check=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    arguments, began = parser.parse_args(), time.monotonic()
    soak = Soak(Path(tempfile.mkdtemp(prefix="dcrawl-soak-")), arguments.kills, arguments.seed)
    with small_disk(soak.folder / "disk") as is_own_disk:
        for number in range(arguments.kills):
            soak.kill_one()
            if number % 25 == 2:
                soak.fill_disk(is_own_disk=is_own_disk)
        soak.expect(soak.run(lambda _: None) == 0, "the last run was not complete")
        soak.check_rows()
        soak.check_conduct()
        Upkeep(soak.folder, soak.out, soak.dice, soak.expect, soak.events).kill_each(2 + arguments.kills // 10)
        if soak.faults and is_own_disk:
            shutil.copytree(soak.out, soak.folder / "out")
    print(*(f"{count:>7,} {name}" for name, count in soak.events.items()), sep="\n")
    print(f"{soak.megabytes:7.0f} MB at most\n{time.monotonic() - began:7.0f} s")
    if soak.faults:
        print(*soak.faults, f"FAILED; see {soak.folder}", sep="\n")
        return 1
    shutil.rmtree(soak.folder)
    print("Nothing was lost or doubled, no rule or delay was broken, no process was left, and the folder verifies.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
