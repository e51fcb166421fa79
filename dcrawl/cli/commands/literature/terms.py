"""`dcrawl terms`."""

from argparse import Namespace
from dataclasses import asdict

from dcrawl.cli.arguments import Commands, add_command, add_folder, count
from dcrawl.cli.columns import table
from dcrawl.cli.printing import say, say_json, tell
from dcrawl.wording import plural


def declare(commands: Commands) -> None:
    parser = add_command(commands, "terms", "list the words and phrases that set a collection or a query's hits apart")
    add_folder(parser)
    parser.add_argument(
        "query", nargs="*", metavar="QUERY", help="as for `dcrawl search`; default: the whole collection"
    )
    parser.add_argument("-n", "--limit", type=count, default=20, metavar="N", help="of each kind; default: 20")
    parser.add_argument(
        "--source", action="append", default=[], metavar="NAME", help="only this source; may be repeated"
    )


def execute(arguments: Namespace) -> int:
    from dcrawl.api.literature.terms import NOTICE, terms

    found = terms(arguments.folder, " ".join(arguments.query) or None, arguments.limit, arguments.source)
    if arguments.json:
        say_json({"notice": NOTICE, **asdict(found)})
        return 0
    for kind, listed in (("phrase", found.phrases), ("word", found.words)):
        rows = [[each.term, f"{each.sources:,}", f"{each.hosts:,}", f"{each.times:,}"] for each in listed]
        say([*table([kind, "sources", "hosts", "times"], rows, None), ""] if rows else [])
    if found.phrases or found.words:
        tell(f"From {plural(found.sources, 'independent source')}. {NOTICE}")
    elif not found.notes:
        tell(f"No unusual word recurs in the {plural(found.sources, 'independent source')}.")
    tell(*found.notes)
    return 0
