import contextlib
import os
import shutil
import signal
import ssl

import pytest
import trustme
from hypothesis import settings

pytest.register_assert_rewrite("support")

from support.databases import sqlite_file  # noqa: E402, F401
from support.demo_site import CommandLine, collect_demo_site, serve_demo_site  # noqa: E402
from support.project import Project, need  # noqa: E402
from support.ray_head import cluster, ray_head, sharing_ray  # noqa: E402, F401
from support.scrapy_project import scrapy_project, started_project  # noqa: E402, F401
from support.seaweedfs import bucket, s3_server  # noqa: E402, F401
from support.servers import mariadb, postgres  # noqa: E402, F401
from support.study import Study, collect_study  # noqa: E402
from support.web import Site  # noqa: E402

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("seeded")

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # Without credentials, botocore would ask a cloud's metadata address.

# `make test &` and `nohup` pass these on as ignored, and dcrawl would then rightly ignore the tests' signals.
for number, usual in ((signal.SIGINT, signal.default_int_handler), (signal.SIGHUP, signal.SIG_DFL)):
    if signal.getsignal(number) is signal.SIG_IGN:
        signal.signal(number, usual)


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        stack = contextlib.ExitStack()
        stack.enter_context(sharing_ray())
        config.add_cleanup(stack.close)


def pytest_collection_modifyitems(items):
    """Spread the long runs on a cluster among the other tests, so that no process is left with them all at the end."""
    long = [item for item in items if "cluster" in item.fixturenames]
    items[:] = [item for item in items if "cluster" not in item.fixturenames]
    step = len(items) // (len(long) + 1)
    for number, item in enumerate(long):
        items.insert(number * (step + 1), item)


@pytest.fixture
def serve():
    """Start a site. Each has a loopback address of its own, and so is a host of its own."""
    sites = []

    def start(routes, tls=None):
        sites.append(Site(f"127.0.0.{len(sites) + 1}", routes, tls))
        return sites[-1]

    yield start
    for site in sites:
        site.close()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture(scope="session")
def demo_site(tmp_path_factory):
    """The sample web's server, and a project that has collected it once."""
    with serve_demo_site() as server:
        yield server, collect_demo_site(tmp_path_factory.mktemp("demo_site") / "project", server)


@pytest.fixture
def demo_cli(demo_site, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("DCRAWL_LEDGER_KEY", raising=False)
    project = Project(tmp_path / "demo_cli")
    shutil.copytree(demo_site[1].folder, project.folder, dirs_exist_ok=True)
    return CommandLine(project, capsys)


@pytest.fixture(scope="session")
def collected_study(tmp_path_factory):
    return collect_study(tmp_path_factory.mktemp("study") / "project")


@pytest.fixture
def study(collected_study, tmp_path, capsys, monkeypatch):
    """Commands on a copy of a collection about a viaduct, whose plan has one question."""
    monkeypatch.delenv("DCRAWL_LEDGER_KEY", raising=False)
    project = Project(tmp_path / "study")
    shutil.copytree(collected_study.folder, project.folder, dirs_exist_ok=True)
    return Study(project, capsys)


@pytest.fixture
def chromium():
    return need(shutil.which("chromium"), "Chromium")


@pytest.fixture
def certify(project):
    """Make a server's TLS context for some names, from an authority that the project trusts unless told otherwise."""
    trusted = trustme.CA()
    trusted.cert_pem.write_to_path(project.folder / "authority.pem")
    project.env["SSL_CERT_FILE"] = str(project.folder / "authority.pem")

    def context(*names, authority=trusted):
        server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(*names).configure_cert(server)
        return server

    return context
