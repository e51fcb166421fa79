"""A worker's part of the dedup index: a small SQLite database, in which the embedded engine's own queries run.

It has the rows that the open units' texts can meet, and those that the worker has added since its last commit.
"""

import sqlite3
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from dcrawl.cluster.batches.batch import Batch
from dcrawl.cluster.batches.rows import kinds_of
from dcrawl.store.state.database import AMONG, Many, schema
from dcrawl.store.state.dedup_index import BAND_SIZE, DedupIndex, unpacked_bands
from dcrawl.store.state.interface import ComparedText
from dcrawl.store.state.sqlite import Sqlite

_NAMES = ("lineage", "doc_id", "content_hash", "bands", "sample", "standing", "outranked_by", "body", "build")
_COLUMNS = ", ".join(_NAMES)
# A fetched row's id is its own less this. So it is below 0, and new rows follow it as they will in the database.
_FETCHED = 1 << 62
_FIRST_ROW = "INSERT INTO dedup_index (id, lineage, doc_id, content_hash, bands, sample) VALUES (0, '', '', '', '', '')"
_FETCH = f"""SELECT id - {_FETCHED}, {_COLUMNS}, shared FROM (
    SELECT id, array_remove(array_agg(band), NULL) AS shared FROM (
        SELECT original AS id, band FROM bands WHERE band = ANY(?1)
        UNION ALL SELECT id, NULL FROM dedup_index WHERE content_hash = ANY(?2)
        UNION ALL SELECT id, NULL FROM dedup_index WHERE body = ANY(?3)
        UNION ALL SELECT id, NULL FROM dedup_index WHERE lineage = ANY(?4)
        UNION ALL SELECT id, NULL FROM dedup_index WHERE outranked_by = ANY(?4)
    ) AS ways GROUP BY id
) AS met, LATERAL (SELECT {_COLUMNS} FROM dedup_index WHERE id = met.id OFFSET 0) AS found"""
_LEAVE = "DELETE FROM bands WHERE band = ANY(?1) AND (original IN (SELECT unnest(?2))) IS TRUE"
_ADD = f"""WITH new AS MATERIALIZED (
    SELECT array(SELECT nextval('dedup_index_id_seq') FROM generate_series(1, cardinality(?3))) AS ids
), added AS (
    INSERT INTO dedup_index (id, {_COLUMNS}) SELECT (SELECT ids FROM new)[place], {_COLUMNS}
    FROM unnest({", ".join(f"?{n + 3}" for n in range(len(_NAMES)))}) WITH ORDINALITY AS given ({_COLUMNS}, place)
) INSERT INTO bands SELECT band, (SELECT ids FROM new)[place] FROM unnest(?1, ?2) AS given (band, place)"""


class HeldDedupIndex(DedupIndex):
    """It is true only of the texts and lineages that were last asked for."""

    def __init__(self, batch: Batch) -> None:
        connection = sqlite3.connect(":memory:")
        connection.executescript(f"{schema()} {_FIRST_ROW};")
        super().__init__(Sqlite(connection, Path("the worker's dedup index")))
        self._session = batch.session
        self._left: dict[int, bytes] = {}  # the fetched rows that were removed or outranked, with the bands they had
        batch.held.append(self)

    def ask(self, texts: Collection[ComparedText], lineages: Collection[str]) -> Callable[[], None]:
        """Fetch what these can meet, in the next round trip. Call what it returns to take that in."""
        if not lineages:
            return lambda: None
        array = self._session.array
        rows = self._session.later(
            _FETCH,
            array("INTEGER", [band for text in texts for band in text.minhash.bands]),
            array("BLOB", [bytes.fromhex(text.minhash.content_hash) for text in texts]),
            array("INTEGER", [text.source.body for text in texts]),
            array("TEXT", list(lineages)),
        )
        return lambda: self._take_in(rows())

    def settled_bands(self, text: ComparedText) -> Iterator[int]:
        """Those that are full, so that no other text can join them."""
        sql = f"SELECT band FROM bands WHERE band {AMONG} GROUP BY band HAVING count(*) >= {BAND_SIZE}"
        return (band for (band,) in self._db.execute(sql, Many(text.minhash.bands)))

    @property
    def has_unsent(self) -> bool:
        return bool(self._left or self._db.value("SELECT max(id) FROM dedup_index"))

    def send(self) -> None:
        session, array = self._session, self._session.array
        if self._left:
            bands = [band for packed in self._left.values() for band in unpacked_bands(packed)]
            session.execute(_LEAVE, array("INTEGER", bands), array("INTEGER", [id_ + _FETCHED for id_ in self._left]))
            outranked = dict(
                self._db.execute(f"SELECT id, outranked_by FROM dedup_index WHERE id {AMONG}", Many(self._left))
            )
            gone = [id_ + _FETCHED for id_ in self._left.keys() - outranked.keys()]
            session.execute("DELETE FROM dedup_index WHERE id = ANY(?)", array("INTEGER", gone))
            sql = "UPDATE dedup_index SET outranked_by = ?, bands = '' WHERE id = ?"
            session.execute_many(sql, [(better, id_ + _FETCHED) for id_, better in sorted(outranked.items()) if better])
        if rows := self._db.execute(f"SELECT id, {_COLUMNS} FROM dedup_index WHERE id > 0 ORDER BY id").fetchall():
            ids, *columns = zip(*rows, strict=True)
            places = {id_: place for place, id_ in enumerate(ids, 1)}
            members = self._db.execute("SELECT band, original FROM bands WHERE original > 0 ORDER BY band").fetchall()
            session.execute(
                _ADD,
                array("INTEGER", [band for band, _ in members]),
                array("INTEGER", [places[id_] for _, id_ in members]),
                *map(array, kinds_of("dedup_index", _NAMES), columns),
            )

    def sent(self) -> None:
        self._db.execute("DELETE FROM dedup_index WHERE id != 0")
        self._db.execute("DELETE FROM bands")
        self._left.clear()

    def close(self) -> None:
        self._db.close()

    def _leave_bands(self, lineage: str) -> int | None:
        row = self._db.row("SELECT id, bands FROM dedup_index WHERE lineage = ?", lineage)
        if row and row[0] < 0:
            self._left.setdefault(*row)
        return super()._leave_bands(lineage)

    def _take_in(self, rows: list[Any]) -> None:
        if self._db.execute(f"DELETE FROM dedup_index WHERE id < 0 AND NOT id {AMONG}", Many(self._left)).rowcount:
            self._db.execute("DELETE FROM bands WHERE original < 0")
        rows = [row for row in rows if row[0] not in self._left]
        sql = f"INSERT OR IGNORE INTO dedup_index (id, {_COLUMNS}) VALUES ({', '.join('?' * (len(_NAMES) + 1))})"
        self._db.execute_many(sql, (row[:-1] for row in rows))
        self._db.execute_many(
            "INSERT OR IGNORE INTO bands VALUES (?, ?)", ((band, row[0]) for row in rows for band in row[-1])
        )
