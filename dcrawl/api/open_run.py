"""A run that holds its folder. Every way of running a job, or a spider under the add-on, opens one."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

from dcrawl.api.locking import locked, seal_stopped_run
from dcrawl.api.monitoring import expect_to_report, report_run
from dcrawl.api.placement import place_state
from dcrawl.audit.summary import Summary
from dcrawl.crawl.pool.pool import Pool
from dcrawl.crawl.run.lifecycle import end_run, start_run
from dcrawl.crawl.run.run import Run
from dcrawl.crawl.run.signals import Interruption
from dcrawl.errors import DcrawlError, UsageError
from dcrawl.job.model import Job
from dcrawl.job.recorded.rules import declared
from dcrawl.job.sources.base import Source
from dcrawl.store.sources import changed_fields, check_shapes
from dcrawl.store.store import Store


class OpenRun:
    """Locks and recovers the job's folder, and starts or resumes a run in it. `close` must follow."""

    def __init__(
        self,
        job: Job,
        sources: Sequence[Source],
        interruption: Interruption,
        *,
        restart: bool = False,
        accept: bool = False,
        is_driver: bool = False,
        on_move: Callable[[str], None] = lambda line: None,
    ) -> None:
        """`on_move` is told before the state moves into a cluster's database, or out of it."""
        if job.cluster and not is_driver:
            raise UsageError(f"{job.line_of('cluster')}: a job with a `cluster` is started by `dcrawl run`")
        with ExitStack() as held:
            self.store = held.enter_context(
                locked(job.folder, check=lambda store: check_shapes(store.db, job), job=job)
            )
            with self.store.writing():
                place_state(self.store, job, sources, on_move)
                self.field_changes = apply_field_changes(self.store, job, interruption)
                _apply_compare_changes(self.store, sources, interruption)
                start_run(self.store, job, sources, restart=restart, accept=accept)
                expect_to_report(job, self.store.folder, self.store.run.id)
            self._held = held.pop_all()
        self.run = Run(job, sources, self.store, interruption)
        self.pool = Pool.for_sources(job, sources)

    def close(self) -> Summary:
        """End the run, let go of the folder, and tell those whom the job names."""
        report_run(self.run.job, summary := self.end())
        return summary

    def end(self) -> Summary:
        """`close`, but nobody is told."""
        with self._held:
            self.pool.close()
            return end_run(self.store, self.run)


def apply_field_changes(store: Store, job: Job, interruption: Interruption) -> list[str]:
    """Bring the stored rows into line with the job's fields. Returns a line on each source whose fields changed."""
    if not (changed := changed_fields(store.folder, store.db, job)):
        return []
    from dcrawl.audit.reshaping.rewriting import reshape

    def check() -> None:
        if interruption.is_requested:
            raise DcrawlError("stopped before the stored rows got their new fields; the next run starts that again")

    seal_stopped_run(store)  # Its staged rows have the old columns.
    return reshape(store, job, changed, check)


def _apply_compare_changes(store: Store, sources: Sequence[Source], interruption: Interruption) -> None:
    def check() -> None:
        if interruption.is_requested:
            raise DcrawlError("stopped before the stored rows were read with the new `compare`; the next run does that")

    for source in (source for source in sources if source.kind == "api"):
        last = store.state.runs.latest_of(source.name)
        if last and declared(last.job, source.name).get("compare") != getattr(source, "compare", None):
            from dcrawl.audit.reshaping.comparing import renew_digests

            seal_stopped_run(store)  # Its staged rows are in no part yet.
            renew_digests(store, source, check)
