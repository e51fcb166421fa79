"""What rows can be looked up by. For each key, a part has a CRC-32 of each row's value, in the order of its rows.

These are stored, so a key whose values come to be made otherwise needs another name.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

from dcrawl.extract.cleaning import text_hash
from dcrawl.items import Row, lineage_in
from dcrawl.protocols.urls import key_of
from dcrawl.store.part_format import open_part
from dcrawl.tables import BLOCKERS, DOCUMENTS, LEDGER, URLS

DIGEST_TYPE = "<u4"


class Key(NamedTuple):
    """A text that is made from some of a row's cells. A null cell counts as empty."""

    name: str
    columns: tuple[str, ...]
    value: Callable[..., str] = str

    def of(self, row: Row) -> str:
        return self.value(*(row[name] or "" for name in self.columns))


def record_id(source: str, key: str, version: int) -> str:
    """It has the shape of a `doc_id`."""
    return f"r{text_hash(f'{source} {key}')[:23]}-{version}"


URL = Key("url", ("url",), key_of)
REQUESTED_URL = Key("requested url", ("requested_url",), key_of)
SCHEME = Key("scheme", ("url",), lambda url: url.partition(":")[0])
ROW_ID = Key("id", ("doc_id",))  # of one version of a document or record
LINEAGE = Key("lineage", ("doc_id",), lineage_in)  # for a record, its `key`
OUTRANKS = Key("outranks", ("original_of",), lambda duplicates: "yes" if duplicates else "no")
LEDGER_KIND = Key("kind", ("claim_id",), lambda claim_id: claim_id.partition("-")[0])
LEDGER_ROW = Key("row", ("row_key",))

_OF_RECORDS = (Key(ROW_ID.name, ("source", "key", "version"), record_id), Key(LINEAGE.name, ("key",)))
_OF_TABLES = {
    DOCUMENTS.name: (URL, REQUESTED_URL, ROW_ID, LINEAGE, OUTRANKS),
    URLS.name: (URL, SCHEME),
    BLOCKERS.name: (URL,),
    LEDGER.name: (LEDGER_KIND, LEDGER_ROW),
}


def keys_of(table: str) -> tuple[Key, ...]:
    return _OF_TABLES.get(table, _OF_RECORDS)


def digests_of(values: Iterable[str]) -> Any:
    import numpy as np

    return np.fromiter(map(crc32, map(str.encode, values, repeat("utf-8"), repeat("replace"))), DIGEST_TYPE)


class Digests:
    """Those of one part, gathered from its rows as they are written or read."""

    def __init__(self, keys: Sequence[Key]) -> None:
        self._keys = keys
        self.by_key = {key.name: bytearray() for key in keys}

    @classmethod
    def of_part(cls, part: Path, keys: Sequence[Key]) -> "Digests":
        digests = cls(keys)
        with open_part(part) as file:
            for group in range(file.group_count):
                digests.add(file.group(group, digests._columns))
        return digests

    def add(self, rows: Any) -> None:
        cells = {name: [cell or "" for cell in rows[name].to_pylist()] for name in self._columns}
        for key in self._keys:
            self.by_key[key.name] += digests_of(map(key.value, *(cells[name] for name in key.columns))).tobytes()

    @property
    def _columns(self) -> list[str]:
        return list(dict.fromkeys(name for key in self._keys for name in key.columns))
