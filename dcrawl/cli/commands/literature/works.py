"""`dcrawl works`."""

from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from dcrawl.cli.arguments import Commands, add_command, add_folder
from dcrawl.cli.printing import say, say_json, tell, warn_of_unsealed_run
from dcrawl.errors import UsageError
from dcrawl.wording import plural

if TYPE_CHECKING:
    from dcrawl.api.literature.works import DoubtfulPair, Work, Works

_NAMES = """A work is named by its id, its DOI, or SOURCE:KEY of a member. To take a member out of its work, give
--different with that member and the work's id. A later decision replaces an earlier one."""


def declare(commands: Commands) -> None:
    parser = add_command(commands, "works", "group the records and documents of all sources into works", epilog=_NAMES)
    add_folder(parser)
    parser.add_argument("names", nargs="*", metavar="WORK", help="show only these, with what each member says")
    parser.add_argument("--doubtful", action="store_true", help="list the pairs that may be one work")
    for name, about in (("same", "are one work"), ("different", "are not one work")):
        meaning = f"record that two {about}; may be repeated"
        parser.add_argument(f"--{name}", nargs=2, action="append", default=[], metavar="WORK", help=meaning)
    parser.add_argument("--by", metavar="NAME", help="who decided")
    parser.add_argument("--note", metavar="TEXT", help="why")


def execute(arguments: Namespace) -> int:
    from dcrawl.api.literature.works import PairVerdict, decide_pairs, unfinished_run, work_json, works

    verdicts = [PairVerdict(a, b, True) for a, b in arguments.same]
    verdicts += [PairVerdict(a, b, False) for a, b in arguments.different]
    if not verdicts and (arguments.by or arguments.note):
        raise UsageError("--by and --note go with --same or --different")
    if verdicts:
        found = decide_pairs(arguments.folder, verdicts, arguments.by, arguments.note)
    else:
        found = works(arguments.folder)
    decided = filter(None, (found.find(name) for each in verdicts for name in (each.first, each.second)))
    chosen = list(dict.fromkeys([*map(found.named, arguments.names), *decided]))
    if arguments.doubtful:
        pairs = [each for each in found.doubtful if not arguments.names or {each.first, each.second} & {*chosen}]
        if arguments.json:
            say_json([{"reason": each.reason, "works": list(map(work_json, each[:2]))} for each in pairs])
        else:
            say(line for pair in pairs for line in _pair_lines(pair))
    elif arguments.json:
        say_json(list(map(work_json, chosen or found)))
    else:
        say(line for work in chosen or found for line in (_work_lines(work) if chosen else [_line(work)]))
    warn_of_unsealed_run(unfinished_run(arguments.folder))
    if not arguments.json:
        tell(*_summary(found, is_listed=arguments.doubtful))
    return 0


def _name(work: "Work") -> str:
    return "  ".join([work.id, *map(str.upper, work.warnings)])


def _line(work: "Work") -> str:
    author = work.authors[0].partition(",")[0] + " et al." * (len(work.authors) > 1) if work.authors else None
    about = " ".join(filter(None, [author, f"({work.year})" if work.year else None, work.title or "[no title]"]))
    counts = Counter(member.source for member in work.members)
    sources = ", ".join(source + f" ({count})" * (count > 1) for source, count in counts.items())
    return f"{_name(work)}  {about}  [{sources}]"


def _work_lines(work: "Work", indent: str = "") -> Iterator[str]:
    yield f"{indent}{_name(work)}"
    for member in work.members:
        own = member.reference
        authors = "; ".join(map(str, own.authors[:3])) + "; …" * (len(own.authors) > 3)
        place = " ".join(filter(None, [own.venue, own.volume, own.issue and f"({own.issue})", own.pages]))
        file = member.url if member.url.startswith("file:") and not member.is_document else None
        ids = " ".join(map(":".join, own.identifiers.items()))
        yield f"{indent}  {member.source}:{member.key}  {own.title or '[no title]'}"
        if details := " | ".join(filter(None, [authors, str(own.year or ""), place, ids, file])):
            yield f"{indent}    {details}"


def _pair_lines(pair: "DoubtfulPair") -> Iterator[str]:
    yield f"{pair.first.id} {pair.second.id}: {pair.reason}"
    yield from _work_lines(pair.first, "  ")
    yield from _work_lines(pair.second, "  ")
    yield ""


def _summary(found: "Works", *, is_listed: bool) -> Iterator[str]:
    if not found:
        yield "There are no works: no source has references, or documents with a DOI or citation tags."
        return
    records, documents = (sum(len(getattr(work, name)) for work in found) for name in ("records", "documents"))
    yield f"{plural(len(found), 'work')}, of {plural(records, 'record')} and {plural(documents, 'document')}."
    if found.doubtful:
        advice = "decide each with --same A B or --different A B" if is_listed else "see them with --doubtful"
        yield f"{plural(len(found.doubtful), 'pair')} may be one work; {advice}."
    elif is_listed:
        yield "No pair is doubtful."
