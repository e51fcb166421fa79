"""A folder's works. They are worked out at each reading, from its rows and from what people decided."""

from collections.abc import Mapping, Sequence

from dcrawl.literature.decisions import read_decisions
from dcrawl.literature.works import pairs
from dcrawl.literature.works.copies import CopyFinder
from dcrawl.literature.works.features import features_of
from dcrawl.literature.works.grouping import Groups, Matcher
from dcrawl.literature.works.heirs import hand_on, without_departed
from dcrawl.literature.works.members import Holdings, read_holdings, work_tables
from dcrawl.literature.works.model import DoubtfulPair, Work, WorkMember, Works
from dcrawl.store.folder import Folder
from dcrawl.tables import DOCUMENTS

_LAST: dict[object, Works] = {}


def read_works(folder: Folder) -> Works:
    """The last answer is kept for as long as it holds, since a server asks again after each decision or claim."""
    verdicts = pairs.verdicts(read_decisions(folder, pairs.TOPIC))
    tables = (DOCUMENTS.name, *work_tables(folder))
    basis = (folder.root, *(tuple(folder.part_hashes(table).items()) for table in tables), *verdicts.items())
    if (works := _LAST.get(basis)) is None:
        _LAST.clear()
        works = _LAST[basis] = works_of(read_holdings(folder), verdicts)
    return works


def works_of(holdings: Holdings, verdicts: Mapping[tuple[str, str], bool]) -> Works:
    described = holdings.described
    features = [features_of(member.reference) for member in described]
    hand_on(holdings.departed, described, features, verdicts)
    copies, count = [*holdings.copies, *holdings.departed_copies], len(described) + len(holdings.copies)
    members = [*described, *(copy.member for copy in copies)]
    decided = _by_place(verdicts, members)
    groups = Groups(len(members), (pair for pair, are_same in decided.items() if not are_same))
    Matcher(features, groups).match()
    unrelated = set()
    if copies:
        finder = CopyFinder(described, features, groups)
        unrelated = {at for at, copy in enumerate(copies, len(described)) if not finder.place(copy, at)}
    for pair in (pair for pair, are_same in decided.items() if are_same):
        groups.join(*pair)
    kept = (group for group in groups.all() if min(group) < count and not unrelated.issuperset(group))
    works = {group[0]: Work(without_departed(group, members, count)) for group in kept}
    groups.doubts = {pair: reason for pair, reason in groups.doubts.items() if max(pair) < count}
    _pass_on_notices(list(works.values()))
    ordered = sorted(works.values(), key=_order)
    loose = [members[at] for at in sorted(unrelated) if at < count and groups.of(at)[0] not in works]
    return Works(ordered, _doubtful(groups, works), loose)


def _order(work: Work) -> tuple[str, str, int, str, str]:
    """By the run that brought it, and then as in a bibliography."""
    own = work.members[0].reference
    name = str(own.authors[0]) if own.authors else own.title or ""
    return work.first_run, name.casefold(), own.year or 0, own.title or "", work.id


def _by_place(verdicts: Mapping[tuple[str, str], bool], members: Sequence[WorkMember]) -> dict[tuple[int, int], bool]:
    if not verdicts:
        return {}
    places = {each.id: at for at, member in enumerate(members) for each in (member.arrival, *member.inherited)}
    known = {(places[a], places[b]): same for (a, b), same in verdicts.items() if a in places and b in places}
    return {(min(pair), max(pair)): same for pair, same in known.items() if pair[0] != pair[1]}


def _pass_on_notices(works: list[Work]) -> None:
    """A record may be older than its retraction, while the collection has the notice."""
    notices = [each for work in works for member in work.members for each in member.reference.warns_of]
    warnings: dict[tuple[str, str], list[str]] = {}
    for warning, scheme, value in notices:
        warnings.setdefault((scheme, value), []).append(warning)
    for work in works if notices else ():
        ids = (each for member in work.members for each in member.reference.identifiers.items())
        work.noticed = tuple(warning for each in ids for warning in warnings.get(each, ()))


def _doubtful(groups: Groups, works: Mapping[int, Work]) -> list[DoubtfulPair]:
    found: dict[tuple[str, str], DoubtfulPair] = {}
    for (one, other), reason in groups.doubts.items():
        if not (groups.are_one(one, other) or groups.are_apart(one, other)):
            two = (works[groups.of(one)[0]], works[groups.of(other)[0]])
            first, second = sorted(two, key=_order)
            found.setdefault((first.id, second.id), DoubtfulPair(first, second, reason))
    return [found[key] for key in sorted(found)]
