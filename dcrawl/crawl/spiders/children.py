"""The rows of child tables: those that a reply's records hold, and tombstones for those that they no longer do.

A child's key is its parent's, a slash, and its own, in which no slash is left.
"""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import orjson

from dcrawl.crawl.run.results import Result
from dcrawl.crawl.spiders.context import Fetched, SpiderContext
from dcrawl.crawl.spiders.records import records_of
from dcrawl.enums import AccessMethod
from dcrawl.extract.cleaning import text_hash
from dcrawl.extract.datasets.records import ReadRecord
from dcrawl.items import Record
from dcrawl.masking import Secrets
from dcrawl.spooling.lists import in_batches
from dcrawl.tables import PARENT_KEY, child_name

_ESCAPES = str.maketrans({"%": "%25", "/": "%2F", "#": "%23"})


class ChildTables:
    """Gives records together with their children."""

    def __init__(self, context: SpiderContext, lists: Mapping[str, bool]) -> None:
        """`lists` has their names in the job, each with whether it states a `key`."""
        self._context = context
        self._lists = lists

    async def with_children(
        self,
        result: Result,
        reads: Sequence[ReadRecord],
        fetched: Fetched,
        as_records: Callable[[list[ReadRecord]], list[Record]],
    ) -> AsyncIterator[list[Record]]:
        """Also where a parent is unchanged, since its list may be new in the job, or left out of the comparison."""
        secrets = fetched.reply.secrets
        last = {_key_of(read, secrets): number for number, read in enumerate(reads)}  # Of twins, the last counts.
        for batch in in_batches(enumerate(reads)):
            records = as_records([read for _, read in batch])
            keyed = zip((_key_of(read, secrets) for _, read in batch), batch, records, strict=True)
            parents = {key: (read, record) for key, (number, read), record in keyed if last[key] == number}
            opt_outs = {key: record.opt_outs for key, (_, record) in parents.items()}
            yield records
            for name, wants_key in self._lists.items():
                source, kept = child_name(self._context.source.name, name), set[str]()
                children = (
                    (whole_key, _under(key, name, child, opt_outs[key]))
                    for key, (read, _) in parents.items()
                    for whole_key, child in _with_whole_keys(key, (read.children or {})[name], secrets)
                )
                for some in in_batches(children):
                    table, own = self._context.child_tables[source], (child for _, child in some)
                    rows = records_of(result, own, fetched, table, AccessMethod.PUBLIC_API, wants_key=wants_key)
                    for row, (key, _) in zip(rows, some, strict=True):
                        row.key, row.child_table = key, source
                        kept.add(key)
                    yield rows
                async for gone in self._tombstones(source, {key: each[1] for key, each in parents.items()}, kept):
                    yield gone

    async def deleted_with(self, tombstones: Sequence[Record]) -> AsyncIterator[list[Record]]:
        parents = {parent.key or "": parent for parent in tombstones}
        for name in self._lists:
            async for gone in self._tombstones(child_name(self._context.source.name, name), parents, kept=set()):
                yield gone

    async def _tombstones(
        self, source: str, parents: Mapping[str, Record], kept: set[str]
    ) -> AsyncIterator[list[Record]]:
        """Each points to the reply that shows its parent without it, or gone."""
        await self._context.lock_records()
        for batch in in_batches(
            Record(
                url=parent.url,
                capture=parent.capture,
                key=key,
                data=None,
                values={PARENT_KEY.name: parent_key},
                deleted=True,
                input=parent.input,
                access_method=parent.access_method,
                child_table=source,
            )
            for parent_key, parent in parents.items()
            for key in self._context.history.children(source, parent_key)
            if key not in kept
        ):
            yield batch


def _key_of(read: ReadRecord, secrets: Secrets) -> str:
    """As the pipelines will have it."""
    return secrets.mask(read.key) if read.key else text_hash(secrets.mask_json(read.data_json))


def _under(parent_key: str, name: str, read: ReadRecord, opt_outs: list[str]) -> ReadRecord:
    cell = orjson.dumps({PARENT_KEY.name: parent_key})
    cells = cell if read.values_json == b"{}" else b"%b,%b" % (cell[:-1], read.values_json[1:])
    invalid = read.invalid and {f"{name}.{field}": came for field, came in read.invalid.items()}
    return replace(read, values_json=cells, invalid=invalid, opt_outs=opt_outs)


def _with_whole_keys(
    parent_key: str, reads: Iterable[ReadRecord], secrets: Secrets
) -> Iterator[tuple[str, ReadRecord]]:
    """Two children of one parent that have the same key are still two rows."""
    repeats = Counter[str]()
    for read in reads:
        own = _key_of(read, secrets).translate(_ESCAPES)
        repeats[own] += 1
        yield f"{parent_key}/{own}" + (f"#{repeats[own]}" if repeats[own] > 1 else ""), read
