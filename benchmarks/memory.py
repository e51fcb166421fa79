"""Work that is large in one piece: a reply's records, a download, a list of inputs. `make bench WORK=memory`."""

import json
import random
import shutil
import time
from contextlib import closing
from pathlib import Path
from string import ascii_lowercase
from typing import Any, Protocol

from measuring import DCRAWL, Cost, measure, run_job, write_job
from support.nginx import nginx
from support.pages import page
from support.web import Site

MOST_MEGABYTES = 700


class Judge(Protocol):
    """What this needs of `bench.py`."""

    folder: Path

    def sized(self, count: int) -> int: ...
    def judge(self, name: str, value: float, most: float) -> None: ...
    def require(self, aim: str, is_met: bool, *details: object) -> None: ...


def many_records(bench: Judge) -> None:
    """The second pass finds them all unchanged."""
    count, served = bench.sized(300_000), _folder(bench, "records")
    with (served / "api.json").open("w") as file:
        file.write('{"items": [')
        file.writelines("," * bool(n) + json.dumps({"id": n, "name": f"Boat {n}"}) for n in range(count))
        file.write("]}")
    with nginx(served, {"127.0.0.1": f"root {served};"}) as [url]:
        source = {"kind": "api", "url": f"{url}/api.json", "records": "items", "key": "id", "fields": {"name": "name"}}
        job = write_job(served / "job", source)
        first, again = run_job(job), run_job(job)
    bench.require("every record is collected, once", (first.counts["records"], again.counts["records"]) == (count, 0))
    _judge(bench, f"one reply of {count:,} records", first)
    _judge(bench, "the same again", again)
    _judge(bench, "verify", _command(job, "verify"))
    shutil.rmtree(served)


def large_files(bench: Judge) -> None:
    """They cannot be compressed, and all are asked for at once."""
    for count, megabytes in ((32, bench.sized(90)), (1, bench.sized(500))):
        served, noise = _folder(bench, "files"), random.Random(0).randbytes(1_000_000)
        with (served / "file").open("wb") as file:
            file.writelines([noise] * megabytes)
        with nginx(served, {"127.0.0.1": f"root {served}; default_type application/octet-stream;"}) as [url]:
            source = {"kind": "site", "urls": [f"{url}/file?copy={number}" for number in range(count)]}
            politeness = {"delay": 0, "concurrency": count, "concurrency_per_host": count}
            job = write_job(served / "job", source, politeness=politeness, limits={"max_body_bytes": 10**9})
            cost = run_job(job)
        bench.require("every file is collected", cost.counts["documents"] == count)
        _judge(bench, f"{count} of {megabytes} MB", cost)
        _judge(bench, "verify", _command(job, "verify"))
        if count == 1:
            _judge(bench, "export", _command(job, "export", "--format", "files", "-o", "files"))
            _judge(bench, "replay", measure([DCRAWL, "replay", job, "-o", "again"], job.parent))
            _judge(bench, "redact", _command(job, "redact", source["urls"][0], "--reason", "a benchmark"))
        shutil.rmtree(served)


def large_texts(bench: Judge) -> None:
    """The language is not English, which costs a model, and a last sign beyond Latin-1 doubles the text in memory."""
    dice, megabytes, served = random.Random(0), bench.sized(90), _folder(bench, "texts")
    words = ["".join(dice.choices(ascii_lowercase, k=dice.randint(2, 9))) for _ in range(20_000)]
    lines = "".join(",".join(dice.choices(words, k=12)) + "\n" for _ in range(20_000))[:1_000_000]
    with nginx(served, {"127.0.0.1": f"root {served}; default_type text/plain;"}) as [url]:
        for count, name, end in ((2, "new", "\u2019"), (2, "changed", "\u201d."), (32, "new", "\u2019")):
            with (served / "file").open("w", encoding="utf-8") as file:
                file.writelines([*[lines] * megabytes, end])
            source = {"kind": "site", "urls": [f"{url}/file?copy={number}" for number in range(count)]}
            politeness = {"delay": 0, "concurrency": count, "concurrency_per_host": count}
            cost = run_job(job := write_job(served / f"job{count}", source, politeness=politeness))
            bench.require(f"every text is {name}", cost.counts[name] == count)
            _judge(bench, f"{count} {name} texts of {megabytes} MB", cost)
    _judge(bench, "verify", _command(job, "verify"))
    shutil.rmtree(served)


def long_list(bench: Judge) -> None:
    """Each run may take ten pages, so nearly all that it does is to deal with the list."""
    costs = []
    for count in (bench.sized(50_000), bench.sized(500_000)):
        served = _folder(bench, "list")
        with closing(Site("127.0.0.1", {"*": lambda visit: page(visit.path)})) as site:
            source = {"kind": "site", "each": {"file": "urls.txt"}, "max_pages": 10}
            job = write_job(served, source)
            with (served / "urls.txt").open("w") as file:
                file.writelines(f"{site.url}/items/{number}/details\n" for number in range(count))
            for name in ("first", "next"):
                began, before = time.time(), len(site.pages)
                costs.append(cost := run_job(job, expect=3))
                print(f"  {count:,} URLs, the {name} run: its first page after {site.pages[before].at - began:.1f} s")
                _judge(bench, "in all", cost)
        bench.require("the rest are pending", cost.counts["pending"] == count - 20)
        shutil.rmtree(served)
    bench.judge("memory at ten times the list", costs[2].largest / costs[0].largest, 1.5)
    bench.judge("CPU time of the next run, times the first's", costs[3].cpu / costs[2].cpu, 0.4)


def _folder(bench: Judge, name: str) -> Path:
    (folder := bench.folder / name).mkdir()
    return folder


def _command(job: Path, name: str, *arguments: Any) -> Cost:
    return measure([DCRAWL, name, "out", *arguments], job.parent)


def _judge(bench: Judge, name: str, cost: Cost) -> None:
    bench.judge(f"{name}, in {cost.cpu:.1f} s of CPU: MB of the largest process", cost.largest, MOST_MEGABYTES)
