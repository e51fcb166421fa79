"""`dcrawl repair`."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

from dcrawl.cli.arguments import Commands, add_command
from dcrawl.cli.printing import say, say_json, warn_of_unsealed_run
from dcrawl.paths import local_path, locate
from dcrawl.wording import plural

if TYPE_CHECKING:
    from dcrawl.api.repairing import Checkup, Repair

_EXIT_CODES = """exit codes:
  0  nothing is broken, or there is a proposal for all that is
  3  there are proposals, but not for all that is broken
  1  something is broken, and there is no proposal
  2  bad job file or arguments"""


def declare(commands: Commands) -> None:
    about = "propose selectors and paths for a site or API that has changed, without any request"
    parser = add_command(commands, "repair", about, epilog=_EXIT_CODES)
    parser.add_argument("job", type=local_path, metavar="JOB", help="a job file that has been run since the change")
    parser.add_argument("--write", action="store_true", help="put the proposals into the job file")
    parser.add_argument("--source", metavar="NAME", help="look only at this source")
    parser.add_argument("-o", "--output", type=locate, metavar="FOLDER", help="the output folder, if not the job's")


def execute(arguments: Namespace) -> int:
    from dcrawl.api.repairing import repair, write_repair

    found, is_written = repair(arguments.job, arguments.source, arguments.output), False
    warn_of_unsealed_run(found.unsealed_run)
    if not arguments.json:
        say(line for checkup in found.checkups for line in _lines(checkup))
    try:
        if arguments.write and found.proposals:
            write_repair(found)
            is_written = True
    finally:  # The proposals are of use even if the file cannot take them.
        if arguments.json:
            say_json(_as_json(found, is_written=is_written))
    if found.proposals and not arguments.json:
        changes = plural(len(found.proposals), "change")
        done = f"Wrote {changes} to {found.path}. Run the job again."
        say([done if is_written else f"Add --write to make {changes} to {found.path}."])
    return 0 if not found.unrepaired else 3 if found.proposals else 1


def _lines(checkup: "Checkup") -> Iterator[str]:
    if not (checkup.proposals or checkup.unrepaired):
        healthy = f"nothing to repair; compared {plural(checkup.compared, 'known row')}"
        yield f"{checkup.source}: {checkup.note or healthy}."
        return
    yield f"{checkup.source}:"
    for each in checkup.proposals:
        dropped = [key for key in ("regex", "locale", "item") if key in (each.keys or ())]
        without = f", without its {' and '.join(dropped)}" if dropped else ""
        share = f"{each.agreeing:,} of {each.compared:,} agree, {each.agreement:.0%}"
        yield f"  {each.field}: {each.old}  ->  {each.new}{without}  ({share})"
    for broken in checkup.unrepaired:
        yield f"  {broken.field}: nothing sound{' in place of ' + broken.old if broken.old else ''}: {broken.reason}."


def _as_json(found: "Repair", *, is_written: bool) -> dict[str, object]:
    return {
        "proposals": list(map(asdict, found.proposals)),
        "unrepaired": list(map(asdict, found.unrepaired)),
        "sources": [{"name": each.source, "compared": each.compared, "note": each.note} for each in found.checkups],
        "written": is_written,
    }
