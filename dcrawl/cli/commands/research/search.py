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
    parser.add_argument(
        "--per-document", type=count, metavar="N", help="the most from one document; default: 2, while others have any"
    )
    for option, name, about in (
        ("--source", "NAME", "only this source"),
        ("--host", "HOST", "only this host and its subdomains"),
        ("--language", "CODE", "only this language, such as en"),
    ):
        parser.add_argument(option, action="append", default=[], metavar=name, help=f"{about}; may be repeated")
    parser.add_argument("--since", metavar="DATE", help="published, or else captured, in or after a year, month or day")
    parser.add_argument("--until", metavar="DATE", help="likewise, in or before")
    parser.add_argument("--history", action="store_true", help="also earlier versions, and what has been deleted")
    parser.add_argument("--semantic", action="store_true", help="also by meaning; needs the extra `semantic`")
    parser.add_argument("--model", metavar="NAME", help="another sentence-transformers model, or its folder")


def execute(arguments: Namespace) -> int:
    from dcrawl.api.research.searching import Filters, search

    filters = Filters(
        arguments.source, arguments.host, arguments.language, arguments.since, arguments.until, arguments.history
    )
    result = search(
        arguments.folder,
        " ".join(arguments.query),
        arguments.limit,
        filters=filters,
        per_document=arguments.per_document,
        semantic=arguments.semantic,
        model=arguments.model,
        on_embedding=lambda done, total: tell(f"Embedding passages: {done:,} of {total:,} done."),
    )
    if arguments.json:
        say_json(list(map(asdict, result.hits)))
        return 0
    for hit in result.hits:
        notes = [f"published {hit.published}"] if hit.published else []
        notes += [] if hit.is_current else [f"an earlier version, captured {hit.captured}"]
        place = f"  --doc {hit.doc_id} --offset {hit.start}" + f"  ({'; '.join(notes)})" * bool(notes)
        say([_line(f"{hit.title or hit.source} <{hit.url}>"), place, f"  {_line(hit.passage)}", ""])
    if not result.hits:
        unpublished = " A run is going, and its rows are searched once it publishes them." if result.is_running else ""
        which = "" if filters == Filters([], [], [], history=filters.history) else " that fits the filters"
        tell(f"No passage{which} has any of those words.{unpublished}")
    return 0


def _line(text: str) -> str:
    return " ".join(text.split())
