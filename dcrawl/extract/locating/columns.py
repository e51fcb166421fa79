"""What varies from row to row of a listing that is seen for the first time, and selectors that read it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from dcrawl.enums import FieldType
from dcrawl.extract.datasets.fields import FieldRule
from dcrawl.extract.locating import markup
from dcrawl.extract.locating.candidates import Candidate, is_struck_out, locators_for
from dcrawl.extract.locating.judging import FORMER_WORDS
from dcrawl.extract.locating.known import KnownRow, Pair
from dcrawl.extract.locating.markup import Element
from dcrawl.extract.locating.spots import Fragment, Spot

ADDRESSES = ("::attr(href)", "::attr(src)", "::attr(data-src)")
HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
IDENTIFIER = re.compile(r"(?:data_)?(?:\w+_)?(?:id|sku|ref|code|isbn|asin|pid)")
_MOST_SLOTS = 40
_UNREAD = re.compile(r"sr-only|screen-reader|visually-?hidden|(?:^| )(?:btn|button)(?: |$)")
_SIGN = r"(?:[$€£¥₹₫₩]|\b(?:USD|EUR|GBP|CHF|CAD|AUD|INR|Rs\.?|kr|zł)(?![^\W\d]))"
_AMOUNT = r"\d(?:[\d.,]*\d)?"
_MONEY = re.compile(rf"\D{{0,24}}(?:{_SIGN} ?{_AMOUNT}|{_AMOUNT} ?{_SIGN})\D{{0,16}}")
_PRICE = re.compile(rf"\D{{0,24}}{_AMOUNT}\D{{0,16}}")


class ListingColumn(Candidate):
    """What one selector reads, as text, in each row of a listing."""

    @property
    def element(self) -> Element:
        return self.spot.element

    @property
    def is_text(self) -> bool:
        return self.spot.part in ("", "::text")

    @cached_property
    def filled(self) -> list[str]:
        return [value for value in self.values if isinstance(value, str)]

    @property
    def distinct(self) -> float:
        """The share of the rows that have a value of their own."""
        return len(set(self.filled)) / len(self.values)

    @property
    def words(self) -> list[str]:
        return markup.words_in(" ".join(markup.names_of(self.element)))

    @property
    def around(self) -> list[Element]:
        return [*markup.lineage(self.element, self.row.node.root), self.row.node.root]

    @cached_property
    def is_money(self) -> bool:
        form = _PRICE if "price" in self.words else _MONEY
        return self.is_text and sum(bool(form.fullmatch(value)) for value in self.filled) >= 0.7 * len(self.filled)

    @property
    def is_former(self) -> bool:
        """Whether it is named as the price before a cut."""
        return self.is_money and not FORMER_WORDS.isdisjoint(markup.words_in(" ".join(self.names)))

    @cached_property
    def is_list(self) -> bool:
        found = [[match.root for match in pair.row.node.css(self.locator.css)] for pair in self.pairs]
        are_siblings = all(len({(markup.form_of(each), each.getparent()) for each in row}) <= 1 for row in found)
        return are_siblings and len({len(row) for row in found} - {0}) > 1 and self.element.tag in ("a", "li", "span")


def columns_of(rows: Sequence[Fragment]) -> list[ListingColumn]:
    """In the order of a row."""
    pairs = [Pair(row, KnownRow({})) for row in rows]
    slots: dict[tuple[str, int], dict[int, Spot]] = defaultdict(dict)
    for at, row in enumerate(rows):
        for slot, spot in row.slots.items():
            if _is_value(spot, row):
                slots[slot][at] = spot
    # Where rows have different numbers of a thing, such as tags, a place among them means nothing.
    lists = {
        kind for kind, n in slots if n == 3 and len({len(slots.get((kind, m), ())) for m in range(1, 9)} - {0}) > 1
    }
    slots = {
        (kind, n): spots
        for (kind, n), spots in slots.items()
        if n <= (_MOST_SLOTS if re.search(r"\b(?:td|dd)\b", kind) else 1 if kind in lists else 3)
    }
    usual = [spots for spots in slots.values() if len(spots) >= max(0.2 * len(rows), 2)]
    varied = [spots for spots in usual if len({spot.value for spot in spots.values()}) > 1 or _is_kept_flat(spots)]
    most = sorted(varied, key=len, reverse=True)[:_MOST_SLOTS]
    columns = [column for spots in varied if any(spots is each for each in most) and (column := _column(spots, pairs))]
    return [column for column in columns if not any(_holds(column, other) for other in columns)]


def _is_value(spot: Spot, row: Fragment) -> bool:
    element: Element = spot.element
    attribute = spot.part[7:-1]
    if spot.steps is not None or is_struck_out(row, element, spot.part):
        return False
    if spot.part in ("", "::text"):
        unread = markup.lineage(element, row.node.root)
        if any(each.tag in ("script", "button", "noscript", "svg", "select", "template", "dt") for each in unread):
            return False
        if any(_UNREAD.search(each.get("class") or "") for each in unread[:2]) and not _MONEY.fullmatch(spot.value):
            return False
        has_own = any((piece or "").strip() for piece in (element.text, *(each.tail for each in element)))
        is_whole = has_own or element.tag in HEADINGS or (element.tag == "td" and bool(markup.label_of(element)))
        return not spot.part and is_whole and element is not row.node.root and not element.get("datetime")
    if element.tag == "img":
        return attribute in ("src", "data-src") and not spot.value.startswith("data:")
    if attribute == "href":
        return element.tag == "a" and not re.match(r"#|javascript:|mailto:|tel:", spot.value)
    is_id = attribute.startswith("data-") and IDENTIFIER.fullmatch(attribute.replace("-", "_"))
    return attribute == "datetime" or bool(is_id and row.node.root in (element, element.getparent()))


def _is_kept_flat(spots: dict[int, Spot]) -> bool:
    """What is the same in every row is a caption, unless it is of a kind that changes."""
    spot = next(iter(spots.values()))
    words = markup.words_in(" ".join(markup.names_of(spot.element)))
    is_changing = bool(_MONEY.fullmatch(spot.value)) or not {"stock", "availability", "status"}.isdisjoint(words)
    return not spot.part and (is_changing or _is_cell(spot))


def _is_cell(spot: Spot) -> bool:
    return spot.element is not None and spot.element.tag == "td"


def _column(spots: dict[int, Spot], pairs: list[Pair]) -> ListingColumn | None:
    """A selector that reads those spots, and nothing else in the rows that lack them."""
    at, spot = next(iter(spots.items()))
    rule, row = FieldRule("", "*"), pairs[at].row
    kind = row.kind_of(spot)
    counts = {sum(each == kind for each, _ in pair.row.slots) for pair in pairs} - {0}
    is_list = len(counts) > 1 and row.slots[kind, 1] is spot and not _is_cell(spot)
    for locator in locators_for(replace(rule, type=FieldType.LIST) if is_list else rule, spot, row):
        column = ListingColumn(locator.put_in(rule), locator, pairs, spot, row, locator.cost)
        if column.is_struck_out and not spot.part:  # In rows on sale, it holds both prices.
            own, text = replace(locator, part="::text"), replace(spot, part="::text")
            column = ListingColumn(own.put_in(rule), own, pairs, text, row, own.cost)
        is_same = all(column.values[at] == each.value for at, each in spots.items())
        is_named = locator.cost < 5.5 or sum(map(bool, column.values)) == len(spots)
        if is_same and is_named and not column.is_struck_out and not column.is_mixed:
            return column
    return None


def _holds(outer: ListingColumn, inner: ListingColumn) -> bool:
    """Whether it only joins the parts of a line, such as an author and a date, that are columns themselves."""
    if outer.spot.part or inner.spot.part or outer.element.tag in ("td", *HEADINGS) or outer.is_money:
        return False
    theirs = {id(row): element for row, element in inner.elements}
    within = [
        element for row, element in outer.elements if id(row) in theirs and element in theirs[id(row)].iterancestors()
    ]
    is_most = len(within) >= 0.9 * len(outer.elements)
    return is_most and all(len("".join(element.xpath("text()")).strip()) < 12 for element in within)
