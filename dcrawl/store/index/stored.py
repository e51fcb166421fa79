"""The digests of each part's keys, in the state. They are signed, since a wrong one would hide a row."""

import hmac
from collections.abc import Iterable, Iterator
from contextlib import suppress

from dcrawl.store.index.keys import Digests
from dcrawl.store.signatures import Query, mac_of
from dcrawl.store.state.database import Database, upsert

_SUBJECT = "part keys"
_MAC_BYTES = 32
_MOST_PACKING = 256  # LZ4 makes nothing smaller by more.


def signer_of(key: bytes | None) -> str:
    return _mac(key, ()).hex()[:16] if key else ""


def save_digests(db: Database, path: str, sha256: str, digests: Digests) -> None:
    import pyarrow as pa

    key, sql = db.signatures.key, upsert("part_keys", "key path", "sha256 signer signature size digests")
    for name, plain in digests.by_key.items():
        packed = pa.compress(plain, "lz4", asbytes=True)
        facts = (name, path, sha256, str(len(plain)), packed)
        signature = _mac(None, facts) + _mac(key, facts)
        db.execute(sql, name, path, sha256, signer_of(key), signature, len(plain), packed)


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
