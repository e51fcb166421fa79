"""`dcrawl export`."""

from argparse import Namespace

from dcrawl.cli.arguments import Commands, add_command, add_folder
from dcrawl.cli.printing import say, say_json, warn_of_unsealed_run
from dcrawl.paths import local_path
from dcrawl.wording import plural


def declare(commands: Commands) -> None:
    parser = add_command(commands, "export", "write the current rows, or the archive, in another format")
    add_folder(parser)
    parser.add_argument("--format", required=True, choices=("csv", "jsonl", "wacz", "prov", "package"))
    parser.add_argument(
        "-o",
        "--output",
        type=local_path,
        required=True,
        metavar="PATH",
        help="for csv and jsonl, a file for one table or a folder for all",
    )
    parser.add_argument("--table", metavar="NAME", help="documents, blockers, ledger, urls, or a source with records")
    parser.add_argument("--history", action="store_true", help="every version, deletion and duplicate")
    parser.add_argument("--without", default="", metavar="PARTS", help="for a package: warc, text, or warc,text")


def execute(arguments: Namespace) -> int:
    from dcrawl.api.exporting import export

    form, without = arguments.format, arguments.without.lower().replace(",", " ").split()
    done = export(
        arguments.folder, form, arguments.output, table=arguments.table, history=arguments.history, without=without
    )
    warn_of_unsealed_run(done.unsealed_run)
    if arguments.json:
        say_json({"format": form, "output": str(done.output), "rows": done.rows})
    else:
        tables = ", ".join(f"{plural(rows, 'row')} of {name}" for name, rows in done.rows.items())
        say([f"Wrote {done.output}: {tables}." if tables else f"Wrote {done.output}."])
    return 0
