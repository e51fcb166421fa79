"""Debian's Python and PostgreSQL manuals, served by nginx, beside `wget -r`."""

import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from support.project import need, site, wait_until

MANUALS = {"127.0.0.1": "/usr/share/doc/python3.11/html", "127.0.0.2": "/usr/share/doc/postgresql-doc-15/html"}


@pytest.fixture
def manuals(tmp_path):
    nginx = need(shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin"), "nginx")
    need(all(Path(root).is_dir() for root in MANUALS.values()), "Debian's python3.11-doc and postgresql-doc-15")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    servers = "".join(f"server {{ listen {host}:{port}; root {root}; }}" for host, root in MANUALS.items())
    scratch = "".join(f"{kind}_temp_path {tmp_path};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (tmp_path / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {tmp_path}/pid; events {{}}"
        f"http {{ access_log off; gzip on; types {{ text/html html; text/plain txt py; }} {scratch} {servers} }}"
    )
    with subprocess.Popen([nginx, "-e", "stderr", "-c", tmp_path / "nginx.conf"], stderr=subprocess.DEVNULL) as process:
        try:
            wait_until((tmp_path / "pid").exists, 20)
            yield [f"http://{host}:{port}/index.html" for host in MANUALS]
        finally:
            process.terminate()


def test_it_finds_every_page_that_wget_finds(manuals, project, tmp_path):
    wget = [need(shutil.which("wget"), "wget"), "--quiet", "--no-proxy", "--recursive", "--level=inf"]
    subprocess.run([*wget, "-P", tmp_path / "mirror", *manuals], timeout=200, check=False)
    mirrored = {f"http://{path.relative_to(tmp_path / 'mirror')}" for path in (tmp_path / "mirror").rglob("*.html")}
    project.write(site(*manuals), politeness={"concurrency_per_host": 8}, workers=2).run(timeout=300)
    documents = {row["url"]: row for row in project.rows("documents")}
    assert len(mirrored) > 1600 and mirrored <= documents.keys()
    assert {row["type"] for row in project.rows("blockers")} <= {"not_found"}
    assert all(row["text"] and not row["flags"] for row in documents.values())
    restrictions = documents[manuals[1].replace("index", "logical-replication-restrictions")]
    assert "DDL commands are not replicated" in restrictions["text"] and restrictions["language"] == "en"
    project.call("warcio", "check", *project.out.glob("warc/*"))
    project.verify()
