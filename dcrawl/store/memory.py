"""What a source remembers besides its queue: landmarks for a pass, notes for good, and inputs until they are had."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from dcrawl.job.each import Input, batches
from dcrawl.store.backlog import Backlog
from dcrawl.store.database import AMONG, Database, Many, upsert

_SAVE_NOTE = upsert("notes", "source name", "value")
_COUNT_LANDMARK = (
    "INSERT INTO landmarks VALUES (?, ?, ?) "
    "ON CONFLICT (source, mark) DO UPDATE SET seen = landmarks.seen + excluded.seen"
)


def landmarks_backlog(db: Database) -> Backlog:
    return Backlog(db, "landmarks", _COUNT_LANDMARK, 2, lambda old, new: (*old[:2], old[2] + new[2]))


class Memory:
    def __init__(self, db: Database, source_id: int, landmarks: Backlog) -> None:
        self._db = db
        self._source = source_id
        self._landmarks = landmarks

    def begin_pass(self, unfinished: set[str | None], *, carried: bool) -> None:
        """`unfinished` are the inputs with pending work, which is either carried into the new pass or dropped."""
        self._landmarks.settle()
        self._db.execute("DELETE FROM landmarks WHERE source = ?", self._source)
        if not (carried and unfinished):
            self._db.execute("DELETE FROM captures WHERE source = ?", self._source)
        labels = Many(label for label in unfinished if label is not None)
        ended = f"source = ? AND input IS NOT NULL AND NOT input {AMONG}"
        self._db.execute(f"DELETE FROM wanted WHERE {ended} AND again = 0", self._source, labels)
        self._db.execute(
            f"UPDATE wanted SET input = NULL, again = 0 WHERE {ended}", self._source, labels if carried else Many()
        )

    def seen(self, marks: Iterable[int]) -> dict[int, int]:
        """How often the pass has met each of these landmarks that it has met at all."""
        sql = f"SELECT mark, seen FROM landmarks WHERE source = ? AND mark {AMONG}"
        asked = Many(set(marks))
        seen: dict[int, int] = dict(self._db.execute(sql, self._source, asked).fetchall())
        for mark in asked:
            if row := self._landmarks.held.get((self._source, mark)):
                seen[mark] = seen.get(mark, 0) + row[2]
        return seen

    def remember(self, marks: Iterable[int]) -> None:
        self._landmarks.add([(self._source, mark, 1) for mark in marks])

    def note(self, name: str) -> Any:
        return json.loads(
            self._db.value("SELECT value FROM notes WHERE source = ? AND name = ?", self._source, name) or "null"
        )

    def save_notes(self, notes: Mapping[str, Any]) -> None:
        rows = [(self._source, name, json.dumps(value)) for name, value in notes.items()]
        self._db.execute_many(_SAVE_NOTE, rows)

    def want(self, values: Iterable[str]) -> int:
        """Add inputs, and count them. One that this pass has already taken up is asked for again in the next."""
        sql = (
            "INSERT INTO wanted (source, value) VALUES (?, ?) "
            "ON CONFLICT (source, value) DO UPDATE SET again = CASE WHEN wanted.input IS NULL THEN 0 ELSE 1 END"
        )
        return sum(self._db.execute(sql, self._source, value).rowcount for value in values)

    def want_again(self, label: str) -> None:
        self._db.execute("UPDATE wanted SET again = 1 WHERE source = ? AND input = ?", self._source, label)

    def wanted(self, batch: int) -> Iterator[Input]:
        """All the inputs of this pass, with those that were in no batch yet put in one."""
        loose = self._db.execute(
            "SELECT value FROM wanted WHERE source = ? AND input IS NULL ORDER BY id", self._source
        )
        for given in batches([value for (value,) in loose], batch):
            rows = [(given.label, self._source, value) for value in given.values]
            self._db.execute_many("UPDATE wanted SET input = ? WHERE source = ? AND value = ?", rows)
        sql = "SELECT input, value FROM wanted WHERE source = ? ORDER BY min(id) OVER (PARTITION BY input), id"
        for _, members in groupby(self._db.execute(sql, self._source).fetchall(), key=lambda row: row[0]):
            yield Input.of(value for _, value in members)
