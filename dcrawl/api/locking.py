"""Taking a folder for writing. Every operation that writes does so here, and finds the folder recovered."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dcrawl.audit.claims import finish_claim
from dcrawl.audit.compaction import finish_compaction
from dcrawl.audit.migration import finish_migration
from dcrawl.audit.redaction import finish_redaction
from dcrawl.recovery.sealing import finish_recoveries
from dcrawl.store.store import Store


@contextmanager
def locked(
    root: Path, *, check: Callable[[Store], None] | None = None, reclaim: Callable[[Store], None] | None = None
) -> Iterator[Store]:
    """Lock a folder, migrate it if it has an earlier format, and finish what a killed process had committed itself to.

    `check` may refuse the folder before anything in it has changed. `reclaim` fetches the state from a cluster.
    """
    store = Store(root, reclaim, check)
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
