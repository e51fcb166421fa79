"""`dcrawl evals`."""

import sys
import threading
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

from dcrawl.cli.arguments import Commands, add_command
from dcrawl.cli.printing import say, say_json, tell
from dcrawl.paths import local_path

if TYPE_CHECKING:
    from dcrawl.api.research.evaluating import AgentScore

_PORT = 8732


def declare(commands: Commands) -> None:
    parser = add_command(commands, "evals", "try an agent on offline research tasks", takes_json=False)
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    serve = add_command(actions, "serve", "serve the tasks' web on this machine, until Ctrl-C", takes_json=False)
    for each in (serve, add_command(actions, "tasks", "print the tasks, to give to the agent")):
        each.add_argument("--port", type=int, default=_PORT, metavar="N", help=f"of the web; default: {_PORT}")
    score = add_command(actions, "score", "mark an agent's ledgers, or compare two agents'")
    score.add_argument("folder", type=local_path, metavar="FOLDER", help="that holds the agent's collections")
    score.add_argument("other", nargs="?", type=local_path, metavar="OTHER", help="that of a second agent")


def execute(arguments: Namespace) -> int:
    from dcrawl.api.research import evaluating

    if arguments.action == "serve":
        with evaluating.serving(arguments.port) as origin:
            say([f"{origin}/directory"])
            sys.stdout.flush()
            tell("An agent needs --allow-private 127.0.0.1 to reach it. Ctrl-C ends it.")
            threading.Event().wait()
    elif arguments.action == "tasks":
        sheet = evaluating.task_sheet(arguments.port)
        lines = [*sheet.brief.splitlines(), "", *(f"{name}: {text}" for name, text in sheet.questions.items())]
        say_json(asdict(sheet)) if arguments.json else say(lines)
    else:
        scores = [evaluating.score(folder) for folder in (arguments.folder, arguments.other) if folder]
        say_json([asdict(each) for each in scores]) if arguments.json else say(_lines(scores))
        tell(*(f"Warning: {warning}." for each in scores for warning in each.warnings))
    return 0


def _lines(scores: list["AgentScore"]) -> Iterator[str]:
    named = dict(zip("AB", scores, strict=False))
    yield from (f"{letter}: {each.folder}" for letter, each in named.items())
    yield f"{'Task':<14}" + "".join(f"{letter:>6}" for letter in named)
    for task in scores[0].tasks:
        marks = {letter: each.tasks[task] for letter, each in named.items()}
        faults = "; ".join(f"{letter}: {each.faults[0]}" for letter, each in marks.items() if each.faults)
        yield (f"{task:<14}" + "".join(f"{each.score:>6.2f}" for each in marks.values()) + f"  {faults}").rstrip()
    yield f"{f'Total of {len(scores[0].tasks)}':<14}" + "".join(f"{each.total:>6.2f}" for each in scores)
    yield "Mean by kind"
    for kind in scores[0].by_kind:
        yield f"  {kind:<12}" + "".join(f"{each.by_kind[kind]:>6.2f}" for each in scores)
    if len(scores) == 2:
        leads = [scores[0].tasks[task].score - scores[1].tasks[task].score for task in scores[0].tasks]
        won, lost = sum(lead > 0 for lead in leads), sum(lead < 0 for lead in leads)
        yield f"Tasks won: A {won}, B {lost}; {leads.count(0)} tied."
