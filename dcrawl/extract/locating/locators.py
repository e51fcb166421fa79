"""The selectors and paths that lead to a spot, or to the rows that hold some spots, and what they read."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

from dcrawl.extract.datasets.embedded_json import documents_in
from dcrawl.extract.datasets.fields import FieldRule, pick_rows
from dcrawl.extract.datasets.records import PathRule, as_text, typed_value
from dcrawl.extract.datasets.selectors import node_text, select
from dcrawl.extract.locating import markup
from dcrawl.extract.locating.markup import Element
from dcrawl.extract.locating.spots import Fragment, Spot, Steps, members_of
from dcrawl.protocols.path_queries import BadPath, find, is_element
from dcrawl.protocols.services.replies import find_records

Rule = FieldRule | PathRule
Value = str | tuple[str, ...] | None  # as values are compared

_MEMBER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_LABEL = re.compile(r"[^\W\d][\w :-]{0,30}")
_EMBEDDED = 4.0  # A reader can check what a page shows, so that is preferred.
_MOST_GROUPS = 16


@dataclass(frozen=True)
class Locator:
    """A selector, a path, or a path into the JSON that a selector finds."""

    css: str | None = None  # without `part`
    part: str = ""
    path: str | None = None
    xpath: str | None = None  # with it
    cost: float = field(default=0.0, compare=False)

    @property
    def selector(self) -> str | None:
        return self.css + self.part if self.css else self.xpath

    def put_in(self, rule: Rule) -> Rule:
        """The rule with this in place of its own, in the language that it had."""
        if isinstance(rule, PathRule):
            return replace(rule, path=self.path or "")
        if rule.xpath and self.xpath:
            return replace(rule, xpath=self.xpath, path=self.path)
        return replace(rule, css=self.selector, xpath=None, path=self.path)


def comparable(value: Any) -> Value:
    if isinstance(value, list):
        return tuple(map(as_text, value)) or None
    return None if value in (None, "") else value.isoformat() if isinstance(value, date) else as_text(value)


def read(scope: Fragment, rule: Rule) -> Value:
    """What a run would store."""
    if isinstance(rule, FieldRule):
        picked = pick_rows(scope.node, None, (rule,), scope.base)
        return comparable(picked[0].values[rule.name]) if picked else None
    with suppress(ValueError, OverflowError, BadPath):
        node = scope.node
        found = node if rule.path == "." and isinstance(node, str) else find(rule.path, node)
        return comparable(typed_value(found, rule, scope.base, in_xml=is_element(node)))
    return None


def rows_at(page: Fragment, locator: Locator | None) -> list[Fragment]:
    if locator is None:
        return [page]
    found = select(page.node, locator.selector) if locator.selector else [page.node]
    if locator.path is None:
        return page.inside([match for match in found if is_element(match.root)])
    for document in (
        [each for match in found for each in documents_in(node_text(match.root))] if page.is_html else found
    ):
        with suppress(BadPath):
            if records := find_records(locator.path, document):
                return page.inside(records)
    return []


def locators_of(spot: Spot, row: Fragment, *, every: bool) -> Iterator[Locator]:
    """`every` is for a list, of which the spot may be one item."""
    paths = [(None, 0.0)] if spot.steps is None else list(_paths(spot, every=every))
    if spot.element is None:
        yield from (Locator(path=path, cost=cost) for path, cost in paths)
        return
    root = row.node.root
    tail = "/text()" if spot.part == "::text" else f"/@{spot.part[7:-1]}" if spot.part else ""
    extra = _EMBEDDED if spot.steps else 3.0 if spot.part == "::attr(class)" else 0.8 * bool(spot.part)
    for selection in markup.selections(spot.element, root)[: 4 if spot.steps else None]:
        xpath = "." if spot.element is root else f"{'//' if root.getparent() is None else './/'}{selection.xpath}"
        for path, cost in paths:
            yield Locator(selection.css, spot.part, path, xpath + tail, selection.cost + cost + extra)


def row_locators(hits: list[tuple[Fragment, Spot]]) -> list[Locator]:
    """For the things that recur around the spots of some pages."""
    found: dict[Locator, int] = Counter()
    groups: dict[tuple[str, ...], dict[Element, Fragment]] = defaultdict(dict)
    weights: Counter[tuple[str, ...]] = Counter()
    for page, spot in hits:
        if spot.steps is not None:
            holders = [] if spot.element is None else markup.own_selections(spot.element)[:2]
            for path in _holder_paths(spot):
                cost = len(path) / 100
                for each in [Locator(own.css, spot.part, path, cost=own.cost + cost) for own in holders]:
                    found[each] += 1
                found[Locator(path=path, cost=cost)] += not holders
            continue
        around = markup.lineage(spot.element, page.node.root)
        for depth, element in enumerate(around):
            group = (*markup.classes_of(element)[:1], *(each.tag for each in around[depth:]))
            groups[group][element] = page
            weights[group] += 1
    # What holds the most for each of many members is likeliest to be a row.
    for group in sorted(groups, key=lambda each: -weights[each] * min(len(groups[each]), 12))[:_MOST_GROUPS]:
        members = list(groups[group].items())
        for element, page in members[:: max(len(members) // 3, 1)]:
            for selection in markup.selections(element, page.node.root):
                xpath = f".//{selection.xpath}"
                found[Locator(selection.css, xpath=xpath, cost=selection.cost)] += weights[group]
    return sorted(filter(found.get, found), key=lambda each: -found[each])[:400]


def _paths(spot: Spot, *, every: bool) -> Iterator[tuple[str | None, float]]:
    steps = spot.steps or ()
    names, depth = [step for step in steps if isinstance(step, str)], len(steps) / 10
    if is_element(spot.data):
        yield "/".join(names) or ".", depth
        yield "".join(f"/{s}" if isinstance(s, str) else f"[{s + 1}]" for s in steps)[1:] or ".", depth + 8
        return
    if len(names) < len(steps) and every:
        yield _jmespath([step if isinstance(step, str) else None for step in steps]), depth
        return
    yield _jmespath(list(steps)), depth + 4 * (len(steps) - len(names))
    value = spot.data
    for at, step in enumerate(steps[:-1]):
        value = value[step]
        for name, label in members_of(value)[:6] if isinstance(step, int) and isinstance(value, dict) else ():
            if name != steps[at + 1] and isinstance(label, str) and _LABEL.fullmatch(label):
                start = f"{_jmespath(list(steps[:at]))}[?{_member(name)}=='{label}']"
                yield f"{start} | {_jmespath([0, *steps[at + 1 :]])}", depth + 2


def _holder_paths(spot: Spot) -> Iterator[str]:
    """The paths to each thing around a spot, and to all the others in its list."""
    steps = spot.steps or ()
    if is_element(spot.data):
        names = [step for step in steps if isinstance(step, str) and not step.startswith("@")]
        yield from ("/".join(names[:end]) or "." for end in range(len(names) + 1))
        return
    general: list[Any] = []
    value = spot.data
    for step in steps:
        if isinstance(value, dict):
            yield _jmespath(general[:-1] if general[-1:] == [None] and general.count(None) == 1 else general)
        is_map = isinstance(value, dict) and len(value) > 2 and all(isinstance(v, dict) for v in value.values())
        general.append(None if isinstance(step, int) else ... if is_map and re.search(r"\d", step) else step)
        value = value[step]


def _jmespath(steps: list[Any]) -> str:
    """None stands for every item of a list, and ... for every member of an object."""
    pieces = (
        "[]" if step is None else ".*" if step is ... else f"[{step}]" if isinstance(step, int) else f".{_member(step)}"
        for step in steps
    )
    return "".join(pieces).removeprefix(".") or "@"


def _member(name: str) -> str:
    return name if _MEMBER.fullmatch(name) else json.dumps(name, ensure_ascii=False)


def names_in(steps: Steps | None) -> list[str]:
    return [step for step in steps or () if isinstance(step, str)]


def is_empty_list(path: str, reply: Fragment) -> bool:
    with suppress(BadPath):
        return find_records(path, reply.node) == []
    return False
