"""What a unit's items will be compared with, so that a cluster's worker can reserve it and fetch it beforehand."""

from collections.abc import AsyncIterator, Sequence

from dcrawl.crawl.run.changes import Changes
from dcrawl.crawl.run.pipeline_context import PipelineContext
from dcrawl.items import Document, Item, Record
from dcrawl.spooling.lists import BATCH
from dcrawl.store.state.dedup_index import TextSource, standing_of
from dcrawl.store.state.interface import Compared, ComparedText
from dcrawl.store.state.versions import Identity, content_key, identity_of, lineage_of

_MOST_BATCHES_AHEAD = 4  # a page, its records, their children, and those that are gone
_OWN_CODE = ("ITEM_PIPELINES", "SPIDER_MIDDLEWARES")


async def foreseen(batches: AsyncIterator[Sequence[Item]], changes: Changes) -> AsyncIterator[Sequence[Item]]:
    """The same batches. If they are few, the unit knows all its records before the first item sets out."""
    ahead: list[Sequence[Item]] = []
    async for items in batches:
        ahead.append(items)
        if len(ahead) > _MOST_BATCHES_AHEAD or sum(map(len, ahead)) > 2 * BATCH:
            break
    else:
        changes.foreseen = [item for items in ahead for item in items if isinstance(item, Record)]
    while ahead:
        yield ahead.pop(0)
    async for items in batches:
        yield items


def is_reserved(item: Item, changes: Changes, context: PipelineContext) -> bool:
    """Whether its unit has reserved all that the item will be compared with."""
    return changes.reservation.covers(_compared(item, changes, context))


async def reserve(item: Item, changes: Changes, context: PipelineContext) -> None:
    """Wait until the item can be compared.

    A unit asks for all at once, since two that each had a part could wait for each other.
    """
    if changes.reservation.is_shared and not is_reserved(item, changes, context):
        wanted, records = _compared(item, changes, context), changes.foreseen
        keys = {_identity(record, context) for record in records or ()}
        may_change = any(map(context.job.settings.get, _OWN_CODE)) and context.records_table is not None
        if records is None or may_change or (isinstance(item, Record) and not keys.issuperset(wanted.identities)):
            wanted = wanted._replace(has_all_records=True)
        await changes.reservation.add(wanted._replace(identities=keys.union(wanted.identities)))
    await changes.lock()


def _compared(item: Item, changes: Changes, context: PipelineContext) -> Compared:
    identity = _identity(item, context)
    if not (isinstance(item, Document) and item.text):
        return Compared({identity})
    source = TextSource.of(item.capture.body_hash, context.extraction_of(item))
    return Compared(
        {identity}, ComparedText(changes.minhash_of(item.text), lineage_of(identity), source, standing_of(item))
    )


def _identity(item: Item, context: PipelineContext) -> Identity:
    source, kind, name = identity_of(context.source.name, item)
    if isinstance(item, Record) and not name:
        name = content_key(item.encoded_data(), item.carried)
    return source, kind, name
