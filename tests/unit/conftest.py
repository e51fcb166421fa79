"""A unit test starts no process. One that tries, or whose fixture does, fails."""

import sys
from contextlib import contextmanager
from multiprocessing.process import BaseProcess
from unittest import mock

import pytest
from support.in_process import InProcessProject

_STARTS = {"subprocess.Popen", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn", "os.exec", "os.system"}
_attempts = None  # A list while a unit test runs. An audit hook cannot be removed, and other tests share this process.


def _refuse(what):
    _attempts.append(f"a unit test may not start a process; move it to tests/e2e/ ({what})")
    pytest.fail(_attempts[-1])


def _audit(event, arguments):
    if event in _STARTS and _attempts is not None:
        _refuse(f"{event} {arguments[:2]}")


sys.addaudithook(_audit)


@contextmanager
def _no_processes():
    global _attempts
    _attempts = attempts = []
    try:
        # multiprocessing's spawn and fork server raise no audit event.
        with mock.patch.object(BaseProcess, "start", _refuse):
            yield
    finally:
        _attempts = None
    if attempts:  # The refusal was swallowed, or raised in another thread.
        pytest.fail(attempts[0], pytrace=False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup():
    with _no_processes():
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    with _no_processes():
        return (yield)


@pytest.fixture
def project(tmp_path):
    return InProcessProject(tmp_path / "project")
