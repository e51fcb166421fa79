"""`state/ledger.json`: how far `ledger.csv` has been written, so that the next run can go on from there.

With a key it also has the state of the CSV's HMAC. That is encrypted, as it derives from the key, and authenticated
together with the rest, as a run would otherwise sign whatever a stranger's state had taken in.
"""

import hashlib
import hmac
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Self

from rehashes import PySha256

from dcrawl.store.files import entry_at, read_changing
from dcrawl.store.layout import Layout

_BLOCK_BYTES = 64
_NONCE_BYTES = 12


class ResumableHmac:
    """HMAC-SHA256 as in RFC 2104. The standard library's cannot be saved and taken up again."""

    def __init__(self, key: bytes, inner: Any = None) -> None:
        self._key = (hashlib.sha256(key).digest() if len(key) > _BLOCK_BYTES else key).ljust(_BLOCK_BYTES, b"\0")
        self.inner = inner or PySha256()
        if inner is None:
            self.inner.update(self._padded(0x36))

    def hexdigest(self) -> str:
        return hashlib.sha256(self._padded(0x5C) + bytes.fromhex(self.inner.finalize())).hexdigest()

    def _padded(self, pad: int) -> bytes:
        return bytes(byte ^ pad for byte in self._key)


@dataclass
class LedgerEnd:
    """The CSV's first `size` bytes are its header and the rows of the ledger's first `part_count` parts."""

    content: Any  # the SHA-256 of those bytes, which can be continued
    mac: ResumableHmac | None
    size: int = 0
    part_count: int = 0
    parts_hash: str = ""
    stamp: str = ""  # of the file as it was left

    @classmethod
    def blank(cls, key: bytes | None) -> Self:
        return cls(PySha256(), ResumableHmac(key) if key else None)

    @classmethod
    def read(cls, folder: Layout, key: bytes | None) -> Self | None:
        """None if it is lost or damaged, or if the key did not write it."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            saved = json.loads(read_changing(folder.ledger_end))
            facts = _bytes_of(saved["facts"])
            if saved["checksum"] == hashlib.sha256(facts).hexdigest():
                mac = ResumableHmac(key, _resumed(_decrypted(saved["mac"], facts, key))) if key else None
                return cls(**saved["facts"] | {"content": _resumed(saved["facts"]["content"]), "mac": mac})
        return None

    def write(self, folder: Layout, key: bytes | None) -> None:
        facts = {name: value for name, value in vars(self).items() if name != "mac"} | {"content": _saved(self.content)}
        mac = _encrypted(_saved(self.mac.inner), _bytes_of(facts), key) if self.mac and key else None
        checksum = hashlib.sha256(_bytes_of(facts)).hexdigest()
        folder.write_json(folder.ledger_end, {"facts": facts, "checksum": checksum, "mac": mac})

    def add(self, lines: bytes, canonical: bytes) -> None:
        self.size += len(lines)
        self.content.update(lines)
        if self.mac:
            self.mac.inner.update(canonical)

    def cover(self, parts: dict[str, str]) -> None:
        """Say which parts its rows are those of, each with its hash."""
        self.part_count, self.parts_hash = len(parts), _hash_of(parts, len(parts))

    def note(self, path: Path) -> None:
        """Call it only when the file has just been written, or found intact."""
        entry = entry_at(path)
        self.stamp = entry.stamp if entry else ""

    def begins(self, parts: dict[str, str]) -> bool:
        """Whether the table still starts with the parts that it covers."""
        return self.parts_hash == _hash_of(parts, self.part_count)

    def is_intact(self, path: Path) -> bool:
        """Whether the file still starts with those bytes. It is read only if it was touched or copied since."""
        entry = entry_at(path)
        if entry is None or entry.is_folder or entry.size < self.size:
            return False
        if entry.stamp == self.stamp:
            return True
        digest, left = hashlib.sha256(), self.size
        with suppress(PermissionError), path.open("rb") as file:
            while piece := file.read(min(1 << 20, left)):
                digest.update(piece)
                left -= len(piece)
        return bool(digest.hexdigest() == self.content.finalize())


def _hash_of(parts: dict[str, str], count: int) -> str:
    return hashlib.sha256(_bytes_of(list(islice(parts.items(), count)))).hexdigest()


def _bytes_of(value: object) -> bytes:
    return json.dumps(value, sort_keys=True).encode()


def _saved(sha256: Any) -> str:
    return f"{sha256.serialize().hex()} {sha256.finalize()}"


def _resumed(saved: str) -> Any:
    """Another version of the library may lay its state out otherwise, which the digest beside it shows."""
    state, digest = str(saved).split()
    sha256 = PySha256.deserialize(bytes.fromhex(state))
    if sha256.finalize() != digest:
        raise ValueError("the state is not that of this digest")
    return sha256


def _cipher(key: bytes) -> Any:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    return AESGCM(hmac.digest(key, b"dcrawl ledger end\0", "sha256"))


def _encrypted(secret: str, facts: bytes, key: bytes) -> str:
    nonce = os.urandom(_NONCE_BYTES)
    return (nonce + bytes(_cipher(key).encrypt(nonce, secret.encode(), facts))).hex()


def _decrypted(stored: str, facts: bytes, key: bytes) -> str:
    from cryptography.exceptions import InvalidTag

    data = bytes.fromhex(stored)
    try:
        return str(_cipher(key).decrypt(data[:_NONCE_BYTES], data[_NONCE_BYTES:], facts).decode())
    except InvalidTag:
        raise ValueError("another key wrote it, or it was changed") from None
