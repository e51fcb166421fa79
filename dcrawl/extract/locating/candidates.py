"""The ways in which a field's known values could be read from today's rows."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import islice, takewhile

from dcrawl.enums import FieldType
from dcrawl.extract.datasets.fields import FieldRule
from dcrawl.extract.locating import markup
from dcrawl.extract.locating.known import Pair, parts_of, reading, relaxed
from dcrawl.extract.locating.locators import Locator, Rule, Value, locators_of, names_in, read
from dcrawl.extract.locating.markup import Element
from dcrawl.extract.locating.spots import Fragment, Spot

_MOST_KINDS = 12  # of spots that have a known value
_SAMPLES = 3  # of each kind
_MOST_LOCATORS = 14  # for each spot
_struck_classes = lru_cache(maxsize=64)(markup.struck_classes)


@dataclass(eq=False)
class Candidate:
    """A rule, and what it reads in each of the paired rows."""

    rule: Rule
    locator: Locator
    pairs: Sequence[Pair]
    spot: Spot  # one at which it finds the known value
    row: Fragment  # that has the spot
    cost: float

    @cached_property
    def values(self) -> list[Value]:
        return [read(pair.row, self.rule) for pair in self.pairs]

    @cached_property
    def elements(self) -> list[tuple[Fragment, Element]]:
        """Those that it reads."""
        rows = (pair.row for pair, value in zip(self.pairs, self.values, strict=True) if value is not None)
        return [(row, element) for row in rows for element in _matches(row, self.locator)[:1]]

    @cached_property
    def names(self) -> list[str]:
        """Of all that it reads, as a row on sale may have something else in that place."""
        spots = [(replace(self.spot, element=element), row) for row, element in self.elements] or [
            (self.spot, self.row)
        ]
        return list(dict.fromkeys(name for spot, row in spots for name in names_at(spot, row)))

    @cached_property
    def label(self) -> str:
        return "" if self.spot.element is None else markup.label_of(self.spot.element)

    @cached_property
    def is_struck_out(self) -> bool:
        return any(is_struck_out(row, element, self.spot.part) for row, element in self.elements)

    @cached_property
    def is_mixed(self) -> bool:
        """Whether it reads one thing in some rows and, in others, another that can stand beside the first."""
        kinds = {row.kind_of(Spot(None, element, self.spot.part)) for row, element in self.elements}
        return len(kinds) > 1 and any(sum((kind, 1) in pair.row.slots for kind in kinds) > 1 for pair in self.pairs)

    def shares_source_with(self, other: "Candidate") -> bool:
        """Whether the two read one thing, or one reads a wrapper of the other's."""
        if self.spot.steps != other.spot.steps or _attribute(self.spot) != _attribute(other.spot):
            return False
        theirs = {id(row): element for row, element in other.elements}
        both = [(mine, theirs[id(row)]) for row, mine in self.elements if id(row) in theirs]
        return all(a is b or a in b.iterancestors() or b in a.iterancestors() for a, b in both)


def names_at(spot: Spot, row: Fragment) -> list[str]:
    """What the markup or the data calls a spot."""
    if spot.steps is not None:
        return [" ".join(names_in(spot.steps)[-2:])]
    if (attribute := _attribute(spot)).startswith("data-"):
        return [attribute, *(f"{name} {attribute}" for name in markup.names_of(spot.element))]
    wrappers = takewhile(lambda each: len(each) == 1, markup.lineage(spot.element, row.node.root)[1:3])
    alike = [spot.element, *wrappers, *([] if spot.part else _wrapped(spot.element))]
    return [name for element in alike for name in markup.names_of(element)]


def _wrapped(element: Element) -> list[Element]:
    """Those inside it that have all its text."""
    text = markup.text_of(element)
    return [each for each in element.iterdescendants("*") if markup.text_of(each) == text]


def is_struck_out(row: Fragment, element: Element, part: str) -> bool:
    root = row.node.root
    classes = _struck_classes(root.getroottree().getroot())
    return markup.is_struck_out(element, root, classes, with_content=not part)


