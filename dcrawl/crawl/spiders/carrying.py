"""`each.carry`: the cells that a source's records get from the earlier source's row that led to them."""

from collections.abc import Iterable

from dcrawl.crawl.run.results import Result
from dcrawl.crawl.spiders.context import SpiderContext
from dcrawl.items import Item, Record
from dcrawl.job.sources.base import Source
from dcrawl.job.upstream import input_identity
from dcrawl.protocols.urls import key_of
from dcrawl.store.state.frontier import Entry
from dcrawl.store.tables.rows import decode_fields

_UNMATCHED = "a record's `key` is none of the values in its batch, so its carried columns are null"


def carried_to(context: SpiderContext, entry: Entry) -> str:
    """JSON of the cells for an entry's records; empty if there are none."""
    if not (identities := carrying_inputs(context.source, entry)):
        return ""
    known = list(filter(None, map(context.history.known_input, identities[:-1])))
    known = known or list(filter(None, [context.history.known_input(identities[-1])]))
    return next((given.carried for given in known if given.carried is not None), "")


def carrying_inputs(source: Source, entry: Entry) -> list[str]:
    """The identities of those whose cells it may get, ending with its own input's.

    A page that is or was itself an input has its own, even where another input's page led to it.
    """
    if not (source.each and source.each.carry):
        return []
    pages = map(key_of, (entry.url, entry.requested_url)) if source.kind == "site" else ()
    return [*pages, input_identity(source, entry.input or "")]


def add_carried(context: SpiderContext, entry: Entry, items: Iterable[Item], result: Result) -> None:
    each, table = context.source.each, context.records_table
    if not (each and each.carry and table):
        return
    shared = carried_to(context, entry) if each.batch == 1 else ""
    for record in items:
        if not isinstance(record, Record) or record.deleted or record.child_table:
            continue
        record.carried = shared
        if each.batch > 1 and (known := context.history.known_input(record.key or "")):
            record.carried = known.carried or ""
        elif each.batch > 1:
            result.warn(_UNMATCHED)
        typed = decode_fields(table, record.carried.encode() or b"{}")
        record.values = {**record.values, **{name: typed[name] for name in each.carried}}
