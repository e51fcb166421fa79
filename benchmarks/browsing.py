"""How long `dcrawl serve` takes over a page of a million-row table.

`PYTHONPATH=tests python benchmarks/browsing.py ROOT ROWS` times a root that `make bench WORK=table` would build.
"""

import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import urlencode, urljoin
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import psutil
from measuring import DCRAWL

ROWS = 1_000_000
MOST_SECONDS = 1  # on the clock, or else of CPU, which is what a busy machine leaves to go by
_PAGE_ROWS = 50


def time_pages(root: Path, rows: int, rounds: int, require: Callable[[str, bool], None]) -> None:
    """The server keeps nothing between requests, so each round does all the work again."""
    last, middle = {"page": -(-rows // _PAGE_ROWS)}, {"page": max(rows // _PAGE_ROWS // 2, 1)}
    popular = {"column": "cited_by", "test": "at least", "value": 400}
    pages = {
        "the first page": {},
        "the last page": last,
        "sorted by a number": {"sort": "cited_by", "desc": 1},
        "sorted by title": {"sort": "title"},
        "sorted by title, the middle page": {"sort": "title", **middle},
        "filtered by a number": popular,
        "filtered by part of the title": {"column": "title", "test": "contains", "value": "abc"},
        "filtered and sorted, a late page": {**popular, "sort": "published", **last},
        "searched in all its fields": {"q": "abc"},
    }
    command, browser = (
        [DCRAWL, "serve", root, "--no-browser", "--port", "0"],
        build_opener(ProxyHandler({}), HTTPCookieProcessor()),
    )
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            browser.open(address := server.stdout.readline().strip()).close()
            for name, query in pages.items():
                costs = []
                for _ in range(rounds):
                    cpu, began = sum(server.cpu_times()[:2]), time.monotonic()
                    with browser.open(urljoin(address, f"/data?{urlencode({'c': 'out', **query})}")) as reply:
                        page = reply.read().decode()
                    costs.append((sum(server.cpu_times()[:2]) - cpu, time.monotonic() - began))
                shown = re.search(r'id="range">([^<]*)', page)[1]
                cpu, wall = min(each[0] for each in costs), min(each[1] for each in costs)
                print(f"  {name:<36}{wall:6.2f} s {cpu:6.2f} s of CPU   {shown}")
                require(f"{name}: under {MOST_SECONDS} s", min(wall, cpu) < MOST_SECONDS)
                require(
                    f"{name}: every row is counted",
                    bool({"column", "q"} & query.keys()) or f"of {rows:,} rows" in shown,
                )
        finally:
            server.terminate()


if __name__ == "__main__":
    time_pages(Path(sys.argv[1]), int(sys.argv[2]), 5, lambda aim, is_met: None if is_met else print("MISSED:", aim))
