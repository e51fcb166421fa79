"""One Ray for a whole run of pytest, started by whichever of its processes needs it first."""

import contextlib
import fcntl
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.project import BIN, wait_until
from support.servers import free_port

_SHARED = "DCRAWL_TEST_RAY"  # The process that Ray ends with, and its folder. xdist's processes inherit it.
_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
_THRIFTY = {"RAY_enable_worker_prestart": "0", "RAY_prestart_worker_first_driver": "0", "RAY_worker_niceness": "0"}
_OPTIONS = (
    "--head --block --node-ip-address=127.0.0.1 --num-cpus=64 --num-gpus=0 --object-store-memory=80000000 "
    "--include-dashboard=false --disable-usage-stats --no-monitor --include-log-monitor=false "
    "--min-worker-port=0 --max-worker-port=0 --dashboard-agent-listen-port=0"
)


def offline_home(home):
    """The variables with which a head of Ray asks no cloud's metadata address, and reports to nobody.

    It does both even with --disable-usage-stats.
    """
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {"HOME": str(home), "RAY_USAGE_STATS_REPORT_URL": "nowhere"}


@contextlib.contextmanager
def sharing_ray():
    """For pytest's first process."""
    folder = Path(tempfile.mkdtemp(prefix="ray-"))  # A socket's path must be short.
    os.environ[_SHARED] = f"{os.getpid()} {folder}"
    try:
        yield
    finally:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            os.killpg(int((folder / "group").read_text()), signal.SIGKILL)
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def ray_head():
    """Its address, and the variables that a driver needs."""
    owner, _, name = os.environ[_SHARED].partition(" ")
    folder = Path(name)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "group").exists():
            _start(folder, owner)
    log = folder / "log"
    wait_until(lambda: "runtime started" in log.read_text() or "has ended" in log.read_text())
    assert "has ended" not in log.read_text(), log.read_text()
    return (folder / "address").read_text(), {"RAY_AUTH_TOKEN_PATH": str(folder / "token"), **_LOOPBACK}


def _start(folder, owner):
    """Ray has none of a test's variables, as on another machine. It ends with `owner`, even if that is killed."""
    port = free_port()
    (folder / "address").write_text(f"127.0.0.1:{port}")
    (folder / "token").write_text(secrets.token_hex())
    env = {name: os.environ[name] for name in ("PATH", "LANG") if name in os.environ}
    env |= offline_home(folder) | _LOOPBACK | _THRIFTY | {"AWS_EC2_METADATA_DISABLED": "true"}
    env |= {"RAY_AUTH_TOKEN_PATH": str(folder / "token"), "RAY_TMPDIR": str(folder), "PYTHONUNBUFFERED": "1"}
    script = f'("$@"; echo Ray has ended) & while kill -0 {owner}; do sleep 1; done; kill -9 0'
    command = ["sh", "-c", script, "sh", BIN / "ray", "start", f"--port={port}", *_OPTIONS.split()]
    with (folder / "log").open("w") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        keeper = subprocess.Popen(command, cwd=folder, env=env, start_new_session=True, **streams)
    (folder / "group").write_text(str(keeper.pid))


@pytest.fixture
def cluster(project, postgres, ray_head):
    """A job's `cluster` block, for two workers on the shared Ray."""
    address, variables = ray_head
    project.env |= variables | {"DCRAWL_DB": postgres.url}
    yield {"database": "${DCRAWL_DB}", "ray": address, "workers": 2, "lease_seconds": 6}
    for schema in postgres.schemas:
        postgres.query(f"DROP SCHEMA {schema} CASCADE")
