"""Every place in a page, a row or a record at which there is a value, whether it is HTML, XML or JSON."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from parsel import Selector

from dcrawl.extract.cleaning import clean_line
from dcrawl.extract.datasets.embedded_json import documents_in
from dcrawl.extract.datasets.selectors import parse_for_selectors
from dcrawl.extract.locating import markup
from dcrawl.extract.locating.markup import Element
from dcrawl.protocols import xml
from dcrawl.protocols.path_queries import is_element
from dcrawl.protocols.urls import resolve

Steps = tuple[str | int, ...]

_LAYOUT_ATTRIBUTES = frozenset(
    "style tabindex width height colspan rowspan aria-posinset aria-setsize aria-rowindex aria-colindex aria-level "
    "d points viewbox min max step size maxlength".split()
)
_MOST_BELOW = 200  # elements under one whose text may be a value
_MOST_MEMBERS = 50_000  # of one JSON document


@dataclass(eq=False)
class Spot:
    """An element's text or attribute, or a member of data. A member of embedded JSON is both."""

    value: Any
    element: Element | None = None
    part: str = ""  # `::text` or `::attr(name)`
    steps: Steps | None = None
    data: Any = None  # that the steps start from


@dataclass(eq=False)
class Fragment:
    """What a selector or path is applied to: a page, a reply, or a row of either."""

    node: Any  # a Selector, an XML element or JSON data
    url: str = ""  # of the page
    base: str = ""  # against which its links are made absolute
    place: int = 0  # among the rows of its page

    @property
    def is_html(self) -> bool:
        return isinstance(self.node, Selector)

    @cached_property
    def spots(self) -> list[Spot]:
        if self.is_html:
            return [spot for element in self.node.root.iter("*") for spot in spots_of(element)]
        return list(_xml_spots(self.node, (), self.node) if is_element(self.node) else _json_spots(self.node))

    def inside(self, nodes: list[Any]) -> list["Fragment"]:
        return [Fragment(node, self.url, self.base, place) for place, node in enumerate(nodes)]

    def kind_of(self, spot: Spot) -> str:
        """What a spot has in common with those that play its part in other rows."""
        around = [] if spot.element is None else markup.lineage(spot.element, self.node.root)
        return " ".join([*map(markup.form_of, around), spot.part, *(s for s in spot.steps or () if isinstance(s, str))])

    @cached_property
    def slots(self) -> dict[tuple[str, int], Spot]:
        """Each spot by its kind, and its place among those of that kind."""
        counts: dict[str, int] = {}
        slots = {}
        for spot in self.spots:
            kind = self.kind_of(spot)
            counts[kind] = counts.get(kind, 0) + 1
            slots[kind, counts[kind]] = spot
        return slots


def html_page(html: str, url: str) -> Fragment:
    """Raises NestedTooDeeply."""
    page = parse_for_selectors(html)
    base = resolve(page.css("base::attr(href)").get(""), url, keep_noise=True)
    return Fragment(page, url, base.url if base else url)


def spots_of(element: Element) -> Iterator[Spot]:
    """Its own, in whichever row it is."""
    for name, value in element.items():
        if name not in _LAYOUT_ATTRIBUTES and name.replace("-", "").isalnum() and (text := clean_line(value)):
            yield Spot(text, element, f"::attr({name})")
            yield from _embedded(value, element, f"::attr({name})") if text[0] in "{[" else ()
    if element.tag == "script":
        yield from _embedded(element.text or "", element, "::text")
    elif element.tag != "style" and next(islice(element.iterdescendants(), _MOST_BELOW, None), None) is None:
        if text := markup.text_of(element):
            yield Spot(text, element)
        own = (clean_line(piece) for piece in (element.text, *(child.tail for child in element)))
        if (first := next(filter(None, own), text)) != text:
            yield Spot(first, element, "::text")


def _embedded(text: str, element: Element, part: str) -> Iterator[Spot]:
    for document in documents_in(text):
        for spot in _json_spots(document):
            if spot.steps:
                spot.element, spot.part = element, part
                yield spot


def _json_spots(data: Any) -> Iterator[Spot]:
    level: list[tuple[Steps, Any]] = [((), data)]
    room = _MOST_MEMBERS
    while level := level[:room]:
        room -= len(level)
        yield from (Spot(value, steps=steps, data=data) for steps, value in level if value not in (None, "", [], {}))
        level = [((*steps, step), inner) for steps, value in level for step, inner in members_of(value)]


def members_of(value: Any) -> list[tuple[Any, Any]]:
    return list(value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ())


def _xml_spots(element: Element, steps: Steps, root: Element) -> Iterator[Spot]:
    if text := clean_line(xml.text_of(element)) if len(element) < _MOST_BELOW else None:
        yield Spot(text, steps=steps, data=root)
    for name, value in element.items():
        yield Spot(value, steps=(*steps, f"@{name.rpartition('}')[2]}"), data=root)
    counts: dict[str, int] = {}
    for child in element.iterchildren("*"):
        name = xml.local_name(child)
        counts[name] = counts.get(name, -1) + 1
        yield from _xml_spots(child, (*steps, name, counts[name]), root)
