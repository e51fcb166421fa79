"""`dcrawl run`, `replay` and `dcrawl demo`."""

from argparse import Namespace
from pathlib import Path

from dcrawl.api.running import replay_job, run_job
from dcrawl.audit.summary import plural
from dcrawl.cli.display import Display
from dcrawl.cli.printing import counts_line, say_json, tell
from dcrawl.errors import UsageError
from dcrawl.job.loading import job_for_urls, load_job, select_sources
from dcrawl.job.model import Job
from dcrawl.protocols.urls import starts_with_host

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
    job = load_job(arguments.job, arguments.recorded, needs_secrets=False)
    summaries = replay_job(job, arguments.output, Display(verbose=arguments.verbose, announces=False))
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
    display = Display(verbose=arguments.verbose)
    summary = run_job(job, select_sources(job, source), restart=restart, observer=display).summary
    display.summary(job, summary)
    if arguments.json:
        say_json({"output": job.secrets.mask(str(job.folder)), **summary.as_json()})
    return summary.outcome.exit_code
