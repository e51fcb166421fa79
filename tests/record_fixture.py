"""Writes the kept folders in tests/fixtures with this interpreter's dcrawl: `python tests/record_fixture.py [NAME...]`.

Those of a released format are never written again: they stand for users' folders.

`pass` becomes the folder format-<version>. It has a whole pass, a redaction, and a second pass that a limit cut short.
Record it again whenever an unreleased format gains a column or a table. The others become format-<version>-NAME.tar.xz,
and are recorded once, from the release, when the next format is begun.
"""

import json
import os
import shutil
import signal
import sys
import tarfile
import tempfile
from pathlib import Path

from support.project import Project
from support.shop import FIXTURES, URL, routes, shop_for

from dcrawl.tables import FORMAT_VERSION

KEPT = sorted(path.name.removesuffix(".tar.xz") for path in FIXTURES.glob("format-*"))
KEY = "the shop's key"
JOB = (FIXTURES / "job.yaml").read_text()
_DIES_AT_RENAME = """
import itertools, os
renames, replace = itertools.count(1), os.replace
os.replace = lambda *paths: os.kill(os.getpid(), 9) if next(renames) == {} else replace(*paths)
"""


def run(project, **options):
    project.dcrawl("run", "job.yaml", "-o", "out", **options)


def redact(project, **options):
    project.dcrawl("redact", "out", URL + "/staff", "--reason", "personal data", **options)


def claim(project, **options):
    hit = json.loads(project.dcrawl("search", "out", "lamp costs", "--json").stdout)[0]
    project.dcrawl("claim", "out", "It costs 5", "--doc", hit["doc_id"], "--quote", "costs 5 euros", **options)


def a_pass(project, shop):
    run(project)
    redact(project)
    shop.routes = routes(day=2)
    project.file.write_text(JOB.replace("kind: site", "kind: site\n    max_pages: 3"))
    run(project, expect=3)


def finished(project, shop):
    run(project)


def signed(project, shop):
    """With a claim and a redaction."""
    project.env["DCRAWL_LEDGER_KEY"] = KEY
    run(project)
    claim(project)
    redact(project)


def killed(project, shop):
    """Signed. The second run was stopped, resumed and killed: it has parts, staged rows and a WARC that is open."""
    project.env["DCRAWL_LEDGER_KEY"] = KEY
    run(project)
    project.file.write_text(JOB + "checkpoint: {items: 1}\n")
    for path, number in (("/hat", signal.SIGTERM), ("/api/orders", signal.SIGKILL)):
        shop.routes = routes(day=2)
        with project.running(Path(sys.executable).parent / "dcrawl", "run", "job.yaml", "-o", "out") as process:

            def stop(visit, usual=shop.routes[path], number=number):
                os.killpg(process.pid, number)
                return usual(visit) if callable(usual) else usual

            shop.routes[path] = stop
            assert process.wait(60) in (3, -signal.SIGKILL)


def stopped(command, rename):
    def scene(project, shop):
        project.env["DCRAWL_LEDGER_KEY"] = KEY
        run(project)
        (project.folder / "sitecustomize.py").write_text(_DIES_AT_RENAME.format(rename))
        command(project, expect=-signal.SIGKILL)

    return scene


def addon(project, shop):
    settings = ("-s", 'ADDONS={"dcrawl.Addon": 0}', "-s", "DCRAWL_OUTPUT=out", "-s", "DCRAWL_KEY=url")
    shutil.copy(FIXTURES / "shop_spider.py", project.folder)
    project.call("scrapy", "runspider", "shop_spider.py", *settings, "-s", "DOWNLOAD_DELAY=0")


SCENES = {
    "pass": a_pass,
    "finished": finished,
    "signed": signed,
    "killed": killed,
    "stopped-redaction": stopped(redact, 2),
    "stopped-claim": stopped(claim, 1),
    "addon": addon,
}


def unpack(name, out):
    """Put a copy of a kept folder at `out`."""
    if (FIXTURES / name).is_dir():
        shutil.copytree(FIXTURES / name, out)
    else:
        shutil.unpack_archive(FIXTURES / f"{name}.tar.xz", out, filter="data")
    return out


def record(name):
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(Path(scratch))
        project.env |= {"DCRAWL_TEST_COLD": "1", "XDG_CACHE_HOME": str(project.folder / "cache")}
        project.file.write_text(JOB)
        with shop_for(project, day=1) as shop:
            SCENES[name](project, shop)
        (project.out / "state" / "lock").unlink()  # It names this machine.
        target = FIXTURES / f"format-{FORMAT_VERSION}"
        if name == "pass":
            shutil.rmtree(target, ignore_errors=True)
            shutil.copytree(project.out, target)
            return
        with tarfile.open(f"{target}-{name}.tar.xz", "w:xz") as archive:
            archive.add(
                project.out, ".", filter=lambda each: each.replace(uid=0, gid=0, uname="", gname="", deep=False)
            )


if __name__ == "__main__":
    for scene in sys.argv[1:] or ["pass"]:
        record(scene)
