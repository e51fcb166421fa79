"""The digests of each part's keys, in the state. They are signed, since a wrong one would hide a row."""

import hmac
from collections.abc import Iterable, Iterator
from contextlib import suppress

from dcrawl.store.index.keys import Digests, keys_of
from dcrawl.store.signatures import Query, mac_of
from dcrawl.store.state.database import AMONG, Database, Many, upsert

_SUBJECT = "part keys"
_MAC_BYTES = 32
_MOST_PACKING = 256  # LZ4 makes nothing smaller by more.


def signer_of(key: bytes | None) -> str:
    return _mac(key, ()).hex()[:16] if key else ""


def save_digests(db: Database, path: str, sha256: str, digests: Digests) -> None:
    import pyarrow as pa

    for name, plain in digests.by_key.items():
        _save(db, name, path, sha256, len(plain), pa.compress(plain, "lz4", asbytes=True))


def take_digests(source: Database, db: Database, paths: list[str]) -> None:
    """Those of some new or rewritten parts, from a cluster's database."""
    sql = f"SELECT key, path, sha256, size, digests FROM part_keys WHERE key {AMONG} AND path = ?"
    for path in paths:
        if names := Many(key.name for key in keys_of(path.rpartition("/")[0])):
            drop_digests(db, ((name, path) for name in names))
            for row in source.execute(sql, names, path):
                _save(db, *row)


def _save(db: Database, name: str, path: str, sha256: str, size: int, packed: bytes) -> None:
    key, facts = db.signatures.key, (name, path, sha256, str(size), packed)
    sql = upsert("part_keys", "key path", "sha256 signer signature size digests")
    db.execute(sql, name, path, sha256, signer_of(key), _mac(None, facts) + _mac(key, facts), size, packed)


def drop_digests(db: Database, keys_and_paths: Iterable[tuple[str, str]]) -> None:
    db.execute_many("DELETE FROM part_keys WHERE key = ? AND path = ?", list(keys_and_paths))


def stored_digests(
    query: Query, first: str, last: str, name: str, key: bytes | None
) -> Iterator[tuple[str, str, bytes]]:
    """Of one key, for the parts from `first` to `last`: each one's name, hash and digests, if those are sound."""
    import pyarrow as pa

    sql = "SELECT path, sha256, signature, size, digests FROM part_keys WHERE key = ? AND path BETWEEN ? AND ?"
    unpack = pa.Codec("lz4").decompress
    for path, sha256, signature, size, packed in query(sql, name, first, last):
        with suppress(OSError, ValueError, TypeError, AttributeError):  # The state may hold anything.
            facts = (name, path, sha256, str(size), packed)
            stated = signature[_MAC_BYTES:] if key else signature[:_MAC_BYTES]
            if hmac.compare_digest(stated, _mac(key, facts)) and size <= _MOST_PACKING * len(packed):
                yield path, sha256, unpack(packed, size, asbytes=True)


def _mac(key: bytes | None, facts: tuple[str | bytes, ...]) -> bytes:
    """Without a key, it only shows damage."""
    return mac_of(key or b"", _SUBJECT, facts)
