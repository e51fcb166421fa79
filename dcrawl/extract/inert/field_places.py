"""Which elements of a page a record and its fields were read from."""

import re
from collections.abc import Iterator
from typing import Any

from lxml import etree

from dcrawl.extract.cleaning import clean_line
from dcrawl.extract.datasets.fields import FieldRule, pick_rows
from dcrawl.extract.datasets.selectors import node_text, select
from dcrawl.extract.inert.markup import Element, Highlights

_BELOW_AN_ELEMENT = re.compile(r"::(?:text|attr\([^)]*\))|/+(?:text\(\)(?:\[\d+\])?|@[\w:*-]+)\s*$")


def places_of(
    page: Any, rows: str | None, rules: tuple[FieldRule, ...], data: dict[str, Any], only: str = ""
) -> Highlights | None:
    """Of the row whose fields give `data`, or None if none does. With `only`, just that field is marked."""
    for scope in select(page, rows) if rows else [page]:
        picked = pick_rows(scope, None, rules, "")
        if picked and all(data.get(name) == came for name, came in picked[0].data.items()):
            wanted = (rule for rule in rules if only in ("", rule.name) and data.get(rule.name) is not None)
            marked = {element: rule.name for rule in wanted for element in elements_read(scope, rule, data[rule.name])}
            return Highlights(marked, (scope.root,) if rows and etree.iselement(scope.root) else ())
    return None


def elements_read(scope: Any, rule: FieldRule, came: Any) -> Iterator[Element]:
    """An attribute or a text stands for its element. Of several matches, a plain field has the one with its text."""
    selector = _BELOW_AN_ELEMENT.sub("", rule.css or rule.xpath or "").strip()
    try:
        matches = [scope] if selector in ("", ".") else scope.css(selector) if rule.css else select(scope, selector)
    except (ValueError, SyntaxError):  # An XPath that computes its value, and is none without its end.
        return
    found = [match.root for match in matches if etree.iselement(match.root)]
    if isinstance(came, str):
        with_it = (each for each in found if came in (clean_line(node_text(each)) or "") or came in each.values())
        found = [next(with_it, found[0])] if found else []
    yield from found
