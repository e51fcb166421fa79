"""Selectors for what a person points at in a page: its rows, a field, or the link to the next page."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, count, islice

from dcrawl.extract.datasets.fields import FieldRule
from dcrawl.extract.datasets.selectors import select
from dcrawl.extract.locating import markup
from dcrawl.extract.locating.candidates import locators_for
from dcrawl.extract.locating.column_types import typed_rule
from dcrawl.extract.locating.columns import HEADINGS, ListingColumn
from dcrawl.extract.locating.known import KnownRow, Pair
from dcrawl.extract.locating.locators import Locator, rows_at
from dcrawl.extract.locating.markup import Element
from dcrawl.extract.locating.new_fields import names_for
from dcrawl.extract.locating.next_links import next_link_selector
from dcrawl.extract.locating.repeated import rows_selectors, selector_for_rows
from dcrawl.extract.locating.spots import Fragment, Spot, spots_of

_MOST_ROWS = 60  # that a selector is judged by
_MOST_CHOICES = 4
_PARTS = {"img": ("::attr(data-src)", "::attr(src)"), "time": ("::attr(datetime)", "")}


class NothingThere(Exception):
    """What was pointed at cannot be what it was meant for. The message says why."""


def rows_around(page: Fragment, element: Element) -> dict[str, int]:
    """Selectors for the things that recur around it, each with its number of matches. The likeliest is first."""
    lineage, ranks = [element, *element.iterancestors()], dict[str, tuple[bool, bool, int]]()
    for depth, each in enumerate(lineage[:-2]):
        if len(group := _recurring(each)) > 1 and (css := selector_for_rows(group, page)):
            # A cell or a label recurs too, but a record has several parts.
            is_part = each.tag in ("td", "th") or len(each.xpath(".//text()[normalize-space()] | .//img")) < 2
            ranks.setdefault(css, (is_part, not _has_neighbour(each, group), depth))
    for css in islice(rows_selectors(page), 1):
        if any(match.root in lineage for match in select(page.node, css)):
            ranks[css] = (False, False, -1)
    if not ranks:
        raise NothingThere("nothing around that recurs in the page; point at one of several things of a kind")
    return {css: len(select(page.node, css)) for css in sorted(ranks, key=ranks.__getitem__)[:_MOST_CHOICES]}


def field_at(page: Fragment, rows: str | None, element: Element, *, as_link: bool) -> tuple[FieldRule, Iterator[str]]:
    """A rule that reads it in its row and its like in the others, and names for that without end, the best first."""
    scopes = rows_at(page, Locator(rows) if rows else None)
    holders = {each.node.root: each for each in scopes}
    element = _link_at(element) if as_link else element
    row = next((holders[each] for each in (element, *element.iterancestors()) if each in holders), None)
    if row is None:
        raise NothingThere("that is outside the rows; point inside one of the framed rows, or choose other rows")
    spot = _spot_of(element, ("::attr(href)",) if as_link else _PARTS.get(element.tag, ("", "::attr(href)")))
    others = [each for each in scopes[:: -(-len(scopes) // _MOST_ROWS)] if each is not row]
    pairs, rule = [Pair(each, KnownRow({})) for each in (row, *others)], FieldRule("", "*")
    expected = [spot.value, *_values_like(spot, row, others)]
    columns = [
        ListingColumn(locator.put_in(rule), locator, pairs, spot, row, locator.cost)
        for locator in locators_for(rule, spot, row)
    ]
    columns = [each for each in columns if each.values[0] is not None]
    if not columns:
        raise NothingThere("no selector tells that from its neighbours; point at something around it, or type one")

    def misses(column: ListingColumn) -> int:
        """One that goes by a name may find more than was expected; one that counts places would find other things."""
        judged = zip(column.values, expected, strict=True)
        return sum(value != wanted for value, wanted in judged if wanted is not None or column.cost >= 5.5)

    best = min(columns, key=lambda each: (misses(each), each.is_mixed, each.cost))
    names = [*_roles(best), *names_for(best)]
    numbered = (f"{name}_{number}" for number in count(2) for name in (names[0], "field"))
    return replace(typed_rule(names[0], best), name=""), chain(names[:3], numbered)


def next_link_at(page: Fragment, element: Element) -> str:
    link, usual = _link_at(element), next_link_selector(page)
    if usual and any(match.root.get("href") == link.get("href") for match in select(page.node, usual)):
        return usual
    for each in markup.selections(link, page.node.root):
        if {match.root.get("href") for match in page.node.css(each.css)} == {link.get("href")}:
            return each.css
    raise NothingThere("no selector tells that link from the others; type one")


def _recurring(element: Element) -> list[Element]:
    """Those at the same place among the same tags, with the class that most of them share."""
    *lineage, top = list[Element]((element, *element.iterancestors()))
    group = [top]
    for step in reversed(lineage):
        group = [child for each in group for child in each if child.tag == step.tag]
    if element.tag == "tr":
        return [each for each in group if each.find("td") is not None and _table_of(each) is _table_of(element)]
    by_class = ([each for each in group if name in markup.classes_of(each)] for name in markup.classes_of(element))
    return max(by_class, key=len, default=[each for each in group if not markup.classes_of(each)])


def _table_of(row: Element) -> Element:
    return next(row.iterancestors("table"), None)


def _has_neighbour(element: Element, group: list[Element]) -> bool:
    """Whether another of the group stands beside it, or beside what merely wraps it."""
    holder = next((each for each in element.iterancestors() if len(each) > 1), element)
    return any(each is not element and holder in each.iterancestors() for each in group)


def _link_at(element: Element) -> Element:
    around = (element, *element.iterancestors("a"), *element.iterdescendants("a"))
    link = next((each for each in around if each.tag == "a" and each.get("href")), None)
    if link is None:
        raise NothingThere("that is not a link")
    return link


def _spot_of(element: Element, parts: tuple[str, ...]) -> Spot:
    spots = {spot.part: spot for spot in spots_of(element) if spot.steps is None}
    if spot := next((spots[part] for part in parts if part in spots), None):
        return spot
    raise NothingThere("that has no text of its own, or too much; point at the words that you want")


def _values_like(spot: Spot, row: Fragment, others: list[Fragment]) -> Iterator[str | None]:
    """What has its place in each of the other rows."""
    slots = row.slots.items() if others else ()
    slot = next((slot for slot, each in slots if each.element is spot.element and each.part == spot.part), ("", 0))
    return (each.slots[slot].value if slot in each.slots else None for each in others)


def _roles(column: ListingColumn) -> list[str]:
    if not column.is_text:
        return {"a": ["link"], "img": ["image"]}.get(column.element.tag, [])
    if column.element.tag == "td":
        return []
    is_title = any(each.tag in HEADINGS for each in column.around)
    return ["title"] if is_title else ["price"] if column.is_money and not column.is_former else []
