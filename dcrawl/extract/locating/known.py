"""Telling which of a page's rows are which of those that are known, by their values alone."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import median
from typing import Any, NamedTuple

from dcrawl.enums import FieldType
from dcrawl.extract.datasets.records import PathRule, typed_value
from dcrawl.extract.locating.locators import Rule, Value, comparable
from dcrawl.extract.locating.spots import Fragment, Spot, spots_of

_COMMON = 50  # rows that share a value, past which it tells nothing
_TELLING_LENGTH = 6
_Hit = tuple[Spot, str, list[int]]  # with the known value that it has, and the rows that had that


@dataclass(eq=False)
class KnownRow:
    """A row as it was last read well."""

    values: dict[str, Any]
    url: str = ""
    before: Fragment | None = None  # the element or record that it was read from

    def value(self, name: str) -> Value:
        return comparable(self.values.get(name))


class Pair(NamedTuple):
    """A row of today, and the known row that it is."""

    row: Fragment
    known: KnownRow
    weight: float = 1.0  # of the values that they share


def reading(spot: Spot, rule: Rule, base: str) -> Value:
    """What a spot would give as the value of a field or, if that has several parts, as one of them."""
    if isinstance(spot.value, str):
        return _text_reading(spot.value, rule.type, rule.regex, rule.locale, base if rule.type is FieldType.URL else "")
    own = rule if isinstance(rule, PathRule) else PathRule("", "", rule.type, rule.regex, rule.locale)
    is_whole = rule.type in (FieldType.JSON, FieldType.LIST) or own.join is not None or own.item
    return _reading(spot.value, own, base) if is_whole or not isinstance(spot.value, dict | list) else None


@lru_cache(maxsize=1 << 16)
def _text_reading(text: str, kind: FieldType, regex: str | None, locale: str | None, base: str) -> Value:
    if kind is FieldType.URL and " " in text and not regex:
        return None
    return _reading(text, PathRule("", "", FieldType.STRING if kind is FieldType.JSON else kind, regex, locale), base)


def _reading(value: Any, rule: PathRule, base: str) -> Value:
    with suppress(ValueError, OverflowError, TypeError):
        return comparable(typed_value(value, rule, base))
    return None


def relaxed(rule: Rule) -> list[Rule]:
    """The rule, and then its forms for a value that no longer needs to be dug out of its text."""
    plain = replace(rule, regex=None, locale=None)
    forms = [rule, replace(rule, regex=None), replace(rule, locale=None), plain]
    return list(dict.fromkeys([*forms, *([replace(plain, item=None)] if isinstance(plain, PathRule) else [])]))


def parts_of(value: Value) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else value or ()


class KnownRows:
    """The known rows by their values. With `by_page`, a row can only be one that was on the same page."""

    def __init__(self, rows: Sequence[KnownRow], rules: Sequence[Rule], *, by_page: bool = False) -> None:
        """Of two rows that fit equally well, the earlier is taken."""
        self.rows, self._by_page = rows, by_page
        forms = (form for rule in rules for form in relaxed(rule))
        self._rules = list({(form.type, form.regex, form.locale): form for form in forms}.values())
        self._rules.append(PathRule("", ""))
        self._having: dict[tuple[str, str], list[int]] = defaultdict(list)
        for number, row in enumerate(rows):
            for text in set(self._texts(row, rules)):
                self._having[row.url * by_page, text].append(number)
        self._hits: dict[tuple[Any, str], list[_Hit]] = {}
        self._totals = [0.0] * len(rows)
        for (_, text), numbers in self._having.items():
            for number in numbers:
                self._totals[number] += self._weight(text, numbers)

    def hits(self, scope: Fragment) -> Iterator[Spot]:
        """The spots that have a known value."""
        return iter(dict.fromkeys(spot for spot, _, _ in self._all_in(scope)))

    def pair(self, rows: Sequence[Fragment]) -> list[Pair]:
        """Each known row at most once, in the order of `rows`."""
        fits = [(-weight, number, at) for at, row in enumerate(rows) for number, weight in self.fits(row).items()]
        pairs: dict[int, Pair] = {}
        taken = set()
        for weight, number, at in sorted(fits):
            if at not in pairs and number not in taken:
                pairs[at] = Pair(rows[at], self.rows[number], -weight)
                taken.add(number)
        # A new row may share one value, such as its price, with a row that has gone.
        least = 0.4 * median(pair.weight for pair in pairs.values()) if pairs else 0
        return [pairs[at] for at in sorted(pairs) if pairs[at].weight >= least]

    def fits(self, row: Fragment) -> dict[int, float]:
        """The weight of what it shares with each known row that it may be."""
        weights: dict[int, float] = defaultdict(float)
        for text, numbers in {text: numbers for _, text, numbers in self._all_in(row)}.items():
            for number in numbers:
                weights[number] += self._weight(text, numbers)
        return {number: weight for number, weight in weights.items() if weight >= self._totals[number] / 5}

    def _all_in(self, scope: Fragment) -> Iterator[_Hit]:
        """An element is read once, though it is in many of the things that may be rows."""
        if not scope.is_html:
            yield from (hit for spot in scope.spots for hit in self._found(spot, scope))
            return
        for element in scope.node.root.iter("*"):
            if (element, scope.url) not in self._hits:
                self._hits[element, scope.url] = [hit for spot in spots_of(element) for hit in self._found(spot, scope)]
            yield from self._hits[element, scope.url]

    def _found(self, spot: Spot, scope: Fragment) -> Iterator[_Hit]:
        for rule in () if isinstance(spot.value, dict | list) else self._rules:
            for text in parts_of(reading(spot, rule, scope.base)):
                if 0 < len(numbers := self._having.get((scope.url * self._by_page, text), [])) <= _COMMON:
                    yield spot, text, numbers

    @staticmethod
    def _weight(text: str, numbers: list[int]) -> float:
        return min(len(text) / _TELLING_LENGTH, 1) / len(numbers) if len(numbers) <= _COMMON else 0

    @staticmethod
    def _texts(row: KnownRow, rules: Sequence[Rule]) -> Iterator[str]:
        wholes = [row.before] if row.before and not row.before.is_html else []
        for rule in rules:
            if rule.type is FieldType.JSON and isinstance(text := row.values.get(rule.name), str):
                with suppress(ValueError):
                    wholes.append(Fragment(json.loads(text)))
            else:
                yield from parts_of(row.value(rule.name))
        for spot in (spot for whole in wholes for spot in whole.spots if not isinstance(spot.value, dict | list)):
            yield from parts_of(comparable(spot.value))
