"""Fingerprints: 64-bit hashes of what a pass has met, such as a listing's records, so that a repeat is noticed."""

import hashlib
from collections.abc import Iterable

from dcrawl.spooling.lists import in_batches
from dcrawl.store.state.database import AMONG, Database, Many
from dcrawl.store.state.write_buffer import WriteBuffer

_COUNT = (
    "INSERT INTO fingerprints VALUES (?, ?, ?) "
    "ON CONFLICT (source, fingerprint) DO UPDATE SET seen = fingerprints.seen + excluded.seen"
)


def fingerprint_of(scope: str, name: str) -> int:
    return int.from_bytes(hashlib.blake2b(f"{scope} {name}".encode(), digest_size=8).digest(), signed=True)


class FingerprintCounts:
    """How often each source has met each fingerprint in its current pass."""

    def __init__(self, db: Database, buffer: type[WriteBuffer] = WriteBuffer) -> None:
        self._db = db
        self.buffer = buffer(db, "fingerprints", _COUNT, 2, lambda old, new: (*old[:2], old[2] + new[2]))

    def seen(self, source_id: int, fingerprints: Iterable[int]) -> dict[int, int]:
        """Those that were never met are left out."""
        sql = f"SELECT fingerprint, seen FROM fingerprints WHERE source = ? AND fingerprint {AMONG}"
        asked = Many(set(fingerprints))
        seen: dict[int, int] = dict(self._db.execute(sql, source_id, asked).fetchall())
        for fingerprint in asked:
            if row := self.buffer.held.get((source_id, fingerprint)):
                seen[fingerprint] = seen.get(fingerprint, 0) + row[2]
        return seen

    def add(self, source_id: int, fingerprints: Iterable[int]) -> None:
        for batch in in_batches(fingerprints):
            self.buffer.add([(source_id, fingerprint, 1) for fingerprint in batch])

    def clear(self, source_id: int) -> None:
        self.buffer.settle()
        self._db.execute("DELETE FROM fingerprints WHERE source = ?", source_id)
