"""From what an extraction process read of records to the items that the pipelines take."""

import json
from collections.abc import AsyncIterator, Callable, Iterable
from functools import cached_property
from typing import Any, TypeVar

from dcrawl.audit.summary import INVALID
from dcrawl.crawl.run.results import Result
from dcrawl.crawl.spiders.context import Fetched
from dcrawl.enums import AccessMethod, Flag
from dcrawl.extract.datasets.records import ReadRecord
from dcrawl.items import Record, Row, SharedCells
from dcrawl.protocols.optouts import opt_outs
from dcrawl.spooling.lists import in_batches
from dcrawl.store.tables.rows import decode_fields
from dcrawl.tables import Table

_Read = TypeVar("_Read")


class PackedRecord(Record):
    """A record that is still the JSON which an extraction process made, until a component asks for more."""

    table: Table
    values_json: bytes
    filled: tuple[str, ...]
    _claim_parts: tuple[Row, SharedCells] | None = None

    @cached_property
    def data(self) -> Any:
        return json.loads(self.data_json)

    @cached_property
    def values(self) -> Row:  # type: ignore[override]
        return decode_fields(self.table, self.values_json)

    @cached_property
    def claim(self) -> Row | None:  # type: ignore[override]
        return self._claim_parts and self._claim_parts[0] | self._claim_parts[1].row

    def set_claim(self, own: Row, shared: SharedCells) -> None:
        self._claim_parts = own, shared
        self.__dict__.pop("claim", None)

    def claim_cells(self) -> Row | tuple[Row, SharedCells] | None:
        return self.claim if "claim" in self.__dict__ else self._claim_parts

    def encoded_data(self) -> str:
        return super().encoded_data() if "data" in self.__dict__ else self.data_json

    def filled_fields(self) -> tuple[str, ...]:
        return super().filled_fields() if "values" in self.__dict__ else self.filled

    def cells(self) -> Row | bytes:
        return self.values if "values" in self.__dict__ else self.values_json


async def batches_of(
    reads: Iterable[_Read], as_records: Callable[[list[_Read]], list[Record]]
) -> AsyncIterator[list[Record]]:
    for batch in in_batches(reads):
        yield as_records(batch)


def records_of(
    result: Result,
    reads: Iterable[ReadRecord],
    fetched: Fetched,
    table: Table | None,
    access_method: AccessMethod,
    *,
    wants_key: bool,
) -> list[Record]:
    """Their faults are counted in the result."""
    assert table is not None
    url, capture, of_reply = fetched.url, fetched.capture, [*fetched.opt_outs, *opt_outs(set(), fetched.headers)]
    items = list[Record]()
    for read in reads:
        item = PackedRecord(
            url=url,
            capture=capture,
            key=read.key,
            data=None,
            data_json=read.data_json,
            essence=read.essence,
            deleted=read.is_deleted,
            opt_outs=[*of_reply, *read.opt_outs] if read.opt_outs else of_reply,
            access_method=access_method,
        )
        del item.data, item.values
        item.table, item.values_json, item.filled = table, read.values_json, read.filled
        if not read.is_deleted:
            item.title, item.published_raw = read.title, read.published
        if read.invalid:
            item.flags.append(Flag.INVALID_VALUE)
            item.misfits = read.invalid
            result.counts.update(INVALID + name for name in read.invalid)
        if read.was_repaired:
            item.flags.append(Flag.REPAIRED)
        if wants_key and not read.key:
            item.flags.append(Flag.NO_KEY)
        items.append(item)
    return items
