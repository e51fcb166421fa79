"""The dedup index: current documents that are no duplicates, by content hash and by MinHash band.

It also keeps the duplicates of each canonical page, so that they still yield to its next version.
"""

import struct
from collections import Counter
from enum import IntEnum
from typing import NamedTuple
from urllib.parse import urlsplit

from dcrawl.enums import DuplicateKind, Flag
from dcrawl.extract.minhash import BANDS, MinHash, similarity
from dcrawl.items import Document, lineage_in
from dcrawl.protocols.urls import key_of
from dcrawl.store.state.database import Database
from dcrawl.store.state.fingerprints import fingerprint_of
from dcrawl.store.state.versions import Extraction

# On a site whose pages share a template, thousands share the bands that come from it alone. Such a band says nothing,
# so it takes no more members; true twins also share bands that come from their own text. This keeps lookups constant.
BAND_SIZE = 12
_CANDIDATES = 12
_PACKING = struct.Struct(f"<{BANDS}q")
_IN_BANDS = f"band IN ({', '.join('?' * BANDS)})"
_SAME = "(content_hash = ? OR (body = ? AND build != ?))"
_OTHER_ORIGINAL = "lineage != ? AND outranked_by IS NULL"
_JOIN_BANDS = (
    f"INSERT INTO bands SELECT DISTINCT column1, ? FROM (VALUES {', '.join(['(?)'] * BANDS)}) AS given "
    f"WHERE (SELECT count(*) FROM bands WHERE band = column1) < {BAND_SIZE}"
)


class Standing(IntEnum):
    """A document's claim to be the original among its duplicates. The values are stored."""

    ALIAS = 0  # Its `rel=canonical` names another page.
    VARIANT = 1  # It names its own path, but with another scheme, host or last slash.
    NOINDEX = 2
    NOINDEX_CANONICAL = 3
    PLAIN = 4
    CANONICAL = 5


class TextSource(NamedTuple):
    """What a text was made from, and by which build. It finds the copies of a text that another build would give."""

    body: int | None = None
    build: str | None = None

    @classmethod
    def of(cls, body_hash: str | None, extraction: Extraction | None) -> "TextSource":
        return cls(fingerprint_of(extraction.keys, body_hash), extraction.build) if body_hash and extraction else cls()


_UNKNOWN = TextSource()


class Indexed(NamedTuple):
    """What the index is to keep of a document."""

    doc_id: str
    minhash: MinHash
    standing: Standing = Standing.PLAIN
    outranked_by: str | None = None  # the lineage of the page that it repeats, if that has a better standing
    outranks: str | None = None  # the `doc_id` of the original whose place it takes
    source: TextSource = _UNKNOWN


class Match(NamedTuple):
    """An original that a text repeats."""

    doc_id: str
    kind: DuplicateKind
    standing: int


def unpacked_bands(packed: bytes) -> tuple[int, ...]:
    return _PACKING.unpack(packed) if packed else ()


def standing_of(document: Document) -> Standing:
    is_listed = Flag.NOINDEX not in document.flags
    if document.canonical_url is None:
        return Standing.PLAIN if is_listed else Standing.NOINDEX
    named, own = key_of(document.canonical_url), key_of(document.url)
    if named == own:
        return Standing.CANONICAL if is_listed else Standing.NOINDEX_CANONICAL
    paths = {(parts.path.rstrip("/"), parts.query) for parts in map(urlsplit, (named, own))}
    return Standing.VARIANT if len(paths) == 1 else Standing.ALIAS


