"""`dcrawl cite`."""

from argparse import Namespace

from dcrawl.cli.arguments import Commands, add_command, add_folder, add_report_folder
from dcrawl.cli.printing import say, say_json, tell
from dcrawl.wording import plural


def declare(commands: Commands) -> None:
    parser = add_command(commands, "cite", "write references as BibTeX, RIS and CSL-JSON")
    add_folder(parser)
    parser.add_argument(
        "--style", help="also print them in a CSL style: apa, ieee, vancouver, any other, or a .csl file"
    )
    only = parser.add_mutually_exclusive_group()
    only.add_argument("--claimed", action="store_true", help="only the sources that claims quote")
    only.add_argument("--included", action="store_true", help="only the works that screening has included")
    add_report_folder(parser)


def execute(arguments: Namespace) -> int:
    from dcrawl.api.literature.prisma import cite_included
    from dcrawl.api.research.reporting import cite

    if arguments.included:
        written = cite_included(arguments.folder, style=arguments.style, output=arguments.output)
    else:
        written = cite(arguments.folder, style=arguments.style, claimed_only=arguments.claimed, output=arguments.output)
    files = list(map(str, written.files))
    if arguments.json:
        say_json({"references": written.count, "files": files, "styled": written.styled, "warnings": written.warnings})
    else:
        say(written.styled)
        tell(f"Wrote {plural(written.count, 'reference')} to {', '.join(files)}.")
    tell(*(f"Warning: {each}" for each in written.warnings))
    return 0
