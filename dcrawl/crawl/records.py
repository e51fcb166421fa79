"""From what an extraction process read of a record to the item that the pipelines take."""

from dcrawl.audit.summary import INVALID
from dcrawl.crawl.unit import Unit
from dcrawl.extract.records import ReadRecord
from dcrawl.items import Record
from dcrawl.vocabulary import AccessMethod, Flag


def record_item(read: ReadRecord, unit: Unit, access_method: AccessMethod, *, wants_key: bool) -> Record:
    """The ledger takes its title and date from fields with the usual names."""
    assert unit.reply is not None
    values = {} if read.is_deleted else read.values
    flags = [Flag.INVALID_VALUE] if read.invalid else []
    if read.was_repaired:
        flags.append(Flag.REPAIRED)
    if wants_key and not read.key:
        flags.append(Flag.NO_KEY)
    for name in read.invalid:
        unit.counts[INVALID + name] += 1
    published = values.get("published") or values.get("date") or values.get("year")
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
        published_raw=str(published) if published else None,
        opt_outs=unit.opt_outs,
        flags=flags,
        access_method=access_method,
    )
