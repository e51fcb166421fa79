"""`dcrawl recover`."""

from argparse import Namespace
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from dcrawl.cli.arguments import Commands, add_command
from dcrawl.cli.printing import say, say_json
from dcrawl.paths import locate
from dcrawl.wording import plural

if TYPE_CHECKING:
    from dcrawl.api.keeping.recovering import Recovery

_MOST_FILES, _MOST_ROWS = 50, 10


def declare(commands: Commands) -> None:
    epilog = "It makes no request. Exits 0 if all is back or nothing was damaged, 3 if something is lost, else 1."
    parser = add_command(commands, "recover", "rebuild a folder's lost or damaged state and files", epilog=epilog)
    parser.add_argument("job", type=locate, metavar="JOB", help="the job file, or its output folder")
    parser.add_argument("-o", "--output", type=locate, metavar="FOLDER", help="in place of the job's output folder")
    parser.add_argument(
        "--without-database", action="store_true", help="a cluster's database that does not answer is lost for good"
    )


def execute(arguments: Namespace) -> int:
    from dcrawl.api.keeping.recovering import recover

    folder, report = recover(arguments.job, arguments.output, without_database=arguments.without_database)
    say_json({"output": folder, **report.as_json()}) if arguments.json else say(_lines(folder, report))
    return 3 if report.lost else 0


def _lines(folder: str, report: "Recovery") -> Iterator[str]:
    if report.run_id is None:
        yield f"Nothing in {folder} is damaged, so nothing was changed."
        return
    yield from (f"{each.path} was {each.damage}: {each.remedy}." for each in report.mended[:_MOST_FILES])
    if len(report.mended) > _MOST_FILES:
        yield f"And {plural(len(report.mended) - _MOST_FILES, 'more file')}."
    for loss in report.lost:
        yield f"Lost, in {loss.path}: {loss.message}."
        shown = () if loss.kind == "cells" else islice(loss.rows, _MOST_ROWS)
        yield from ("  " + " ".join(filter(None, (row["id"], row["url"]))) for row in shown)
        if shown and len(loss.rows) > _MOST_ROWS:
            yield f"  and {len(loss.rows) - _MOST_ROWS:,} more"
    if report.set_aside:
        yield f"{plural(len(report.set_aside), 'damaged file is', 'damaged files are')} kept in {folder}/set-aside."
    if report.deleted:
        yield f"Deleted, as they may have held what was redacted: {', '.join(report.deleted)}."
    outcome = "Recovered, but not all could be brought back" if report.lost else "Recovered, and nothing is lost"
    yield f"{outcome}. {folder}/runs/{report.run_id}/recovery.json has the whole account."