class DedupIndex:
    """Finds the document that a text repeats, exactly or nearly."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def mark(
        self, document: Document, minhash: MinHash, lineage: str, near: float | None, source: TextSource
    ) -> Indexed | None:
        """Say in a document what it repeats, or what repeats it. A stored row cannot change, so the later one tells."""
        standing = standing_of(document)
        entry: Indexed | None = Indexed(document.doc_id, minhash, standing)
        copies = self._copies(minhash, lineage, near, standing) if document.version > 1 else []
        match = self.find(minhash, lineage, near, source)
        if match and match.standing < standing:
            copies.append(match.doc_id)
            entry = Indexed(document.doc_id, minhash, standing, outranks=match.doc_id)
        elif match:
            document.duplicate_of, document.duplicate_kind = match.doc_id, match.kind
            better = lineage_in(match.doc_id)
            entry = Indexed(document.doc_id, minhash, standing, better) if match.standing > standing else None
        document.original_of = sorted(copies) or None
        return entry and entry._replace(source=source)

    def find(self, minhash: MinHash, lineage: str, near: float | None, source: TextSource = _UNKNOWN) -> Match | None:
        """`lineage` names the text's document, whose own versions do not count."""
        sql = f"SELECT doc_id, standing FROM dedup_index WHERE {_SAME} AND {_OTHER_ORIGINAL}"
        if exact := self._db.row(sql, bytes.fromhex(minhash.content_hash), *source, lineage):
            return Match(exact[0], DuplicateKind.EXACT, exact[1])
        if near is None or not minhash.bands:
            return None
        shared = Counter(
            id_ for (id_,) in self._db.execute(f"SELECT original FROM bands WHERE {_IN_BANDS}", *minhash.bands)
        )
        sql = f"SELECT doc_id, standing, sample FROM dedup_index WHERE id = ? AND {_OTHER_ORIGINAL}"
        for id_, _ in shared.most_common(_CANDIDATES):
            row = self._db.row(sql, id_, lineage)
            if row and similarity(minhash.sample, row[2]) >= near:
                return Match(row[0], DuplicateKind.NEAR, row[1])
        return None

    def add(self, lineage: str, entry: Indexed) -> None:
        minhash = entry.minhash
        bands = () if entry.outranked_by else minhash.bands
        if entry.outranks:
            self._leave_bands(lineage_in(entry.outranks))
            sql = "UPDATE dedup_index SET outranked_by = ?, bands = ? WHERE lineage = ? AND doc_id = ?"
            self._db.execute(sql, lineage, b"", lineage_in(entry.outranks), entry.outranks)
        id_ = self._db.insert(
            "INSERT INTO dedup_index (lineage, doc_id, content_hash, bands, sample, standing, outranked_by, "
            "body, build) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(lineage, entry.doc_id, bytes.fromhex(minhash.content_hash)),
            *(_PACKING.pack(*bands) if bands else b"", minhash.sample, int(entry.standing), entry.outranked_by),
            *entry.source,
        )
        if bands:
            self._db.execute(_JOIN_BANDS, id_, *bands)

    def with_text(self, lineage: str, minhash: MinHash, source: TextSource) -> Indexed | None:
        """A document's entry, if it has one, for the text that it would now be given."""
        row = self._db.row("SELECT doc_id, standing, outranked_by FROM dedup_index WHERE lineage = ?", lineage)
        return Indexed(row[0], minhash, Standing(row[1]), row[2], source=source) if row else None

    def note_source(self, lineage: str, source: TextSource) -> None:
        self._db.execute("UPDATE dedup_index SET body = ?, build = ? WHERE lineage = ?", *source, lineage)

    def remove(self, lineage: str) -> None:
        if (id_ := self._leave_bands(lineage)) is not None:
            self._db.execute("DELETE FROM dedup_index WHERE id = ?", id_)

    def _leave_bands(self, lineage: str) -> int | None:
        row = self._db.row("SELECT id, bands FROM dedup_index WHERE lineage = ?", lineage)
        if row and row[1]:
            self._db.execute(f"DELETE FROM bands WHERE original = ? AND {_IN_BANDS}", row[0], *unpacked_bands(row[1]))
        return row[0] if row else None

    def _copies(self, minhash: MinHash, lineage: str, near: float | None, standing: Standing) -> list[str]:
        """Those that repeated the document's earlier versions, and repeat this one too."""
        sql = "SELECT doc_id, content_hash, sample FROM dedup_index WHERE outranked_by = ? AND standing < ?"
        return [
            doc_id
            for doc_id, content_hash, sample in self._db.execute(sql, lineage, int(standing))
            if content_hash.hex() == minhash.content_hash
            or (near is not None and similarity(minhash.sample, sample) >= near)
        ]
