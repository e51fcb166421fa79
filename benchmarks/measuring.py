"""Running a command, and what it cost with all its processes."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

DCRAWL = Path(sys.executable).with_name("dcrawl")
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
_SAMPLE_SECONDS = 0.25


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float  # the most that all its processes had resident at once, counting shared libraries in each
    output: str

    @property
    def counts(self) -> dict[str, int]:
        return json.loads(self.output)["counts"]


def measure(command: Sequence[Any], folder: Path, expect: Collection[int] = (0,), seconds: float = 3600) -> Cost:
    folder.mkdir(parents=True, exist_ok=True)
    output, errors, ended, peak = folder / "stdout", folder / "stderr", threading.Event(), [0]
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
    finally:
        ended.set()
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    if (code := os.waitstatus_to_exitcode(status)) not in expect:
        raise subprocess.SubprocessError(f"{command} exited {code}: {errors.read_text()[-2000:]}")
    return Cost(time.monotonic() - began, usage.ru_utime + usage.ru_stime, max(peak) / 1e6, output.read_text())


def write_job(folder: Path, source: dict[str, Any], **keys: Any) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    politeness = {"delay": 0, "concurrency_per_host": 8}
    job = {"name": "bench", "output": "out", "politeness": politeness, "sources": [{"name": "s", **source}], **keys}
    (folder / "job.json").write_text(json.dumps(job))
    return folder / "job.json"


def run_job(job: Path, expect: int = 0) -> Cost:
    return measure([DCRAWL, "run", job, "--json"], job.parent, (expect,))
