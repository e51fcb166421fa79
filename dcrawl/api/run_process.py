"""A run in a process of its own, and `dcrawl.run`, which is one.

A run takes the main thread, its signals and an event loop, and a job's own code may print anything or end the process.
So the request and the reply go through files that only the two processes have, and not through the standard streams.
"""

import atexit
import gc
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, Literal, TypeVar, cast

from dcrawl.api.errors import RunDied
from dcrawl.background import GC_THRESHOLDS
from dcrawl.errors import DcrawlError, UsageError
from dcrawl.paths import local_path, locate

_T = TypeVar("_T")
_Outcome = Literal["complete", "partial", "failed"]
_STDERR_BYTES = 4000  # shown of a process that died
_REUSED_BYTES = 20 << 20


@dataclass(frozen=True)
class RunResult:
    """How a run ended, and where its folder is."""

    outcome: _Outcome
    reason: str
    run_id: str
    counts: dict[str, int]
    output: Path
    alerts: list[dict[str, Any]] = field(default_factory=list)  # as in `run.json`


def run(
    job: str | os.PathLike[str],
    *,
    output: str | os.PathLike[str] | None = None,
    source: str | None = None,
    restart: bool = False,
    accept: bool = False,
    replay: str | os.PathLike[str] | None = None,
) -> RunResult:
    """Run or resume a job, as `dcrawl run` does, in a process of its own.

    With `replay`, that output folder answers in place of the web, as in `dcrawl replay`, and `output` must be new.
    Raises ValueError for a bad job, and RuntimeError if the run cannot start, as when another holds the folder.
    """
    if replay and (source or restart or accept or not output):
        raise ValueError("replay needs an output, and goes with none of source, restart and accept")
    try:
        folder = locate(output) if output else None
        if replay:
            return call_in_process(partial(_replay, Path(job), local_path(str(folder)), locate(replay)))
        return call_in_process(partial(_run, Path(job), folder, source or None, restart, accept))
    except UsageError as error:
        raise ValueError(str(error)) from None
    except DcrawlError as error:
        raise RuntimeError(str(error)) from None


def call_in_process(operation: Callable[[], _T], environment: Mapping[str, str] = os.environ) -> _T:
    """Give what it returns or raise its DcrawlError, all of which must pickle. What it prints is dropped.

    Raises RunDied if the process ends with neither. An interrupt is passed on as SIGTERM, and its end is awaited.
    """
    with TemporaryFile() as reply, TemporaryFile() as stderr:
        with start_process(operation, environment, reply, stderr) as process:
            try:
                process.wait()
            except KeyboardInterrupt:  # A notebook's stop button reaches only this process.
                process.terminate()
                process.wait()
                raise
        reply.seek(0)
        try:
            answer = pickle.load(reply)
        except (EOFError, pickle.UnpicklingError):
            raise _died(process.returncode, stderr) from None
    if isinstance(answer, DcrawlError):
        raise answer
    return cast(_T, answer)


def start_process(
    operation: Callable[[], object],
    environment: Mapping[str, str],
    reply: IO[bytes],
    stderr: IO[bytes],
    *,
    is_detached: bool = False,
) -> "subprocess.Popen[bytes]":
    """The process keeps `reply` open until it has pickled its answer there. A detached one outlives its parent."""
    with TemporaryFile() as request:
        pickle.dump(operation, request)
        request.seek(0)
        channel = request.fileno(), reply.fileno()
        return subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import _serve; _serve{channel}"],
            pass_fds=channel,
            stdin=subprocess.DEVNULL if is_detached else None,
            stdout=subprocess.DEVNULL,
            stderr=stderr,
            env={**environment, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=is_detached,
        )


def tune_process() -> None:
    """For a process that is dcrawl's alone, before it loads Arrow or NumPy."""
    gc.set_threshold(*GC_THRESHOLDS)
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # Arrow's own keeps what it has freed.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Others would only spin while NumPy loads.
    # Once glibc has freed a block this large, it reuses smaller ones, as for row groups, and maps none anew.
    bytes(_REUSED_BYTES)
    atexit.register(gc.freeze)  # There is no point in looking for garbage in a process that is ending.


def _serve(request: int, reply: int) -> None:
    tune_process()
    os.set_inheritable(reply, False)
    with os.fdopen(request, "rb") as file:
        operation = pickle.load(file)
    try:
        answer = operation()
    except DcrawlError as error:
        answer = error
    with os.fdopen(reply, "wb") as file:
        pickle.dump(answer, file)


def _died(status: int, stderr: IO[bytes]) -> RunDied:
    stderr.seek(max(0, stderr.seek(0, os.SEEK_END) - _STDERR_BYTES))
    last_lines = stderr.read().decode(errors="replace").strip()
    cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
    return RunDied(f"the run's process ended with no result ({cause})" + (f":\n{last_lines}" if last_lines else ""))


def _run(job: Path, output: Path | None, source: str | None, restart: bool, accept: bool) -> RunResult:
    from dcrawl.api import collecting  # Only the run's process needs the crawler.

    done = collecting.run(collecting.RunRequest(job, output, source, restart, accept))
    outcome = cast(_Outcome, done.summary.outcome.value)
    folder, alerts = locate(done.output).absolute(), done.as_json()["alerts"]
    return RunResult(outcome, done.reason, done.summary.run.id, done.summary.counts, folder, alerts)


def _replay(job: Path, new: Path, recorded: Path) -> RunResult:
    from dcrawl.api import collecting

    done = collecting.replay(job, new, recorded)
    outcome = cast(_Outcome, done.summary.outcome.value)
    return RunResult(
        outcome, done.summary.reason, done.summary.run.id, done.counts, new.absolute(), done.as_json()["alerts"]
    )