def spots_with(value: Value, rule: Rule, row: Fragment) -> Iterator[Spot]:
    """Those that have a field's value, or a part of one that has several."""
    join = getattr(rule, "join", None)
    wanted = {*parts_of(value), *(value.split(join) if join and isinstance(value, str) else ())}
    for spot in row.spots if value is not None else ():
        if (found := reading(spot, rule, row.base)) and (found == value or wanted.issuperset(parts_of(found))):
            yield spot


def candidates_for(rule: Rule, pairs: Sequence[Pair]) -> list[Candidate]:
    found: dict[Rule, Candidate] = {}
    seen: set[Spot] = set()
    for changes, form in enumerate(relaxed(rule)):
        kinds: dict[str, list[tuple[Fragment, Spot]]] = defaultdict(list)
        for row, known, _ in pairs:
            for spot in spots_with(known.value(rule.name), form, row):
                if spot not in seen or changes == len(relaxed(rule)) - 1:
                    kinds[row.kind_of(spot)].append((row, spot))
        seen.update(spot for hits in kinds.values() for _, spot in hits)
        for hits in sorted(kinds.values(), key=len, reverse=True)[:_MOST_KINDS]:
            for row, spot in hits[:: -(-len(hits) // _SAMPLES)]:
                for locator in locators_for(form, spot, row):
                    cost = locator.cost + 2 * bool(changes) + 6 * (bool(locator.path) < bool(rule.path))
                    new = locator.put_in(form)
                    found.setdefault(new, Candidate(new, locator, pairs, spot, row, cost))
    return [*found.values(), *_unions(rule, list(found.values()))]


def locators_for(rule: Rule, spot: Spot, row: Fragment) -> list[Locator]:
    every = rule.type is FieldType.LIST or getattr(rule, "join", None) is not None
    fitting: list[Locator] = []
    wraps = spot.element is not None and not spot.part and any(map(markup.classes_of, _wrapped(spot.element)))
    for locator in locators_of(spot, row, every=every):
        if every or spot.steps is not None:
            fitting.append(locator)
        elif (matches := _matches(row, locator)) and matches[0] is spot.element:
            # The first of several is there by its position, and a wrapper may come to hold more.
            fitting.append(replace(locator, cost=locator.cost + 2.5 * (len(matches) > 1) + 1.2 * wraps))
    fitting.sort(key=lambda each: each.cost)
    # Where the neat ones all fail in other rows, one by position may do.
    return fitting if len(fitting) <= _MOST_LOCATORS else fitting[: _MOST_LOCATORS - 4] + fitting[-4:]


def _unions(rule: Rule, candidates: list[Candidate]) -> Iterator[Candidate]:
    """For a value that is in one place in some rows and in another in the rest, as while a site changes over."""
    if not (isinstance(rule, FieldRule) and rule.css and not rule.path and candidates):
        return
    known = [pair.known.value(rule.name) for pair in candidates[0].pairs]
    covers: dict[frozenset[int], Candidate] = {}
    for each in sorted(candidates, key=lambda each: each.cost):
        filled = frozenset(at for at, value in enumerate(each.values) if value is not None)
        agreeing = sum(each.values[at] == known[at] for at in filled)
        if not each.locator.path and 2 <= agreeing >= len(filled) / 2 and not each.is_struck_out:
            covers.setdefault(filled, each)
    most = max(covers, key=len, default=None)
    if most is None or len(most) >= sum(value is not None for value in known):
        return
    one = covers[most]
    for filled, other in covers.items():
        if filled.isdisjoint(most) and other.locator.put_in(one.rule) == other.rule:
            union = Locator(f"{one.locator.selector}, {other.locator.selector}")
            elements = replace(one.locator, css=f"{one.locator.css}, {other.locator.css}")
            yield Candidate(union.put_in(one.rule), elements, one.pairs, one.spot, one.row, one.cost + other.cost + 1)


def _matches(row: Fragment, locator: Locator) -> list[Element]:
    """The first few that have something to read."""
    attribute, found = _attribute(locator), (match.root for match in row.node.css(locator.css)) if locator.css else ()
    return list(islice((each for each in found if (each.get(attribute) if attribute else markup.text_of(each))), 2))


def _attribute(at: Spot | Locator) -> str:
    return found[1] if (found := re.fullmatch(r"::attr\((.*)\)", at.part)) else ""
