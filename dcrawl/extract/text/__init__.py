"""The main text of an HTML page."""

import re
from typing import Literal

from resiliparse.extract.html2text import extract_plain_text
from resiliparse.parse.html import HTMLTree
from selectolax.lexbor import LexborHTMLParser, LexborNode

TextMode = Literal["auto", "accurate", "fast", "none"]

_THIN = 200
_TOKEN = re.compile(r'<span class="(?!ad")(?:[a-z][a-z0-9]?|pre|(?:hljs-|token )[\w -]+)">([^<]*)</span>')
_MARGINS = ("nav", "body > header", "body > footer", "[role=navigation]", "[role=banner]", "[role=contentinfo]")
_OUTER_LISTS = "ul:not(li *, nav *, header *, footer *, aside *, [role=navigation] *)"
_FURNITURE = re.compile(r"nav|menu|share|social|crumb|pagina|pager|footer|related|comment|cookie|meta|tags", re.I)


def main_text(html: str, page: LexborHTMLParser, mode: TextMode, *, is_article: bool) -> str:
    """trafilatura is the more exact on articles; Resiliparse is ten times cheaper, and sound on other pages."""
    if (mode == "accurate" or (mode == "auto" and is_article)) and (text := _by_trafilatura(html)):
        return text
    tree = HTMLTree.parse(_with_lists_kept(html, page))
    text = _by_resiliparse(tree, main_content=True)
    if len(text) >= _THIN:
        return text
    # Main-content rules drop all of a page that is a list of links, or whose classes look like furniture.
    inner = _by_resiliparse(tree, main_content=False, skip=_MARGINS)
    if not text.strip() or len(inner) > 4 * _THIN:
        return inner if inner.strip() else _by_resiliparse(tree, main_content=False)
    return text


def without_highlighting(html: str) -> str:
    """Coloured code has an element for each token, and each costs the parsers as much as a paragraph."""
    return "".join(_TOKEN.split(html)) if "<pre" in html else html


def visible_text(html: str) -> str:
    return extract_plain_text(html, preserve_formatting=False, alt_texts=False)


def whole_text(html: str) -> str:
    """All the text, in its lines, for a chapter or a letter, which has no margins to drop."""
    return _by_resiliparse(HTMLTree.parse(html), main_content=False)


def _with_lists_kept(html: str, page: LexborHTMLParser) -> str:
    """Resiliparse takes a `ul` for a menu if it is near the root or has a few links, but keeps bare items."""
    main = page.css_first("main, [role=main]")
    lists = [node for node in (main or page).css(_OUTER_LISTS) if _is_content(node, in_main=main is not None)]
    for outer in lists:
        for node in outer.css("ul"):  # itself included
            node.unwrap()
    return (page.html or html) if lists else html


def _is_content(node: LexborNode, *, in_main: bool) -> bool:
    if _FURNITURE.search(f"{node.id} {node.attrs.get('class')} {node.attrs.get('role')}"):
        return False
    return in_main or len(node.text(strip=True)) > 2 * sum(len(link.text(strip=True)) for link in node.css("a"))


def _by_resiliparse(tree: HTMLTree, *, main_content: bool, skip: tuple[str, ...] = ()) -> str:
    return extract_plain_text(
        tree,
        main_content=main_content,
        alt_texts=False,
        comments=not main_content,
        list_bullets=False,
        skip_elements=list(skip),
    )


def _by_trafilatura(html: str) -> str | None:
    import lxml.html
    import trafilatura
    from lxml import etree

    parser = lxml.html.HTMLParser(collect_ids=False, encoding="utf-8", remove_comments=True, remove_pis=True)
    try:
        root = lxml.html.document_fromstring(html.encode(errors="replace"), parser)
    except etree.ParserError:
        return None
    # Past about 256 levels of nesting lxml stops reading, and only its log says so.
    if any(error.level_name == "FATAL" or error.type_name == "ERR_RESOURCE_LIMIT" for error in parser.error_log):
        return None
    try:
        return trafilatura.extract(root, fast=True, include_comments=False)
    except RecursionError:
        return None
