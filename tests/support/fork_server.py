"""The `dcrawl` or `scrapy` command in a process of its own, forked from one that has loaded the libraries.

Loading takes most of a small run's time, so its first extraction processes are forked too. The manual's examples and
tests that change how Python starts load everything afresh, and so do all with DCRAWL_TEST_COLD set.
"""

import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from contextlib import suppress
from functools import cache
from multiprocessing import forkserver
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

TESTS = Path(__file__).resolve().parents[1]
PROGRAMS = ("dcrawl", "scrapy")


@cache
def _context():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["support.fork_server", "support.preloaded"])
    with mock.patch.dict(
        os.environ, PYTHONPATH=str(TESTS), ARROW_DEFAULT_MEMORY_POOL="system", OPENBLAS_NUM_THREADS="1"
    ):
        forkserver.ensure_running()
    return context


class Forked:
    """Like a `Popen` with a process group of its own. `first` is called in the new process."""

    def __init__(self, command, cwd, env, first=None, stderr=None):
        self._command = list(map(str, command))
        self.outputs = [tempfile.NamedTemporaryFile("r") for _ in range(2)]  # noqa: SIM115
        names = self.outputs[0].name, self.outputs[0 if stderr == subprocess.STDOUT else 1].name
        self._process = _context().Process(target=_become, args=(self._command, cwd, env, first, *names))
        self._process.start()
        self.pid, self.kill, self.terminate = self._process.pid, self._process.kill, self._process.terminate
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


def run(command, cwd, env, timeout, first=None, stderr=None):
    with Forked(command, cwd, env, first, stderr) as process:
        return subprocess.CompletedProcess(command, process.wait(timeout), *(file.read() for file in process.outputs))


def _become(command, cwd, env, first, *outputs):
    from dcrawl.crawl.pool import pool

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
    pool.subprocess = SimpleNamespace(**vars(subprocess) | {"Popen": _start_extraction})
    if first:
        first()
    runpy.run_path(str(Path(sys.executable).parent / command[0]), run_name="__main__")


def _start_extraction(command, **options):
    """A process with other threads cannot be forked safely."""
    return (_ForkedModule if threading.active_count() == 1 else subprocess.Popen)(command, **options)


class _ForkedModule(subprocess.Popen):
    """`python -m`, without starting Python again."""

    def __init__(self, command, pass_fds, stderr, **options):
        self._kept, self._stderr = sorted(pass_fds), stderr.fileno()
        super().__init__(command)

    def _execute_child(self, command, *others):
        self.pid, self._child_created = os.fork(), True
        if self.pid:
            return
        try:
            signal.set_wakeup_fd(-1)
            os.dup2(self._stderr, 2)
            for before, after in zip([2, *self._kept], [*self._kept, os.sysconf("SC_OPEN_MAX")], strict=True):
                os.closerange(before + 1, after)
            sys.argv = command[command.index("-m") + 1 :]
            runpy.run_path(sys.modules[sys.argv[0]].__file__, run_name="__main__")
            os._exit(0)
        finally:
            traceback.print_exc()
            os._exit(1)
