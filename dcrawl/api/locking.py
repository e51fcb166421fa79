"""Taking a folder for writing. Every operation that writes does so here, and finds the folder recovered."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dcrawl.api.placement import reach_state
from dcrawl.audit.claims import finish_claim
from dcrawl.audit.compaction import finish_compaction
from dcrawl.audit.migration import finish_migration
from dcrawl.audit.redaction import finish_redaction
from dcrawl.job.model import Job
from dcrawl.recovery.sealing import finish_recoveries
from dcrawl.store.store import Store


@contextmanager
def locked(root: Path, *, check: Callable[[Store], None] | None = None, job: Job | None = None) -> Iterator[Store]:
    """Lock a folder, migrate it if it has an earlier format, and finish what a killed process had committed itself to.

    `check` may refuse the folder before anything in it has changed. A cluster's database is used only if a run is open
    there, and the `job` may say where it is. Whoever needs the queue or the versions calls `reach_state`.
    """
    store = Store(root, lambda store: reach_state(store, job), check)
    try:
        with store.writing():
            finish_recoveries(store)
            finish_migration(store)
            finish_redaction(store)
            finish_claim(store)
            finish_compaction(store)
        yield store
    finally:
        store.close()


def seal_stopped_run(store: Store) -> None:
    """Seal the last run as it stands, if it was stopped. Its pending work is kept for the next."""
    if (run := store.state.runs.latest()) and not run.sealed:
        from dcrawl.crawl.run.lifecycle import supersede

        supersede(store, run)
