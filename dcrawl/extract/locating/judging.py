"""Choosing the candidate that is the field, and refusing those that only look like it."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import pairwise

from dcrawl.enums import FieldType
from dcrawl.extract.datasets.values import convert
from dcrawl.extract.locating import markup
from dcrawl.extract.locating.candidates import Candidate, is_struck_out, names_at, spots_with
from dcrawl.extract.locating.known import Pair, parts_of, reading
from dcrawl.extract.locating.locators import Rule, Value
from dcrawl.extract.locating.spots import Fragment, Spot

FORMER_WORDS = frozenset(
    "old was previous prev before original orig regular compare rrp msrp uvp strike strikethrough struck crossed "
    "former listprice oldprice".split()
)
_NEUTRAL = frozenset("data js product item card tile value amount text current now final sale field".split())
_SYNTAX = frozenset(
    "attr text nth child of type not contains class data span div following sibling normalize space".split()
)
_ALIKE = (
    frozenset("id sku code ref uid pid identifier".split()),
    frozenset(("name", "title")),
    frozenset(("price", "cost")),
)
_MONEY = re.compile(r"[$€£¥₹]|\b(?:USD|EUR|GBP|CHF)\b|^\d+[.,]\d\d$")
_LEAST_ROWS = 3
_CHANCE = 0.01
_NAMED, _MENTIONED = 2, 1


class NothingSound(Exception):
    """No selector or path can be trusted; the message says why."""


class KnownField:
    """What is known of one field in the paired rows, by which its candidates are judged."""

    def __init__(self, rule: Rule, pairs: Sequence[Pair], others: Sequence[Rule], *, is_key: bool) -> None:
        self.rule, self.pairs, self.is_key = rule, pairs, is_key
        self.known = [pair.known.value(rule.name) for pair in pairs]
        self.filled = [value for value in self.known if value is not None]
        self._others = [other for other in others if other.name != rule.name]

    def agreeing(self, values: Sequence[Value]) -> int:
        return sum(value is not None and value == known for value, known in zip(values, self.known, strict=True))

    def agreement(self, values: Sequence[Value]) -> float:
        """A row in which neither has a value does not count."""
        counted = sum(value is not None or known is not None for value, known in zip(values, self.known, strict=True))
        return self.agreeing(values) / (counted or 1)

    def is_anothers(self, values: Sequence[Value]) -> bool:
        """Whether they side with something else that the row had, where that differed from the field."""
        for other in self._neighbours:
            differing = [row for row in zip(values, self.known, other, strict=True) if row[1] != row[2] is not None]
            sides = sum(value == theirs for value, _, theirs in differing)
            if sides > 2 * sum(value == known for value, known, _ in differing) and 2 * sides > len(differing):
                return True
        return False

    def is_flat(self, values: Sequence[Value]) -> bool:
        """Whether they are all the same, though the field's were not."""
        both = [(value, known) for value, known in zip(values, self.known, strict=True) if value and known]
        return len({value for value, _ in both}) == 1 and len({known for _, known in both}) > 1

    def choose(self, candidates: Sequence[Candidate]) -> Candidate:
        """Raises NothingSound."""
        least = min(_LEAST_ROWS, len(self.filled))
        plausible = (each for each in candidates if self.agreeing(each.values) >= min(least, 2))
        ranked = sorted(
            (each for each in plausible if not each.is_mixed or self.agreement(each.values) == 1),
            key=lambda each: (-self.agreement(each.values), each.is_mixed, -self._support(each), each.cost),
        )
        if not ranked:
            raise NothingSound("its known values are not in the rows")
        standing = [each for each in ranked if not self._flaw(each)]
        # What is there only where the value has changed is the value as it was.
        standing = [each for each in standing if not any(self._outlasts(other, each) for other in standing)]
        if not standing:
            raise self._refusal(ranked[0], self._flaw(ranked[0]))
        best = standing[0]
        if not self._support(best):
            best = next((each for each in standing if self._support(each) == _NAMED and self._is_enough(each)), best)
            best = best if self._conflicts(best, standing[0]) else standing[0]
        if self.agreeing(best.values) < least or not self._is_enough(best):
            raise self._refusal(best, "which is too few")
        if doubt := next(self._doubts(best, standing), None):
            raise self._refusal(best, doubt)
        return best

    def _refusal(self, nearest: Candidate, reason: str | None) -> NothingSound:
        count = f"{self.agreeing(nearest.values)} of {len(self.filled)}"
        return NothingSound(f"`{_shown(nearest)}` has {count} known values, {reason}")

    def _flaw(self, candidate: Candidate) -> str | None:
        words = _words(" ".join([*candidate.names, candidate.label])) - self._words
        if candidate.is_struck_out and not self._was_struck_out:
            return "but it is struck out"
        if words & FORMER_WORDS and not self._was_struck_out and not self._words & FORMER_WORDS:
            return "but it is named as a former value"
        if self.is_flat(candidate.values):
            return "but it is the same in every row"
        if self.is_anothers(candidate.values):
            return "but it follows something else that the rows had"
        if counts_up(candidate) and not self._words & markup.POSITION_WORDS:
            was_there = self._was and _place(self._was[1]) == _place(candidate.spot)
            if words & markup.POSITION_WORDS or not (self._support(candidate) or was_there):
                return "but it may be only the row's position"
        return None

    def _is_enough(self, candidate: Candidate) -> bool:
        """More of the values may have changed where it has the field's name, or the rows still show what they were."""
        agreement = self.agreement(candidate.values)
        if self.is_key or not self._beats_chance(candidate):
            return agreement >= (0.9 if self.is_key else 0.7)
        changed = [
            pair
            for pair, value, known in zip(self.pairs, candidate.values, self.known, strict=True)
            if value and value != known
        ]
        shown = sum(any(spots_with(pair.known.value(self.rule.name), self.rule, pair.row)) for pair in changed)
        is_filled = sum(value is not None for value in candidate.values) >= 0.7 * len(self.filled)
        is_backed = self._support(candidate) == _NAMED or (self._is_amount and shown >= 0.7 * len(changed))
        return agreement >= (0.5 if not is_filled else 0.2 if is_backed else 0.35)

    def _doubts(self, best: Candidate, standing: Sequence[Candidate]) -> Iterator[str]:
        support = self._support(best)
        if not self._beats_chance(best) and not support and not all(map(_is_telling, self.filled)):
            yield "but values so few and so plain could agree by chance"
        for rival in standing:
            if rival is best or self.agreement(rival.values) < 0.2 or support == _NAMED > self._support(rival):
                continue
            if self._contests(rival, best):
                yield f"but `{_shown(rival)}` has {self.agreeing(rival.values)}, and they differ"
            is_twin = best.spot.part == rival.spot.part and rival.values == best.values
            if is_twin and counts_up(best) and support <= self._support(rival) and not best.shares_source_with(rival):
                yield f"but so has `{_shown(rival)}`, and either may be only the row's position"
        if self._is_amount and support < _NAMED and self._has_lower_beside(best):
            yield "but the rows have a new, lower amount beside it"

    def _contests(self, rival: Candidate, best: Candidate) -> bool:
        """Whether the rows in which they differ leave it open which of the two is the field."""
        conflicts = self._conflicts(best, rival)
        if not conflicts or self._outlasts(best, rival):
            return False
        wins, losses = (sum(row[side] == row[2] for row in conflicts) for side in (0, 1))
        if not self._is_amount:
            return not self._beats_chance(best) or 3 * losses > wins
        higher = sum(self._amount(its) > self._amount(mine) for mine, its, _ in conflicts) / len(conflicts)
        # Of two prices that are mostly the same, the higher is the list price. But one that has none of the changes
        # may be a copy of yesterday's.
        is_list_price = higher >= (2 / 3 if losses else 1) and not self._words & FORMER_WORDS
        return not is_list_price or self._support(rival) > self._support(best)

    def _conflicts(self, one: Candidate, other: Candidate) -> list[tuple[Value, Value, Value]]:
        rows = zip(one.values, other.values, self.known, strict=True)
        return [row for row in rows if row[0] is not None and row[1] is not None and row[0] != row[1]]

    def _outlasts(self, whole: Candidate, partial: Candidate) -> bool:
        """Whether `partial` has its values only in rows where `whole` has other ones."""
        rows = list(zip(whole.values, partial.values, self.known, strict=True))
        alone = sum(mine == known is not None for mine, its, known in rows if its is None)
        beside = [mine not in (None, its) for mine, its, _ in rows if its is not None]
        return alone >= 1 and all(beside)

    def _has_lower_beside(self, candidate: Candidate) -> bool:
        """As when every price is cut, and only a style sheet says which one is struck out."""
        form, count = _digits(candidate.spot.value), 0
        for at, (pair, value) in enumerate(zip(self.pairs, candidate.values, strict=True)):
            had = {other[at] for other in self._neighbours}
            found = {reading(spot, candidate.rule, "") for spot in pair.row.spots if _digits(spot.value) == form}
            count += any(0.3 * self._amount(value) < self._amount(each) < self._amount(value) for each in found - had)
        return count >= 0.8 * len(self.filled)

    def _beats_chance(self, candidate: Candidate) -> bool:
        """Whether values like its own, dealt out at random, would seldom agree as well."""
        both = [(value, known) for value, known in zip(candidate.values, self.known, strict=True) if value and known]
        mine, theirs = Counter(value for value, _ in both), Counter(known for _, known in both)
        count, chance = len(both), sum(mine[value] * theirs[value] for value in mine) / len(both) ** 2
        odds = range(self.agreeing(candidate.values), count + 1)
        return sum(math.comb(count, k) * chance**k * (1 - chance) ** (count - k) for k in odds) < _CHANCE

    def _support(self, candidate: Candidate) -> int:
        """How far the page's own names say that it is the field."""
        endings = (name.rstrip("_").rpartition("_" if name.endswith("__") else "__")[2] for name in candidate.names)
        if any(words & self._words and words <= self._words | _NEUTRAL for words in map(_words, endings)):
            return _NAMED
        return _MENTIONED * bool(_words(" ".join([*candidate.names, candidate.label])) & self._words)

    def _amount(self, value: Value) -> float:
        for locale in (None, self.rule.locale):
            with suppress(ValueError):
                return float(convert(value if isinstance(value, str) else "", FieldType.FLOAT, locale))
        return math.nan

    @cached_property
    def _is_amount(self) -> bool:
        is_money = all(isinstance(value, str) and len(value) < 20 and _MONEY.search(value) for value in self.filled)
        return self.rule.type is FieldType.FLOAT or "price" in self._words or is_money

    @cached_property
    def _words(self) -> set[str]:
        """Those of its name, and of the end of its selector or path."""
        own = getattr(self.rule, "css", None) or getattr(self.rule, "xpath", None) or ""
        ending = re.split(r"[./]", self.rule.path)[-1] if self.rule.path else re.split(r"[ >]", own)[-1]
        words = _words(self.rule.name) | {word for word in _words(ending) - _SYNTAX - _NEUTRAL if len(word) > 1}
        return words.union(*(group for group in _ALIKE if group & words))

    @cached_property
    def _was(self) -> tuple[Fragment, Spot] | None:
        """A spot that the field used to be read from."""
        rows = (pair.known for pair in self.pairs if pair.known.before)
        for known in (row for row in rows if row.value(self.rule.name) is not None):
            assert known.before
            spots = list(spots_with(known.value(self.rule.name), self.rule, known.before))
            named = [spot for spot in spots if any(_words(n) & self._words for n in names_at(spot, known.before))]
            if spots:
                return known.before, (named or spots)[-1]
        return None

    @cached_property
    def _was_struck_out(self) -> bool:
        return bool(
            self._was and self._was[1].element is not None and is_struck_out(self._was[0], self._was[1].element, "")
        )

    @cached_property
    def _neighbours(self) -> list[list[Value]]:
        """The other fields' known values, and all else in the rows of before that could be read as this field."""
        columns: dict[object, list[Value]] = defaultdict(lambda: [None] * len(self.pairs))
        for at, (_, known, _) in enumerate(self.pairs):
            for other in self._others:
                columns[other.name][at] = known.value(other.name)
            for slot, spot in known.before.slots.items() if known.before else ():
                if known.before and (value := reading(spot, self.rule, known.before.base)) is not None:
                    columns[slot][at] = value
        return [
            values for values in columns.values() if sum(value is not None for value in values) >= len(self.pairs) / 2
        ]


