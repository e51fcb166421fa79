"""`dcrawl search`."""

from argparse import Namespace
from dataclasses import asdict

from dcrawl.cli.arguments import Commands, add_command, add_folder, count
from dcrawl.cli.printing import say, say_json, tell


def declare(commands: Commands) -> None:
    parser = add_command(commands, "search", "find passages in a collection's documents and records")
    add_folder(parser)
    parser.add_argument("query", nargs="+", metavar="QUERY", help="plain words; accents are optional")
    parser.add_argument("-n", "--limit", type=count, default=10, metavar="N", help="passages to show; default: 10")
    parser.add_argument("--semantic", action="store_true", help="also by meaning; needs the extra `semantic`")
    parser.add_argument("--model", metavar="NAME", help="another sentence-transformers model, or its folder")


def execute(arguments: Namespace) -> int:
    from dcrawl.api.research.searching import search

    result = search(
        arguments.folder,
        " ".join(arguments.query),
        arguments.limit,
        semantic=arguments.semantic,
        model=arguments.model,
        on_embedding=lambda done, total: tell(f"Embedding passages: {done:,} of {total:,} done."),
    )
    if arguments.json:
        say_json(list(map(asdict, result.hits)))
        return 0
    for hit in result.hits:
        say([_line(f"{hit.title or hit.source} <{hit.url}>"), f"  --doc {hit.doc_id}", f"  {_line(hit.passage)}", ""])
    if not result.hits:
        unpublished = " A run is going, and its rows are searched once it publishes them." if result.is_running else ""
        tell(f"No passage has any of those words.{unpublished}")
    return 0


def _line(text: str) -> str:
    return " ".join(text.split())
