"""The current version of each document and record, so that a pass adds only what changed."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, Literal, NamedTuple, Self

from dcrawl.enums import AccessMethod
from dcrawl.extract.cleaning import text_hash
from dcrawl.items import Document, Item, Record, Row, canonical_json, with_carried
from dcrawl.protocols.urls import key_of
from dcrawl.store.state.database import AMONG, Database, Many, upsert
from dcrawl.store.state.write_buffer import WriteBuffer

Kind = Literal["document", "record"]
_SAVE = upsert("versions", "source kind identity", "version digest pass listing seen extraction")
_CURRENT = "SELECT * FROM versions WHERE source = ? AND kind = ? AND identity = ?"
_BATCH = 1000
BY_VALUES = "values "  # starts a `values_digest`
RENDERED = "+"  # ends the `keys` of an extraction from a DOM

Identity = tuple[str, Kind, str]  # the source, the kind, and the name within those


class Version(NamedTuple):
    """The current version of one document or record."""

    number: int
    digest: str | None  # None once deleted
    pass_number: int
    listing: str | None = None  # the API listing or the page that last had the record
    seen: int = 0  # and in which pass
    extraction: str | None = None  # packed


class Extraction(NamedTuple):
    """How a version's digest was come by, so that the same body can be read again in another way."""

    build: str  # the `build_id` of the code
    keys: str  # a hash of a document's `extract` keys, or of a record's carried cells
    cells: str  # a hash of all that the stored row has from the body; empty if that is not known
    warc_file: str  # the last body that gave the digest
    warc_offset: int

    @classmethod
    def of(cls, version: Version | None) -> Self | None:
        if version is None or version.extraction is None or version.digest is None:
            return None
        build, keys, cells, warc_file, offset = version.extraction.split(" ")
        return cls(build, keys, cells, warc_file, int(offset))

    @property
    def is_rendered(self) -> bool:
        return self.keys.endswith(RENDERED)

    def is_by(self, build: str, keys: str) -> bool:
        return (self.build, self.keys) == (build, keys)

    def packed(self) -> str:
        return " ".join(map(str, self))


