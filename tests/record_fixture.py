"""Writes tests/fixtures/format-<version>: `.venv/bin/python tests/record_fixture.py`.

Run it when FORMAT_VERSION rises. The folder of a released format is never written again: it stands for users' folders.
It has a whole pass, a redaction, and a second pass that a limit cut short.
"""

import shutil
import tempfile
from pathlib import Path

from support.project import Project
from support.shop import FIXTURES, URL, routes, shop_for

from dcrawl.tables import FORMAT_VERSION


def record():
    with tempfile.TemporaryDirectory() as scratch:
        project, job = Project(Path(scratch)), (FIXTURES / "job.yaml").read_text()
        with shop_for(project, day=1) as shop:
            project.file.write_text(job)
            project.dcrawl("run", "job.yaml", "-o", "out")
            project.dcrawl("redact", "out", URL + "/staff", "--reason", "personal data")
            shop.routes = routes(day=2)
            project.file.write_text(job.replace("kind: site", "kind: site\n    max_pages: 3"))
            project.dcrawl("run", "job.yaml", "-o", "out", expect=3)
        target = FIXTURES / f"format-{FORMAT_VERSION}"
        shutil.rmtree(target, ignore_errors=True)
        # The lock names this machine.
        shutil.copytree(project.out, target, ignore=shutil.ignore_patterns("lock"))


if __name__ == "__main__":
    record()
