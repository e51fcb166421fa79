"""Ray places the workers, and starts again each one that dies."""

import logging
import os
import pickle
import signal
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dcrawl.cluster.worker import WorkOrder, work
from dcrawl.errors import DcrawlError
from dcrawl.job.model import Cluster, Job
from dcrawl.s3.outages import waiting_for_s3
from dcrawl.version import VERSION

logger = logging.getLogger(__name__)

_QUIET = {"RAY_USAGE_STATS_ENABLED": "0"}
_RUNNING = {"RAY_gcs_server_port_wait_time_s": "1"}  # One try to reach it, of 40 s. Ray would make twenty.
_CONNECT_SECONDS = 20
_GET_TOKEN = "`ray get-auth-token` on the head prints it; put that in ~/.ray/auth_token here, or in RAY_AUTH_TOKEN"
_LOCAL = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Ray takes this machine for all there is, and uses only loopback.
    "RAY_enable_worker_prestart": "0",
    "RAY_worker_niceness": "0",  # Ray would add 15, and any other work on the machine would starve the workers.
}


class Tasks:
    """The workers of one shift. One that Ray places only after the shift has closed returns at once."""

    def __init__(self, order: WorkOrder) -> None:
        import ray

        # Pickled here, so that a machine with another dcrawl can say so before it reads the order.
        task = ray.remote(num_cpus=order.job.worker_count, max_retries=-1, scheduling_strategy="SPREAD")(_work)
        self._running: list[Any] = [task.remote(VERSION, pickle.dumps(order)) for _ in range(order.cluster.workers)]

    def check(self) -> None:
        """Raises the error that ended a worker."""
        import ray

        if self._running:
            ended, self._running = ray.wait(self._running, num_returns=len(self._running), timeout=0)
            try:
                problem = next(filter(None, ray.get(ended)), None)
            except ray.exceptions.RayError as error:
                problem = str(error).strip().splitlines()[-1]
            if problem:
                raise DcrawlError(f"a worker failed: {problem}")


def _work(version: str, order: bytes) -> str | None:
    if version != VERSION:
        return f"its machine has dcrawl {VERSION}, and the driver's has {version}; install the same on all"
    # Ray's handler raises SystemExit at any line, after which half of a unit of work could be committed.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    try:
        read = pickle.loads(order)
        with waiting_for_s3(read.job.folder):
            work(read)
    except DcrawlError as error:
        return str(error)
    return None


@contextmanager
def _tamed(*, has_dashboard: bool) -> Iterator[None]:
    """Two things that Ray has no option for.

    It prints its news of lost workers and nodes on stdout, where `--json` goes. And without a dashboard, all that its
    API server does is ask the clouds' metadata addresses where it is, even with usage reporting off.
    """
    from ray._private import worker
    from ray._private.node import Node

    usual = worker.print_to_stdstream, Node.start_api_server
    worker.print_to_stdstream = lambda news, **_: logger.warning("Ray: %s", "\n".join(news["lines"])[:1000])
    if not has_dashboard:
        Node.start_api_server = lambda *_, **__: None
    try:
        yield
    finally:
        worker.print_to_stdstream, Node.start_api_server = usual


def _token() -> tuple[str, str]:
    """The one that Ray will find, which may be empty, and where."""
    if token := os.environ.get("RAY_AUTH_TOKEN"):
        return token.strip(), "RAY_AUTH_TOKEN"
    place = os.environ.get("RAY_AUTH_TOKEN_PATH") or "~/.ray/auth_token"
    try:
        return Path(place).expanduser().read_text("latin-1").strip(), place
    except (OSError, RuntimeError):
        return "", place


def _knock(address: str) -> None:
    """Ray itself takes long to give up on a wrong address, and does not say why."""
    host, _, port = address.rpartition(":")
    if port.isdecimal():
        try:
            socket.create_connection((host.removeprefix("ray://").strip("[]"), int(port)), _CONNECT_SECONDS).close()
        except OSError as error:
            raise OSError(f"{error.strerror or error}; has `ray start --head` been run there?") from None


@contextmanager
def connected(job: Job) -> Iterator[None]:
    cluster = job.cluster
    assert cluster is not None
    for name, value in (_QUIET | (_RUNNING if cluster.ray else _LOCAL)).items():
        os.environ.setdefault(name, value)
    import ray

    with _tamed(has_dashboard=cluster.dashboard):
        _connect(job, cluster)
        try:
            yield
        finally:
            ray.shutdown()


def _connect(job: Job, cluster: Cluster) -> None:
    import ray

    options: dict[str, Any] = {"address": job.secrets.reveal(cluster.ray or "local")}
    if not cluster.ray:
        options |= {"include_dashboard": cluster.dashboard, "num_cpus": cluster.workers * job.worker_count}
        options |= {"num_gpus": 0, "object_store_memory": 80_000_000, "_node_ip_address": "127.0.0.1"}
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    token, token_place = _token()
    if not (token.isascii() and token.isprintable()):  # Ray would abort the process.
        raise DcrawlError(f"{token_place} has more than Ray's token, which is one line; {_GET_TOKEN}")
    try:
        _knock(options["address"])
        ray.init(log_to_driver=False, logging_level=logging.ERROR, **options)
    except Exception as error:
        where = f"reach Ray at {cluster.ray}" if cluster.ray else "start Ray"
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        if cluster.ray and isinstance(error, ray.exceptions.AuthenticationError):
            fault = f"it does not take the token in {token_place}" if token else f"there is no token in {token_place}"
            cause = f"{fault}; {_GET_TOKEN}. If it was started with RAY_AUTH_MODE=disabled, set that here too"
            if os.environ.get("RAY_AUTH_MODE", "token").lower() != "token":
                cause = "it needs its token, which is not sent while RAY_AUTH_MODE is set as it is here"
        raise DcrawlError(f"cannot {where}: {cause}") from None
    finally:
        for number, handler in handlers.items():  # Ray's own would end the process without closing the run.
            signal.signal(number, handler)
