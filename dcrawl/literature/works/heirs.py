"""Handing on the id of a member that is gone, so that its work keeps its name and its decisions."""

from collections.abc import Mapping, Sequence

from dcrawl.literature.works.candidates import candidate_pairs, collective_ids
from dcrawl.literature.works.comparing import Sameness, clash, compare
from dcrawl.literature.works.features import Features, features_of
from dcrawl.literature.works.model import WorkMember


def hand_on(
    departed: Sequence[WorkMember],
    members: Sequence[WorkMember],
    features: Sequence[Features],
    verdicts: Mapping[tuple[str, str], bool],
) -> None:
    """To the member that is most like it. One that is less alike must have its key, or a person's word."""
    if not departed:
        return
    every, count = [*features, *(features_of(each.reference) for each in departed)], len(members)
    by_key = {(member.source, member.key): place for place, member in enumerate(members)}
    pairs = {(place, gone) for place, gone in candidate_pairs(every) if place < count <= gone}
    pairs |= {(by_key[key], gone) for gone, each in enumerate(departed, count) if (key := _key(each)) in by_key}
    collective, best = collective_ids(every), dict[int, tuple[tuple[int, ...], int]]()
    for place, gone in sorted(pairs):
        heir, old, a, b = members[place], departed[gone - count], every[place], every[gone]
        if verdicts.get((min(heir.id, old.id), max(heir.id, old.id))) is False:
            continue
        match, has_key = compare(a, b, collective).match, _key(heir) == _key(old)
        is_edited = (
            has_key and (match is Sameness.DOUBT or a.title == b.title) and not (old.key.isdigit() and clash(a, b))
        )
        if a == b or match > Sameness.DOUBT or is_edited:
            merit = (a == b, match, has_key, heir.source == old.source, heir.first_run > old.first_run)
            if gone not in best or merit > best[gone][0]:
                best[gone] = merit, place
    places = {each.id: at for at, each in enumerate((*members, *departed))} if verdicts else {}
    for pair in (pair for pair, are_same in verdicts.items() if are_same and places.keys() >= {*pair}):
        place, gone = sorted(map(places.__getitem__, pair))
        if place < count <= gone:
            best.setdefault(gone, ((), place))
    for gone, (_, place) in best.items():
        members[place].inherited.append(departed[gone - count].arrival)
        members[place].doc_ids[:0] = departed[gone - count].doc_ids


def without_departed(group: Sequence[int], members: Sequence[WorkMember], count: int) -> list[WorkMember]:
    """The first `count` members are current. Deleted documents leave their ids to the oldest of those."""
    current = sorted((members[at] for at in group if at < count), key=lambda each: each.arrival)
    for gone in (members[at] for at in group if at >= count and current):
        current[0].inherited.append(gone.arrival)
        current[0].doc_ids[:0] = gone.doc_ids
    return current


def _key(member: WorkMember) -> tuple[str, str]:
    return member.source, member.key
