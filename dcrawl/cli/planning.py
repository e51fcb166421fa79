"""`dcrawl plan`."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from dcrawl.audit.summary import duration, plural
from dcrawl.cli.printing import say, say_json
from dcrawl.errors import UsageError
from dcrawl.evidence.plans import describe
from dcrawl.extract.cleaning import clean_line
from dcrawl.job.approval import approve
from dcrawl.job.loading import load_job

_MOST_HOSTS = 50


def plan(arguments: Namespace) -> int:
    job = load_job(arguments.job, needs_secrets=False)
    if arguments.approve is not None:
        if job.research is None:
            raise UsageError(f"{job.origin} has no `research` block to approve; `dcrawl init research` shows one")
        if not (name := clean_line(arguments.approve, 200)):
            raise UsageError("--approve needs the name of whoever approves")
        approve(job, name)
    facts = describe(job)
    say_json(facts) if arguments.json else say(_lines(facts))
    return 0


def _lines(facts: dict[str, Any]) -> Iterator[str]:
    research = facts["research"]
    yield f"Question: {research['question']}" if research else f"{facts['name']} has no `research` block."
    yield from (f"Constraint: {constraint}" for constraint in (research["constraints"] if research else ()))
    for part in research["sub_questions"] if research else ():
        after = f", after {', '.join(part['depends_on'])}" if part["depends_on"] else ""
        yield f"  {part['id']}: {part['question']} ({plural(part['min_sources'], 'source')}{after})"
        yield from (f"    {number}. {criterion}" for number, criterion in enumerate(part["criteria"], 1))
    yield "Sources:"
    for source in facts["sources"]:
        yield from _source_lines(source)
    if facts["allow_private"]:
        yield "It may fetch from private addresses."
    if facts["max_seconds"]:
        yield f"A run ends after {duration(facts['max_seconds'])}."
    if facts["estimated_seconds"] is None:
        yield "Estimate: none, as nothing bounds a source's requests; limits.max_seconds would."
    else:
        yield f"Estimate: about {duration(facts['estimated_seconds'])} if it reaches its limits, without retries."
    if approval := facts["approval"]:
        yield f"Approved by {approval['by']} at {approval['at']} (plan {facts['digest'][:12]})."
    elif research:
        state = "An edit has voided its approval" if facts["status"] == "void" else "Not approved"
        barred = ", so nothing will be fetched or claimed" if research["require_approval"] else ", and it needs none"
        yield f"{state}{barred}. To approve it, add --approve NAME."


def _source_lines(source: dict[str, Any]) -> Iterator[str]:
    limits = [f"{key} {most:,}" for key, most in source["limits"].items()]
    most = (
        "no bound on requests"
        if source["requests"] is None
        else f"about {plural(source['requests'], 'request')} at most"
    )
    yield f"  {source['name']} ({source['kind']}): {', '.join([*limits, most])}"
    hosts = list(source["hosts"].items())
    yield from (f"    {host}, {delay:g} s between requests" for host, delay in hosts[:_MOST_HOSTS])
    if len(hosts) > _MOST_HOSTS:
        yield f"    and {len(hosts) - _MOST_HOSTS:,} more, which --json lists"
    if source["other_hosts"]:
        yield "    any public host that its links or inputs lead to"
    if source["robots"] != "obey":
        yield "    under the service's terms, in place of its robots.txt"
