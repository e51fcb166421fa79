"""`dcrawl status`, `why` and `verify`. None of them writes to the folder."""

from argparse import Namespace
from collections.abc import Iterator
from typing import Any

from dcrawl.audit import status as statuses
from dcrawl.audit import verify as verification
from dcrawl.audit import why as fates
from dcrawl.audit.ledger import anchor
from dcrawl.audit.summary import duration, plural
from dcrawl.cli.printing import counts_line, say, say_json
from dcrawl.store.folder import Folder
from dcrawl.store.manifests import signing_key


def status(arguments: Namespace) -> int:
    facts = statuses.status(Folder.existing(arguments.folder))
    say_json(facts) if arguments.json else say(_status_lines(facts))
    return 0


def why(arguments: Namespace) -> int:
    answer = fates.why(Folder.existing(arguments.folder), arguments.url)
    say_json(answer) if arguments.json else say(_why_lines(answer))
    return 0


def verify(arguments: Namespace) -> int:
    result = verification.verify(Folder.existing(arguments.folder), signing_key())
    say_json(result.as_json()) if arguments.json else say(_verify_lines(result))
    return 1 if result.problem_count else 0


def _status_lines(facts: statuses.Status) -> Iterator[str]:
    yield f"{facts['folder']}: {facts['state']}, {plural(facts['runs'], 'run')}"
    if facts["run_id"]:
        ending = (
            ": ".join(filter(None, [facts["outcome"], facts["reason"]])) or "going; counts are from its last checkpoint"
        )
        yield f"Run {facts['run_id']}, {duration(facts['seconds'] or 0)}: {ending}"
    for name, source in facts["sources"].items():
        yield (
            f"  {name}, pass {source['pass']}: {counts_line(source['counts'])}"
            if source["pass"]
            else f"  {name}: not begun"
        )
        yield from (f"    {host} was put off: {reason}" for host, reason in list(source["put_off"].items())[:10])
    for worker in facts["workers"]:
        hosts = plural(worker["hosts_leased"], "host")
        yield f"  Worker {worker['pid']} on {worker['host']}: {hosts}, {worker['rate']:,.1f} URLs a second"
    yield "Rows in the tables: " + ", ".join(f"{count:,} {name}" for name, count in facts["tables"].items())
    if facts["next_step"]:
        yield facts["next_step"]


def _why_lines(answer: dict[str, Any]) -> Iterator[str]:
    yield f"{answer['url']}: {answer['outcome']}" + (f" ({answer['reason']})" if answer["reason"] else "")
    blocker, document = answer.get("blocker") or {}, answer.get("document") or {}
    tried = answer.get("attempts") and plural(answer["attempts"], "request")
    facts = {
        "Meaning": answer.get("meaning"),
        "Source": answer.get("source") and f"{answer['source']}, pass {answer['pass']}, depth {answer['depth']}",
        "Found on": answer.get("found_on"),
        "Tried": tried and tried + (f", HTTP {answer['status']}" if answer.get("status") else ""),
        "Shown by": blocker.get("evidence"),
        "Fallback": blocker.get("fallback"),
        "Picture": blocker.get("screenshot"),
        "Advice": blocker.get("advice"),
        "Document": document and f"{document['doc_id']} ({document['change']}) {document['title'] or ''}",
        "Repeats": document.get("duplicate_of") and f"{document['duplicate_of']} ({document['duplicate_kind']})",
        "Flags": ", ".join(document.get("flags") or ()),
        "Archived": anchor(answer.get("warc_file"), answer.get("warc_offset")),
        "History": len(answer["history"]) > 1
        and "; ".join(f"{row['source']} pass {row['pass']} {row['outcome']}" for row in answer["history"][-8:]),
        "Leads to": answer.get("redirect_to"),
    }
    yield from (f"  {label + ':':<10}{value}" for label, value in facts.items() if value)
    if "target" in answer:
        yield from _why_lines(answer["target"])


def _verify_lines(result: verification.Verification) -> Iterator[str]:
    yield from (f"Problem: {problem}" for problem in result.problems)
    yield from (f"Not checked: {note}" for note in result.not_checked)
    kinds = ["run", "file", "row", *(kind for kind in ("quote", "signature") if result.checked[kind + "s"])]
    checked = ", ".join(plural(result.checked[kind + "s"], kind) for kind in kinds)
    verdict = f"Failed, with {plural(result.problem_count, 'problem')}" if result.problem_count else "Verified"
    yield f"{verdict}. Checked {checked}."
