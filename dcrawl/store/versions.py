"""The current version of each document and record, so that a pass adds only what changed."""

from typing import Literal, NamedTuple

from dcrawl.extract.cleaning import text_hash
from dcrawl.items import Document, Item, Record
from dcrawl.protocols.urls import key_of
from dcrawl.store.database import Database

Kind = Literal["document", "record"]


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
        rows = [(*identity, *version) for identity, version in versions.items()]
        self._db.execute_many("INSERT OR REPLACE INTO versions VALUES (?, ?, ?, ?, ?, ?)", rows)

    def any_of(self, source: str) -> bool:
        return self._db.row("SELECT 1 FROM versions WHERE source = ? LIMIT 1", source) is not None


def identity_of(source: str, item: Item) -> Identity:
    if isinstance(item, Record):
        return Identity(source, "record", item.key or "")
    return Identity(source, "document", key_of(item.url))


def digest_of(item: Item) -> str | None:
    """What must differ for an item to count as changed: its title or text or, if it has no text, its bytes."""
    if item.deleted:
        return None
    if not isinstance(item, Document):
        return (isinstance(item, Record) and item.essence) or item.content_hash
    return text_hash(f"{item.title} {item.content_hash}") if item.text else item.capture.body_hash
