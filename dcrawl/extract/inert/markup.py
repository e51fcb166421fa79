"""Writing a parsed page out again, with only the elements and attributes that are listed here.

It is written from the tree that selectors see, and each element has its number there as `data-n`. So what a person
points at is that very element, even where a browser would have built another tree.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from html import escape
from typing import Any, Literal

from lxml import etree

from dcrawl.extract.inert.phrases import split_at
from dcrawl.extract.inert.styles import inert_css

Element = Any  # lxml's

_KEPT = frozenset(
    "a abbr address article aside b bdi bdo big blockquote body br button caption center cite code col colgroup data "
    "dd del details dfn div dl dt em fieldset figcaption figure font footer h1 h2 h3 h4 h5 h6 header hgroup hr html i "
    "img input ins kbd label legend li main mark menu nav ol optgroup option p pre q rp rt ruby s samp section select "
    "small span strike strong sub summary sup table tbody td tfoot th thead time tr tt u ul var wbr".split()
)
_VOID = frozenset({"br", "col", "hr", "img", "input", "wbr"})
_LEFT_OUT = frozenset("script template title svg iframe noembed noframes annotation annotation-xml".split())
_AS_BLOCK = {"form": "div", "noscript": "div", "dialog": "div", "textarea": "pre", "xmp": "pre", "plaintext": "pre"}
_WITHOUT_A_BOX = frozenset("head meta link base source track param area frame embed".split())
_ATTRIBUTES = frozenset(
    "align alt bgcolor border cellpadding cellspacing checked class color colspan datetime dir face height hidden id "
    "lang open reversed rowspan scope selected size span start title type valign value width".split()
)
_CUSTOM = re.compile(r"[a-z][a-z0-9]*(?:-[a-z0-9]+)+")
_PICTURE = re.compile(r"data:image/(?:png|jpeg|gif|webp|avif);base64,[A-Za-z0-9+/=\s]+")
_MARKED = "background:#ffe58a!important;color:#1b2028!important;outline:1px solid #c98a00!important"
_FRAMED = "outline:2px solid #2563c9!important;outline-offset:1px!important"
# For a page whose own style sheets were not archived. Any rule of the page's own outweighs these.
_READABLE = """@layer dcrawl {
html { background: #fff; color: #1b2028; font: 16px/1.55 system-ui, sans-serif; overflow-wrap: break-word }
body { margin: 1.25rem } h1, h2, h3 { line-height: 1.25 } h1 { font-size: 1.6em } pre { overflow: auto }
img { max-width: 100%; color: #59626f; font-size: .85em } table { border-collapse: collapse }
td, th { padding: .3em .7em; border-bottom: 1px solid #dde1e7; text-align: start }
[data-link] { color: #0b57b8; text-decoration: underline } }"""
_START = f'<!doctype html><meta charset="utf-8"><title>Archived page</title><style>{_READABLE}</style>'


@dataclass(frozen=True)
class Highlights:
    """What is to stand out in a page."""

    marked: Mapping[Element, str] = field(default_factory=dict)  # each with its label, such as a field's name
    framed: tuple[Element, ...] = ()  # rows
    phrase: str = ""  # It is looked for in the rows, if there are any.


def elements_of(root: Element) -> list[Element]:
    """An element's place in this list is its `data-n`."""
    return list(root.iter(etree.Element))


def inert_page(
    root: Element, highlights: Highlights | None = None, archived: Callable[[str, str], str | None] | None = None
) -> str:
    """`archived("style", reference)` gives a style sheet's text, and `archived("image", reference)` a data URL."""
    highlights = highlights or Highlights()
    parts = list(_Copier(root, highlights, archived or (lambda kind, reference: None)).parts())
    marked = split_at([text for text, kind in parts if kind == "searched"], highlights.phrase)
    written = (
        "".join(map(_written, next(marked))) if kind == "searched" else escape(text) if kind == "text" else text
        for text, kind in parts
    )
    return _START + "".join(written)


def _written(piece: tuple[str, bool]) -> str:
    text, is_marked = escape(piece[0]), piece[1] and not piece[0].isspace()
    return f'<mark data-mark="" style="{_MARKED};outline:0!important">{text}</mark>' if is_marked else text


class _Copier:
    def __init__(self, root: Element, highlights: Highlights, archived: Callable[[str, str], str | None]) -> None:
        self._root, self._archived = root, archived
        self._marked, self._framed = highlights.marked, set(highlights.framed)
        self._numbers = {element: number for number, element in enumerate(elements_of(root))}

    def parts(self) -> Iterator[tuple[str, Literal["markup", "text", "searched"]]]:
        """Text is not escaped yet."""
        walk = etree.iterwalk(self._root, events=("start", "end", "comment", "pi"))
        open_rows = 0 if self._framed else 1
        for event, element in walk:
            tag = self._tag_for(element) if event in ("start", "end") else None
            open_rows += (element in self._framed) * (1 if event == "start" else -1)
            if event != "start":
                yield (f"</{tag}>" if tag and tag not in _VOID else ""), "markup"
                yield element.tail or "", "searched" if open_rows else "text"
            elif element.tag in _LEFT_OUT:
                walk.skip_subtree()
            elif element.tag == "style":
                yield _style(element, element.text), "markup"
            else:
                if element.tag == "link" and (element.get("rel") or "").lower().split() == ["stylesheet"]:
                    yield _style(element, self._archived("style", element.get("href") or "")), "markup"
                yield (f"<{tag}{self._attributes(element, tag)}>" if tag else ""), "markup"
                yield element.text or "", "searched" if open_rows else "text"

    def _tag_for(self, element: Element) -> str | None:
        tag = element.tag
        if tag in _LEFT_OUT or tag in _WITHOUT_A_BOX or tag == "style":
            return None
        return tag if tag in _KEPT or _CUSTOM.fullmatch(tag) else _AS_BLOCK.get(tag, "span")

    def _attributes(self, element: Element, tag: str) -> str:
        kept = {name: value for name, value in element.items() if name in _ATTRIBUTES}
        kept["data-n"] = str(self._numbers[element])
        styles = [inert_css(element.get("style"))] if element.get("style") else []
        if tag == "a" and element.get("href") is not None:
            kept["data-link"] = ""
        if tag == "input":  # A password manager must find nothing to fill, and a file chooser nothing to open.
            is_plain = kept.get("type", "").lower() in ("hidden", "checkbox", "radio", "submit", "button")
            kept |= {"disabled": ""} if is_plain else {"disabled": "", "type": "text"}
        if tag == "img":
            source = element.get("src") or ""
            picture = source if source.startswith("data:") else self._archived("image", source) or ""
            kept |= {"src": picture} if _PICTURE.fullmatch(picture) else {"alt": kept.get("alt", "")}
        if element in self._framed:
            kept["data-row"] = ""
            styles.append(_FRAMED)
        if element in self._marked:
            kept["data-mark"] = kept["title"] = self._marked[element]
            styles.append(_MARKED)
        if styles:
            kept["style"] = ";".join(styles)
        return "".join(f' {name}="{escape(value)}"' for name, value in kept.items())


def _style(element: Element, css: str | None) -> str:
    return f'<style media="{escape(element.get("media") or "all")}">{inert_css(css)}</style>' if css else ""
