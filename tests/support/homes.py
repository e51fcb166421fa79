"""Folders whose state lives in PostgreSQL, without the cost of Ray: the driver does the workers' part itself."""

import contextlib
import sqlite3
from unittest import mock

import pytest

from dcrawl.cluster.driver import Driver
from dcrawl.crawl.pool.pool import Pool
from dcrawl.crawl.runner import collect
from dcrawl.crawl.wiring import Crawl

from .in_process import InProcessProject
from .pages import page
from .project import site
from .servers import free_port

BLOCK = {"database": "${DCRAWL_DB}"}


def without_ray():
    def work(driver, run, home, on_progress):
        collect(Crawl(run, Pool.for_sources(run.job, run.sources), on_progress))

    return mock.patch.object(Driver, "collect", work)


@pytest.fixture
def project(tmp_path, postgres):
    project = InProcessProject(tmp_path / "project")
    project.env |= {"DCRAWL_DB": postgres.url, "XDG_CACHE_HOME": str(tmp_path / "cache")}
    with without_ray():
        yield project
    for schema in postgres.schemas:
        postgres.query(f"DROP SCHEMA {schema} CASCADE")


@contextlib.contextmanager
def database_down(project):
    with mock.patch.dict(project.env, DCRAWL_DB=f"postgresql://dcrawl@127.0.0.1:{free_port()}/postgres"):
        yield


class Chain:
    """A site of nine pages, of which a run takes three."""

    def __init__(self, serve):
        links = [f"/{number}" for number in range(1, 9)]
        self.server = serve({f"/{n}": page(f"Page {n}", *links, body=f"<p>Lamp {n} is lit.</p>") for n in range(9)})
        self.url = self.server.url
        self.source = site(f"{self.url}/0", max_pages=3)

    def begin(self, project, **keys):
        project.write(self.source, **{"cluster": BLOCK, **keys}).run(expect=3)
        return project

    def finish(self, project, **keys):
        """Returns the pages that it asked for."""
        before = len(self.server.pages)
        project.write(self.source | {"max_pages": None}, **keys).run()
        assert sorted(project.by_path("documents")) == [f"/{number}" for number in range(9)]
        assert not project.verify()["not_checked"]
        return sorted(visit.path for visit in self.server.pages[before:])


REST = [f"/{number}" for number in range(3, 9)]
ALL = [f"/{number}" for number in range(9)]


def in_folder(project, sql):
    with contextlib.closing(sqlite3.connect(project.out / "state/state.sqlite")) as db, db:
        return db.execute(sql).fetchall()
