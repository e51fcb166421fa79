"""What a person sees of a run: live progress on a terminal, and a few plain lines anywhere else."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from dcrawl.api.collecting import FinishedRun, Job, RunRecord, Summary
from dcrawl.api.running import RunObserver
from dcrawl.cli.printing import alert_lines, counts_line, hosts_line, inert, skips_lines, tell
from dcrawl.enums import RunOutcome
from dcrawl.wording import duration

if TYPE_CHECKING:
    from rich.live import Live

    from dcrawl.api.running import Progress

_COLOURS = {RunOutcome.COMPLETE: "green", RunOutcome.PARTIAL: "yellow", RunOutcome.FAILED: "red"}


class Display(RunObserver):
    """Shows a run on stderr, and Scrapy's log only if that is asked for."""

    def __init__(self, *, verbose: bool = False, announces: bool = True) -> None:
        self.show_log = tell if verbose else None
        self._announces = announces
        self._is_terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._live: Live | None = None

    @contextmanager
    def watching(self, job: Job, run: RunRecord) -> Iterator[None]:
        if self._announces:
            verb = "Starting" if run.starts == 1 else "Resuming"
            tell(f"{verb} run {run.id} of {job.name} in {job.shown(job.folder)}")
        if self._is_terminal and not self.show_log:
            from rich.console import Console
            from rich.live import Live

            self._live = Live(console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False)
            self._live.start()
        try:
            yield
        finally:
            if self._live:
                with suppress(OSError):
                    self._live.stop()

    def moving(self, line: str) -> None:
        tell(line)

    def fields_changed(self, line: str) -> None:
        tell(f"Changed the fields of {line}.")

    def progress(self, progress: "Progress") -> None:
        if self._live is None:
            return
        from rich.text import Text

        text = Text.assemble(
            (f"{progress.source}  ", "bold"),
            (f"{progress.done:,} done", "green"),
            f"  {progress.pending:,} pending  ",
            (f"{progress.blocked:,} blocked", "red" if progress.blocked else ""),
            f"  {progress.rate:,.1f}/s  {duration(progress.seconds)}\n",
            (inert(_second_line(progress)), "dim"),
            no_wrap=True,
            overflow="ellipsis",
        )
        with suppress(OSError):
            self._live.update(text, refresh=True)

    def summary(self, job: Job, summary: Summary) -> None:
        self.finished(FinishedRun.of(job, summary))

    def finished(self, run: FinishedRun) -> None:
        summary = run.summary
        headline = f"{summary.outcome.capitalize()} after {duration(summary.run.seconds)}"
        if self._is_terminal:
            from rich.console import Console
            from rich.text import Text

            with suppress(OSError):
                Console(stderr=True).print(Text(headline, f"bold {_COLOURS[summary.outcome]}"), end="")
            headline = ""
        lines = [f"{headline}: {run.reason}.", f"  {counts_line(summary.counts)}", *skips_lines(summary.skip_reasons)]
        lines += [*alert_lines(alert.as_json() for alert in summary.alerts), *warning_lines(run.warnings)]
        lines += [f"  Report:   {run.report}"] if run.report else []
        lines += [f"  Blockers: {run.blocker_report}"] if run.blocker_report else []
        tell(*lines, summary.next_step)


def warning_lines(warnings: list[tuple[str, str]]) -> list[str]:
    return [f"  Warning in {source}: {warning}" for source, warning in warnings]


def _second_line(progress: "Progress") -> str:
    if progress.stopping:
        return "Stopping; what is pending is kept. Ctrl-C again ends the process at once."
    waiting = progress.waiting_hosts()
    return hosts_line(progress.put_off, len(waiting), waiting)
