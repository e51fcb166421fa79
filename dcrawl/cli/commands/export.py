"""`dcrawl export`."""

import signal
import sys
from argparse import Namespace

from dcrawl.cli.arguments import Commands, add_command, add_folder
from dcrawl.cli.printing import say, say_json, tell, warn_of_unsealed_run
from dcrawl.wording import plural


def declare(commands: Commands) -> None:
    parser = add_command(commands, "export", "write the current rows, or the archive, in another format")
    add_folder(parser)
    formats = ("csv", "jsonl", "parquet", "database", "markdown", "chunks", "files", "wacz", "prov", "package")
    parser.add_argument("--format", required=True, choices=formats)
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="PATH",
        help="a folder for markdown, files and package; for csv, jsonl and parquet, a file for one table or a folder "
        "for all; for database, FILE.sqlite, FILE.duckdb or postgresql://USER@HOST/NAME",
    )
    parser.add_argument("--table", metavar="NAME", help="documents, blockers, ledger, urls, or a source with records")
    parser.add_argument("--columns", metavar="A,B", help="only these columns of the table, in this order")
    parser.add_argument("--history", action="store_true", help="every version, deletion and duplicate")
    parser.add_argument("--without", default="", metavar="PARTS", help="for a package: warc, text, or warc,text")
    parser.add_argument("--prefix", default="", metavar="TEXT", help="for a database: the start of each table's name")
    parser.add_argument("--chunk-size", type=int, metavar="N", help="the most characters in a chunk; default: 2000")


def execute(arguments: Namespace) -> int:
    from dcrawl.api.exporting import export

    form, without = arguments.format, arguments.without.lower().replace(",", " ").split()
    options = {"table": arguments.table, "history": arguments.history, "chunk_size": arguments.chunk_size}
    columns = arguments.columns and [name.strip() for name in arguments.columns.split(",") if name.strip()]
    options |= {"columns": columns, "prefix": arguments.prefix}
    usual = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that it clears up
    try:
        done = export(arguments.folder, form, arguments.output, without=without, **options)
    finally:
        signal.signal(signal.SIGTERM, usual)
    warn_of_unsealed_run(done.unsealed_run)
    tell(*(f"Warning: {warning}." for warning in done.warnings))
    if arguments.json:
        more: dict[str, object] = {"chunks": done.chunks} if form == "chunks" else {}
        more |= {"warnings": done.warnings} if done.warnings else {}
        say_json({"format": form, "output": str(done.output), "rows": done.rows, **more})
    elif form in ("markdown", "chunks", "files"):
        chunks = "" if done.chunks is None else f"{plural(done.chunks, 'chunk')} of "
        say([f"Wrote {done.output}: {chunks}{plural(done.rows['documents'], 'document')}."])
    else:
        tables = ", ".join(f"{plural(rows, 'row')} of {name}" for name, rows in done.rows.items())
        say([f"Wrote {done.output}: {tables}." if tables else f"Wrote {done.output}."])
    return 0
