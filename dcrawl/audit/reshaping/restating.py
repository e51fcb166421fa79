"""Working out what a change of fields makes of each row of one table. Nothing here changes the folder."""

import json
import pickle
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from dcrawl.audit.claims import Claim, read_claims
from dcrawl.audit.quotes import id_of, still_holds, text_of
from dcrawl.audit.reshaping.conversion import converted
from dcrawl.audit.reshaping.listings import ListingReader
from dcrawl.audit.reshaping.pages import PageReader, is_found_again
from dcrawl.audit.reshaping.reading import Reader, Reading
from dcrawl.enums import Change, Flag
from dcrawl.extract.cleaning import text_hash
from dcrawl.items import Row, canonical_json, with_carried
from dcrawl.job.each import CARRIED
from dcrawl.job.secret_scopes import SecretScopes
from dcrawl.job.sources.site import SiteSource
from dcrawl.masking import Secrets
from dcrawl.protocols.nested import map_text
from dcrawl.protocols.urls import origin_of
from dcrawl.store.field_changes import FieldChanges
from dcrawl.store.folder import read_rows
from dcrawl.store.layout import EMPTY_PART
from dcrawl.store.state.versions import values_digest
from dcrawl.store.store import Store
from dcrawl.store.warc.bodies import Bodies

OUTDATED = "outdated"  # in place of a digest, so that the next pass adds a version
_SCHEMA = """
    CREATE TABLE readings (number INTEGER PRIMARY KEY, is_current INTEGER, reading BLOB);
    CREATE TABLE cells (number INTEGER PRIMARY KEY, cells BLOB);
    CREATE TABLE digests (key TEXT, digest TEXT, is_keyless INTEGER);
    CREATE TABLE moves (key TEXT, row BLOB);
"""


class Refused(Exception):
    """The change cannot be made in this folder. Its text says why."""


