"""Bringing a held folder's rows into line with a job's fields, before a run collects."""

from dcrawl.api.locking import seal_stopped_run
from dcrawl.crawl.run.signals import Interruption
from dcrawl.errors import DcrawlError
from dcrawl.job.model import Job
from dcrawl.store.sources import changed_fields
from dcrawl.store.store import Store


def apply_field_changes(store: Store, job: Job, interruption: Interruption) -> list[str]:
    """Returns a line on each source whose fields have changed."""
    if not (changed := changed_fields(store.folder, store.db, job)):
        return []
    from dcrawl.audit.reshaping.rewriting import reshape

    def check() -> None:
        if interruption.is_requested:
            raise DcrawlError("stopped before the stored rows got their new fields; the next run starts that again")

    seal_stopped_run(store)  # Its staged rows have the old columns.
    return reshape(store, job, changed, check)
