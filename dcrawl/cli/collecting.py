"""`dcrawl run`, `replay` and `dcrawl demo`."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from dcrawl.audit.summary import Summary, plural
from dcrawl.cli.display import Display
from dcrawl.cli.printing import counts_line, say_json, tell
from dcrawl.errors import UsageError
from dcrawl.job.loading import job_for_urls, load_job, require_cluster_extra, select_sources
from dcrawl.job.model import Job
from dcrawl.job.source import Source
from dcrawl.protocols.urls import starts_with_host

if TYPE_CHECKING:
    from dcrawl.cluster.driver import DriversRun
    from dcrawl.crawl.run import Run

_FILE_ENDINGS = (".yaml", ".yml", ".json", ".txt", ".csv", ".toml")


def run(arguments: Namespace) -> int:
    files = [target for target in arguments.targets if not _is_url(target)]
    if files and len(arguments.targets) > 1:
        raise UsageError(f'"{files[0]}" is not a URL; give one job file, or one or more URLs')
    job = load_job(Path(files[0]), arguments.output) if files else job_for_urls(arguments.targets, arguments.output)
    if arguments.every is not None:
        from dcrawl.cli.scheduling import repeat

        select_sources(job, arguments.source)
        return repeat(arguments)
    return _collect(job, arguments, arguments.source, restart=arguments.restart)


def replay(arguments: Namespace) -> int:
    from dcrawl.crawl import replaying
    from dcrawl.crawl.runner import collect, stopping_on_signals

    job = load_job(arguments.job, arguments.recorded, needs_secrets=False)
    with stopping_on_signals() as signals:

        def one_pass(run: "Run") -> Summary:
            with Display(signals.watch(run), verbose=arguments.verbose, announces=False) as display:
                collect(run, display.progress)
            return run.close()

        summaries = replaying.replay(job, arguments.output, one_pass)
    last = summaries[-1]
    counts = {name: sum(summary.counts[name] for summary in summaries) for name in last.counts}
    tell(f"Replayed {plural(len(summaries), 'pass', 'passes')} into {arguments.output}: {counts_line(counts)}")
    tell(*(f"  Warning in {source.name}: {warning}" for source in last.sources for warning in source.warnings))
    tell(f"The last is {last.outcome}: {last.reason}.")
    if arguments.json:
        say_json({"output": str(arguments.output), **last.as_json(), "counts": counts, "passes": len(summaries)})
    return last.outcome.exit_code


def demo(arguments: Namespace) -> int:
    from dcrawl.cli.demo.server import demo_job

    with demo_job(arguments.output) as job:
        return _collect(job, arguments)


def _is_url(target: str) -> bool:
    """A mistyped file name must not be taken for a host and crawled."""
    if "://" in target:
        return True
    return starts_with_host(target) and not target.lower().endswith(_FILE_ENDINGS) and not Path(target).is_file()


def _collect(job: Job, arguments: Namespace, source: str | None = None, *, restart: bool = False) -> int:
    sources = select_sources(job, source)
    from dcrawl.crawl.run import Run
    from dcrawl.crawl.runner import collect, stopping_on_signals

    with stopping_on_signals() as signals:
        driver = _driver(job, sources, restart=restart) if job.cluster else None
        run = signals.watch(driver or Run(job, sources, restart=restart))
        with Display(run, verbose=arguments.verbose) as display:
            driver.collect(display.progress) if driver else collect(run, display.progress)
        summary = run.close()
    display.summary(summary)
    if arguments.json:
        say_json({"output": job.secrets.mask(str(job.folder)), **summary.as_json()})
    return summary.outcome.exit_code


def _driver(job: Job, sources: list[Source], *, restart: bool) -> "DriversRun":
    require_cluster_extra(job)
    from dcrawl.cluster.driver import DriversRun

    return DriversRun(job, sources, restart=restart)
