"""`dcrawl sql`."""

import json
import sys
from argparse import Namespace
from itertools import islice
from typing import TYPE_CHECKING

from dcrawl.cli.arguments import Commands, add_command, add_folder
from dcrawl.cli.columns import cell, table, terminal_width
from dcrawl.cli.printing import inert, say, tell, warn_of_unsealed_run
from dcrawl.wording import plural

if TYPE_CHECKING:
    from dcrawl.api.querying import QueryResult

_ROWS_PER_HEADING = 1000
_EPILOG = """views:
  documents, and each source's name   the current rows
  documents_history, NAME_history     every version, deletion and duplicate
  blockers, ledger, urls              the rows of every run

example:
  dcrawl sql out/shop "SELECT name, price FROM products ORDER BY price LIMIT 5\""""


def declare(commands: Commands) -> None:
    parser = add_command(commands, "sql", "query a collection's tables, in DuckDB's SQL", epilog=_EPILOG)
    add_folder(parser)
    parser.add_argument("query", metavar="QUERY", help="one query that reads, or - to take it from standard input")


def execute(arguments: Namespace) -> int:
    from dcrawl.api.querying import query, query_in

    sql = query_in(sys.stdin.buffer.read()) if arguments.query == "-" else arguments.query
    with query(arguments.folder, sql) as result:
        warn_of_unsealed_run(result.unsealed_run)
        if result.unsealed_decisions:
            tell(f"Warning: the tables lack {result.unsealed_decisions}.")
        _say_json(result) if arguments.json else _say_table(result)
    return 0


def _say_json(result: "QueryResult") -> None:
    """It is written as it is found, since it may be larger than memory."""
    opening = "["
    for row in result.rows:
        print(opening, json.dumps(dict(zip(result.columns, row, strict=True))), sep="\n", end="")
        opening = ","
    print("[]" if opening == "[" else "\n]")


def _say_table(result: "QueryResult") -> None:
    width, names, count = terminal_width() if sys.stdout.isatty() else None, list(map(cell, result.columns)), 0
    while rows := [[inert(cell(value)) for value in row] for row in islice(result.rows, _ROWS_PER_HEADING)]:
        say(table(names, rows, width))
        count += len(rows)
    say([f"{plural(count, 'row')}."])
