"""`dcrawl.open`: a collection's tables as DataFrames."""

import json
import os
from collections.abc import Iterator, Sequence
from typing import Any, TypedDict, Unpack, overload

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from dcrawl.errors import RECOVER, DcrawlError
from dcrawl.paths import locate
from dcrawl.store.folder import Folder, count_rows
from dcrawl.store.index.keys import ROW_ID
from dcrawl.store.index.lookup import rows_with
from dcrawl.store.tables.current import current_batches, schema_of
from dcrawl.store.warc.reading import BadRecord, read_record
from dcrawl.tables import BLOCKERS, DOCUMENTS, LEDGER, PARENT_KEY, RECORD_COLUMNS, records_name

Filters = Sequence[tuple[str, str, Any]] | Sequence[Sequence[tuple[str, str, Any]]]
# With a null beside it, pandas would make a whole number a float, and lose digits past 2**53.
_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


class Choice(TypedDict, total=False):
    """Which rows and columns of a table to read."""

    columns: Sequence[str]
    filters: Filters  # as for `pandas.read_parquet`, such as [("score", ">=", 13)]
    history: bool  # every version and deletion, not only the current rows
    duplicates: bool


class Collection:
    """An output folder, which may be read while a run is going.

    Each table comes as a DataFrame or, with `chunksize`, as an iterator of them, each with at most that many rows.
    """

    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    @overload
    def documents(self, **choice: Unpack[Choice]) -> pd.DataFrame: ...
    @overload
    def documents(self, *, chunksize: int, **choice: Unpack[Choice]) -> Iterator[pd.DataFrame]: ...
    def documents(self, *, chunksize: int | None = None, **choice: Unpack[Choice]) -> Any:
        return self._read(DOCUMENTS.name, chunksize, choice)

    @overload
    def records(self, source: str | None = None, **choice: Unpack[Choice]) -> pd.DataFrame: ...
    @overload
    def records(
        self, source: str | None = None, *, chunksize: int, **choice: Unpack[Choice]
    ) -> Iterator[pd.DataFrame]: ...
    def records(self, source: str | None = None, *, chunksize: int | None = None, **choice: Unpack[Choice]) -> Any:
        """Where the source declared no fields, the members of `data` become columns."""
        names = [name.partition("/")[2] for name in self._folder.table_names() if name.startswith("records/")]
        if not source and len(names) > 1:  # A `files` source has a table even if it read only documents.
            names = [name for name in names if count_rows(self._folder.parts(records_name(name)))] or names
        if source not in names and (source or len(names) != 1):
            raise ValueError(f"name one of the sources that have records: {', '.join(names) or 'there are none'}")
        return self._read(records_name(source or names[0]), chunksize, choice)

    @overload
    def blockers(self, **choice: Unpack[Choice]) -> pd.DataFrame: ...
    @overload
    def blockers(self, *, chunksize: int, **choice: Unpack[Choice]) -> Iterator[pd.DataFrame]: ...
    def blockers(self, *, chunksize: int | None = None, **choice: Unpack[Choice]) -> Any:
        return self._read(BLOCKERS.name, chunksize, choice)

    @overload
    def ledger(self, **choice: Unpack[Choice]) -> pd.DataFrame: ...
    @overload
    def ledger(self, *, chunksize: int, **choice: Unpack[Choice]) -> Iterator[pd.DataFrame]: ...
    def ledger(self, *, chunksize: int | None = None, **choice: Unpack[Choice]) -> Any:
        return self._read(LEDGER.name, chunksize, choice)

    def body(self, doc_id: str) -> bytes:
        """The bytes that a document was made from, decompressed. Raises KeyError if there is no such document."""
        row = next(rows_with(self._folder, DOCUMENTS.name, ROW_ID, [str(doc_id)], ("warc_file", "warc_offset")), None)
        if row is None or (path := self._folder.inside(row["warc_file"])) is None:
            raise KeyError(doc_id)
        try:
            return bytes(read_record(path, row["warc_offset"]).stored(1 << 32).body)
        except BadRecord as error:
            raise RuntimeError(
                f"the record in {path} at {row['warc_offset']} cannot be read: {error}; {RECOVER}"
            ) from None

    def _read(self, table: str, chunksize: int | None, choice: Choice) -> pd.DataFrame | Iterator[pd.DataFrame]:
        if unknown := choice.keys() - Choice.__annotations__.keys():
            raise TypeError(
                f"unexpected argument {min(unknown)}; there are {', '.join(Choice.__annotations__)} and chunksize"
            )
        if chunksize is not None and chunksize < 1:
            raise ValueError("chunksize must be at least 1")
        schema, asked, filters = schema_of(self._folder, table), choice.get("columns"), choice.get("filters")
        asked = [asked] if isinstance(asked, str) else asked
        spreads = table.startswith("records/") and len({*schema.names} - {PARENT_KEY.name}) == len(RECORD_COLUMNS)
        conditions = [each for part in filters or () for each in ([part] if isinstance(part[0], str) else part)]
        judged = [str(condition[0]) for condition in conditions]
        if missing := [name for name in [*(() if spreads else asked or ()), *judged] if name not in schema.names]:
            raise ValueError(f'{table} has no column "{missing[0]}"; it has {", ".join(schema.names)}')
        spreads = spreads and not (asked and set(asked) <= set(schema.names))
        names = [
            name for name in schema.names if not asked or name in (*asked, *judged) or (spreads and name == "data")
        ]
        batches = current_batches(
            self._folder, table, names, history=choice.get("history", False), duplicates=choice.get("duplicates", False)
        )
        if filters:
            condition = pq.filters_to_expression(filters)
            batches = (batch.filter(condition) for batch in batches)

        def frame(rows: Any) -> pd.DataFrame:
            made: pd.DataFrame = rows.to_pandas(types_mapper=_NULLABLE.get)
            made = _spread(made) if spreads else made
            return made.reindex(columns=list(asked)) if asked else made

        own = pa.schema([schema.field(name) for name in names])
        return (
            frame(pa.Table.from_batches(batches, own))
            if chunksize is None
            else map(frame, _chunks(batches, own, chunksize))
        )


