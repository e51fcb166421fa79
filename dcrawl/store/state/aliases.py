"""A row without a key is known by the hash of its `data`, which other fields make another.

Its version then goes under the hash that a pass would now compute. A row of the kind `alias` leads there.
"""

from dcrawl.store.state.database import Database

_RECORD = "source = ?1 AND kind = 'record' AND identity"


def add(db: Database, source: str, key: str, digest: str) -> None:
    """Two rows may now read the same. The first stands for both."""
    is_free = f"NOT EXISTS (SELECT 1 FROM versions WHERE {_RECORD} = ?3)"
    sql = f"UPDATE versions SET identity = ?3, digest = ?3 WHERE {_RECORD} = ?2 AND {is_free}"
    if digest != key and db.execute(sql, source, key, digest).rowcount:
        db.execute("INSERT INTO versions VALUES (?, 'alias', ?, 0, ?, 0, NULL, 0, NULL)", source, key, digest)


def undo(db: Database, source: str, key: str) -> None:
    where = "source = ?1 AND kind = 'alias' AND identity = ?2"
    alias = f"(SELECT digest FROM versions WHERE {where})"
    is_there = f"EXISTS (SELECT 1 FROM versions WHERE {_RECORD} = {alias})"
    db.execute(f"DELETE FROM versions WHERE {_RECORD} = ?2 AND {is_there}", source, key)
    db.execute(f"UPDATE versions SET identity = ?2, digest = ?2 WHERE {_RECORD} = {alias}", source, key)
    db.execute(f"DELETE FROM versions WHERE {where}", source, key)


def undo_all(db: Database, source: str) -> None:
    while keys := db.execute(
        "SELECT identity FROM versions WHERE source = ? AND kind = 'alias' LIMIT 1000", source
    ).fetchall():
        for (key,) in keys:
            undo(db, source, key)
