"""Finding the rows of a listing that is seen for the first time: the elements that repeat, and make up most of it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import median

from dcrawl.extract.locating import markup
from dcrawl.extract.locating.markup import Element
from dcrawl.extract.locating.spots import Fragment

_NOT_CONTENT = frozenset("head script style noscript template svg select nav aside footer dialog button".split())
_ROLES = frozenset("navigation banner contentinfo complementary dialog menu menubar tablist search".split())
_AROUND = frozenset(
    "nav navbar navigation menu megamenu submenu dropdown footer sidebar breadcrumb breadcrumbs pagination pager "
    "related recommended recommendations share social modal drawer cookie consent facet facets filter filters "
    "faq faqs accordion".split()
)
_NO_ROWS = frozenset("p span br td th dt dd h1 h2 h3 h4 h5 h6 code pre label option strong em b i".split())
_LEAST_ROWS = 4
_LONGEST_ROW = 1200  # characters; longer ones are the sections of a text
_LEAST_SHARE = 0.25  # of the page's text
_MANY_PRICED = 9
_PRICED = re.compile(r"[$€£¥₹] ?\d|\d ?[$€£]")
_MOST_GROUPS = 10
_MOST_ELEMENTS = 100_000


def rows_selectors(page: Fragment) -> Iterator[str]:
    """The likeliest first. There is none unless the page is a listing."""
    content = _Content(page.node.root)
    groups = sorted(filter(content.are_records, content.groups()), key=content.weight, reverse=True)[:_MOST_GROUPS]
    for rows in groups:
        # A grid's lines, or its sections, hold the rows.
        held = (each for each in groups if len(each) >= 1.8 * len(rows) and _is_within(each, rows))
        if any(content.length(each) >= 0.7 * content.length(rows) for each in held):
            continue
        if not content.is_mostly(rows):
            return
        yield from filter(None, [selector_for_rows(rows, page)])


class _Content:
    """The elements of a page, less its navigation, and how much text each has."""

    def __init__(self, root: Element) -> None:
        self._lengths: dict[Element, int] = {}
        everything = [root]
        for element in everything:
            everything += (each for each in element.iterchildren("*") if each.tag not in _NOT_CONTENT)
            if len(everything) > _MOST_ELEMENTS:
                break
        self._measure(everything)
        kept, whole = [root], self._lengths[root]
        for element in kept:
            # A class such as `with-sidebar` may be on what holds the whole page.
            inner = filter(self._lengths.__contains__, element.iterchildren("*"))
            kept += (each for each in inner if not _is_around(each, is_large=self._lengths[each] > 0.6 * whole))
        self._measure(kept)
        self.total = self._lengths[root]

    def groups(self) -> list[list[Element]]:
        """Those of one form, in places of one form."""
        places: dict[Element, int] = {}
        numbers: dict[tuple[int, str], int] = {}
        groups: dict[tuple[int, str], list[Element]] = defaultdict(list)
        for element in reversed(self._lengths):
            above = places.get(element.getparent(), -1)
            places[element] = numbers.setdefault((above, element.tag), len(numbers))
            if self._lengths[element] and element.tag not in _NO_ROWS:
                for name in (*(markup.classes_of(element) or ["."]), ""):
                    groups[places[element], name].append(element)
        distinct = dict.fromkeys(tuple(dict.fromkeys(each)) for each in groups.values() if len(each) >= _LEAST_ROWS)
        return list(map(list, dict.fromkeys(tuple(_alike(each)) for each in distinct)))

    def are_records(self, rows: list[Element]) -> bool:
        if len(rows) < _LEAST_ROWS or not 8 <= median(map(self._lengths.__getitem__, rows)) <= _LONGEST_ROW:
            return False
        if rows[0].tag == "tr":
            return median(len(row) for row in rows) >= 2
        # Parts of different rows that look alike are not rows: some of these must stand side by side.
        if max(Counter(map(self._holder, rows)).values()) < 2:
            return False
        links = {tuple(row.xpath("descendant-or-self::a/@href[not(starts-with(., '#'))]")) for row in rows}
        parts = median(len(row.xpath(".//text()[normalize-space()] | .//img")) for row in rows)
        is_linked = len(links) >= 0.7 * len(rows)
        return parts >= 2 if is_linked else parts >= 3 and len(set(map(_make, rows))) <= len(rows) / 3

    def length(self, rows: list[Element]) -> int:
        return sum(self._lengths[row] for row in rows)

    def weight(self, rows: list[Element]) -> int:
        return sum(min(self._lengths[row], 300) + 20 for row in rows)

    def is_mostly(self, rows: list[Element]) -> bool:
        """An article with a list of others under it is no listing. A shop's may have much prose under it."""
        length = self.length(rows)
        if sum(bool(_PRICED.search(markup.text_of(row))) for row in rows[:50]) >= _MANY_PRICED:
            return length >= _LEAST_SHARE / 2 * self.total
        inside = {each for row in rows for each in row.iter("p", "pre")}
        blocks = (size for each, size in self._lengths.items() if each.tag in ("p", "pre") and each not in inside)
        return length >= _LEAST_SHARE * self.total and length > 2 * sum(size for size in blocks if size > 80)

    def _holder(self, row: Element) -> Element:
        """The nearest element that has more text."""
        return next((each for each in row.iterancestors() if self._lengths[each] > self._lengths[row]), None)

    def _measure(self, elements: list[Element]) -> None:
        """`elements` has each after its parent."""
        self._lengths = lengths = dict[Element, int]()
        for element in reversed(elements):
            own = sum(len(piece.strip()) for piece in (element.text, *(each.tail for each in element)) if piece)
            lengths[element] = own + sum(lengths.get(each, 0) for each in element)