class Restatement:
    """Keeps its results on disk, as a table may be larger than memory. Rows are numbered through all the parts."""

    def __init__(self, store: Store, changes: FieldChanges, scopes: SecretScopes) -> None:
        self.changes, self._store, self._scopes = changes, store, scopes
        self._source, name = changes.source, changes.table.name
        self.parts: list[Path] = store.folder.parts(name, after=EMPTY_PART)
        self.counts = Counter[str]()
        bodies, before = Bodies(store.folder), store.state.runs.sources()[self._source.name].shape["fields"]
        source = self._source
        self._reader: Reader = (
            PageReader(source, store.state, bodies)
            if isinstance(source, SiteSource)
            else ListingReader(changes, before, bodies)
        )
        self._altered = changes.altered
        self._matched: set[tuple[str, str]] = set()  # each run and field where a current row has a value
        self._claims: dict[str, list[Claim]] = defaultdict(list)
        for claim in (claim for claim in read_claims(store.folder) if claim.row["row_table"] == name):
            self._claims[claim.doc_id].append(claim)
        self._db = sqlite3.connect("")
        self._db.executescript(_SCHEMA)

    def work_out(self, check: Callable[[], None]) -> None:
        """Raises Refused. `check` is called all along, and may raise to stop it."""
        if self._rekeys_by_carried():
            raise Refused("without a `key`, other carried columns would make each record a new one beside the old")
        for number, row in enumerate(read_rows(self.parts)):
            check()
            self._read(number, row)
        readings = self._db.execute("SELECT * FROM readings ORDER BY number")
        for row, (number, is_current, reading) in zip(read_rows(self.parts), readings, strict=True):
            check()
            if _has_content(row):
                self._restate(number, row, pickle.loads(reading), is_current=bool(is_current))

    def cells(self, start: int, count: int) -> dict[int, Row]:
        """The new cells of some rows, by their place among those."""
        sql = "SELECT number - ?1, cells FROM cells WHERE number >= ?1 AND number < ?1 + ?2"
        return {place: pickle.loads(cells) for place, cells in self._db.execute(sql, (start, count))}

    def has_cells(self, start: int, count: int) -> bool:
        sql = "SELECT 1 FROM cells WHERE number >= ?1 AND number < ?1 + ?2"
        return self._db.execute(sql, (start, count)).fetchone() is not None

    def digests(self) -> Iterator[tuple[str, str, bool]]:
        """For each current row's key: what the next pass compares it by, and whether that is its identity too."""
        yield from self._db.execute("SELECT * FROM digests")

    def moves(self) -> Iterator[tuple[str, Row]]:
        """The current rows that now have another key, as they are now, with that key. A key's newest comes first."""
        for key, row in self._db.execute("SELECT * FROM moves ORDER BY key, rowid DESC"):
            yield key, pickle.loads(row)

    def close(self) -> None:
        self._db.close()

    def _rekeys_by_carried(self) -> bool:
        source, changes = self._source, self.changes
        carried = source.each.carried if source.each else {}
        differs = any(name in carried for name in (*changes.added, *changes.restored))
        differs = differs or any(changes.stored[name].description.startswith(CARRIED) for name in changes.removed)
        is_known_by_content = source.kind in ("api", "database") or getattr(source, "rows", None)
        return bool(differs and is_known_by_content and not source.shape["key"])

    def _read(self, number: int, row: Row) -> None:
        version, changes = self._store.state.versions.current((self._source.name, "record", row["key"])), self.changes
        is_current = row["change"] != Change.DELETED and (version is None or version.number == row["version"])
        reading = None
        if _has_content(row) and (is_current or changes.added or changes.restored or changes.retyped):
            reading = self._reader.read(row, is_current=is_current)
            self.counts["unread"] += reading is None
        if reading and (secrets := self._scopes.echoed_by(origin_of(row["fetched_from"]))):
            for each in filter(None, [reading, reading.latest]):
                _mask(each, secrets)
        if reading and is_current and not reading.is_redesigned:
            self._matched |= {(row["run_id"], name) for name in self._altered if reading.values.get(name) is not None}
        self._db.execute("INSERT INTO readings VALUES (?, ?, ?)", (number, is_current, pickle.dumps(reading)))

    def _restate(self, number: int, row: Row, reading: Reading | None, *, is_current: bool) -> None:
        changes = self.changes
        old = {name: row[column.name] for name, column in changes.stored.items()}
        values, misfits = dict(old), set()
        for name in [*changes.added, *self._altered]:
            if reading and self._is_read_again(name, row, reading, is_current=is_current):
                values[name] = reading.values.get(name)
                misfits |= {name}.intersection(reading.invalid)
            elif name in changes.retyped:
                values[name] = self._converted(name, row)
                misfits |= {name} if values[name] is None and old[name] is not None else set()
            else:
                values.setdefault(name, None)
        held_back = self._keep_quotes(row, old, values) if self._claims else False
        flags = [flag for flag in row["flags"] if flag != Flag.INVALID_VALUE]
        if misfits or (flags != row["flags"] and not self._all_fit(values, reading)):
            flags.append(Flag.INVALID_VALUE.value)
        cells = {name: value for name, value in values.items() if name in changes.retyped or value != old.get(name)}
        self.counts.update(rows=1, updated=any(value != old.get(name) for name, value in cells.items()))
        self.counts["misfits"] += len(misfits)
        cells |= {} if {*flags} == {*row["flags"]} else {"flags": flags}
        if cells:
            self._db.execute("INSERT INTO cells VALUES (?, ?)", (number, pickle.dumps(cells)))
        if is_current:
            self._identify({**row, "flags": flags}, values, reading, is_outdated=held_back)

    def _is_read_again(self, name: str, row: Row, reading: Reading, *, is_current: bool) -> bool:
        """A definition that finds nothing in what a run stored was not written for that, so its nulls mean nothing."""
        changes, is_found = self.changes, reading.values.get(name) is not None
        if name not in self._source.declared_fields:
            return False
        if name in changes.added or (name in changes.restored and row[changes.stored[name].name] is None):
            return True
        if is_current and not reading.is_redesigned:
            return is_found or (row["run_id"], name) in self._matched
        return is_found and name in changes.retyped and name in reading.as_written

    def _all_fit(self, values: Row, reading: Reading | None) -> bool:
        names = self._source.declared_fields
        return bool(reading and not reading.invalid and all(values[name] == reading.values[name] for name in names))

    def _converted(self, name: str, row: Row) -> Any:
        column, field = self.changes.stored[name], self._source.declared_fields.get(name)
        text = json.loads(row["data"]).get(column.name) if isinstance(self._source, SiteSource) else None
        kind = self.changes.table.types[name]
        return converted(row[column.name], column.type, kind, field, text, row["fetched_from"])

    def _keep_quotes(self, row: Row, old: Row, values: Row) -> bool:
        """A row that a claim quotes keeps its values if the quote needs them. Returns whether it does."""
        sound = [each for each in self._claims.get(id_of(row), ()) if still_holds(each.row["evidence"], text_of(row))]

        def broken() -> list[Claim]:
            text = text_of(
                {"data": row["data"]} | {column.name: values[column.name] for column in self.changes.columns}
            )
            return [claim for claim in sound if not still_holds(claim.row["evidence"], text)]

        if not (sound and broken()):
            return False
        values |= {name: old.get(name) for name in values if name not in self.changes.retyped}
        if claims := broken():
            raise Refused(f"claim {claims[0].number} quotes a value of a field whose type has changed")
        return True

    def _identify(self, row: Row, values: Row, reading: Reading | None, *, is_outdated: bool) -> None:
        """See to it that the next pass knows a current row when it meets the same record."""
        data, key = self._reader.data_of(row, values, reading), self._reader.key_of(row, values, reading)
        source = self._source
        carried = source.each.cells(values) if source.each else ""
        digest = text_hash(with_carried(data, carried))
        lacks_key = self.changes.gains_key or Flag.NO_KEY in row["flags"]
        if key and key != row["key"] and not lacks_key and source.shape["key"] in self._altered:
            raise Refused(f'its key field would now give the record "{row["key"]}" the key "{key}"')
        if lacks_key and (key or digest) != row["key"] and (key or data != row["data"]):
            flags = [flag for flag in row["flags"] if flag != Flag.NO_KEY] + [Flag.NO_KEY.value] * (not key)
            after = values | {"data": data, "content_hash": text_hash(data), "flags": flags}
            moved = {"before": row, "after": after, "digest": digest}
            self._db.execute("INSERT INTO moves VALUES (?, ?)", (key or digest, pickle.dumps(moved)))
        elif isinstance(source, SiteSource) and source.rows and not source.key:
            self._db.execute("INSERT INTO digests VALUES (?, ?, 1)", (row["key"], digest))
        elif is_outdated or isinstance(source, SiteSource):
            if isinstance(source, SiteSource) and not is_found_again(values, reading, source):
                digest = values_digest(json.loads(data), values, carried)
            self._db.execute("INSERT INTO digests VALUES (?, ?, 0)", (row["key"], OUTDATED if is_outdated else digest))


def _has_content(row: Row) -> bool:
    return bool(row["data"] != "null")


def _mask(reading: Reading, secrets: Secrets) -> None:
    """The WARC has a secret masked only in the forms that show before it is decoded."""
    reading.key = reading.key and secrets.mask(reading.key)
    for name, value in reading.values.items():
        both = canonical_json([reading.data.get(name), value])
        if secrets.mask_json(both) != both:
            is_text = isinstance(value, str | list)  # A column of numbers cannot hold a token.
            reading.values[name] = map_text(secrets.mask_fragments, value) if is_text else None
    reading.data = secrets.mask_data(reading.data)
