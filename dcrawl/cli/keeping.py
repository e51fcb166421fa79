"""`dcrawl diff`, `export` and `redact`: the care of a collection over time."""

import json
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice

from dcrawl.audit.changes import Difference, differences
from dcrawl.audit.summary import plural
from dcrawl.cli.printing import say, say_json, tell
from dcrawl.errors import UsageError
from dcrawl.items import canonical_json
from dcrawl.store.folder import Folder

CHANGED = 4
_MOST_SHOWN = 200


def diff(arguments: Namespace) -> int:
    folder = Folder.existing(arguments.folder)
    run_ids = [each for each in folder.run_ids() if (folder.run_json(each) or {}).get("sources") != {}]
    if arguments.since is None:
        run_ids = run_ids[-1:]
    elif named := [each for each in folder.run_ids() if each.startswith(arguments.since)]:
        run_ids = [each for each in run_ids if each > named[-1]]
    else:
        raise UsageError(f'{folder.root} has no run "{arguments.since}"; its last are {", ".join(run_ids[-5:])}')
    _warn_if_unsealed(folder)
    counts: Counter[str] = Counter(new=0, changed=0, deleted=0)
    if arguments.json:  # It is written as it is found, since it may be larger than memory.
        print(f'{{"runs": {json.dumps(run_ids)}, "changes": [', end="")
    for difference in differences(folder, run_ids):
        if arguments.json:
            print(",\n"[not counts.total() :] + json.dumps(asdict(difference)), end="")
        else:
            say(_lines(difference))
        counts[difference.change] += 1
    if arguments.json:
        print(f'\n], "counts": {json.dumps(counts)}}}')
    else:
        span = f"in run {run_ids[0]}" if len(run_ids) == 1 else f"in {plural(len(run_ids), 'run')}"
        say([", ".join(f"{count:,} {name}" for name, count in counts.items()) + f" {span}."])
    return CHANGED if arguments.exit_code and counts.total() else 0


def _warn_if_unsealed(folder: Folder) -> None:
    for run_id in folder.run_ids()[-1:]:
        if not folder.manifest(run_id).exists():
            tell(f"Warning: run {run_id} is going, or was stopped, so some of its rows may be missing here.")


def _lines(difference: Difference) -> Iterator[str]:
    title = f" ({difference.title})" if difference.title else ""
    yield " ".join(f"{difference.change} {difference.source}: {difference.name}{title}".split())
    for name, (before, after) in difference.fields.items():
        yield f"    {' '.join(name.split())}: {canonical_json(before)} -> {canonical_json(after)}"
    yield from (f"  - {line.expandtabs()}" for line in difference.removed)
    yield from (f"  + {line.expandtabs()}" for line in difference.added)


def export(arguments: Namespace) -> int:
    from dcrawl.audit.exports.export import export as write

    without = set(arguments.without.lower().replace(",", " ").split())
    folder = Folder.existing(arguments.folder)
    form, target = arguments.format, arguments.output
    rows = write(folder, form, target, table=arguments.table, history=arguments.history, without=without)
    _warn_if_unsealed(folder)
    if arguments.json:
        say_json({"format": form, "output": str(target), "rows": rows})
    else:
        tables = ", ".join(f"{plural(count, 'row')} of {name}" for name, count in rows.items())
        say([f"Wrote {target}: {tables}." if tables else f"Wrote {target}."])
    return 0


def redact(arguments: Namespace) -> int:
    from dcrawl.api import redacting

    done = redacting.redact(arguments.folder, arguments.url, arguments.reason)
    kept = done.kept
    if arguments.json:
        say_json({"url": done.url, "urls": done.urls, "rows": done.rows, "kept": kept})
        return 0
    had = plural(done.rows, "row") if done.rows else "no rows"
    say([f"Redacted {', '.join(done.urls)}, which had {had}. It will not be fetched again."])
    say(["These are kept; redact each that must go too:"] if kept else ())
    say(f"  {other} {tie}" for other, tie in islice(kept.items(), _MOST_SHOWN))
    say([f"  and {len(kept) - _MOST_SHOWN:,} more"] if len(kept) > _MOST_SHOWN else ())
    return 0
