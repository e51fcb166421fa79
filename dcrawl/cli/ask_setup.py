"""The questions of `dcrawl ask --setup`."""

import getpass
import sys
from argparse import Namespace

from dcrawl.api.research.ask_setup import available_models, names, saved_settings, set_up
from dcrawl.cli.printing import inert, say, say_json, tell
from dcrawl.errors import UsageError

_NOTHING = "-"


def run_setup(arguments: Namespace) -> int:
    """An answer may be offered by an option or by what was saved, but never by a `.env`, which may be a stranger's."""
    saved, values = saved_settings(), dict[str, str]()

    def ask(name: str, question: str, given: object = None, *, may_keep: bool = True) -> str:
        usual = str(given or (saved.get(name, "") if may_keep else ""))
        values[name] = _answer(question, usual, is_secret=name.endswith("_KEY"))
        return values[name]

    def is_as_saved(name: str) -> bool:
        return values[name] == saved.get(name)

    tell(f"Enter keeps what is in brackets, and {_NOTHING} clears it.")
    if ask(names.SEARXNG_URL, "A SearXNG server's address, or nothing to use Tavily", arguments.search_url):
        question = "If it is yours, or its terms allow programs that its robots.txt forbids: the address of those terms"
        ask(names.SEARXNG_TERMS, question, arguments.search_terms, may_keep=is_as_saved(names.SEARXNG_URL))
    elif not ask(names.TAVILY_KEY, "Your key for Tavily"):
        raise UsageError("ask needs one of the two search services, so nothing was saved")
    if ask(names.BASE_URL, "A model's endpoint, such as http://localhost:11434/v1, or nothing to do without"):
        is_same = is_as_saved(names.BASE_URL)
        ask(names.MODEL_KEY, "Its key, if it needs one", may_keep=is_same)
        if models := available_models(values):
            tell(f"It has {', '.join(models[:20])}{' and more' * (len(models) > 20)}.")
        only = models[0] if len(models) == 1 else None
        if not ask(names.MODEL, "The model's name", arguments.model or only, may_keep=is_same):
            raise UsageError("an endpoint needs a model's name, so nothing was saved")
        ask(names.EFFORT, "Its reasoning effort, such as low, or nothing for its own", arguments.reasoning_effort)
        ask(names.CONTEXT, "Its context in tokens, or nothing for 4096", arguments.context, may_keep=is_same)
    result = set_up(values)
    if arguments.json:
        say_json({**vars(result), "file": str(result.file)})
    else:
        say([f"Saved in {result.file}.", *result.worked, *result.problems, *result.notes])
    return 1 if result.problems else 0


def _answer(question: str, usual: str, *, is_secret: bool) -> str:
    prompt = inert(f"{question}{f' [{_shown(usual, is_secret)}]' if usual else ''}: ")
    try:
        if is_secret and sys.stdin.isatty():
            typed = getpass.getpass(prompt)
        else:
            print(prompt, end="" if sys.stdin.isatty() else "\n", file=sys.stderr, flush=True)
            typed = input()
    except EOFError:
        raise UsageError("the answers ended before the questions did, so nothing was saved") from None
    typed = typed.strip().strip("\"'")
    return "" if typed == _NOTHING else typed or usual


def _shown(value: str, is_secret: bool) -> str:
    return "the saved one" if is_secret else value
