"""The arguments that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from typing import TYPE_CHECKING, TypeAlias

from dcrawl.paths import local_path, locate

if TYPE_CHECKING:
    from argparse import _SubParsersAction

Commands: TypeAlias = "_SubParsersAction[ArgumentParser]"

RUN_EXIT_CODES = """exit codes:
  0  complete (there may be blockers)
  3  partial: work is pending, and the same command goes on with it
  1  failed
  2  bad job file or arguments"""
FOLDER_HELP = "a job's output folder"
REPORT_EXIT_CODES = "Exits 0 if complete, 3 if partial, and 1 if failed."


def add_command(
    commands: Commands, name: str, about: str, *, epilog: str | None = None, takes_json: bool = True
) -> ArgumentParser:
    description = f"{about[0].upper()}{about[1:]}."
    parser = commands.add_parser(
        name, help=about, description=description, epilog=epilog, formatter_class=RawDescriptionHelpFormatter
    )
    if takes_json:
        parser.add_argument("--json", action="store_true", help="print the result as JSON")
    return parser


def add_folder(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=locate, metavar="FOLDER", help=FOLDER_HELP)


def add_verbose(parser: ArgumentParser) -> None:
    parser.add_argument("-v", "--verbose", action="store_true", help="show Scrapy's log of every request")


def add_report_folder(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=local_path, metavar="DIR", help="default: FOLDER-report, beside it")


def add_permissions(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--allow-private",
        action="append",
        default=[],
        metavar="HOST",
        help="a private or loopback host, or a range of addresses, that may be asked; may be repeated",
    )
    parser.add_argument("--delay", type=float, metavar="SECONDS", help="least between requests to a host; default: 1")
    parser.add_argument("--contact", metavar="ADDRESS", help="sent in the User-Agent, so that operators can reach you")


def count(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= 10_000):
        raise ArgumentTypeError("must be a whole number from 1 to 10000")
    return int(text)
