"""What a small run, `why`, `status` and `claim` cost on a folder with a long history, beside a new one.

`PYTHONPATH=tests python benchmarks/history.py FOLDER` keeps the two folders there, and builds them only once.
"""

import json
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, redirect_stderr
from itertools import count
from pathlib import Path
from typing import Any
from unittest import mock

import measuring
from measuring import DCRAWL, Cost, cheapest, measure
from support.in_process import in_this_process
from support.pages import page, words
from support.web import Site, Visit, as_json

from dcrawl.api.collecting import RunRequest, run
from dcrawl.store.index.keys import record_id

ROWS, URLS, RUNS = 1_000_000, 400_000, 1000
MOST_CPU_RATIO = 1.5
MOST_MEGABYTES_WRITTEN = 5
KEY = "the benchmark's key"
_A_PAGE = 1000


class Service:
    """A long listing, a site with many links, and a short listing in which five records change and five are new."""

    def __init__(self, first_tick: int) -> None:
        self._ticks = count(first_tick)
        self.site = Site("127.0.0.1", {"/many": self._many, "/few": self._few, "/links": self._links})

    def write_job(self, home: Path, rows: int, urls: int) -> Path:
        listing = {"kind": "api", "records": "items", "key": "id"}
        sources = [
            {
                "name": "many",
                "url": f"{self.site.url}/many?of={rows}",
                "paginate": {"type": "offset"},
                "max_pages": None,
            }
            | listing,
            {"name": "links", "kind": "site", "max_pages": None, "render": "never"}
            | {"urls": [f"{self.site.url}/links?from={start}&to={urls}" for start in range(0, urls, _A_PAGE)]},
            {"name": "few", "url": f"{self.site.url}/few", "deletions": False, **listing},
        ]
        home.mkdir(parents=True, exist_ok=True)
        job = {"name": "bench", "output": "out", "politeness": {"delay": 0}, "sources": sources}
        (home / "job.json").write_text(json.dumps(job))
        return home / "job.json"

    def _many(self, visit: Visit) -> Any:
        start = int(visit.query.get("offset", 0))
        numbers = range(start, min(start + _A_PAGE, int(visit.query["of"])))
        return as_json({"items": [{"id": number, "name": f"The boat {number} is blue"} for number in numbers]})

    def _links(self, visit: Visit) -> Any:
        start = int(visit.query["from"])
        numbers = range(start, min(start + _A_PAGE, int(visit.query["to"])))
        return page("Links", *(f"http://elsewhere.invalid/{number}" for number in numbers), text=words(start))

    def _few(self, visit: Visit) -> Any:
        tick = next(self._ticks)
        return as_json({"items": [{"id": key, "tick": tick} for n in range(5) for key in (n, f"{tick}/{n}")]})


def build(service: Service, home: Path, rows: int, urls: int, runs: int) -> None:
    """By real, signed runs in this process. A folder that is there is continued."""
    job = service.write_job(home, rows, urls)
    with in_this_process(), mock.patch.dict(os.environ, DCRAWL_LEDGER_KEY=KEY), (home / "log").open("w") as log:
        for number in range(len(list(home.glob("out/runs/*"))), runs):
            with redirect_stderr(log):
                counts = run(RunRequest(job, source="few" if number else None)).summary.counts
            assert counts["records"] == 10 + (0 if number else rows), counts


@contextmanager
def signing(key: str) -> Iterator[None]:
    with mock.patch.dict(measuring.ENVIRONMENT, DCRAWL_LEDGER_KEY=key):
        yield


def compare(folder: Path, rounds: int, size: float, require: Callable[[str, bool], None]) -> None:
    """The runs are added to copies, the signed ones first, since a run without the key ends a folder's signing."""
    sizes = {"old": (int(ROWS * size), int(URLS * size), max(int(RUNS * size), 2)), "new": (10, 10, 1)}
    visited = {}  # by copy: the URL that all its runs asked for
    with closing((service := Service(len(list(folder.glob("old/out/runs/*"))))).site):
        for name, (rows, urls, runs) in sizes.items():
            build(service, folder / name, rows, urls, runs)
            shutil.copytree(folder / name, home := folder / f"{name}-copy")
            visited[home] = json.loads(max(home.glob("out/runs/*/run.json")).read_text())["job"]["sources"][-1]["url"]
            service.write_job(home, rows, urls)
        quoting, looks = ["--doc", record_id("many", "7", 1), "--quote", "The boat 7 is blue"], count()
        commands: dict[str, Callable[[Path], list[str]]] = {
            "run": lambda home: ["run", "job.json", "--source", "few", "--json"],
            "status": lambda home: ["status", "out"],
            "why, of one URL among many": lambda home: ["why", "out", "http://elsewhere.invalid/7"],
            "why, of the URL of every run": lambda home: ["why", "out", visited[home]],
            "claim": lambda home: ["claim", "out", f"Boat 7 is blue, at look {next(looks)}", *quoting],
        }
        for kind, key in (("signed", KEY), ("unsigned", "")):
            for name, command in commands.items():
                with signing(key):
                    costs = [[measure([DCRAWL, *command(home)], home) for home in visited] for _ in range(rounds)]
                _judge(f"{name}, {kind}", costs, require)
                outputs = [cost for pair in costs for cost in pair]
                if name == "run":
                    require("each run adds 10 rows", all(cost.counts["records"] == 10 for cost in outputs))
                elif name.startswith("why"):
                    require("the URL is found", not any(": unknown" in cost.output for cost in outputs))
    for home in visited:
        shutil.rmtree(home)


def _judge(name: str, costs: list[list[Cost]], require: Callable[[str, bool], None]) -> None:
    old, new = map(cheapest, zip(*costs, strict=True))
    written = max(cost.megabytes_written for cost, _ in costs)
    print(f"{name:<40}{old.cpu:5.2f} s of CPU beside {new.cpu:.2f} s: {old.cpu / new.cpu:.2f} times; {written:.1f} MB")
    is_met = old.cpu <= MOST_CPU_RATIO * new.cpu and written < MOST_MEGABYTES_WRITTEN
    require(
        f"{name}: at most {MOST_CPU_RATIO} times the CPU time, and under {MOST_MEGABYTES_WRITTEN} MB written", is_met
    )


if __name__ == "__main__":
    compare(Path(sys.argv[1]), 5, 1, lambda aim, holds: None if holds else print(f"MISSED: {aim}"))
