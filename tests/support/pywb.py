"""A real pywb. It needs other library versions than dcrawl, so it has its own environment."""

import http.client
import os
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

from .project import PATIENCE, need, wait_until
from .servers import free_port, is_listening


def _program(name):
    return Path(need(os.environ.get("DCRAWL_TEST_PYWB"), "pywb, whose bin folder DCRAWL_TEST_PYWB names")) / name


def add_collection(folder, name, *warcs):
    for command in (["init", name], ["add", name, *warcs]):
        subprocess.run([_program("wb-manager"), *command], cwd=folder, check=True, timeout=PATIENCE)


@contextmanager
def replaying(folder):
    """Serve the folder's collections. Gives the server's address and port, as in a URL."""
    port = free_port()
    command = [_program("wayback"), "-b", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: is_listening(port))
            yield f"127.0.0.1:{port}"
        finally:
            server.kill()


def get(authority, target):
    """The status and the body, with no redirect followed."""
    with closing(http.client.HTTPConnection(authority, timeout=PATIENCE)) as connection:
        connection.request("GET", target)
        reply = connection.getresponse()
        return reply.status, reply.read()
