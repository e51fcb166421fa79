"""`dcrawl diff`."""

import json
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

from dcrawl.cli.arguments import (
    Commands,
    add_command,
    add_folder,
)
from dcrawl.cli.printing import say, warn_of_unsealed_run
from dcrawl.wording import plural

if TYPE_CHECKING:
    from dcrawl.api.inspecting import Difference

CHANGED = 4


def declare(commands: Commands) -> None:
    parser = add_command(commands, "diff", "show what the last run found new, changed or gone")
    add_folder(parser)
    parser.add_argument(
        "--since", metavar="RUN", help="show all that changed after this run; the start of its id will do"
    )
    parser.add_argument("--exit-code", action="store_true", help="exit 4 if anything changed")


def execute(arguments: Namespace) -> int:
    from dcrawl.api.inspecting import diff

    result = diff(arguments.folder, arguments.since)
    run_ids = result.run_ids
    warn_of_unsealed_run(result.unsealed_run)
    counts: Counter[str] = Counter(new=0, changed=0, deleted=0)
    if arguments.json:  # It is written as it is found, since it may be larger than memory.
        print(f'{{"runs": {json.dumps(run_ids)}, "changes": [', end="")
    for difference in result.changes:
        if arguments.json:
            print(",\n"[not counts.total() :] + json.dumps(asdict(difference)), end="")
        else:
            say(_lines(difference))
        counts[difference.change] += 1
    if arguments.json:
        print(f'\n], "counts": {json.dumps(counts)}}}')
    else:
        span = f"in run {run_ids[0]}" if len(run_ids) == 1 else f"in {plural(len(run_ids), 'run')}"
        say([", ".join(f"{number:,} {name}" for name, number in counts.items()) + f" {span}."])
    return CHANGED if arguments.exit_code and counts.total() else 0


def _lines(difference: "Difference") -> Iterator[str]:
    from dcrawl.items import canonical_json

    title = f" ({difference.title})" if difference.title else ""
    yield " ".join(f"{difference.change} {difference.source}: {difference.name}{title}".split())
    if difference.blocker:
        yield f"    is now blocked: {difference.blocker}"
    if difference.redirect_to:
        yield f"    now redirects to {difference.redirect_to}"
    for name, (before, after) in difference.fields.items():
        yield f"    {' '.join(name.split())}: {canonical_json(before)} -> {canonical_json(after)}"
    yield from (f"  - {line.expandtabs()}" for line in difference.removed)
    yield from (f"  + {line.expandtabs()}" for line in difference.added)
    for link in difference.links:
        verb = "link" if link.before and link.after else "link added" if link.after else "link removed"
        yield f"    {verb} {canonical_json(link.text)}: {' -> '.join(filter(None, [link.before, link.after]))}"
