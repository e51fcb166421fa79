"""The current version of each document and record, so that a pass adds only what changed."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal, NamedTuple

from dcrawl.extract.cleaning import text_hash
from dcrawl.items import Document, Item, Record
from dcrawl.protocols.urls import key_of
from dcrawl.store.database import Database, upsert

Kind = Literal["document", "record"]
_SAVE = upsert("versions", "source kind identity", "version digest pass listing seen")
_BATCH = 1000


class Identity(NamedTuple):
    source: str
    kind: Kind
    name: str

    @property
    def lineage(self) -> str:
        """A short name that all versions share."""
        return text_hash(" ".join(self))[:24]


class Version(NamedTuple):
    number: int
    digest: str | None  # None once deleted
    pass_number: int


class Versions:
    def __init__(self, db: Database) -> None:
        self._db = db

    def current(self, identity: Identity) -> Version | None:
        sql = "SELECT version, digest, pass FROM versions WHERE source = ? AND kind = ? AND identity = ?"
        row = self._db.row(sql, *identity)
        return Version(*row) if row else None

    def save(self, versions: dict[Identity, Version]) -> None:
        rows = [(*identity, *version, None, 0) for identity, version in versions.items()]
        self._db.execute_many(_SAVE, rows)

    def sighted(self, source: str, keys: list[str], listing: str, pass_number: int) -> None:
        sql = "UPDATE versions SET listing = ?, seen = ? WHERE source = ? AND kind = 'record' AND identity = ?"
        self._db.execute_many(sql, [(listing, pass_number, source, key) for key in keys])

    def unsighted(self, source: str, pass_number: int, after: str) -> Iterator[tuple[str, str, int]]:
        """The current records that a listing once had but this pass has not met: key, listing and pass, by key."""
        sql = (
            "SELECT identity, listing, seen FROM versions WHERE source = ? AND kind = 'record' AND identity > ? "
            f"AND digest IS NOT NULL AND listing IS NOT NULL AND seen < ? ORDER BY identity LIMIT {_BATCH}"
        )
        while batch := self._db.execute(sql, source, after, pass_number).fetchall():
            yield from batch
            after = batch[-1][0]

    def any_of(self, source: str) -> bool:
        return self._db.row("SELECT 1 FROM versions WHERE source = ? LIMIT 1", source) is not None


def identity_of(source: str, item: Item) -> Identity:
    if isinstance(item, Record):
        return Identity(source, "record", item.key or "")
    return document_identity(source, item.url, item.archived_at if isinstance(item, Document) else None)


def document_identity(source: str, url: str, archived_at: datetime | None = None) -> Identity:
    return Identity(source, "document", key_of(url) + (f" {archived_at:%Y%m%d%H%M%S}" if archived_at else ""))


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
