"""The page that an item loader reads from, as plain data."""

from functools import lru_cache
from typing import Any

from itemloaders import ItemLoader
from lxml import etree
from scrapy import Selector
from scrapy.http import HtmlResponse, TextResponse, XmlResponse

_RESPONSES = {kind.__name__: kind for kind in (TextResponse, HtmlResponse, XmlResponse)}


def without_page(attributes: dict[str, Any]) -> dict[str, Any]:
    """Take the selector and the response out of a loader's attributes, as far as they can be made again."""
    context = attributes["context"] = dict(attributes["context"])
    page: dict[str, Any] = {}
    del context["item"]
    attributes["stats"] = None
    if place := _place_of(attributes["selector"]):
        page["selector"], attributes["selector"], context["selector"] = place, None, None
    if type(response := context.get("response")) in _RESPONSES.values():
        assert response is not None
        page["response"] = [type(response).__name__, response.url, response.status, _once(response.text)]
        context["response"] = None
    return page


def put_page_back(loader: ItemLoader, page: dict[str, Any]) -> None:
    loader.context["item"] = loader.item
    if "selector" in page:
        [text], kind, path, namespaces = page["selector"]
        root = _element_at(Selector(text=text, type=kind).root, path)
        loader.selector = loader.context["selector"] = Selector(root=root, type=kind, namespaces=namespaces)
    if "response" in page:
        kind, url, status, [text] = page["response"]
        loader.context["response"] = _RESPONSES[kind](url, status=status, body=text, encoding="utf-8")


def _place_of(selector: Any) -> list[Any] | None:
    """Its document, and the way from the top to its element."""
    if type(selector) is not Selector or not etree.iselement(element := selector.root):
        return None
    path: list[int] = []
    while (parent := element.getparent()) is not None:
        path.insert(0, parent.index(element))
        element = parent
    kind: Any = selector.type
    text = etree.tostring(element, method=kind, encoding="unicode")
    try:
        again = Selector(root=_element_at(_parsed(text, kind), path), type=kind)
    except IndexError:
        return None
    return [_once(text), kind, path, dict(selector.namespaces)] if again.get() == selector.get() else None


def _element_at(element: Any, path: list[int]) -> Any:
    for index in path:
        element = element[index]
    return element


@lru_cache(maxsize=1)
def _parsed(text: str, kind: Any) -> Any:
    return Selector(text=text, type=kind).root


@lru_cache(maxsize=2)
def _once(text: str) -> list[str]:
    """One list for all the loaders of a page, so that they share it and it is stored once."""
    return [text]
