"""All that an item pipeline is given."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from dcrawl.crawl.run.expectations.checks import Checks
from dcrawl.items import Document, Item, Record
from dcrawl.job.model import Job
from dcrawl.job.recorded.rules import extract_hash
from dcrawl.job.sources.base import Source
from dcrawl.store.state.dedup_index import DedupIndex
from dcrawl.store.state.versions import Extraction, Versions, carried_hash, cells_digest, document_keys
from dcrawl.tables import Table
from dcrawl.version import build_id


@dataclass(frozen=True, kw_only=True)
class PipelineContext:
    """The source whose items come, and the two indexes that they are compared with. A pipeline only reads those."""

    job: Job
    source: Source
    run_id: str
    pass_number: int
    records_table: Table | None
    child_tables: Mapping[str, Table]
    checks: Checks
    watched_fields: Mapping[str, bool]  # as `Baseline.watched` gives them
    versions: Versions
    dedup_index: DedupIndex

    def table_of(self, record: Record) -> Table | None:
        return self.child_tables[record.child_table] if record.child_table else self.records_table

    def extraction_of(self, item: Item) -> Extraction | None:
        """None for a record that is stored as it came."""
        if isinstance(item, Document):
            keys, cells = document_keys(self._extract_hash, item), cells_digest(item)
        elif isinstance(item, Record) and self.source.kind in ("site", "feed"):
            keys, cells = carried_hash(item.carried), ""
        else:
            return None
        return Extraction(build_id(), keys, cells, item.capture.warc_file, item.capture.warc_offset)

    @cached_property
    def _extract_hash(self) -> str:
        return extract_hash(self.job.extract_for(self.source))
