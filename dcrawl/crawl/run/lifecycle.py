"""Starting and ending a run, in a folder that this process holds."""

import time
from collections.abc import Sequence
from contextlib import suppress

from dcrawl.audit.closing import write_outputs, write_run_json
from dcrawl.audit.summary import Ending, Summary, summarise
from dcrawl.crawl.run.crawl_log import CrawlLog
from dcrawl.crawl.run.expectations.settling import settle_records
from dcrawl.crawl.run.run import Run
from dcrawl.job.approval import origin_of
from dcrawl.job.model import Job
from dcrawl.job.recorded.rules import READERS, reader_id
from dcrawl.job.sources.base import Source
from dcrawl.store.sources import declare_sources
from dcrawl.store.state.frontier import Frontier
from dcrawl.store.state.runs import ACCEPT, RunRecord
from dcrawl.store.store import Store

MOST_ENTRIES_KEPT = 3000  # of a pass that is over


def start_run(store: Store, job: Job, sources: Sequence[Source], *, restart: bool, accept: bool) -> None:
    """Resume the unsealed run if it had the same sources. Otherwise seal it as it stands, and start a new one."""
    runs, names = store.state.runs, [source.name for source in sources]
    store.folder.progress.unlink(missing_ok=True)
    record = runs.latest()
    if record and not record.sealed and (restart or record.sources != names):
        supersede(store, record)
    if record is None or record.sealed:
        record = runs.new({}, names)
    declare_sources(store, job)
    for source in (source for name, source in runs.sources().items() if restart and name in names):
        frontier = Frontier(store.db, source.id)
        store.state.source_state(source.id).begin_pass(frontier.pending_inputs(), carried=False)
        frontier.begin_pass(keep_pending=False)
    accepts = accept or ACCEPT in record.job  # also when it is resumed without
    record.job = job.as_json() | {"origin": origin_of(job), READERS: _readers(job, record)}
    record.job |= {ACCEPT: True} if accepts else {}
    record.starts += 1
    record.started_at = min(record.started_at, time.time())  # It may have been begun on a fast clock.
    store.take_up(record)
    if record.starts == 1:
        store.diagnostics.add("run_started", sources=names)
    else:
        store.diagnostics.add(
            "run_resumed", requests_returned=store.returned_leases, warc_bytes_removed=store.torn_bytes
        )


def _readers(job: Job, record: RunRecord) -> dict[str, str]:
    """A source that an earlier start of the run read otherwise has none, since its rows are of both kinds."""
    sources = (source for source in job.sources if source.reads_pages)
    now = {source.name: reader_id(job.extract_for(source)) for source in sources}
    before = record.job.get(READERS, {}) if record.starts else now
    return {name: reader for name, reader in now.items() if before.get(name) == reader}


def end_run(store: Store, run: Run) -> Summary:
    """Publish everything, write the reports, and seal the run unless it is to be resumed or has failed."""
    shutdown = run.shutdown
    try:
        if shutdown.error is None:
            run.checkpoints.save_first()
            is_resumable = shutdown.is_interrupted and not all(map(run.has_finished, run.sources))
            summary = _conclude(store, Ending.INTERRUPTED if is_resumable else Ending.FINISHED)
            store.has_saved_clocks = True
            return summary
    except Exception as error:
        shutdown.fail(error)
    store.has_saved_clocks = False
    cause = run.job.secrets.mask(str(shutdown.error))
    summary = summarise(store.db.rolled_back(), run.record, Ending.BROKE_DOWN, cause)
    with suppress(Exception):  # The storage may be what failed.
        store.folder.manifest(run.record.id).unlink(missing_ok=True)
        write_run_json(store.folder, summary)
    return summary


def supersede(store: Store, record: RunRecord) -> None:
    """Seal an unfinished run as it stands."""
    store.take_up(record)
    sources = store.state.runs.sources()
    for source_run in store.state.runs.source_runs(record.id).values():
        if not source_run.ended:
            source_id = sources[source_run.source].id
            CrawlLog(store, source_run, Frontier(store.db, source_id)).report_held()
            settle_records(store, source_run, source_id, is_pass_over=False)
    _conclude(store, Ending.SUPERSEDED)


def _conclude(store: Store, ending: Ending) -> Summary:
    store.publish_all()
    summary = summarise(store.db, store.run, ending)
    store.diagnostics.add("run_ended", outcome=summary.outcome, reason=summary.reason)
    with store.writing():
        write_outputs(store, summary)
        store.folder.progress.unlink(missing_ok=True)
    if ending is not Ending.INTERRUPTED:
        _clear_large_passes(store)
        store.seal()
    else:
        store.diagnostics.flush()
        with store.writing():
            store.db.commit()
    return summary


def _clear_large_passes(store: Store) -> None:
    """The next run may be small, and should not pay for that. A small queue stays, since a recovery can use it."""
    sources = store.state.runs.sources()
    for source_run in store.state.runs.source_runs(store.run.id).values():
        frontier = Frontier(store.db, source_id := sources[source_run.source].id)
        if source_run.ended and not frontier.pending and frontier.has_more_than(MOST_ENTRIES_KEPT):
            frontier.begin_pass(keep_pending=False)
            store.state.source_state(source_id).clear_pass()
