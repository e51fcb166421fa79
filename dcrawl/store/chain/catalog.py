"""`state/catalog`: what the earlier manifests say of parts and WARC files, in one file.

It is only a quicker way to read them. One that is damaged, stale or not signed by the reader's key is ignored.
"""

import hmac
import zlib
from contextlib import suppress
from dataclasses import dataclass, field

import orjson

from dcrawl.store.files import read_changing
from dcrawl.store.layout import Layout
from dcrawl.store.manifests import FileRecord, Manifest


@dataclass(frozen=True)
class Catalog:
    """Manifests less their runs' own files and the parts that were merged away, and how many rows each part has."""

    manifests: dict[str, Manifest] = field(default_factory=dict)
    row_counts: dict[str, int] = field(default_factory=dict)  # by a part's hash

    @classmethod
    def read(cls, folder: Layout, key: bytes | None) -> "Catalog":
        with suppress(OSError, ValueError, TypeError, AttributeError, zlib.error):
            head, _, body = read_changing(folder.catalog).partition(b"\n")
            checksum, signature = head.split()
            if hmac.compare_digest(signature if key else checksum, _mac(key, body)):
                return cls._parse(body, key)
        return cls()

    def write(self, folder: Layout, key: bytes | None) -> None:
        runs = [
            [
                *(each.run_id, each.sha256, each.previous, each.format_version),
                *(each.is_signed, each.has_right_signature),
                [[name, size, sha256] for name, (_, size, sha256) in each.files.items()],
            ]
            for each in self.manifests.values()
        ]
        body = zlib.compress(orjson.dumps([runs, self.row_counts]), 1)
        with folder.writing(folder.catalog) as file:
            file.write(b"%b %b\n%b" % (_mac(None, body), _mac(key, body), body))

    @classmethod
    def _parse(cls, body: bytes, key: bytes | None) -> "Catalog":
        manifests, (runs, row_counts) = {}, orjson.loads(zlib.decompress(body))
        for run_id, sha256, previous, version, is_signed, is_right, listed in runs:
            files = {name: FileRecord(run_id, size, digest) for name, size, digest in listed}
            manifests[run_id] = Manifest(run_id, sha256, previous, files, version, is_signed, bool(key and is_right))
        return cls(manifests, dict(row_counts))


def _mac(key: bytes | None, body: bytes) -> bytes:
    """Without a key, it only shows damage."""
    return hmac.new(key or b"", b"dcrawl catalog\0" + body, "sha256").hexdigest().encode()
