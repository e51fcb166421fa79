"""Debian's Python and PostgreSQL manuals, served by nginx, beside `wget -r`."""

import shutil
import subprocess
from pathlib import Path

import pytest
from support.nginx import MANUALS, NGINX, nginx
from support.project import PATIENCE, need, site


@pytest.fixture
def manuals(tmp_path):
    need(NGINX, "nginx")
    need(all(Path(root).is_dir() for root in MANUALS.values()), "Debian's python3.11-doc and postgresql-doc-15")
    with nginx(tmp_path, {host: f"gzip on; root {root};" for host, root in MANUALS.items()}) as urls:
        yield [f"{url}/index.html" for url in urls]


def test_it_finds_every_page_that_wget_finds(manuals, project, tmp_path):
    wget = [need(shutil.which("wget"), "wget"), "--quiet", "--no-proxy", "--recursive", "--level=inf"]
    subprocess.run([*wget, "-P", tmp_path / "mirror", *manuals], timeout=PATIENCE, check=False)
    mirrored = {f"http://{path.relative_to(tmp_path / 'mirror')}" for path in (tmp_path / "mirror").rglob("*.html")}
    project.write(site(*manuals), politeness={"concurrency_per_host": 8}, workers=2).run()
    documents = {row["url"]: row for row in project.rows("documents")}
    assert len(mirrored) > 1600 and mirrored <= documents.keys()
    assert {row["type"] for row in project.rows("blockers")} <= {"not_found"}
    assert all(row["text"] and not row["flags"] for row in documents.values())
    restrictions = documents[manuals[1].replace("index", "logical-replication-restrictions")]
    assert "DDL commands are not replicated" in restrictions["text"] and restrictions["language"] == "en"
    project.call("warcio", "check", *project.out.glob("warc/*"))
    project.verify()
