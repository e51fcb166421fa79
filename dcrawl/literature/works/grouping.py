"""From pairs that match to groups in which no two members clash."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations

from dcrawl.literature.works.candidates import candidate_pairs, collective_ids
from dcrawl.literature.works.comparing import Sameness, clash, compare
from dcrawl.literature.works.features import Features

Pair = tuple[int, int]


class Groups:
    """Of the numbers from 0. Two that a person has kept apart never come into one."""

    def __init__(self, count: int, apart: Iterable[Pair]) -> None:
        self._of = [[each] for each in range(count)]
        self._apart: dict[int, list[int]] = defaultdict(list)
        for one, other in apart:
            self._apart[one].append(other)
            self._apart[other].append(one)
        self.doubts: dict[Pair, str] = {}

    def of(self, member: int) -> list[int]:
        return self._of[member]

    def all(self) -> list[list[int]]:
        return [group for member, group in enumerate(self._of) if group[0] == member]

    def are_one(self, one: int, other: int) -> bool:
        return self._of[one] is self._of[other]

    def are_apart(self, one: int, other: int) -> bool:
        small, large = sorted((self._of[one], self._of[other]), key=len)
        return any(self._of[each] is large for member in small for each in self._apart.get(member, ()))

    def join(self, one: int, other: int) -> None:
        if not (self.are_one(one, other) or self.are_apart(one, other)):
            small, large = sorted((self._of[one], self._of[other]), key=len)
            large += small
            for member in small:
                self._of[member] = large


class Matcher:
    """Joins the first members of some groups, which have these features, by the surest matches first."""

    def __init__(self, features: Sequence[Features], groups: Groups) -> None:
        self._features, self._groups = features, groups
        self._collective = collective_ids(features)

    def match(self) -> None:
        found: dict[Sameness, list[Pair]] = defaultdict(list)
        for one, other in sorted(candidate_pairs(self._features)):
            match, doubt = compare(self._features[one], self._features[other], self._collective)
            if match is Sameness.DOUBT:
                self._groups.doubts[one, other] = doubt
            elif match:
                found[match].append((one, other))
        for match in (Sameness.IDENTIFIER, Sameness.PLACE):
            self._join(found[match], by_place=False)
        self._join(self._unambiguous(found[Sameness.TITLE]), by_place=True)

    def _join(self, pairs: Iterable[Pair], *, by_place: bool) -> None:
        for one, other in pairs:
            if self._groups.are_one(one, other):
                continue
            if reason := self._clash(one, other, by_place):
                self._groups.doubts[one, other] = f"two of their records match, but others have {reason}"
            else:
                self._groups.join(one, other)

    def _clash(self, one: int, other: int, by_place: bool) -> str:
        ours, theirs = (dict.fromkeys(self._features[each] for each in self._groups.of(end)) for end in (one, other))
        for a in ours:
            for b in theirs:
                if (reason := clash(a, b, by_place=by_place)) and compare(
                    a, b, self._collective
                ).match <= Sameness.DOUBT:
                    return reason.replace("one is ", "the marks of ")
        return ""

    def _unambiguous(self, pairs: list[Pair]) -> list[Pair]:
        """A record without pages may fit both a paper and its conference abstract. Then it goes to neither."""
        groups, fits = self._groups, defaultdict[int, set[int]](set)
        heads = {pair: (groups.of(pair[0])[0], groups.of(pair[1])[0]) for pair in pairs if not groups.are_one(*pair)}
        for one, other in set(heads.values()):
            if not (groups.are_apart(one, other) or self._clash(one, other, True)):
                fits[one].add(other)
                fits[other].add(one)
        torn = {
            head for head, others in fits.items() if any(self._clash(*two, True) for two in combinations(others, 2))
        }
        for pair, (one, other) in heads.items():
            if (one in torn) != (other in torn):
                groups.doubts[pair] = "the same title, but one of them fits another work as well"
        return [pair for pair, (one, other) in heads.items() if (one in torn) == (other in torn)]
