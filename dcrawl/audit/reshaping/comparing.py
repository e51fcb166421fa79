"""Keeping a change of a source's `compare`, by a job or by an upgrade of its preset, from passing for edits."""

from collections.abc import Callable

from dcrawl.extract.cleaning import text_hash
from dcrawl.extract.datasets.records import compared_json
from dcrawl.items import with_carried
from dcrawl.job.sources.base import Source
from dcrawl.store.folder import read_rows
from dcrawl.store.state.versions import Identity
from dcrawl.store.store import Store
from dcrawl.tables import records_name

_HASH_LENGTH = len(text_hash(""))


def renew_digests(store: Store, source: Source, check: Callable[[], None]) -> None:
    """Work out each current record's digest from its row again. The last run must be sealed."""
    versions, volatile = store.state.versions, frozenset(getattr(source, "volatile", ()))
    for row in read_rows(store.folder.parts(records_name(source.name))):
        check()
        identity: Identity = source.name, "record", row["key"]
        current = versions.current(identity)
        # In place of a hash it may have a word, which says that the record is redacted, lost or outdated.
        if current and current.number == row["version"] and len(current.digest or "") == _HASH_LENGTH:
            content = compared_json(row["data"], volatile, getattr(source, "compare", None))
            carried = source.each.cells(row) if source.each else ""
            versions.save({identity: current._replace(digest=text_hash(with_carried(content, carried)))})
    versions.buffer.settle()
