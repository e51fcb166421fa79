"""A signed folder whose first run the release's cluster finished, and whose second was killed; and its schema.

It was recorded once, by the release's Python: `PYTHONPATH=tests python -m support.released_cluster`.
"""

import contextlib
import os
import re
import shutil
import signal
import tarfile
import tempfile
from pathlib import Path

from .project import Project, wait_until
from .ray_head import offline_home
from .servers import PostgresServer
from .shop import FIXTURES, routes, shop_for

KEPT = FIXTURES / "released-cluster.tar.xz"
KEY = "the shop's key"
JOB = (FIXTURES / "job.yaml").read_text().replace("retries: 0", "retries: 0, concurrency_per_host: 1") + "output: out\n"
BLOCK = 'cluster: {database: "${DCRAWL_DB}", workers: 1}\n'


def unpack(project, postgres, name="killed"):
    """`name` is `finished` for the folder as it was before the second run."""
    shutil.unpack_archive(KEPT, project.folder, filter="data")
    (project.folder / name).rename(project.out)
    if name == "killed":
        dump = (project.folder / "schema.sql").read_bytes()
        postgres.restore(re.search(rb"CREATE SCHEMA (\w+)", dump)[1].decode(), dump)
    project.env["DCRAWL_LEDGER_KEY"] = KEY


def record(project, server, shop):
    project.env |= {"DCRAWL_TEST_COLD": "1", "DCRAWL_LEDGER_KEY": KEY, "DCRAWL_DB": server.url}
    project.env |= offline_home(project.folder)
    project.file.write_text(JOB + BLOCK)
    project.run()
    shutil.copytree(project.out, project.folder / "finished")
    shop.routes = routes(day=2)
    with project.running() as driver:
        shop.routes["/paper"] = lambda visit: os.killpg(driver.pid, signal.SIGKILL)
        wait_until(lambda: driver.poll() is not None)
    [schema] = server.schemas
    assert server.query(f"SELECT 1 FROM {schema}.spool WHERE path LIKE 'warc/%'")
    (project.folder / "schema.sql").write_bytes(re.sub(rb"(?m)^\\(un)?restrict .*\n", b"", server.dump(schema)))
    project.out.rename(project.folder / "killed")
    with tarfile.open(KEPT, "w:xz") as archive:
        for name in ("finished", "killed"):
            (project.folder / name / "state/lock").unlink()  # It names this machine.
        for name in ("finished", "killed", "schema.sql"):
            archive.add(project.folder / name, name, filter=lambda each: each.replace(uname="", gname="", deep=False))


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.closing(PostgresServer()) as postgres,
        shop_for(recording := Project(Path(scratch)), day=1) as shop,
    ):
        record(recording, postgres, shop)
