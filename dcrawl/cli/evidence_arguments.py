"""The arguments of the commands that turn a collection into evidence."""

import math
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable

from dcrawl.paths import local_path

_OUTCOMES = "Exits 0 if complete, 3 if partial, and 1 if failed."
_ASK = f"""environment:
  SEARXNG_URL or TAVILY_API_KEY    the search service
  OPENAI_BASE_URL, OPENAI_API_KEY  an OpenAI-compatible endpoint, for --model

{_OUTCOMES} Asking again goes on from what was collected."""


def _count(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= 10_000):
        raise ArgumentTypeError("must be a whole number from 1 to 10000")
    return int(text)


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 1 <= seconds <= 86_400:
        raise ArgumentTypeError("must be a number of seconds from 1 to 86400")
    return seconds


def add_evidence_commands(command: Callable[..., ArgumentParser]) -> None:
    search = command("search", "answering", "find passages in a collection's documents and records")
    search.add_argument("query", nargs="+", metavar="QUERY", help="plain words; accents are optional")
    search.add_argument("-n", "--limit", type=_count, default=10, metavar="N", help="passages to show; default: 10")
    search.add_argument("--semantic", action="store_true", help="also by meaning; needs the extra `semantic`")
    search.add_argument("--model", metavar="NAME", help="another sentence-transformers model, or its folder")

    claim = command(
        "claim",
        "answering",
        "add a claim to the ledger, if its quote is in the source",
        epilog="Exits 1, and shows the nearest passage, if it is not.",
    )
    claim.add_argument("text", metavar="TEXT", help="the claim, in your words")
    claim.add_argument("--doc", required=True, metavar="ID", help="a doc_id from `dcrawl search`")
    claim.add_argument("--quote", required=True, help="the source's words that support it")
    claim.add_argument("--question", metavar="ID", help="the sub-question that it serves")
    claim.add_argument(
        "--criterion", metavar="N", help="that sub-question's criterion which it meets, by number or text"
    )
    claim.add_argument("--contradicts", metavar="CLAIM", help="an earlier claim's number or id")

    plan = command("plan", "planning", "show a job's questions, hosts, limits and time, without any request")
    plan.add_argument("job", type=local_path, metavar="JOB", help="a job file")
    plan.add_argument("--approve", metavar="NAME", help="record that NAME approves this exact plan")

    command("gate", "answering", "score how well the claims cover the plan", epilog="Exits 0 if it passes, else 1.")

    report = command("report", "answering", "write the answer and its evidence as HTML and Markdown", epilog=_OUTCOMES)
    report.add_argument("--answer", type=local_path, metavar="FILE", help="text or Markdown that cites claims as [n]")

    cite = command("cite", "answering", "write references as BibTeX, RIS and CSL-JSON")
    cite.add_argument("--style", help="also print them in a CSL style: apa, ieee, vancouver, any other, or a .csl file")
    cite.add_argument("--claimed", action="store_true", help="only the sources that claims quote")
    for each in (report, cite):
        each.add_argument("-o", "--output", type=local_path, metavar="DIR", help="default: FOLDER-report, beside it")

    _add_ask(command("ask", "asking", "search the web for a question, collect the pages, and report", epilog=_ASK))

    ledger = command(
        "ledger",
        "ledgers",
        "validate, sign, verify or score any ledger CSV",
        epilog="Exits 1 if the ledger has a problem.",
    )
    ledger.add_argument("action", choices=("validate", "sign", "verify", "score"))
    ledger.add_argument("file", type=local_path, metavar="FILE", help="its signature is FILE.hmac")
    ledger.add_argument("--key-env", default="DCRAWL_LEDGER_KEY", metavar="NAME", help="default: DCRAWL_LEDGER_KEY")


def _add_ask(ask: ArgumentParser) -> None:
    ask.add_argument("question", nargs="+", metavar="QUESTION")
    ask.add_argument(
        "--depth",
        choices=("quick", "standard", "deep"),
        default="standard",
        help="2, 3 or 8 searches and as many reads, in 60, 120 or 300 s; default: standard",
    )
    ask.add_argument("--searches", type=_count, metavar="N", help="in place of the depth's")
    ask.add_argument("--reads", type=_count, metavar="N", help="likewise")
    ask.add_argument("--seconds", type=_seconds, metavar="N", help="likewise")
    ask.add_argument("--model", metavar="NAME", help="proposes queries, claims and the answer; default: OPENAI_MODEL")
    ask.add_argument("--search", choices=("searxng", "tavily"), help="default: the one that is set up")
    ask.add_argument("--search-url", metavar="URL", help="the search service's address")
    ask.add_argument("--search-terms", metavar="URL", help="terms that invite clients, where its robots.txt does not")
    ask.add_argument("--allow-private", action="store_true", help="also read results at private addresses")
    ask.add_argument("--contact", metavar="ADDRESS", help="sent in the User-Agent")
    ask.add_argument(
        "-o", "--output", type=local_path, metavar="FOLDER", help="default: one in out/, named after the question"
    )
