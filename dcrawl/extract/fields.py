"""Records picked out of a page by CSS selectors."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from dcrawl.enums import FieldType
from dcrawl.extract.cleaning import clean_line
from dcrawl.extract.values import convert, matches

if TYPE_CHECKING:
    from parsel import Selector

_BLOCKS = frozenset({"br", "p", "div", "li", "tr", "td", "th", "dt", "dd", "h1", "h2", "h3", "h4", "h5", "h6"})


class NestedTooDeeply(Exception):
    """A page is nested more deeply than the parser for selectors can read."""


@dataclass(frozen=True)
class FieldRule:
    """How one field is read from a page, by a CSS selector."""

    name: str
    css: str
    type: FieldType = FieldType.STRING
    regex: str | None = None
    locale: str | None = None


@dataclass(slots=True)
class PickedRow:
    """The fields that selectors found in one row of a page."""

    data: dict[str, Any] = field(default_factory=dict)  # each field's text as it came
    values: dict[str, Any] = field(default_factory=dict)
    invalid: list[str] = field(default_factory=list)  # fields whose text did not fit

    def text_of(self, name: str) -> str | None:
        """A field as text: its value or, if that did not fit, what came."""
        value = self.data[name] if self.values[name] is None else self.values[name]
        return None if value is None else ", ".join(value) if isinstance(value, list) else str(value)


def parse_for_selectors(html: str) -> "Selector":
    import lxml.html
    from lxml import etree
    from parsel import Selector

    parser = lxml.html.HTMLParser(encoding="utf-8", huge_tree=True)
    root = etree.fromstring(html.replace("\0", "").encode(errors="replace").strip() or b"<html/>", parser)
    if any(error.type_name == "ERR_RESOURCE_LIMIT" for error in parser.error_log):
        raise NestedTooDeeply("the page is nested more than 2,048 levels deep, past what selectors can read")
    return Selector(root=etree.fromstring(b"<html/>", parser) if root is None else root, type="html")


def check_selector(css: str) -> None:
    """Raises ValueError unless the selector can be used."""
    from cssselect import SelectorError

    try:
        parse_for_selectors("").css(css)
    except (SelectorError, RecursionError) as error:
        raise ValueError(f"is not a CSS selector ({error})") from None


def pick_rows(page: "Selector", rows: str | None, rules: tuple[FieldRule, ...]) -> list[PickedRow]:
    """A record for each match of `rows`, or for the page. A match in which no field is found is no record."""
    picked = (_pick(match, rules) for match in (page.css(rows) if rows else [page]))
    return [row for row in picked if any(row.data.values())]


def next_pages(page: "Selector", css: str) -> list[str]:
    """The references that the selector finds: an attribute, a link, or an element that holds a link."""
    found = (
        match.root if isinstance(match.root, str) else match.xpath("(descendant-or-self::*/@href)[1]").get("")
        for match in page.css(css)
    )
    return [reference for each in dict.fromkeys(found) if (reference := each.partition("#")[0].strip())]


def _pick(scope: "Selector", rules: tuple[FieldRule, ...]) -> PickedRow:
    row = PickedRow()
    for rule in rules:
        texts = [text for match in scope.css(rule.css) if (text := clean_line(_text_of(match.root)))]
        wanted = [part for text in texts for part in matches(rule.regex, text)] if rule.regex else texts
        row.data[rule.name] = (texts if rule.type is FieldType.LIST else _source_of(wanted, texts)) or None
        row.values[rule.name] = None
        try:
            if wanted:
                row.values[rule.name] = (
                    wanted if rule.type is FieldType.LIST else convert(wanted[0], rule.type, rule.locale)
                )
            elif texts:
                row.invalid.append(rule.name)
        except ValueError:
            row.invalid.append(rule.name)
    return row


def _source_of(wanted: list[str], texts: list[str]) -> str | None:
    """The text from which a single value is read."""
    return next((text for text in texts if not wanted or wanted[0] in text), None)


def _text_of(node: Any) -> str:
    """An attribute or text node as it is; an element's text as a reader sees it."""
    if isinstance(node, str):
        return node
    from lxml import etree

    pieces = []
    for event, element in etree.iterwalk(node, events=("start", "end", "comment")):
        if element.tag in _BLOCKS:
            pieces.append(" ")
        if event == "start":
            hidden = element.tag in ("script", "style") and element is not node
            pieces.append("" if hidden else element.text or "")
        elif element is not node:
            pieces.append(element.tail or "")
    return "".join(pieces)
