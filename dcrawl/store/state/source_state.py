"""What a source keeps besides its queue: fingerprints for a pass, values for good, and inputs until they are had."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from dcrawl.job.each import Input, batches
from dcrawl.spooling.lists import SpooledList
from dcrawl.store.state.database import AMONG, Database, Many, upsert
from dcrawl.store.state.fingerprints import FingerprintCounts
from dcrawl.store.state.known_inputs import KnownInputs

_SAVE_VALUE = upsert("source_state", "source name", "value")
WATERMARK = "watermark "  # begins the name of each value that says how far something has been read
READ_UP_TO = "read "  # starts the name of a value: the last part that a source has taken its inputs from
RESTARTED = "restarted"  # is true from a `--restart` until the inputs have been taken again
SEEDED = "seeded"  # false while this pass is queueing its seeds, and then their digest if they have one
_STARTS = "source = ?1 AND name >= ?2 AND name < ?3"
_ENDED = f"source = ? AND input IS NOT NULL AND NOT input {AMONG}"
_EARLIER = "earlier "
_REWIND = "rewind"


def watermark_name(request_hash: str, label: str | None) -> str:
    return f"{WATERMARK}{request_hash} {label or ''}"


class SourceState:
    """One source's fingerprints, named values such as watermarks, and pending inputs."""

    def __init__(self, db: Database, source_id: int, fingerprints: FingerprintCounts) -> None:
        self._db = db
        self._source = source_id
        self._fingerprints = fingerprints
        self.known_inputs = KnownInputs(db, source_id)

    def begin_pass(self, unfinished: set[str | None], *, carried: bool) -> None:
        """`unfinished` are the inputs with pending work, which is either carried into the new pass or dropped."""
        self._fingerprints.clear(self._source)
        self._copy_watermarks(is_back=bool(self.value(_REWIND)))
        self._db.execute("DELETE FROM source_state WHERE source = ? AND name = ?", self._source, _REWIND)
        self._db.execute("DELETE FROM source_state WHERE source = ? AND name = ?", self._source, SEEDED)
        if not carried:
            self.save_values({RESTARTED: True})
        if not (carried and unfinished):
            self._db.execute("DELETE FROM captures WHERE source = ?", self._source)
        labels = Many(label for label in unfinished if label is not None)
        self._drop_collected_inputs(labels)
        self._db.execute(
            f"UPDATE pending_inputs SET input = NULL, again = 0 WHERE {_ENDED}",
            self._source,
            labels if carried else Many(),
        )

    def clear_pass(self) -> None:
        """Once nothing is pending, do ahead of `begin_pass` what costs as much as the pass was large."""
        self._drop_collected_inputs(Many())
        if not self.value(_REWIND):
            self._copy_watermarks(is_back=False)

    def _drop_collected_inputs(self, unfinished: Many) -> None:
        self._db.execute(f"DELETE FROM pending_inputs WHERE {_ENDED} AND again = 0", self._source, unfinished)

    @property
    def has_unqueued_seeds(self) -> bool:
        """Then the pass is not over, even if its queue is empty."""
        return self.value(SEEDED) is False

    def rewind(self) -> None:
        """Have the next pass start from the watermarks that this one did."""
        self.save_values({_REWIND: True})

    def forget_progress(self) -> None:
        """Have the next pass start from no watermark, and take all its inputs again."""
        for start in (WATERMARK, _EARLIER + WATERMARK):
            self._db.execute(f"DELETE FROM source_state WHERE {_STARTS}", self._source, start, f"{start[:-1]}!")
        self.save_values({RESTARTED: True})

    def forget_watermark(self, name: str) -> None:
        sql = "DELETE FROM source_state WHERE source = ? AND name IN (?, ?)"
        self._db.execute(sql, self._source, name, _EARLIER + name)

    def _copy_watermarks(self, *, is_back: bool) -> None:
        """Only those that differ are written, since each of very many inputs may have one."""
        old, new = (_EARLIER + WATERMARK, WATERMARK) if is_back else (WATERMARK, _EARLIER + WATERMARK)
        is_same = (
            "EXISTS (SELECT 1 FROM source_state AS other WHERE other.source = ?1 AND other.value = source_state.value "
            f"AND other.name = '{old}' || substr(source_state.name, {len(new) + 1}))"
        )
        sql = f"DELETE FROM source_state WHERE {_STARTS} AND NOT {is_same}"
        self._db.execute(sql, self._source, new, f"{new[:-1]}!")
        self._db.execute(
            f"INSERT INTO source_state SELECT source, '{new}' || substr(name, {len(old) + 1}), value "
            f"FROM source_state WHERE {_STARTS} ON CONFLICT DO NOTHING",
            *(self._source, old, f"{old[:-1]}!"),
        )

    def seen(self, fingerprints: Iterable[int]) -> dict[int, int]:
        """How often the pass has met each of these that it has met at all."""
        return self._fingerprints.seen(self._source, fingerprints)

    def drop_fingerprints(self) -> None:
        self._fingerprints.clear(self._source)

    def add_fingerprints(self, fingerprints: Iterable[int]) -> None:
        self._fingerprints.add(self._source, fingerprints)

    def value(self, name: str) -> Any:
        return json.loads(
            self._db.value("SELECT value FROM source_state WHERE source = ? AND name = ?", self._source, name) or "null"
        )

    def save_values(self, values: Mapping[str, Any]) -> None:
        rows = [(self._source, name, json.dumps(value)) for name, value in values.items()]
        self._db.execute_many(_SAVE_VALUE, rows)

    def add_inputs(self, values: Iterable[str]) -> int:
        """Add inputs, and count them. One that this pass has already taken up is asked for again in the next."""
        sql = (
            "INSERT INTO pending_inputs (source, value) VALUES (?, ?) "
            "ON CONFLICT (source, value) DO UPDATE SET again = CASE WHEN pending_inputs.input IS NULL THEN 0 ELSE 1 END"
        )
        return sum(self._db.execute(sql, self._source, value).rowcount for value in values)

    def waiting_values(self) -> set[str]:
        """Those that this pass has not taken up yet, such as the last one's failures."""
        sql = "SELECT value FROM pending_inputs WHERE source = ? AND input IS NULL"
        return {value for (value,) in self._db.execute(sql, self._source)}

    def drop_inputs(self, values: Iterable[str]) -> None:
        sql = "DELETE FROM pending_inputs WHERE source = ? AND value = ?"
        self._db.execute_many(sql, [(self._source, value) for value in values])

    def repeat_input(self, label: str) -> None:
        self._db.execute("UPDATE pending_inputs SET again = 1 WHERE source = ? AND input = ?", self._source, label)

    def pending_inputs(self, batch: int) -> Iterator[Input]:
        """All the inputs of this pass, with those that were in no batch yet put in one."""
        loose = self._db.execute(
            "SELECT value FROM pending_inputs WHERE source = ? AND input IS NULL ORDER BY id", self._source
        )
        for given in batches(SpooledList(value for (value,) in loose), batch):
            rows = [(given.label, self._source, value) for value in given.values]
            self._db.execute_many("UPDATE pending_inputs SET input = ? WHERE source = ? AND value = ?", rows)
        sql = "SELECT input, value FROM pending_inputs WHERE source = ? ORDER BY min(id) OVER (PARTITION BY input), id"
        for _, members in groupby(self._db.execute(sql, self._source), key=lambda row: row[0]):
            yield Input.of(value for _, value in members)
