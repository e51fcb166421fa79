"""Telling a job's webhook, recipients and metrics how a run went. None of that can fail the run."""

from collections.abc import Iterator
from contextlib import contextmanager

from dcrawl.api.errors import storage_errors
from dcrawl.audit.summary import Summary
from dcrawl.errors import DcrawlError, FolderHeld
from dcrawl.job.model import Job
from dcrawl.store.folder import Folder
from dcrawl.store.state.outbox import Outbox


def expect_to_report(job: Job, folder: Folder, run_id: str) -> None:
    """From the run's start, so that one which is killed before its message has left is made up for."""
    for number in range(len(job.notify)):
        Outbox(folder, number).add(run_id)


def report_run(job: Job, summary: Summary) -> None:
    """What goes wrong joins the summary's warnings."""
    warnings, unsent = summary.sources[-1].warnings, []
    if job.webhook:
        from dcrawl.crawl.run.webhook import call_webhook

        warnings += filter(None, [call_webhook(job, summary)])
    if job.notify:
        from dcrawl.audit.monitoring.notifying import notify_of_run

        warnings += (unsent := list(notify_of_run(job, Folder(job.folder), summary.as_json())))
    warnings += _write_metrics(job, summary, len(unsent))


def report_failure(job: Job, cause: str) -> list[str]:
    """For a run that has no summary. Returns what went wrong in telling of it."""
    from dcrawl.audit.monitoring.messages import failure_message
    from dcrawl.audit.monitoring.notifying import notify

    unsent = list(notify(job, failure_message(job.name, cause))) if job.notify else []
    return unsent + _write_metrics(job, None, len(unsent))


@contextmanager
def reporting_failure(job: Job) -> Iterator[None]:
    """Surrounds the start of a run. If another holds the folder, that one will report."""
    try:
        with storage_errors():
            yield
    except FolderHeld:
        raise
    except DcrawlError as error:
        if problems := report_failure(job, str(error)):
            error.args = ("\n".join([str(error), *(f"Warning: {problem}." for problem in problems)]),)
        raise


def _write_metrics(job: Job, summary: Summary | None, unsent: int) -> list[str]:
    if job.metrics is None:
        return []
    from dcrawl.audit.monitoring.metrics import write_metrics

    problem = write_metrics(job.metrics_file, job.name, summary, unsent)
    return [job.secrets.mask(problem)] if problem else []
