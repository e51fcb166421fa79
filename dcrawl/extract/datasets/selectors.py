"""CSS and XPath selectors, applied to a page or to one of its rows."""

import math
import re
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from dcrawl.extract.datasets.records import as_text
from dcrawl.protocols.urls import route_in
from dcrawl.protocols.xpath_syntax import check_parts, within_context

if TYPE_CHECKING:
    from parsel import Selector

_BLOCKS = frozenset({"br", "p", "div", "li", "tr", "td", "th", "dt", "dd", "h1", "h2", "h3", "h4", "h5", "h6"})
_within_row = lru_cache(maxsize=512)(within_context)


class NestedTooDeeply(Exception):
    """A page is nested more deeply than the parser for selectors can read."""


def parse_for_selectors(html: str) -> "Selector":
    import lxml.html
    from lxml import etree
    from parsel import Selector

    parser = lxml.html.HTMLParser(encoding="utf-8", huge_tree=True)
    root = etree.fromstring(html.replace("\0", "").encode(errors="replace").strip() or b"<html/>", parser)
    if any(error.type_name == "ERR_RESOURCE_LIMIT" for error in parser.error_log):
        raise NestedTooDeeply("the page is nested more than 2,048 levels deep, past what selectors can read")
    return Selector(root=etree.fromstring(b"<html/>", parser) if root is None else root, type="html")


def is_xpath(selector: str) -> bool:
    """Whether it starts as no CSS selector can."""
    return bool(re.match(r"\s*(?:\.{0,2}/(?!\*.*\*/)|\()", selector))


def check_selector(css: str) -> None:
    """Raises ValueError unless the CSS selector can be used."""
    from cssselect import SelectorError
    from parsel.csstranslator import css2xpath

    try:
        check_parts(css2xpath(css), parse_for_selectors("").xpath)
    except (SelectorError, RecursionError, ValueError) as error:
        hint = "; it looks like XPath" if is_xpath(css) else ""
        raise ValueError(f"is not a CSS selector ({error}){hint}") from None


def check_xpath(xpath: str) -> None:
    """Raises ValueError unless the XPath can be used on HTML."""
    try:
        check_parts(xpath, parse_for_selectors("").xpath)
    except (ValueError, TypeError, RecursionError, re.error) as error:
        raise ValueError(f"is not XPath 1.0 ({str(error).removeprefix('XPath error: ')[:200]})") from None


def select(scope: "Selector", selector: str) -> list["Selector"]:
    """The matches of a selector in either language."""
    return select_xpath(scope, selector) if is_xpath(selector) else scope.css(selector)


def select_xpath(scope: "Selector", xpath: str) -> list["Selector"]:
    """Below the page's root, `//` searches only the scope, as a CSS selector does."""
    is_row = hasattr(scope.root, "getparent") and scope.root.getparent() is not None
    return scope.xpath(_within_row(xpath) if is_row else xpath)


def next_pages(page: "Selector", selector: str) -> list[str]:
    """The references that the selector finds: an attribute, a link, or an element that holds a link."""
    found = (
        match.root if isinstance(match.root, str) else match.xpath("(descendant-or-self::*/@href)[1]").get("")
        for match in select(page, selector)
    )
    references = (each.partition("#")[0].strip() + route_in(each) for each in dict.fromkeys(found))
    return list(filter(None, references))


def node_text(node: Any) -> str:
    """An attribute, a text node or an XPath's result as it is; an element's text as a reader sees it."""
    if isinstance(node, str):
        return node
    if isinstance(node, bool | float):
        return as_text(node) if math.isfinite(node) else ""
    if not isinstance(node.tag, str):  # a comment
        return node.text or ""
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
