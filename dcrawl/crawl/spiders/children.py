"""The rows of child tables: those that a reply's records hold, and tombstones for those that they no longer do.

A child's key is its parent's, a slash, and its own, in which no slash is left.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import orjson

from dcrawl.crawl.run.results import Result
from dcrawl.crawl.spiders.context import Fetched, SpiderContext
from dcrawl.crawl.spiders.records import add_records
from dcrawl.enums import AccessMethod
from dcrawl.extract.cleaning import text_hash
from dcrawl.extract.datasets.children import Children
from dcrawl.extract.datasets.records import ReadRecord
from dcrawl.items import Record
from dcrawl.masking import Secrets
from dcrawl.tables import PARENT_KEY, child_name

_ESCAPES = str.maketrans({"%": "%25", "/": "%2F", "#": "%23"})


class ChildTables:
    """Adds to a result the children of the records that it has."""

    def __init__(self, context: SpiderContext, lists: Mapping[str, bool]) -> None:
        """`lists` has their names in the job, each with whether it states a `key`."""
        self._context = context
        self._lists = lists

    async def add(self, result: Result, fetched: Fetched, children: Mapping[str, Children]) -> None:
        """Also where a parent is unchanged, since its list may be new in the job, or left out of the comparison."""
        secrets = fetched.reply.secrets
        parents = {_key_of(parent.key, parent.data_json, secrets): parent for parent in _records(result)}
        for name, wants_key in self._lists.items():
            source = child_name(self._context.source.name, name)
            lists = {key: children[parent.key or parent.data_json][name] for key, parent in parents.items()}
            reads = [_under(key, name, read, parents[key].opt_outs) for key, own in lists.items() for read in own]
            table, made = self._context.child_tables[source], Result(counts=result.counts)
            rows = _records(add_records(made, reads, fetched, table, AccessMethod.PUBLIC_API, wants_key=wants_key))
            keys = [whole for key, own in lists.items() for whole in _whole_keys(key, own, secrets)]
            for row, key in zip(rows, keys, strict=True):
                row.key, row.child_table = key, source
            result.items = [*result.items, *rows, *await self._tombstones(source, parents, kept=set(keys))]

    async def delete(self, result: Result) -> None:
        """For a result whose records are tombstones."""
        parents = {parent.key or "": parent for parent in _records(result)}
        for name in self._lists:
            gone = await self._tombstones(child_name(self._context.source.name, name), parents, kept=set())
            result.items = [*result.items, *gone]

    async def _tombstones(self, source: str, parents: Mapping[str, Record], kept: set[str]) -> list[Record]:
        """Each points to the reply that shows its parent without it, or gone."""
        await self._context.lock_records()
        return [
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
        ]


def _records(result: Result) -> list[Record]:
    return [item for item in result.items if isinstance(item, Record)]


def _key_of(key: str | None, data_json: str, secrets: Secrets) -> str:
    """As the pipelines will have it."""
    return secrets.mask(key) if key else text_hash(secrets.mask_json(data_json))


def _under(parent_key: str, name: str, read: ReadRecord, opt_outs: list[str]) -> ReadRecord:
    cell = orjson.dumps({PARENT_KEY.name: parent_key})
    cells = cell if read.values_json == b"{}" else b"%b,%b" % (cell[:-1], read.values_json[1:])
    invalid = read.invalid and {f"{name}.{field}": came for field, came in read.invalid.items()}
    return replace(read, values_json=cells, invalid=invalid, opt_outs=opt_outs)


def _whole_keys(parent_key: str, reads: Iterable[ReadRecord], secrets: Secrets) -> Iterator[str]:
    """Two children of one parent that have the same key are still two rows."""
    repeats = Counter[str]()
    for read in reads:
        own = _key_of(read.key, read.data_json, secrets).translate(_ESCAPES)
        repeats[own] += 1
        yield f"{parent_key}/{own}" + (f"#{repeats[own]}" if repeats[own] > 1 else "")
