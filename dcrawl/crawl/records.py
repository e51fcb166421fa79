"""From what an extraction process read of a record to the item that the pipelines take."""

from dcrawl.audit.summary import INVALID
from dcrawl.crawl.unit import Unit
from dcrawl.extract.records import ReadRecord
from dcrawl.items import Record
from dcrawl.vocabulary import AccessMethod, Flag

_DATE_FIELDS = ("published", "date", "year")


def record_item(read: ReadRecord, unit: Unit, access_method: AccessMethod, *, wants_key: bool) -> Record:
    """The ledger takes its title and date from fields with the usual names."""
    assert unit.reply is not None
    values = {} if read.is_deleted else read.values
    signs = {
        Flag.INVALID_VALUE: read.invalid,
        Flag.REPAIRED: read.was_repaired,
        Flag.NO_KEY: wants_key and not read.key,
    }
    unit.counts.update(INVALID + name for name in read.invalid)
    title = values.get("title")
    return Record(
        url=unit.entry.url,
        capture=unit.reply.capture,
        key=read.key,
        data=read.data,
        values=read.values,
        essence=read.essence,
        deleted=read.is_deleted,
        title=title if isinstance(title, str) else None,
        published_raw=next((str(values[name]) for name in _DATE_FIELDS if values.get(name)), None),
        opt_outs=unit.opt_outs,
        flags=[flag for flag, is_shown in signs.items() if is_shown],
        access_method=access_method,
    )
