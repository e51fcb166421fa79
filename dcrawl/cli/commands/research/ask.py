"""`dcrawl ask`."""

import math
from argparse import ArgumentTypeError, Namespace
from typing import TYPE_CHECKING

from dcrawl.cli.arguments import REPORT_EXIT_CODES, Commands, add_command, count
from dcrawl.cli.commands.research.report import report_lines
from dcrawl.cli.printing import say, say_json, tell
from dcrawl.errors import UsageError
from dcrawl.paths import local_path

if TYPE_CHECKING:
    from dcrawl.api.research.asking import AskEvent
    from dcrawl.api.research.reporting import Report

_EPILOG = f"""environment:
  SEARXNG_URL or TAVILY_API_KEY    the search service
  OPENAI_BASE_URL, OPENAI_API_KEY  an OpenAI-compatible endpoint, for --model
They may also stand in ./.env, or be saved by --setup.

{REPORT_EXIT_CODES} Asking again goes on from what was collected."""


def declare(commands: Commands) -> None:
    parser = add_command(
        commands, "ask", "search the web for a question, collect the pages, and report", epilog=_EPILOG
    )
    parser.add_argument("question", nargs="*", metavar="QUESTION")
    parser.add_argument("--setup", action="store_true", help="choose a search service and a model, try them, and save")
    parser.add_argument(
        "--depth",
        choices=("quick", "standard", "deep"),
        default="standard",
        help="2, 3 or 8 searches and as many reads, in 60, 120 or 300 s; default: standard",
    )
    parser.add_argument("--searches", type=count, metavar="N", help="in place of the depth's")
    parser.add_argument("--reads", type=count, metavar="N", help="likewise")
    parser.add_argument("--seconds", type=_seconds, metavar="N", help="likewise")
    parser.add_argument(
        "--profile",
        choices=("compact", "standard", "extended"),
        help="1, 2 or 3 sources for each sub-question; default: likewise by the depth",
    )
    parser.add_argument("--revisions", type=_rounds, metavar="N", help="rounds after a failed gate; default: 2")
    parser.add_argument("--model", metavar="NAME", help="plans, scouts, evaluates and writes; default: OPENAI_MODEL")
    parser.add_argument("--reasoning-effort", metavar="LEVEL", help="none, minimal, low, medium, high or xhigh")
    parser.add_argument("--context", type=int, metavar="TOKENS", help="the size of the model's context; default: 4096")
    parser.add_argument("--search", choices=("searxng", "tavily"), help="default: the one that is set up")
    parser.add_argument("--search-url", metavar="URL", help="the search service's address")
    parser.add_argument(
        "--search-terms", metavar="URL", help="terms that invite clients, where its robots.txt does not"
    )
    parser.add_argument("--allow-private", action="store_true", help="also read results at private addresses")
    parser.add_argument("--contact", metavar="ADDRESS", help="sent in the User-Agent")
    parser.add_argument(
        "-o", "--output", type=local_path, metavar="FOLDER", help="default: one in out/, named after the question"
    )


def execute(arguments: Namespace) -> int:
    if arguments.setup == bool(arguments.question):
        raise UsageError("ask takes either a question or --setup")
    if arguments.setup:
        from dcrawl.cli.ask_setup import run_setup

        return run_setup(arguments)
    from dcrawl.api.research.asking import AskRequest, ask
    from dcrawl.cli.display import Display

    request = AskRequest(
        " ".join(arguments.question),
        depth=arguments.depth,
        searches=arguments.searches,
        reads=arguments.reads,
        seconds=arguments.seconds,
        profile=arguments.profile,
        revisions=arguments.revisions,
        model=arguments.model,
        reasoning_effort=arguments.reasoning_effort,
        context=arguments.context,
        search=arguments.search,
        search_url=arguments.search_url,
        search_terms=arguments.search_terms,
        allow_private=arguments.allow_private,
        contact=arguments.contact,
        output=arguments.output,
    )
    result = ask(request, Display(announces=False), _tell)
    written = result.written
    if arguments.json:
        say_json(
            {**written.as_json(), "output": str(result.output), "searches": result.searches, "reads": result.reads}
        )
    else:
        say([*_findings(written.report), *report_lines(written)])
    return written.report.outcome.exit_code


def _tell(event: "AskEvent") -> None:
    tell(f"{event.question}: {event.text}" if event.question else event.text)


def _findings(report: "Report") -> list[str]:
    lines = [report.answer.text.expandtabs(), ""] if report.answer else []
    lines += [f"[{claim.n}] {claim.claim} <{claim.url}>" for claim in report.claims]
    lines += [f"{' '.join(hit.passage.split())} <{hit.url}>" for hit in report.passages[:3]]
    return [*lines, ""] if lines else []


def _rounds(text: str) -> int:
    if not (text.isdecimal() and len(text) < 4 and int(text) <= 100):
        raise ArgumentTypeError("must be a whole number from 0 to 100")
    return int(text)


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 1 <= seconds <= 86_400:
        raise ArgumentTypeError("must be a number of seconds from 1 to 86400")
    return seconds
