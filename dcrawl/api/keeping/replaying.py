"""Building a new folder from the WARC of another, offline."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from dcrawl.api.open_run import OpenRun
from dcrawl.api.running import EndedRun, RunObserver, closed, watched
from dcrawl.audit.redaction import refuse_half_redacted
from dcrawl.audit.summary import Ending, Summary
from dcrawl.crawl.run.signals import stopping_on_signals
from dcrawl.enums import RunOutcome
from dcrawl.errors import FolderHeld, StoreError, UsageError
from dcrawl.job.loading import require_runnable
from dcrawl.job.model import Job
from dcrawl.store import files
from dcrawl.store.folder import Folder
from dcrawl.store.inputs import repeat_recorded_inputs
from dcrawl.store.state.runs import ACCEPT, REDACTED_BEFORE

if TYPE_CHECKING:
    from dcrawl.crawl.replay.index import ReplayIndex


def replay_job(job: Job, new: Path, observer: RunObserver | None = None) -> list[Summary]:
    """Build a new folder from the WARC in the job's own, with a run for each pass. It is there whole or not at all."""
    from dcrawl.crawl.replay.index import ReplayIndex
    from dcrawl.recovery.redactions import redactions_of

    old = Folder.existing(job.folder)
    refuse_half_redacted(old)
    _check_target(old, new)
    offline = job.offline(new.resolve().with_name(f".{new.resolve().name}.replaying"))
    require_runnable(offline)
    redactions, accepted, summaries = redactions_of(old, job), _accepted_passes(old), []
    with _building(offline.folder, new), stopping_on_signals() as interruption, closing(ReplayIndex(old)) as index:
        _check_target(old, new)  # Another replay may have ended meanwhile.
        passes = {source.name: index.passes(source) for source in job.sources}
        for source in job.sources:  # Under a limit, one pass may span several of the earlier source's.
            if source.each and source.each.source:
                passes[source.name] = max(passes[source.name], passes[job.owner_of(source.each.source).name])
        for index.pass_number in range(1, max(passes.values()) + 1):
            sources = [source for source in job.sources if passes[source.name] >= index.pass_number]
            opened = OpenRun(offline, sources, interruption, accept=index.pass_number in accepted)
            opened.store.keep_redacted(redactions)
            opened.store.run.job |= {REDACTED_BEFORE: redactions} if redactions else {}
            repeat_recorded_inputs(opened.store, old, sources, index.pass_number)
            result = _replay_pass(opened, index, observer or RunObserver())
            if result.was_interrupted or result.summary.ending is not Ending.FINISHED:
                raise StoreError(f"the replay was not finished, so {new} was not written: {result.summary.reason}")
            summaries.append(result.summary)
        offline.folder.replace(new)
    if index.has_lost_records and (last := summaries[-1]).outcome is RunOutcome.COMPLETE:
        last.outcome, last.reason = RunOutcome.PARTIAL, f"{old.root} has lost some records, as `dcrawl recover` found"
    return summaries


def _check_target(old: Folder, new: Path) -> None:
    is_inside = not old.is_remote and new.resolve().is_relative_to(old.root.resolve())
    if is_inside or (new.exists() and (new.is_file() or any(new.iterdir()))):
        problem = f"is part of {old.root}" if is_inside else "is a file" if new.is_file() else "is not empty"
        raise UsageError(f"{new} {problem}; replay writes a new folder, outside {old.root}")


@contextmanager
def _building(scratch: Path, new: Path) -> Iterator[None]:
    """Holds the folder in which a replay is built, empty at first. A killed replay may have left one."""
    files.make_folder(scratch)
    descriptor = os.open(scratch, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FolderHeld(f"another replay is writing {new}; wait for it to end, or choose another folder") from None
        try:
            for name in files.entries_in(scratch):
                files.remove(scratch / name)
            yield
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
    finally:
        os.close(descriptor)


def _accepted_passes(folder: Folder) -> set[int]:
    runs = (run for run in folder.run_jsons() if ACCEPT in run["job"])
    return {source["pass"] for run in runs for source in run["sources"].values()}


def _replay_pass(opened: OpenRun, index: "ReplayIndex", observer: RunObserver) -> EndedRun:
    from dcrawl.crawl.replay.crawl import ReplayCrawl
    from dcrawl.crawl.runner import collect

    with watched(opened, observer):
        collect(ReplayCrawl(opened.run, opened.pool, observer.progress, index))
    return closed(opened)
