"""The rows of one table that a worker has fetched or changed, by their keys."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from dcrawl.cluster.batches.batch import Batch
from dcrawl.store.state.database import schema

Key = tuple[Any, ...]
Values = tuple[Any, ...]
_KINDS = {"BIGINT": "INTEGER", "FLOAT": "REAL", "BYTEA": "BLOB"}


class HeldRows:
    """A row that was not fetched beforehand costs a round trip. Others may have changed one since it was fetched."""

    def __init__(self, batch: Batch, table: str, key: str, others: str, *, adds_up: bool = False) -> None:
        """`key` and `others` name columns, with spaces between. What `adds_up` is one count, to which `put` adds."""
        self._session, self._adds_up = batch.session, adds_up
        keys, columns = key.split(), others.split()
        self._kinds = kinds_of(table, [*keys, *columns])
        self._known: dict[Key, Values | None] = {}
        self._unsent: dict[Key, Values] = {}
        matches = " AND ".join(f"{table}.{name} = asked.{name}" for name in keys)
        self._select = (
            f"SELECT place, found.* FROM unnest({_marks(keys)}) WITH ORDINALITY AS asked ({', '.join(keys)}, place), "
            f"LATERAL (SELECT {', '.join(columns)} FROM {table} WHERE {matches} OFFSET 0) AS found"
        )
        updates = (f"{name} = excluded.{name}" + f" + {table}.{name}" * adds_up for name in columns)
        self._upsert = (
            f"INSERT INTO {table} ({', '.join(keys + columns)}) SELECT * FROM unnest({_marks(keys + columns)}) "
            f"ON CONFLICT ({', '.join(keys)}) DO UPDATE SET {', '.join(updates)}"
        )
        batch.held.append(self)

    def get(self, *key: Any) -> Values | None:
        if key in self._unsent and not self._adds_up:
            return self._unsent[key]
        if key not in self._known:
            self.ask([key])()
        if key in self._unsent:
            return (self._unsent[key][0] + (self._known[key] or (0,))[0],)
        return self._known[key]

    def put(self, key: Key, values: Values) -> None:
        self._unsent[key] = (self._unsent[key][0] + values[0],) if self._adds_up and key in self._unsent else values

    def unknown(self, keys: Iterable[Key]) -> list[Key]:
        return [key for key in keys if key not in self._known]

    def ask(self, keys: Iterable[Key]) -> Callable[[], None]:
        """Fetch these afresh, in the next round trip. Call what it returns to take them in."""
        if not (asked := list(set(keys))):
            return lambda: None
        rows = self._session.later(self._select, *map(self._session.array, self._kinds, zip(*asked, strict=True)))

        def take_in() -> None:
            self._known.update(dict.fromkeys(asked))
            self._known.update((asked[row[0] - 1], row[1:]) for row in rows())

        return take_in

    def keep_only(self, keys: Collection[Key] = ()) -> None:
        """Forget the others that were fetched."""
        self._known = {key: self._known[key] for key in keys if key in self._known}

    @property
    def has_unsent(self) -> bool:
        return bool(self._unsent)

    def send(self) -> None:
        if rows := [key + self._unsent[key] for key in sorted(self._unsent)]:
            self._session.execute(self._upsert, *map(self._session.array, self._kinds, zip(*rows, strict=True)))

    def sent(self) -> None:
        for key in self._unsent:
            self._known.pop(key, None)
        self._unsent.clear()


def kinds_of(table: str, columns: Sequence[str]) -> list[str]:
    return [_KINDS.get(kind := _columns_of(table)[name], kind) for name in columns]


@cache
def _columns_of(table: str) -> dict[str, str]:
    tables = schema() + files("dcrawl.cluster").joinpath("schema.sql").read_text()
    statement = re.search(rf"CREATE TABLE {table} \(([^;]*)", re.sub("--.*", "", tables))
    assert statement
    return dict(re.findall(r"(?:^|,)\s*(\w+) ([A-Z]+)", statement[1]))


def _marks(columns: Sequence[str]) -> str:
    return ", ".join("?" * len(columns))
