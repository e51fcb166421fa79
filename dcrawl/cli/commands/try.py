"""`dcrawl try`."""

import json
import textwrap
from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from dcrawl.cli.arguments import Commands, add_command, count
from dcrawl.cli.columns import GAP, NARROWEST, aligned, cell, table, terminal_width, widths_of
from dcrawl.cli.printing import say, say_json
from dcrawl.paths import local_path
from dcrawl.wording import plural

if TYPE_CHECKING:
    from dcrawl.api.trying import FieldRate, TriedSource


def declare(commands: Commands) -> None:
    parser = add_command(
        commands,
        "try",
        "show a job's first rows, and how often each field matches",
        epilog="It makes a few requests, and writes nothing to the output folder.\nExits 1 if a source gives no rows.",
    )
    parser.add_argument("job", type=local_path, metavar="JOB", help="a job file, in YAML or JSON")
    parser.add_argument("--source", metavar="NAME", help="try only this source")
    parser.add_argument("-n", "--rows", type=count, default=5, metavar="ROWS", help="rows to show (default: 5)")


def execute(arguments: Namespace) -> int:
    import logging

    from dcrawl.api.trying import try_job

    logging.getLogger().addHandler(logging.NullHandler())
    trial = try_job(arguments.job, arguments.source, arguments.rows)
    if arguments.json:
        say_json(trial.as_json())
    else:
        width = terminal_width()
        blocks = ("\n".join(block) for source in trial.sources for block in _blocks(source, width) if block)
        say(["\n\n".join(blocks)])
    return 0 if trial.has_rows else 1


def _blocks(source: "TriedSource", width: int) -> Iterator[list[str]]:
    read = plural(source.count, "row" if source.has_records else "document")
    asked = "" if source.pages is None else f" from {plural(source.pages, 'page')}"
    yield [f"{source.name}: {read}{asked}" + (f"; the first {len(source.rows):,}:" * (source.count > len(source.rows)))]
    if source.rows:
        names = list(source.fields) or (["key", "data"] if source.has_records else ["url", "title"])
        yield table(names, [[cell(row[name]) for name in names] for row in source.rows], width)
    if source.count and source.fields:
        rates = [
            [name, rate.type, f"{rate.matched:,} of {rate.of:,}", _remark(rate)] for name, rate in source.fields.items()
        ]
        lines = [["Field", "Type", "Matched", ""], *rates]
        widths = widths_of(lines)[:3]
        yield aligned(lines, [*widths, max(width - sum(widths) - 4 * len(GAP), NARROWEST)])
    for kind in dict.fromkeys(blocker.type for blocker in source.blockers):
        first, *others = (blocker for blocker in source.blockers if blocker.type == kind)
        more = f" and {len(others):,} more" if others else ""
        yield _wrapped(f"Blocked ({kind}): {first.url}{more}: {first.evidence}", width) + _wrapped(first.advice, width)
    yield [line for note in source.notes for line in _wrapped(f"Note: {note}", width)]


def _remark(rate: "FieldRate") -> str:
    if rate.invalid:
        return f"{rate.invalid:,} did not fit, such as {json.dumps(rate.example, ensure_ascii=False)}"
    return "" if rate.matched else "never found"


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(
        text, width, initial_indent=GAP, subsequent_indent=GAP, break_long_words=False, break_on_hyphens=False
    )
