"""`dcrawl status`."""

from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from dcrawl.cli.arguments import Commands, add_command, add_folder
from dcrawl.cli.printing import alert_lines, counts_line, hosts_line, say, say_json, skips_lines
from dcrawl.wording import duration, plural

if TYPE_CHECKING:
    from dcrawl.api.inspecting import LiveProgress, Status


def declare(commands: Commands) -> None:
    parser = add_command(commands, "status", "show where a collection stands, also during a run")
    add_folder(parser)


def execute(arguments: Namespace) -> int:
    from dcrawl.api.inspecting import status

    facts = status(arguments.folder)
    say_json(facts) if arguments.json else say(_lines(facts))
    return 0


def _lines(facts: "Status") -> Iterator[str]:

    yield f"{facts['folder']}: {facts['state']}, {plural(facts['runs'], 'run')}"
    if facts["run_id"]:
        going = "going" if facts["progress"] else "going; counts are from its last checkpoint"
        ending = ": ".join(filter(None, [facts["outcome"], facts["reason"]])) or going
        yield f"Run {facts['run_id']}, {duration(facts['seconds'] or 0)}: {ending}"
    for name, source in facts["sources"].items():
        yield (
            f"  {name}, pass {source['pass']}: {counts_line(source['counts'])}"
            if source["pass"]
            else f"  {name}: not begun"
        )
        yield from skips_lines(source.get("skip_reasons", {}), "    ")
        yield from (f"    {host} was put off: {reason}" for host, reason in list(source["put_off"].items())[:10])
    yield from alert_lines(facts["alerts"])
    if facts["progress"]:
        yield from _progress_lines(facts["progress"])
    for worker in facts["workers"]:
        hosts = plural(worker["hosts_leased"], "host")
        yield f"  Worker {worker['pid']} on {worker['host']}: {hosts}, {worker['rate']:,.1f} URLs a second"
    yield "Rows in the tables: " + ", ".join(f"{count:,} {name}" for name, count in facts["tables"].items())
    if facts["next_step"]:
        yield facts["next_step"]


def _progress_lines(now: "LiveProgress") -> Iterator[str]:
    counts = f"{now['done']:,} done, {now['pending']:,} pending, {now['blocked']:,} blocked"
    verb = "Stopping" if now["stopping"] else "Collecting"
    yield f"  {verb} {now['source']}: {counts}, {now['rate']:,.1f} URLs a second"
    if now["hosts_waiting"] or now["hosts_put_off"]:
        waits = [(each["host"], each["seconds"]) for each in now["longest_waits"]]
        yield f"    {hosts_line(now['hosts_put_off'], now['hosts_waiting'], waits)}"
