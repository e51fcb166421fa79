"""`dcrawl try`: a few rows of each source, from a short run in a folder that is then thrown away."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from dcrawl.api.errors import job_errors, storage_errors
from dcrawl.api.running import Progress, RunObserver, run_job
from dcrawl.audit.summary import Ending, SourceSummary
from dcrawl.audit.trial import BlockedUrl, FieldRate, blockers_of, field_rates, record_row, unmatched_rows
from dcrawl.crawl.pool.pool import Pool
from dcrawl.crawl.run.run import Run
from dcrawl.crawl.sampling import SampleCrawl, SampledItems
from dcrawl.crawl.shared_clocks import SharedClocks
from dcrawl.errors import DcrawlError
from dcrawl.items import Row
from dcrawl.job.approval import require_approval
from dcrawl.job.loading import load_job, select_sources
from dcrawl.job.model import Job
from dcrawl.job.sources.base import Source
from dcrawl.store.folder import Folder
from dcrawl.wording import plural

__all__ = ["FieldRate", "TriedJob", "TriedSource", "try_job"]

_OPENING = 200  # characters of a document's text


@dataclass
class TriedSource:
    """What a source, or one of its child tables, gave. The job's secrets are masked."""

    name: str
    pages: int | None  # that were read; None for a child table, whose source read them
    count: int  # of the rows that were read
    rows: list[Row]  # the first of them: records or, from a source that has none, documents
    has_records: bool
    fields: dict[str, FieldRate] = field(default_factory=dict)
    blockers: list[BlockedUrl] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class TriedJob:
    """The sources that were tried."""

    sources: list[TriedSource]
    chosen: str | None = None

    @property
    def has_rows(self) -> bool:
        return all(source.count for source in self.sources if source.pages is not None)

    def as_json(self) -> dict[str, Any]:
        """The chosen source, else the first that has records, also stands at the top."""
        every = {source.name: asdict(source) for source in self.sources}
        first = next((source for source in self.sources if source.has_records), self.sources[0])
        return {**every[self.chosen or first.name], "sources": every}


@storage_errors()
def try_job(job_file: Path, source: str | None = None, rows: int = 5, observer: RunObserver | None = None) -> TriedJob:
    """Run it in this process, on the main thread. A source that feeds the chosen one is sampled first."""
    with job_errors():
        job = load_job(job_file)
    return try_loaded_job(job, source, rows, observer)


@storage_errors()
def try_loaded_job(
    job: Job, source: str | None, rows: int, observer: RunObserver | None = None, clocks: SharedClocks | None = None
) -> TriedJob:
    require_approval(job)
    chosen = select_sources(job, source)
    with tempfile.TemporaryDirectory(prefix="dcrawl-try-") as temporary:
        brief, folder = job.brief(Path(temporary), rows), Folder(Path(temporary))
        samples = {each.name: SampledItems(each, rows) for each in _with_feeders(brief, chosen)}

        def crawl(run: Run, pool: Pool, on_progress: Callable[[Progress], None]) -> SampleCrawl:
            sampling = SampleCrawl(run, pool, on_progress, samples, Folder(job.folder))
            if clocks:
                clocks.lend(run.store.db)
            return sampling

        ended = run_job(brief, [sample.source for sample in samples.values()], observer=observer, crawl=crawl)
        if clocks:
            clocks.take(folder)
        if ended.was_interrupted:
            raise KeyboardInterrupt
        if ended.summary.ending is Ending.BROKE_DOWN:
            raise DcrawlError(job.secrets.mask(ended.summary.reason))
        tried = [
            table
            for summary in ended.summary.sources
            for table in _tried(job, folder, samples[summary.name], summary)
            if source in (None, summary.name) or (table.name == summary.name and not table.count)
        ]
    if "ITEM_PIPELINES" in job.settings:
        tried[-1].notes.append("the job's own pipelines were not run")
    return TriedJob(tried, source)


def _with_feeders(job: Job, chosen: list[Source]) -> list[Source]:
    wanted = {source.name for source in chosen}
    for source in reversed(job.sources):
        if source.name in wanted and source.each and source.each.source:
            wanted.add(job.owner_of(source.each.source).name)
    return [source for source in job.sources if source.name in wanted]


def _tried(job: Job, folder: Folder, sample: SampledItems, summary: SourceSummary) -> Iterator[TriedSource]:
    source, mask = sample.source, job.secrets.mask_fragments
    for table in (each for index, each in job.table_sources if job.sources[index].name == source.name):
        records = [record for record in sample.records if (record.child_table or source.name) == table.name]
        rows = [record_row(record, table.columns or []) for record in records[: sample.wanted]]
        prefix = "" if table.name == source.name else table.name.removeprefix(f"{source.name}__") + "."
        rates = field_rates(records, table.columns or [], prefix, mask)
        tried = TriedSource(table.name, None, len(records), rows, True, rates)
        if not sample.shows_records:
            tried.fields = {}
            tried.count, tried.has_records = len(sample.documents), False
            tried.rows = [
                {"url": each.url, "title": each.title, "text": each.text and each.text[:_OPENING]}
                for each in sample.documents[: sample.wanted]
            ]
        if table.name == source.name:
            tried.pages = summary.counts["fetched"] + summary.counts["unchanged"]
            tried.blockers = blockers_of(folder, source.name)
            tried.notes = list(map(mask, _notes(folder, sample, summary, tried)))
        yield tried


def _notes(folder: Folder, sample: SampledItems, summary: SourceSummary, tried: TriedSource) -> Iterator[str]:
    source, counts = sample.source, summary.counts
    yield from (f"{host} was put off: {reason}" for host, reason in summary.put_off.items())
    if unmatched := unmatched_rows(folder, source, sample.documents, sample.records):
        yield unmatched
        if not tried.count:
            return
    elif not (tried.count or tried.blockers or summary.put_off):
        if source.each and source.each.source and not counts["requests"] + counts["skipped"] + counts["pending"]:
            column = source.each.field or "key"
            yield f'the sampled rows of "{source.each.source}" have no value in "{column}" to ask for'
        elif counts["fetched"] and not counts["pending"]:
            yield f"{plural(counts['fetched'], 'reply was', 'replies were')} read, with no rows"
        else:
            yield summary.reason
    # The rates say all that a warning about one field would.
    yield from (text for text in summary.warnings if not any(f'field "{name}"' in text for name in tried.fields))
