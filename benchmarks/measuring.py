"""Running a command, and what it cost with all its processes."""

import ctypes
import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from resource import struct_rusage
from typing import Any, NamedTuple

import psutil

DCRAWL = Path(sys.executable).with_name("dcrawl")
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
_SAMPLE_SECONDS = 0.25
_PR_SET_CHILD_SUBREAPER = 36


class Cost(NamedTuple):
    """One run of a command: its seconds on the clock and of CPU, its memory, and what it printed."""

    wall: float
    cpu: float
    megabytes: float  # the most that all its processes had resident at once, counting shared libraries in each
    output: str
    largest: float  # the most megabytes that any one of them had
    megabytes_written: float  # to the disk

    @property
    def counts(self) -> dict[str, int]:
        return json.loads(self.output)["counts"]


def measure(command: Sequence[Any], folder: Path, expect: Collection[int] = (0,), seconds: float = 3600) -> Cost:
    folder.mkdir(parents=True, exist_ok=True)
    output, errors, ended, peak = folder / "stdout", folder / "stderr", threading.Event(), [0]
    # A process that the command does not wait for then becomes a child of this one, and its CPU time is not lost.
    if ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        raise OSError("cannot adopt a command's orphans")
    servers = set(psutil.Process().children())
    with output.open("wb") as out, errors.open("wb") as err:
        began = time.monotonic()
        process = psutil.Popen(command, cwd=folder, env=ENVIRONMENT, stdout=out, stderr=err, process_group=0)

    def watch() -> None:
        while not ended.wait(_SAMPLE_SECONDS):
            with suppress(psutil.Error):
                peak.append(sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
            if time.monotonic() - began > seconds:
                os.killpg(process.pid, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
    try:
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.monotonic() - began
    finally:
        ended.set()
        left = list(_end_children(but=servers))
    if (code := os.waitstatus_to_exitcode(status)) not in expect:
        raise subprocess.SubprocessError(f"{command} exited {code}: {errors.read_text()[-2000:]}")
    cpu = sum(each.ru_utime + each.ru_stime for each in (usage, *left))
    largest = max(each.ru_maxrss for each in (usage, *left)) * 1024 / 1e6
    written = sum(each.ru_oublock for each in (usage, *left)) * 512 / 1e6
    return Cost(wall, cpu, max(peak) / 1e6, output.read_text(), largest, written)


def _end_children(but: set[psutil.Process]) -> Iterator[struct_rusage]:
    while children := set(psutil.Process().children()) - but:
        for child in children:
            os.kill(child.pid, signal.SIGKILL)
            yield os.wait4(child.pid, 0)[2]


def cheapest(costs: Iterable[Cost]) -> Cost:
    """The run with the least CPU time. Other work on the machine only ever adds to it."""
    return min(costs, key=lambda cost: cost.cpu)


def write_job(folder: Path, source: dict[str, Any], **keys: Any) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    politeness = {"delay": 0, "concurrency_per_host": 8}
    job = {"name": "bench", "output": "out", "politeness": politeness, "sources": [{"name": "s", **source}], **keys}
    (folder / "job.json").write_text(json.dumps(job))
    return folder / "job.json"


def run_job(job: Path, expect: int = 0, program: Path = DCRAWL) -> Cost:
    return measure([program, "run", job, "--json"], job.parent, (expect,))
