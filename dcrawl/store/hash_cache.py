"""Checking files against their hashes, without reading a large one again until it changes."""

import hashlib
from contextlib import suppress
from pathlib import Path

from dcrawl.paths import cache_home, is_remote
from dcrawl.store.files import FileStat, sha256_of

_WORTH_KEEPING_BYTES = 1_000_000


class HashCache:
    """Remembers each file that had its hash, by a stamp that any write changes.

    Large and remote files are also remembered for later processes, as empty files in the user's cache.
    """

    def __init__(self) -> None:
        self._sound: set[tuple[str, str]] = set()

    def has_hash(self, path: Path, entry: FileStat, sha256: str) -> bool:
        if (entry.stamp, sha256) in self._sound:
            return True
        marker = None
        if is_remote(path) or entry.size >= _WORTH_KEEPING_BYTES:
            marker = cache_home() / "hashes" / hashlib.sha256(f"{entry.stamp} {sha256}".encode()).hexdigest()[:32]
        if not (marker and _is_there(marker)):
            if sha256_of(path) != sha256:
                return False
            with suppress(OSError):  # The cache may be read-only.
                if marker:
                    marker.parent.mkdir(parents=True, exist_ok=True)
                    marker.touch()
        self._sound.add((entry.stamp, sha256))
        return True


def _is_there(marker: Path) -> bool:
    with suppress(OSError):
        return marker.exists()
    return False