def _is_around(element: Element, *, is_large: bool) -> bool:
    if element.get("role") in _ROLES or (element.tag == "header" and element.getparent().tag == "body"):
        return True
    names = [*markup.classes_of(element), element.get("id") or ""]
    words = {
        word
        for name in names
        if not re.search(r"\b(?:with|has|no|tag|category)-", name)
        for word in markup.words_in(name)
    }
    return not is_large and element.tag not in ("body", "main") and not _AROUND.isdisjoint(words)


def _make(row: Element) -> frozenset[str]:
    return frozenset(f"{each.getparent().tag} {each.tag}" for each in row.iterdescendants("*"))


def _alike(rows: tuple[Element, ...]) -> list[Element]:
    """Less those that are made otherwise, such as a table's head or a banner. Empty if those are many."""
    makes = list(map(_make, rows))
    counts = Counter(part for make in makes for part in make)
    usual = {part for part, count in counts.items() if count > 0.6 * len(rows)}
    if len(usual) < 0.55 * max(median(map(len, makes)), 1):
        return []
    alike = [row for row, make in zip(rows, makes, strict=True) if len(make & usual) >= 0.6 * len(usual)]
    return alike if len(alike) >= 0.7 * len(rows) else []


def _is_within(inner: list[Element], outer: list[Element]) -> bool:
    holders = set(outer)
    return sum(not holders.isdisjoint(each.iterancestors()) for each in inner) >= 0.8 * len(inner)


def selector_for_rows(rows: list[Element], page: Fragment) -> str | None:
    """The one that finds the fewest other elements, and is likeliest to last."""
    wanted, best, least = set(rows), None, 0.25 * len(rows)
    for css in _selectors(rows, page):
        found = {match.root for match in page.node.css(css)}
        if (errors := len(found - wanted) + 2 * len(wanted - found)) < least:
            best, least = css, errors
        if not errors:
            break
    return best


def _selectors(rows: list[Element], page: Fragment) -> Iterator[str]:
    sample = rows[len(rows) // 2]
    options = [each for each in markup.selections(sample, page.node.root) if ":contains" not in each.css]
    # A row's own position, or its own id, is that of one row.
    options = [each for each in options if not re.search(r":(?:nth|last)[^ ]*$", each.css)][:60]
    yield from (each.css for each in options)
    if sample.tag == "tr":
        yield from (f"{each.css}:has(> td)" for each in options)
