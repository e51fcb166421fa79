"""From what an extraction process read of records to the items that the pipelines take."""

import json
from collections.abc import Iterable

from dcrawl.audit.summary import INVALID
from dcrawl.crawl.unit import Unit
from dcrawl.enums import AccessMethod, Flag
from dcrawl.extract.records import ReadRecord
from dcrawl.items import Record
from dcrawl.store.tables.rows import decode_fields
from dcrawl.tables import Table


def record_items(
    reads: Iterable[ReadRecord], unit: Unit, access_method: AccessMethod, *, wants_key: bool
) -> list[Record]:
    assert unit.reply is not None
    url, capture = unit.entry.url, unit.reply.capture
    items = []
    for read in reads:
        item = Record(
            url=url,
            capture=capture,
            key=read.key,
            data=None,
            data_json=read.data_json,
            values_json=read.values_json,
            essence=read.essence,
            deleted=read.is_deleted,
            opt_outs=unit.opt_outs,
            access_method=access_method,
        )
        if not read.is_deleted:
            item.title, item.published_raw = read.title, read.published
        if read.invalid:
            item.flags.append(Flag.INVALID_VALUE)
            unit.counts.update(INVALID + name for name in read.invalid)
        if read.was_repaired:
            item.flags.append(Flag.REPAIRED)
        if wants_key and not read.key:
            item.flags.append(Flag.NO_KEY)
        items.append(item)
    return items


def unpack(record: Record, table: Table) -> None:
    """For pipelines other than dcrawl's, which read and may change `data` and `values`."""
    if record.values_json:
        record.data, record.values = json.loads(record.data_json), decode_fields(table, record.values_json)
        record.data_json, record.values_json = "", None
