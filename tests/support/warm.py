"""The `dcrawl` command in a process of its own, forked from one that has loaded its libraries.

Loading takes most of a small run's time. Tests that change how Python starts use the installed command, and so do all
with DCRAWL_TEST_COLD set.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache
from multiprocessing import forkserver
from pathlib import Path
from unittest import mock

TESTS = Path(__file__).resolve().parents[1]


@cache
def _context():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["support.warm", "support.warming"])
    with mock.patch.dict(
        os.environ, PYTHONPATH=str(TESTS), ARROW_DEFAULT_MEMORY_POOL="system", OPENBLAS_NUM_THREADS="1"
    ):
        forkserver.ensure_running()
    return context


class Forked:
    """Like a `Popen` with a process group of its own. `first` is called in the new process."""

    def __init__(self, command, cwd, env, first=None):
        self._command = list(map(str, command))
        self.outputs = [tempfile.NamedTemporaryFile("r") for _ in range(2)]  # noqa: SIM115
        names = (file.name for file in self.outputs)
        self._process = _context().Process(target=_be_dcrawl, args=(self._command, cwd, env, first, *names))
        self._process.start()
        self.pid, self.kill = self._process.pid, self._process.kill
        with suppress(ProcessLookupError):
            while os.getpgid(self.pid) != self.pid:
                time.sleep(0.005)

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self._command, timeout)
        return self.poll()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()
        self.wait()
        for file in self.outputs:
            with file:
                sys.stderr.write(file.read())


def run(command, cwd, env, timeout, first=None):
    with Forked(command, cwd, env, first) as process:
        return subprocess.CompletedProcess(command, process.wait(timeout), *(file.read() for file in process.outputs))


def _be_dcrawl(command, cwd, env, first, *outputs):
    from dcrawl.cli.main import main

    os.setpgid(0, 0)
    for descriptor, name in enumerate(outputs, 1):
        os.dup2(os.open(name, os.O_WRONLY | os.O_APPEND), descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    sys.argv = command
    libraries = (path for path in sys.path if path not in ("", str(TESTS), str(TESTS.parent)))
    sys.path[:] = [*filter(None, env.get("PYTHONPATH", "").split(os.pathsep)), *libraries]
    if first:
        first()
    sys.exit(main())
