"""`dcrawl replay`: a job's passes again, one run for each, against the WARC of its output folder."""

import shutil
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from dcrawl.audit.redaction import refuse_half_redacted
from dcrawl.audit.summary import Ending, Summary
from dcrawl.crawl.recording import Recording
from dcrawl.crawl.run import Run
from dcrawl.errors import StoreError, UsageError
from dcrawl.job.model import Job
from dcrawl.store.folder import Folder
from dcrawl.store.state.sqlite import snapshot


def replay(job: Job, new: Path, collect: Callable[[Run], Summary]) -> list[Summary]:
    """The new folder is built under another name, so it is there whole or not at all."""
    old = Folder.existing(job.folder)
    refuse_half_redacted(old)
    is_inside = not old.is_remote and new.resolve().is_relative_to(old.root.resolve())
    if is_inside or (new.exists() and (new.is_file() or any(new.iterdir()))):
        raise UsageError(f"{new} is in use; replay writes a new folder, outside {old.root}")
    unfinished, summaries = new.resolve().with_name(f".{new.resolve().name}.replaying"), []
    shutil.rmtree(unfinished, ignore_errors=True)
    with snapshot(old) as db:
        redactions = db.execute("SELECT * FROM redactions").fetchall() if db else []
    offline = job.offline(unfinished)
    try:
        with closing(Recording(old)) as recording:
            passes = {source.name: recording.passes(source) for source in job.sources}
            for recording.pass_number in range(1, max(passes.values()) + 1):
                sources = [source for source in job.sources if passes[source.name] >= recording.pass_number]
                run = Run(offline, sources, recording=recording)
                run.home.keep_redacted(redactions)
                summaries.append(collect(run))
                if run.interrupted or summaries[-1].ending is not Ending.FINISHED:
                    raise StoreError(f"the replay was not finished, so {new} was not written: {summaries[-1].reason}")
        unfinished.replace(new)
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)
    return summaries
