"""The `dcrawl` command."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from dcrawl.api.errors import storage_errors
from dcrawl.cli.printing import report_error
from dcrawl.errors import DcrawlError
from dcrawl.version import VERSION

# The files of cli/commands/ and of its folders, in the order of `--help`.
_COLLECTING = "demo init schema probe check try run repair replay status why verify diff show sql export".split()
_KEEPING = "redact compact recover move-state".split()
_RESEARCH = "fetch search claim claims withdraw review plan gate report cite ask ledger mcp skill evals".split()
_LITERATURE = "works screen snowball prisma terms".split()
COMMANDS = [*_COLLECTING, *_KEEPING, *_RESEARCH, *_LITERATURE, "serve"]


def _command(name: str) -> ModuleType:
    folder = "research." if name in _RESEARCH else "literature." if name in _LITERATURE else ""
    return import_module(f"dcrawl.cli.commands.{folder}{name.replace('-', '_')}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dcrawl",
        description="Collect public data politely, to WARC, Parquet, an evidence ledger and a blocker report.",
        epilog="Start with `dcrawl demo`, or `dcrawl init` to write a job.",
    )
    parser.add_argument("--version", action="version", version=f"dcrawl {VERSION}")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND")
    for name in COMMANDS:
        _command(name).declare(commands)
    return parser


def _execute(arguments: argparse.Namespace) -> int:
    from dcrawl.api.run_process import tune_process  # `--help` does without what this loads.

    tune_process()
    exit_code: int = _command(arguments.command).execute(arguments)
    return exit_code


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    try:
        with storage_errors():  # Standard output may be a file too.
            arguments = parser.parse_args(argv)
            if arguments.command is None:
                parser.print_help(sys.stderr)
                return 2
            exit_code = _execute(arguments)
            sys.stdout.flush()
    except DcrawlError as error:
        return report_error(error)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as in `dcrawl status | head -1`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return exit_code