def _chunks(batches: Iterator[Any], schema: Any, size: int) -> Iterator[Any]:
    waiting = schema.empty_table()
    for batch in batches:
        waiting = pa.concat_tables([waiting, pa.Table.from_batches([batch], schema)])
        while len(waiting) >= size:
            yield waiting[:size]
            waiting = waiting[size:]
    if len(waiting):
        yield waiting


def _spread(frame: pd.DataFrame) -> pd.DataFrame:
    """A member that is named like a built-in column becomes `data.<name>`."""
    members = [data if isinstance(data := json.loads(text), dict) else {} for text in frame["data"]]
    names = dict.fromkeys(name for member in members for name in member)
    spread = pd.DataFrame({name: _series([member.get(name) for member in members]) for name in names}, frame.index)
    built_in = {column.name for column in RECORD_COLUMNS}
    return pd.concat([frame, spread.rename(columns=lambda name: f"data.{name}" if name in built_in else name)], axis=1)


def _series(values: list[Any]) -> "pd.Series[Any]":
    """pandas' own inference takes whole numbers through floats."""
    present = [value for value in values if value is not None]
    kinds = set(map(type, present))
    if kinds == {bool}:
        return pd.Series(values, dtype="boolean")
    if kinds == {int} and all(-(2**63) <= value < 2**63 for value in present):
        return pd.Series(values, dtype="Int64")
    is_number = kinds <= {int, float} and all(type(value) is float or abs(value) <= 2**53 for value in present)
    return pd.Series(values, dtype=None if kinds and (is_number or kinds == {str}) else object)


def open(folder: str | os.PathLike[str]) -> Collection:
    """Raises ValueError unless it is an output folder that this version can read."""
    try:
        return Collection(Folder.existing(locate(folder)))
    except DcrawlError as error:
        raise ValueError(str(error)) from None
