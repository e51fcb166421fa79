"""The dedup index: current documents that are no duplicates, by content hash and by MinHash band."""

import struct
from collections import Counter

from dcrawl.enums import DuplicateKind
from dcrawl.extract.minhash import BANDS, MinHash, similarity
from dcrawl.store.state.database import Database

# On a site whose pages share a template, thousands share the bands that come from it alone. Such a band says nothing,
# so it takes no more members; true twins also share bands that come from their own text. This keeps lookups constant.
_BAND_SIZE = 12
_CANDIDATES = 12
_PACKING = struct.Struct(f"<{BANDS}q")
_IN_BANDS = f"band IN ({', '.join('?' * BANDS)})"
_JOIN_BANDS = (
    f"INSERT INTO bands SELECT DISTINCT column1, ? FROM (VALUES {', '.join(['(?)'] * BANDS)}) AS given "
    f"WHERE (SELECT count(*) FROM bands WHERE band = column1) < {_BAND_SIZE}"
)


class DedupIndex:
    """Finds the document that a text repeats, exactly or nearly."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def find(self, minhash: MinHash, lineage: str, near: float | None) -> tuple[str, DuplicateKind] | None:
        """The `doc_id` that a text repeats. `lineage` names its document, whose own versions do not count."""
        sql = "SELECT doc_id FROM dedup_index WHERE content_hash = ? AND lineage != ?"
        if exact := self._db.value(sql, bytes.fromhex(minhash.content_hash), lineage):
            return exact, DuplicateKind.EXACT
        if near is None or not minhash.bands:
            return None
        shared = Counter(
            id_ for (id_,) in self._db.execute(f"SELECT original FROM bands WHERE {_IN_BANDS}", *minhash.bands)
        )
        for id_, _ in shared.most_common(_CANDIDATES):
            row = self._db.row("SELECT doc_id, sample FROM dedup_index WHERE id = ? AND lineage != ?", id_, lineage)
            if row and similarity(minhash.sample, row[1]) >= near:
                return row[0], DuplicateKind.NEAR
        return None

    def add(self, lineage: str, doc_id: str, minhash: MinHash) -> None:
        id_ = self._db.insert(
            "INSERT INTO dedup_index (lineage, doc_id, content_hash, bands, sample) VALUES (?, ?, ?, ?, ?)",
            *(lineage, doc_id, bytes.fromhex(minhash.content_hash)),
            *(_PACKING.pack(*minhash.bands) if minhash.bands else b"", minhash.sample),
        )
        if minhash.bands:
            self._db.execute(_JOIN_BANDS, id_, *minhash.bands)

    def remove(self, lineage: str) -> None:
        if row := self._db.row("SELECT id, bands FROM dedup_index WHERE lineage = ?", lineage):
            if row[1]:
                self._db.execute(
                    f"DELETE FROM bands WHERE original = ? AND {_IN_BANDS}", row[0], *_PACKING.unpack(row[1])
                )
            self._db.execute("DELETE FROM dedup_index WHERE id = ?", row[0])
