"""Finding rows by a key. Only the parts that have them are hashed and read."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

from dcrawl.errors import StoreError
from dcrawl.items import Row
from dcrawl.store.folder import Folder
from dcrawl.store.index.keys import DIGEST_TYPE, Digests, Key, digests_of, keys_of
from dcrawl.store.index.stored import stored_digests
from dcrawl.store.part_format import OpenPart, open_part
from dcrawl.store.state.database import Database
from dcrawl.store.state.sqlite import snapshot

MOST_SOUGHT = 100_000  # values that a caller should ask for at a time
_DIGEST_BYTES = 4


def rows_with(
    folder: Folder,
    table: str,
    key: Key,
    values: Iterable[str],
    columns: Sequence[str] | None = None,
    *,
    newest_first: bool = False,
    db: Database | None = None,
) -> Iterator[Row]:
    """The rows whose key is among `values`. `db` is the state, if the caller has it open already."""
    if not (wanted := set(values)):
        return
    key = next(each for each in keys_of(table) if each.name == key.name)
    read = None if columns is None else list(dict.fromkeys([*columns, *key.columns]))
    with folder.keeping_parts():
        digests, sought = _digests(folder, table, key, db), digests_of(wanted)
        found, step = _places(digests, sought), -1 if newest_first else 1
        for part in _in_batches(folder, list(found)[::step], step):
            with open_part(part) as file:
                places = found[name := folder.relative(part)]
                if file.row_count * _DIGEST_BYTES != len(digests[name]):  # A redaction has just replaced it.
                    places = _places({name: _read_digests(part, key)}, sought).get(name, places[:0])
                for row in _rows_at(file, places, read, step):
                    if key.of(row) in wanted:  # Two values may have one digest.
                        if columns is not None:  # In its place, so that only the caller holds a long text.
                            row = {column: row[column] for column in columns}
                        yield row


def _in_batches(folder: Folder, names: list[str], step: int) -> Iterator[Path]:
    """Checked a few at first and then ever more, since the caller may want only the first rows."""
    start = 0
    while batch := names[start : 2 * start + 8]:
        yield from folder.checked(batch)[::step]
        start += len(batch)


def _digests(folder: Folder, table: str, key: Key, db: Database | None) -> dict[str, bytes]:
    """By part. One that the state has none for is read, as are all in a folder of format 1."""
    hashes, known = folder.part_hashes(table), folder.key_digests
    if new := [name for name, sha256 in hashes.items() if (key.name, name, sha256) not in known]:
        known.update(((key.name, name, sha256), data) for name, sha256, data in _stored(folder, new, key, db))
    for part in folder.checked([name for name in new if (key.name, name, hashes[name]) not in known]):
        name = folder.relative(part)
        known[key.name, name, hashes[name]] = _read_digests(part, key)
    return {name: known.get((key.name, name, sha256), b"") for name, sha256 in hashes.items()}


def _stored(folder: Folder, names: list[str], key: Key, db: Database | None) -> Iterator[tuple[str, str, bytes]]:
    inventory, writer = folder.inventories.current(), folder.inventories.writer
    secret = folder.key if inventory.chain.authentic or inventory.is_state_signed else None
    if query := writer.query if writer else db and db.execute:
        yield from stored_digests(query, names[0], names[-1], key.name, secret)
        return
    with suppress(StoreError), snapshot(folder) as opened:  # The tables can be read without the state.
        if opened:
            yield from stored_digests(opened.execute, names[0], names[-1], key.name, secret)


def _read_digests(part: Path, key: Key) -> bytes:
    return bytes(Digests.of_part(part, [key]).by_key[key.name])


def _places(digests: dict[str, bytes], sought: Any) -> dict[str, Any]:
    """For each part that has any of those digests, the numbers of the rows."""
    import numpy as np

    places = np.flatnonzero(np.isin(np.frombuffer(b"".join(digests.values()), DIGEST_TYPE), sought))
    starts = np.cumsum([0, *(len(each) // _DIGEST_BYTES for each in digests.values())])
    bounds = pairwise(np.searchsorted(places, starts).tolist())
    return {
        name: places[first:last] - start
        for name, start, (first, last) in zip(digests, starts.tolist(), bounds, strict=False)
        if first < last
    }


def _rows_at(file: OpenPart, places: Any, columns: Sequence[str] | None, step: int) -> Iterator[Row]:
    for group, (start, end) in list(enumerate(file.group_spans()))[::step]:
        if len(own := places[(start <= places) & (places < end)] - start):
            yield from file.rows_at(group, own, columns)[::step]
