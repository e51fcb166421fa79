"""`dcrawl screen`."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Container, Iterator
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from dcrawl.cli.arguments import FOLDER_HELP, Commands, add_command
from dcrawl.cli.printing import say, say_json, tell, warn_of_unsealed_run
from dcrawl.errors import UsageError
from dcrawl.paths import local_path, locate
from dcrawl.wording import plural

if TYPE_CHECKING:
    from dcrawl.api.literature.screening import Decided, Stage, StageProgress, Vote
    from dcrawl.api.literature.works import Work

_EPILOG = """With no action, it says how the screening stands. `dcrawl serve` has a screen for deciding by keyboard.

examples:
  dcrawl screen out/review export ann.xlsx --by Ann
  dcrawl screen out/review import ann.xlsx
  dcrawl screen out/review exclude 10.1000/xyz --stage full-text --reason "Wrong population" --by Ann"""
_RULINGS = {
    "include": "include works",
    "exclude": "exclude works; a full text needs --reason",
    "unsure": "record doubt; such an abstract goes on to the full text",
    "not-retrieved": "record that a full text could not be had",
    "undo": "take your decision back",
}
_METHODS = "database register website organisation citation_searching other ignored".split()


def declare(commands: Commands) -> None:
    parser = add_command(commands, "screen", "decide which works a review includes", epilog=_EPILOG)
    parser.add_argument("folder", type=lambda text: _folder(text, actions.choices), metavar="FOLDER", help=FOLDER_HELP)
    for option, kind in (("--by", str), ("--stage", _stage_name)):  # They may come before the action too.
        parser.add_argument(option, type=kind, help=SUPPRESS)
    parser.set_defaults(act=_status)
    actions = parser.add_subparsers(title="actions", dest="action", metavar="ACTION")

    def add(name: str, about: str, act: Callable[[Namespace], int], *, by: bool | None = None) -> ArgumentParser:
        action = add_command(actions, name, about, takes_json=False)
        action.add_argument("--json", action="store_true", default=SUPPRESS, help="print the result as JSON")
        action.set_defaults(act=act)
        if by is not None:
            action.add_argument("--by", default=SUPPRESS, metavar="NAME", help="the reviewer" + "; required" * by)
        if by is not None and name != "study":
            usual = {"import": "the sheet's", "not-retrieved": "full-text"}.get(name, "abstract")
            about = f"abstract or full-text; default: {usual}"
            action.add_argument("--stage", type=_stage_name, default=SUPPRESS, help=about)
        return action

    add("status", "say how far each stage and reviewer has got; the default", _status)
    listing = add("list", "list the works that are to be screened", _list, by=False)
    export = add("export", "write them to a sheet, .xlsx or .csv", _export, by=False)
    for action in (listing, export):
        action.add_argument("--all", action="store_true", help="also those that are decided")
    for action in (export, add("import", "record the decisions in a sheet", _import, by=False)):
        action.add_argument("sheet", type=local_path, metavar="SHEET")
    for name, about in _RULINGS.items():
        action = add(name, about, _decide, by=True)
        action.add_argument("works", nargs="+", metavar="WORK", help="its id, its DOI, or SOURCE:KEY")
        action.add_argument("--reason", metavar="TEXT", help="or its number in the protocol")
        action.add_argument("--settle", action="store_true", help="settle a disagreement")
    add("disagreements", "list the works on which decisions differ, and the full texts left as unsure", _disagreements)
    study = add("study", "say that some works are reports of one study", _study, by=True)
    study.add_argument("name", metavar="STUDY", help='its name; "" makes each a study of its own again')
    study.add_argument("works", nargs="+", metavar="WORK")
    protocol = add("protocol", "show or change how the review is conducted", _protocol)
    protocol.add_argument("--reviewers", type=int, metavar="N", help="that each work needs at each stage; 0 unsets it")
    protocol.add_argument("--reasons", nargs="*", metavar="TEXT", help="to offer for an exclusion")
    protocol.add_argument(
        "--source", type=_method_of, action="append", default=[], metavar="NAME=METHOD", help=", ".join(_METHODS)
    )
    search = add("log-search", "give the query and date of the search that an imported file came from", _log_search)
    search.add_argument("file", metavar="FILE", help="its name, or its source's")
    search.add_argument("--query", metavar="TEXT", help="in full; it may have several lines")
    search.add_argument("--date", type=_day, metavar="YYYY-MM-DD", help="on which it was searched")
    search.add_argument("--service", metavar="TEXT", help='the database and its platform, such as "Embase (Ovid)"')
    add("seal", "seal the decisions that the workspace has saved", _seal)


def execute(arguments: Namespace) -> int:
    from dcrawl.api.folders import existing_folder, unsealed_run

    if arguments.action in (*_RULINGS, "study") and arguments.by is None:
        raise UsageError("say who decides, with --by NAME")
    if arguments.action in (None, "status", "list", "export"):
        warn_of_unsealed_run(unsealed_run(existing_folder(arguments.folder)))
    exit_code: int = arguments.act(arguments)
    return exit_code


def _folder(text: str, actions: Container[str]) -> Path:
    if text in actions and not Path(text).is_dir():
        raise UsageError(f"the folder comes first, as in `dcrawl screen out/review {text}`")
    return locate(text)


def _stage_name(text: str) -> str:
    if (name := text.lower().replace("-", "").replace("_", "").replace(" ", "")) not in ("abstract", "fulltext"):
        raise ArgumentTypeError("must be abstract or full-text")
    return name.replace("fulltext", "full_text")


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise ArgumentTypeError("must be written as 2024-03-31") from None


def _method_of(text: str) -> tuple[str, str]:
    name, _, typed = text.partition("=")
    if (method := typed.lower().replace("-", "_").replace("organiz", "organis")) not in _METHODS:
        raise ArgumentTypeError(f"must be a source's name, =, and one of {', '.join(_METHODS)}")
    return name, method


def _stage(arguments: Namespace) -> "Stage":
    from dcrawl.api.literature.screening import Stage

    return Stage(arguments.stage or (Stage.FULL_TEXT if arguments.action == "not-retrieved" else Stage.ABSTRACT))


def _status(arguments: Namespace) -> int:
    from dcrawl.api.literature.screening import Stage, progress, screening

    standing = screening(arguments.folder)
    stages, warnings = [progress(standing, stage) for stage in Stage], list(standing.warnings())
    if arguments.json:
        counts = {
            str(each.stage): {name: value for name, value in asdict(each).items() if name != "stage"} for each in stages
        }
        say_json({**counts, "protocol": standing.protocol.as_json(), "warnings": warnings})
        return 0
    say(line for each in stages for line in _stage_lines(each))
    say(f"Warning: {warning}." for warning in warnings)
    if any(each.disagreements for each in stages):
        tell(f"See the disagreements with `dcrawl screen {arguments.folder} disagreements`.")
    elif due := next((each.stage for each in stages if standing.queue(None, each.stage)), None):
        command = f"dcrawl screen {arguments.folder} export SHEET.xlsx --by NAME --stage {due.label}"
        tell(f"Screen them in `dcrawl serve`, or in the sheet that `{command}` writes.")
    return 0


def _stage_lines(stage: "StageProgress") -> Iterator[str]:
    counts = ", ".join(f"{count:,} {outcome.replace('_', ' ')}" for outcome, count in stage.outcomes.items() if count)
    yield f"{stage.stage.label.capitalize()} stage: {plural(stage.works, 'work')}{f' ({counts})' if counts else ''}"
    yield from (
        f"  {name}: {own['decided']:,} decided, {own['to_do']:,} to do" for name, own in stage.reviewers.items()
    )
    for each in stage.agreement:
        kappa = "" if each.kappa is None else f", Cohen's kappa {each.kappa:.2f}"
        yield f"  {' and '.join(each.reviewers)} agree on {each.agreed:,} of {each.works:,}{kappa}"
    yield from [f"  {plural(stage.disagreements, 'disagreement')}"] * bool(stage.disagreements)


def _list(arguments: Namespace) -> int:
    from dcrawl.api.literature.screening import folded, listed, screening
    from dcrawl.api.literature.works import work_json

    standing, stage, entries = screening(arguments.folder), _stage(arguments), []
    works = listed(standing, stage, arguments.by, everything=arguments.all)
    for work in works:
        votes = standing.votes_on(work, stage)
        is_blind = bool(arguments.by) or not arguments.all
        shown = votes.of(folded(arguments.by)) if is_blind else [*votes.own, *votes.settlements]
        said = {"decisions": [vote.as_json() for vote in shown]}
        whole = {} if is_blind else {"outcome": votes.outcome, "studies": standing.studies_of(work)}
        if arguments.json:
            entries.append({**work_json(work), "abstract": work.abstract, **said, **whole})
        else:
            say([_work_line(work) + ("" if is_blind else f"  [{votes.outcome}]"), *map(_vote_line, shown)])
    say_json(entries) if arguments.json else tell(f"{plural(len(works), 'work')} at the {stage.label} stage.")
    return 0


def _disagreements(arguments: Namespace) -> int:
    from dcrawl.api.literature.screening import Outcome, screening

    found = list(screening(arguments.folder).disagreements())
    if arguments.json:
        say_json(
            [
                {"work_id": work.id, "title": work.title, "stage": votes.stage, "outcome": votes.outcome}
                | {"merged": votes.is_merged, "decisions": [vote.as_json() for vote in votes.counted]}
                for work, votes in found
            ]
        )
        return 0
    for work, votes in found:
        remarks = [f"{votes.stage.label} stage", *["decided as separate works, since merged"] * votes.is_merged]
        remarks += [f"{votes.outcome} either way"] * (votes.outcome in (Outcome.INCLUDED, Outcome.EXCLUDED))
        remarks += ["left as unsure"] * (votes.outcome is Outcome.UNSURE)
        say([_work_line(work), f"  {'; '.join(remarks)}", *map(_vote_line, votes.counted)])
    stages = "|".join(dict.fromkeys(votes.stage.label for _, votes in found))
    how = f"dcrawl screen {arguments.folder} include|exclude WORK --settle --by NAME --stage {stages}"
    tell(f"{plural(len(found), 'disagreement')}." + f" Settle one with `{how}`." * bool(found))
    return 0


def _work_line(work: "Work") -> str:
    year = f" ({work.year})" if work.year else ""
    return f"{work.id}  {'RETRACTED  ' * work.is_retracted}{work.title or '[no title]'}{year}"


def _vote_line(vote: "Vote") -> str:
    reason = f" ({vote.reason})" if vote.reason else ""
    return f"  {vote.by}{', settling' * vote.settles}: {vote.ruling.replace('_', ' ')}{reason}"


def _export(arguments: Namespace) -> int:
    from dcrawl.api.literature.screening import export_sheet

    stage = _stage(arguments)
    count = export_sheet(arguments.folder, arguments.sheet, stage, arguments.by, everything=arguments.all)
    if arguments.json:
        say_json({"works": count, "file": str(arguments.sheet) if count else None})
    elif count:
        then = f"dcrawl screen {arguments.folder} import {arguments.sheet}{'' if arguments.by else ' --by NAME'}"
        say([f"Wrote {plural(count, 'work')} to {arguments.sheet}. Fill in its decisions, then run `{then}`."])
    else:
        say([f"No work is waiting at the {stage.label} stage, so no sheet was written."])
        tell(f"`dcrawl screen {arguments.folder}` says how far each stage has got, and --all exports what is decided.")
    return 0


def _import(arguments: Namespace) -> int:
    from dcrawl.api.literature.screening import Stage, import_sheet

    stage = arguments.stage and Stage(arguments.stage)
    return _report(arguments, import_sheet(arguments.folder, arguments.sheet, arguments.by, stage))


def _decide(arguments: Namespace) -> int:
    from dcrawl.api.literature.screening import Ruling, decide

    ruling = Ruling.UNDECIDED if arguments.action == "undo" else Ruling(arguments.action.replace("-", "_"))
    stage = _stage(arguments) if arguments.stage or ruling is Ruling.NOT_RETRIEVED else None
    said = (stage, ruling, arguments.by, arguments.reason)
    return _report(arguments, decide(arguments.folder, arguments.works, *said, settles=arguments.settle))


def _study(arguments: Namespace) -> int:
    from dcrawl.api.literature.screening import name_study

    return _report(arguments, name_study(arguments.folder, arguments.works, arguments.name, arguments.by))


def _report(arguments: Namespace, result: "Decided") -> int:
    if arguments.json:
        say_json(asdict(result))
    else:
        tell(*result.refused, *(f"Warning: {warning}." for warning in result.warnings))
        parts = [f"Recorded {plural(result.added, 'decision')}"] * (arguments.action != "study")
        if arguments.action in _RULINGS:
            parts[0] += f" at the {_stage(arguments).label} stage"
        parts += [f"{result.changed:,} in place of an earlier one"] * bool(result.changed)
        parts += [f"{result.repeated:,} recorded before"] * bool(result.repeated)
        parts += [f"{plural(result.studies, 'work')} given a study"] * (bool(result.studies) or not parts)
        parts += [f"{plural(len(result.refused), 'row')} refused"] * bool(result.refused)
        say([f"{'; '.join(parts)}."])
    return int(bool(result.refused))


def _protocol(arguments: Namespace) -> int:
    from dcrawl.api.literature.screening import Method, amend_protocol

    sources = {name: Method(method) for name, method in arguments.source}
    it = amend_protocol(arguments.folder, reviewers=arguments.reviewers, reasons=arguments.reasons, sources=sources)
    if arguments.json:
        say_json(it.as_json())
        return 0
    say(
        [f"Reviewers for each work: {it.reviewers or 'any; one is enough'}", f"Reasons:{'' if it.reasons else ' none'}"]
    )
    say(f"  {number}. {reason}" for number, reason in enumerate(it.reasons, 1))
    say(f"Source {name}: {method}" for name, method in it.sources.items())
    return 0


def _log_search(arguments: Namespace) -> int:
    from dcrawl.api.literature.prisma import log_search

    said = log_search(arguments.folder, arguments.file, arguments.query, arguments.date, arguments.service)
    lines = (f"{name.capitalize()}: {getattr(said, name) or 'not given'}" for name in ("service", "date", "query"))
    say_json(asdict(said)) if arguments.json else say("\n".join(lines).splitlines())
    return 0


def _seal(arguments: Namespace) -> int:
    from dcrawl.api.literature.screening import seal

    count = seal(arguments.folder)
    say_json({"sealed": count}) if arguments.json else say([f"Sealed {plural(count, 'decision')}."])
    return 0
