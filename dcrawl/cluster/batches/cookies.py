"""Cookies go with their host from one worker to the next.

A session cookie is a credential. So the database has them encrypted, with a key that only its owner can read, that
stays on the driver's machine, and that is deleted when the source is done.
"""

import base64
import hmac
import json
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from http.cookiejar import Cookie
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken

from dcrawl.cluster.batches.batch import Batch
from dcrawl.cluster.batches.rows import HeldRows
from dcrawl.crawl.download.cookie_jar import HostCookies, cookie_fields, write_key


def cookie_key(key_file: Path, run_id: str, source: str) -> bytes:
    """That of one source run. The file is made if there is none."""
    if not (key_file.exists() and key_file.stat().st_size):
        write_key(key_file, os.urandom(32))
    return base64.urlsafe_b64encode(hmac.digest(key_file.read_bytes(), f"{run_id} {source}".encode(), "sha256"))


class SharedCookies:
    """Saves a worker's cookies with its commits, by lease, and restores those of a lease that it takes."""

    def __init__(self, batch: Batch, key: bytes) -> None:
        self.jar = HostCookies()
        self.changed = self.jar.changed = set[str]()  # the hosts whose cookies are to be saved
        self._rows, self._cipher = HeldRows(batch, "cookies", "lease", "jar"), Fernet(key)

    def save(self, lease: str, host: str) -> None:
        cookies = list(map(cookie_fields, self.jar.of(host)))
        self._rows.put((lease,), (self._cipher.encrypt(json.dumps(cookies).encode()),))

    def ask(self, leases: Iterable[str]) -> Callable[[], None]:
        return self._rows.ask((lease,) for lease in leases)

    def restore(self, lease: str, host: str) -> None:
        with suppress(InvalidToken):  # They are another source's, or the key was on another machine.
            if row := self._rows.get(lease):
                self.jar.replace(host, [Cookie(**each) for each in json.loads(self._cipher.decrypt(row[0]))])
