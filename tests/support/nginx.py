"""A real nginx on loopback."""

import os
import shutil
import subprocess
from contextlib import contextmanager

from .project import wait_until
from .servers import free_port

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
MANUALS = {"127.0.0.1": "/usr/share/doc/python3.11/html", "127.0.0.2": "/usr/share/doc/postgresql-doc-15/html"}


@contextmanager
def nginx(folder, servers, tls=False):
    """`servers` has the directives for each address, or for several with spaces between. Gives their URLs."""
    port = free_port()
    listen = lambda hosts: "".join(f"listen {host}:{port}{' ssl' * tls};" for host in hosts.split())  # noqa: E731
    blocks = "".join(f"server {{ {listen(hosts)} {rules} }}" for hosts, rules in servers.items())
    addresses = " ".join(servers).split()
    scratch = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{ worker_connections {512 + 3 * len(addresses)}; }}"
        f"http {{ access_log off; types {{ text/html html; text/plain txt py; }} {scratch} {blocks} }}"
    )
    with subprocess.Popen([NGINX, "-e", folder / "errors", "-c", folder / "nginx.conf"]) as process:
        try:
            wait_until((folder / "pid").exists)
            yield [f"http{'s' * tls}://{host}:{port}" for host in addresses]
        finally:
            process.terminate()
