"""All that an item pipeline is given."""

from collections.abc import Mapping
from dataclasses import dataclass

from dcrawl.crawl.run.expectations.checks import Checks
from dcrawl.items import Record
from dcrawl.job.model import Job
from dcrawl.job.sources.base import Source
from dcrawl.store.state.dedup_index import DedupIndex
from dcrawl.store.state.versions import Versions
from dcrawl.tables import Table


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
