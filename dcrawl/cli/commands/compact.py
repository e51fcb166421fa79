"""`dcrawl compact`."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

from dcrawl.cli.arguments import Commands, add_command, add_folder
from dcrawl.cli.printing import say, say_json
from dcrawl.wording import plural

if TYPE_CHECKING:
    from dcrawl.api.keeping.compacting import Compaction


def declare(commands: Commands) -> None:
    add_folder(add_command(commands, "compact", "merge the tables' small parts; their rows stay as they are"))


def execute(arguments: Namespace) -> int:
    from dcrawl.api.keeping.compacting import compact

    done = compact(arguments.folder)
    say_json(asdict(done)) if arguments.json else say(_lines(done))
    return 0


def _lines(done: "Compaction") -> Iterator[str]:
    if done.leftovers:
        yield f"Removed {plural(done.leftovers, 'part')} whose rows had been merged before."
    yield f"Compacted, as run {done.run_id}." if done.run_id else "There is nothing to merge."
    for name, parts in done.tables.items():
        if parts.after < parts.before:
            yield f"  {name}: {parts.before:,} parts are now {parts.after:,}"
