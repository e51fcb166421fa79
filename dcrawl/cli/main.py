"""The `dcrawl` command. Each subcommand imports what it needs, so that `--help` answers at once."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from dcrawl.cli.evidence_arguments import add_evidence_commands
from dcrawl.cli.printing import report_error
from dcrawl.crawl.worker import GC_THRESHOLDS
from dcrawl.errors import DcrawlError, StoreError
from dcrawl.paths import local_path, locate, storage_fault
from dcrawl.version import VERSION

_EXIT_CODES = """exit codes:
  0  complete (there may be blockers)
  3  partial: work is pending, and the same command goes on with it
  1  failed
  2  bad job file or arguments"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dcrawl",
        description="Collect public data politely, to WARC, Parquet, an evidence ledger and a blocker report.",
        epilog="Start with `dcrawl demo`, or `dcrawl init` to write a job.",
    )
    parser.add_argument("--version", action="version", version=f"dcrawl {VERSION}")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND")

    def command(name: str, module: str, about: str, *, epilog: str | None = None) -> argparse.ArgumentParser:
        sub = commands.add_parser(
            name,
            help=about,
            description=f"{about[0].upper()}{about[1:]}.",
            epilog=epilog,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        sub.set_defaults(module=module)
        if name not in ("init", "schema"):
            sub.add_argument("--json", action="store_true", help="print the result as JSON")
        if module in ("reading", "keeping", "answering"):
            sub.add_argument("folder", type=locate, metavar="FOLDER", help="a job's output folder")
        if module == "collecting":
            sub.add_argument("-v", "--verbose", action="store_true", help="show Scrapy's log of every request")
        return sub

    demo = command("demo", "collecting", "crawl a bundled sample web on this machine")
    demo.add_argument(
        "-o", "--output", type=local_path, default=Path("out/demo"), metavar="FOLDER", help="default: out/demo"
    )

    init = command("init", "jobs", "write a commented job file")
    init.add_argument(
        "example",
        nargs="?",
        metavar="EXAMPLE",
        help="site (the default), listing, sitemap, api, feed, repository, journals, dois, pubmed, graphql, "
        "archive, research or identifiers",
    )
    init.add_argument(
        "-o", "--output", type=local_path, default=Path("job.yaml"), metavar="FILE", help="default: job.yaml"
    )

    init.add_argument(
        "--from",
        dest="config",
        type=local_path,
        metavar="FILE",
        help="take the limits of a D Research research.config.json",
    )
    command("schema", "jobs", "print the job file's JSON Schema, for an editor")

    probe = command(
        "probe", "probing", "say what an address is, and print a job for it", epilog="Exits 1 if it is blocked."
    )
    probe.add_argument("url", metavar="URL", help="a site, sitemap, feed, OAI-PMH endpoint or API")

    check = command("check", "jobs", "validate a job file, without any request")
    check.add_argument("job", type=local_path, metavar="JOB", help="a job file, in YAML or JSON")

    run = command("run", "collecting", "run or resume a job, or crawl some URLs with the defaults", epilog=_EXIT_CODES)
    run.add_argument("targets", nargs="+", metavar="JOB|URL", help="a job file, or one or more URLs")
    run.add_argument("-o", "--output", type=locate, metavar="FOLDER", help="default: the job's output, or out/<host>")
    run.add_argument("--source", metavar="NAME", help="collect only this source")
    run.add_argument("--restart", action="store_true", help="drop pending work and start a new pass; rows are kept")

    run.add_argument(
        "--every",
        metavar="WHEN",
        help='keep running: at an interval such as 6h, or by a cron expression such as "0 3 * * *"',
    )

    replay = command(
        "replay", "collecting", "rebuild the tables from the WARC in a job's output, offline", epilog=_EXIT_CODES
    )
    replay.add_argument("job", type=local_path, metavar="JOB", help="the job as it is to be now")
    replay.add_argument("-o", "--output", type=local_path, metavar="NEW", required=True, help="a new folder")
    replay.add_argument("--from", dest="recorded", type=locate, metavar="FOLDER", help="default: the job's output")

    command("status", "reading", "show where a collection stands, also during a run")
    why = command("why", "reading", "say what became of a URL")
    why.add_argument("url", metavar="URL", help="in any spelling that leads to the same page")
    command(
        "verify",
        "reading",
        "check files, rows and signatures against the archive",
        epilog="Exits 0 if all is well, else 1.",
    )
    diff = command("diff", "keeping", "show what the last run found new, changed or gone")
    diff.add_argument(
        "--since", metavar="RUN", help="show all that changed after this run; the start of its id will do"
    )
    diff.add_argument("--exit-code", action="store_true", help="exit 4 if anything changed")

    export = command("export", "keeping", "write the current rows, or the archive, in another format")
    export.add_argument("--format", required=True, choices=("csv", "jsonl", "wacz", "prov", "package"))
    export.add_argument(
        "-o",
        "--output",
        type=local_path,
        required=True,
        metavar="PATH",
        help="for csv and jsonl, a file for one table or a folder for all",
    )
    export.add_argument("--table", metavar="NAME", help="documents, blockers, ledger, urls, or a source with records")
    export.add_argument("--history", action="store_true", help="every version, deletion and duplicate")
    export.add_argument("--without", default="", metavar="PARTS", help="for a package: warc, text, or warc,text")

    redact = command("redact", "keeping", "remove a URL's content from a collection, for good")
    redact.add_argument("url", metavar="URL")
    redact.add_argument("--reason", required=True, metavar="TEXT", help="kept with the tombstone")

    add_evidence_commands(command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    gc.set_threshold(*GC_THRESHOLDS)
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # Arrow's own keeps what it has freed.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Others would only spin while NumPy loads.
    atexit.register(gc.freeze)  # There is no point in looking for garbage in a process that is ending.
    parser = _parser()
    try:
        arguments = parser.parse_args(argv)
        if arguments.command is None:
            parser.print_help(sys.stderr)
            return 2
        exit_code: int = getattr(import_module(f"dcrawl.cli.{arguments.module}"), arguments.command)(arguments)
        sys.stdout.flush()
    except DcrawlError as error:
        return report_error(error)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as in `dcrawl status | head -1`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if not (cause := storage_fault(error)):
            raise
        return report_error(StoreError(f"cannot use {getattr(error, 'filename', None) or 'the storage'}: {cause}"))
    return exit_code
