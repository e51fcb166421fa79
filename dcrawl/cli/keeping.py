"""`dcrawl diff`, `export` and `redact`: the care of a collection over time."""

import json
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict

from dcrawl.audit.changes import Difference, differences
from dcrawl.audit.summary import plural
from dcrawl.cli.printing import say, say_json
from dcrawl.errors import UsageError
from dcrawl.items import canonical_json
from dcrawl.store.folder import Folder

CHANGED = 4


def diff(arguments: Namespace) -> int:
    folder = Folder.existing(arguments.folder)
    run_ids = [each for each in folder.run_ids() if (folder.run_json(each) or {}).get("sources") != {}]
    if arguments.since is None:
        run_ids = run_ids[-1:]
    elif named := [each for each in folder.run_ids() if each.startswith(arguments.since)]:
        run_ids = [each for each in run_ids if each > named[-1]]
    else:
        raise UsageError(f'{folder.root} has no run "{arguments.since}"; its last are {", ".join(run_ids[-5:])}')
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
    write(folder, arguments.format, arguments.output, table=arguments.table, history=arguments.history, without=without)
    say_json({"format": arguments.format, "output": str(arguments.output)}) if arguments.json else say(
        [f"Wrote {arguments.output}."]
    )
    return 0


def redact(arguments: Namespace) -> int:
    from dcrawl.audit import redaction
    from dcrawl.audit.claims import finish_claim
    from dcrawl.audit.why import why
    from dcrawl.crawl.run import supersede
    from dcrawl.evidence.cache import drop_index
    from dcrawl.store.store import Store

    folder = Folder.existing(arguments.folder)
    if not arguments.reason.strip():
        raise UsageError("--reason must say something")
    url = why(folder, arguments.url)["url"]
    if "://" not in url:
        raise UsageError(f'"{arguments.url}" is not an http or https address')
    store = Store(folder.root)
    try:
        redaction.finish_redaction(store)
        finish_claim(store)
        if (run := store.runs.latest()) and not run.sealed:
            supersede(store, run)
        plan = redaction.redact(store, url, arguments.reason)
    finally:
        drop_index(folder)
        store.close(clocks_saved=not store.flights.last_contact)
    if arguments.json:
        say_json({"url": plan.url, "urls": plan.keys, "rows": plan.rows, "same_text": plan.twins})
        return 0
    say([f"Redacted {', '.join(plan.keys)}, which had {plural(plan.rows, 'row')}. It will not be fetched again."])
    say(f"The same text is also at {twin}, which is kept." for twin in plan.twins[:20])
    return 0
