"""`dcrawl plan`."""

from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING

from dcrawl.cli.arguments import Commands, add_command
from dcrawl.cli.printing import say, say_json
from dcrawl.paths import local_path
from dcrawl.wording import duration, plural

if TYPE_CHECKING:
    from dcrawl.api.jobs import PlanOutline, SourceOutline

_MOST_HOSTS = 50


def declare(commands: Commands) -> None:
    parser = add_command(commands, "plan", "show a job's questions, hosts, limits and time, without any request")
    parser.add_argument("job", type=local_path, metavar="JOB", help="a job file")
    parser.add_argument("--approve", metavar="NAME", help="record that NAME approves this exact plan")


def execute(arguments: Namespace) -> int:
    from dcrawl.api.jobs import approve_plan, plan

    outline = plan(arguments.job) if arguments.approve is None else approve_plan(arguments.job, arguments.approve)
    say_json(outline) if arguments.json else say(_lines(outline))
    return 0


def _lines(outline: "PlanOutline") -> Iterator[str]:

    research = outline["research"]
    yield f"Question: {research['question']}" if research else f"{outline['name']} has no `research` block."
    yield from (f"Constraint: {constraint}" for constraint in (research["constraints"] if research else ()))
    for part in research["sub_questions"] if research else ():
        after = f", after {', '.join(part['depends_on'])}" if part["depends_on"] else ""
        yield f"  {part['id']}: {part['question']} ({plural(part['min_sources'], 'source')}{after})"
        yield from (f"    {number}. {criterion}" for number, criterion in enumerate(part["criteria"], 1))
    if research:
        review = "; each claim needs a review by someone other than its author" * research["require_review"]
        yield f"Profile: {research['profile']}, with {plural(research['revisions'], 'round')} of revision{review}."
    yield "Sources:" if outline["sources"] else "Sources: none; `dcrawl fetch` may add a page of any public host."
    for source in outline["sources"]:
        yield from _source_lines(source)
    if outline["allow_private"]:
        yield "It may fetch from private addresses."
    if outline["max_seconds"]:
        yield f"A run ends after {duration(outline['max_seconds'])}."
    if outline["estimated_seconds"] is None:
        yield "Estimate: none, as nothing bounds a source's requests; limits.max_seconds would."
    elif outline["sources"]:
        yield f"Estimate: about {duration(outline['estimated_seconds'])} if it reaches its limits, without retries."
    if approval := outline["approval"]:
        yield f"Approved by {approval['by']} at {approval['at']} (plan {outline['digest'][:12]})."
    elif research:
        state = "An edit has voided its approval" if outline["status"] == "void" else "Not approved"
        barred = ", so nothing will be fetched or claimed" if research["require_approval"] else ", and it needs none"
        yield f"{state}{barred}. To approve it, add --approve NAME."


def _source_lines(source: "SourceOutline") -> Iterator[str]:

    limits = [f"{key} {most:,}" for key, most in source["limits"].items()]
    most = (
        "no bound on requests"
        if source["requests"] is None
        else f"about {plural(source['requests'], 'request')} at most"
    )
    yield f"  {source['name']} ({source['kind']}): {', '.join([*limits, 'no request' if source['paths'] else most])}"
    yield from (f"    {path}, on this machine" for path in source["paths"])
    hosts = list(source["hosts"].items())
    yield from (f"    {host}, {delay:g} s between requests" for host, delay in hosts[:_MOST_HOSTS])
    if len(hosts) > _MOST_HOSTS:
        yield f"    and {len(hosts) - _MOST_HOSTS:,} more, which --json lists"
    if source["other_hosts"]:
        yield "    any public host that its links or inputs lead to"
    if source["robots"] != "obey":
        yield "    under the service's terms, in place of its robots.txt"
