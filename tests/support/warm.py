"""The `dcrawl` command in a process of its own, forked from one that has loaded its libraries.

Loading takes most of a small run's time. Tests that signal a run, or change how Python starts, use the installed
command, and so do all with DCRAWL_TEST_COLD set.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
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


def run(command, cwd, env, timeout, first=None):
    """`first` is called in the new process."""
    with tempfile.NamedTemporaryFile("r") as out, tempfile.NamedTemporaryFile("r") as err:
        arguments = list(map(str, command)), cwd, env, first, out.name, err.name
        process = _context().Process(target=_be_dcrawl, args=arguments)
        process.start()
        try:
            process.join(timeout)
            if process.exitcode is None:
                raise subprocess.TimeoutExpired(command, timeout, out.read(), err.read())
        finally:
            process.kill()
        return subprocess.CompletedProcess(command, process.exitcode, out.read(), err.read())


def _be_dcrawl(command, cwd, env, first, *outputs):
    from dcrawl.cli.main import main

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
