"""`dcrawl diff`."""

import json
from argparse import Namespace
from collections import Counter
from dataclasses import asdict

from dcrawl.cli.arguments import (
    Commands,
    add_command,
    add_folder,
)
from dcrawl.cli.printing import say, warn_of_unsealed_run
from dcrawl.wording import plural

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
            say(difference.lines())
        counts[difference.change] += 1
    if arguments.json:
        print(f'\n], "counts": {json.dumps(counts)}}}')
    else:
        span = f"in run {run_ids[0]}" if len(run_ids) == 1 else f"in {plural(len(run_ids), 'run')}"
        say([", ".join(f"{number:,} {name}" for name, number in counts.items()) + f" {span}."])
    return CHANGED if arguments.exit_code and counts.total() else 0
