"""Reaching a Ray that is already running, and working under it."""

import pickle
import signal
from types import SimpleNamespace

import pytest
from support.project import site
from support.servers import free_port

from dcrawl.cluster import ray_cluster
from dcrawl.version import VERSION


@pytest.mark.parametrize(
    ("variables", "told"),
    [
        ({}, "there is no token in ~/.ray/auth_token; `ray get-auth-token` on the head prints it"),
        ({"RAY_AUTH_TOKEN": "hunter2"}, "it does not take the token in RAY_AUTH_TOKEN; `ray get-auth-token`"),
        ({"RAY_AUTH_TOKEN": "Generating a token\nhunter2"}, "RAY_AUTH_TOKEN has more than Ray's token"),
    ],
)
def test_a_missing_or_wrong_token_is_named(project, cluster, variables, told):
    del project.env["RAY_AUTH_TOKEN_PATH"]
    project.env |= {"HOME": str(project.folder), **variables}
    said = project.write(site("http://127.0.0.1:9/"), cluster=cluster).run(expect=1).stderr
    assert told in said and "hunter2" not in said


def test_an_address_where_no_ray_listens_is_named(project, cluster):
    address = f"127.0.0.1:{free_port()}"
    said = project.write(site("http://127.0.0.1:9/"), cluster=cluster | {"ray": address}).run(expect=1).stderr
    assert f"cannot reach Ray at {address}: Connection refused; has `ray start --head` been run there?" in said


def test_sigterm_ends_a_worker_before_it_can_commit_half_a_unit(monkeypatch, tmp_path):
    handlers, order = [], SimpleNamespace(job=SimpleNamespace(folder=tmp_path))
    monkeypatch.setattr(ray_cluster, "work", lambda _: handlers.append(signal.getsignal(signal.SIGTERM)))
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)  # It raises, as Ray's does.
    try:
        ray_cluster._work(VERSION, pickle.dumps(order))
    finally:
        signal.signal(signal.SIGTERM, usual)
    assert handlers == [signal.SIG_DFL]
