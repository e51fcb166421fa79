"""Running a job in this process."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from dcrawl.audit.summary import Summary
from dcrawl.crawl import replaying
from dcrawl.crawl.run import Run
from dcrawl.crawl.run_log import logging_to
from dcrawl.crawl.runner import collect, stopping_on_signals
from dcrawl.job.loading import require_runnable
from dcrawl.job.model import Job
from dcrawl.job.sources.base import Source
from dcrawl.store.state.runs import RunRecord

if TYPE_CHECKING:
    from dcrawl.crawl.progress import Progress as Progress


class RunObserver:
    """Is told how a run goes. This one ignores it all."""

    show_log: Callable[[str], None] | None = None  # is given Scrapy's whole log, a line at a time

    @contextmanager
    def watching(self, job: Job, run: RunRecord) -> Iterator[None]:
        """Surrounds the collecting: from when the folder is taken until the run is closed."""
        yield

    def progress(self, progress: "Progress") -> None:
        """Called a few times a second."""


@dataclass(frozen=True)
class RunResult:
    """How a run ended."""

    summary: Summary
    was_interrupted: bool  # by a signal, even if nothing was left to do


def run_job(
    job: Job, sources: Sequence[Source], *, restart: bool = False, observer: RunObserver | None = None
) -> RunResult:
    """Run or resume some of a job's sources. A signal stops it in good order."""
    observer = observer or RunObserver()
    require_runnable(job)
    with stopping_on_signals() as signals:
        driver = None
        if job.cluster:
            from dcrawl.cluster.driver import DriversRun

            driver = DriversRun(job, sources, restart=restart)
        run = signals.watch(driver or Run(job, sources, restart=restart))
        with observer.watching(job, run.record), logging_to(run, observer.show_log):
            driver.collect(observer.progress) if driver else collect(run, observer.progress)
        return RunResult(run.close(), run.interrupted)


def replay_job(job: Job, new: Path, observer: RunObserver | None = None) -> list[Summary]:
    """Build a new folder from the WARC in the job's own, with a run for each pass."""
    watcher = observer or RunObserver()
    require_runnable(job.offline(new))
    with stopping_on_signals() as signals:

        def one_pass(run: Run) -> Summary:
            with watcher.watching(job, signals.watch(run).record), logging_to(run, watcher.show_log):
                collect(run, watcher.progress)
            return run.close()

        return replaying.replay(job, new, one_pass)