class Versions:
    """The current versions of all sources, by identity."""

    def __init__(self, db: Database, buffer: type[WriteBuffer] = WriteBuffer) -> None:
        self._db = db
        self.buffer = buffer(db, "versions", _SAVE, key_length=3)

    def current(self, identity: Identity) -> Version | None:
        row = self.buffer.held.get(identity) or self._db.row(_CURRENT, *identity)
        return Version(*row[3:]) if row else None

    def of_records(self, source: str, keys: list[str]) -> dict[Identity, Version | None]:
        """Many at once. It leaves out the odd key that a database may not take in a list, such as one with a NUL."""
        keys = sorted([key for key in keys if key.isprintable() and len(key) <= 200])
        sql = f"SELECT * FROM versions WHERE source = ? AND kind = 'record' AND identity {AMONG}"
        stored, held = {row[:3]: row for row in self._db.execute(sql, source, Many(keys))}, self.buffer.held
        found: dict[Identity, Version | None] = dict.fromkeys([(source, "record", key) for key in keys])
        for each in (found.keys() & held.keys()) | stored.keys():
            found[each] = Version(*(held.get(each) or stored[each])[3:])
        return found

    def save(self, versions: dict[Identity, Version]) -> None:
        self.buffer.add([identity + version for identity, version in versions.items()])

    def unsighted(self, source: str, pass_number: int, after: str) -> Iterator[tuple[str, str | None, int]]:
        """The current records that this pass has not met, by key: each with its last listing and pass, if any."""
        sql = (
            "SELECT identity, listing, seen FROM versions WHERE source = ? AND kind = 'record' AND identity > ? "
            f"AND digest IS NOT NULL AND seen < ? ORDER BY identity LIMIT {_BATCH}"
        )
        self.buffer.settle()
        while batch := self._db.execute(sql, source, after, pass_number).fetchall():
            yield from batch
            after = batch[-1][0]

    def current_documents(self, source: str) -> Iterator[str]:
        sql = "SELECT identity FROM versions WHERE source = ? AND kind = 'document' AND identity > ?"
        sql, after = f"{sql} AND digest IS NOT NULL ORDER BY identity LIMIT {_BATCH}", ""
        self.buffer.settle()
        while batch := self._db.execute(sql, source, after).fetchall():
            yield from (identity for (identity,) in batch)
            after = batch[-1][0]

    def children(self, source: str, parent_key: str) -> list[str]:
        """The keys of one parent's current rows in a child table."""
        sql = "SELECT identity FROM versions WHERE source = ? AND kind = 'record' AND identity > ? AND identity < ?"
        self.buffer.settle()
        rows = self._db.execute(f"{sql} AND digest IS NOT NULL", source, f"{parent_key}/", f"{parent_key}0")
        return sorted(key for (key,) in rows if key.rpartition("/")[0] == parent_key)

    def restore(self, identity: Identity, version: Version | None) -> None:
        """Make an earlier version the current one again. With none, the identity was never met."""
        if version:
            self.save({identity: version})
        else:
            if identity in self.buffer.held:
                self.buffer.settle()
            self._db.execute("DELETE FROM versions WHERE source = ? AND kind = ? AND identity = ?", *identity)

    def census(self, source: str, pass_number: int) -> tuple[int, int, int]:
        """How many records were current when a pass began, how many it has deleted, and how many are current."""
        self.buffer.settle()
        sql = (
            "SELECT count(*) FILTER (WHERE CASE WHEN pass = ?2 THEN version > 1 ELSE digest IS NOT NULL END), "
            "count(*) FILTER (WHERE pass = ?2 AND version > 1 AND digest IS NULL), count(digest) "
            "FROM versions WHERE source = ?1 AND kind = 'record'"
        )
        earlier, deleted, current = self._db.row(sql, source, pass_number)
        return earlier, deleted, current

    def keys_from(self, source: str, start: str) -> list[str]:
        """The keys of the current records that start so."""
        sql = "SELECT identity FROM versions WHERE source = ? AND kind = 'record' AND identity >= ? AND identity < ?"
        self.buffer.settle()
        return [key for (key,) in self._db.execute(f"{sql} AND digest IS NOT NULL", source, start, start + "\uffff")]

    def any_of(self, source: str) -> bool:
        is_held = any(key[0] == source for key in self.buffer.held)
        return is_held or self._db.row("SELECT 1 FROM versions WHERE source = ? LIMIT 1", source) is not None


def identity_of(source: str, item: Item) -> Identity:
    if isinstance(item, Record):
        return item.child_table or source, "record", item.key or ""
    return document_identity(source, item.url, item.archived_at if isinstance(item, Document) else None)


def content_key(data_json: str, carried: str) -> str:
    """The key of a record that has none of its own."""
    return text_hash(with_carried(data_json, carried))


def document_identity(source: str, url: str, archived_at: datetime | None = None) -> Identity:
    return source, "document", key_of(url) + (f" {archived_at:%Y%m%d%H%M%S}" if archived_at else "")


def lineage_of(identity: Identity) -> str:
    """A short name that all versions share."""
    return text_hash(" ".join(identity))[:24]


def document_keys(extract_hash: str, document: Document) -> str:
    return extract_hash + RENDERED * (document.access_method is AccessMethod.PLAYWRIGHT)


def carried_hash(carried: str) -> str:
    return carried and text_hash(carried)[:8]


def cells_digest(document: Document) -> str:
    """Of the columns that `extract` keys decide."""
    cells = (document.title, document.content_hash, document.markdown, document.tables, document.structured)
    return text_hash("\0".join(cell or "" for cell in cells))[:12]


def values_digest(data: Mapping[str, Any], values: Row, carried: str) -> str:
    """For a page's record whose values have moved, so that how they are written now is not known."""
    typed = {name: text if values.get(name) is None else str(values[name]) for name, text in data.items()}
    return BY_VALUES + text_hash(with_carried(canonical_json(typed), carried))


def digest_of(item: Item) -> str | None:
    """What must differ for an item to count as changed: its title, text or tables or, if it has no text, its bytes."""
    if item.deleted:
        return None
    if not isinstance(item, Document):
        return (isinstance(item, Record) and item.essence) or item.content_hash
    return (
        text_hash(f"{item.title} {item.content_hash} {item.tables or ''}".rstrip())
        if item.text
        else item.capture.body_hash
    )