def _words(name: str) -> set[str]:
    return set(markup.words_in(re.sub(r"(?i)list[\W_]?price", " listprice price", name)))


def _shown(candidate: Candidate) -> str:
    return " ".join(filter(None, (candidate.locator.selector, candidate.locator.path)))


def _place(spot: Spot) -> tuple[str | None, str]:
    return None if spot.element is None else spot.element.tag, spot.part


def _digits(value: object) -> str:
    """How a number is written, whatever its size."""
    return re.sub(r"\d", "0", re.sub(r"\d+", "0", str(value), count=1)) if isinstance(value, str | float) else ""


def _is_telling(value: Value) -> bool:
    text = "".join(parts_of(value))
    return text not in ("true", "false") and len(re.findall(r"[^\W0]", text)) >= 3


def counts_up(candidate: Candidate) -> bool:
    """Whether it could be each row's place in its page."""
    numbered = [
        (pair.row.url, int(value) - pair.row.place)
        for pair, value in zip(candidate.pairs, candidate.values, strict=True)
        if isinstance(value, str) and value.isdecimal() and len(value) < 7
    ]
    steps = [one == other for one, other in pairwise(numbered) if one[0] == other[0]]
    return len(steps) >= 2 and all(steps) and len(numbered) >= 0.9 * len(candidate.pairs)
