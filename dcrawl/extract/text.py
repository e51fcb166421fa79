"""The main text of an HTML page."""

from typing import Literal

from resiliparse.extract.html2text import extract_plain_text
from resiliparse.parse.html import HTMLTree

TextMode = Literal["auto", "accurate", "fast", "none"]

_THIN = 200
_MARGINS = ("nav", "body > header", "body > footer", "[role=navigation]", "[role=banner]", "[role=contentinfo]")


def main_text(html: str, mode: TextMode, *, is_article: bool) -> str:
    """trafilatura is the more exact on articles; Resiliparse is ten times cheaper, and sound on other pages."""
    if (mode == "accurate" or (mode == "auto" and is_article)) and (text := _by_trafilatura(html)):
        return text
    tree = HTMLTree.parse(html)
    text = _by_resiliparse(tree, main_content=True)
    if len(text) >= _THIN:
        return text
    # Main-content rules drop all of a page that is a list of links, or whose classes look like furniture.
    inner = _by_resiliparse(tree, main_content=False, skip=_MARGINS)
    if not text.strip() or len(inner) > 4 * _THIN:
        return inner if inner.strip() else _by_resiliparse(tree, main_content=False)
    return text


def visible_text(html: str) -> str:
    return extract_plain_text(html, preserve_formatting=False, alt_texts=False)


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
