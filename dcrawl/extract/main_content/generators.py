"""Where the makers of manuals put a page's content. All of it is kept, even a page that is only a list of links."""

from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser, LexborNode


class Template(NamedTuple):
    """Both are CSS."""

    content: str
    controls: str = ""  # what to leave out of it


_TEMPLATES = {
    "Sphinx": Template(
        ".documentwrapper .body, .rst-content [itemprop=articleBody], #furo-main-content, article.bd-article"
    ),
    "Material for MkDocs": Template(
        "article.md-content__inner", ".md-source-file, .md-feedback, .md-tags, #__comments"
    ),
    "Docusaurus": Template(".theme-doc-markdown"),
    "VitePress": Template(".VPDoc .vp-doc", ".header-anchor, span.lang, .line-numbers-wrapper"),
    "Starlight": Template("h1#_top, .sl-markdown-content", ".sl-anchor-link"),
    "MediaWiki": Template(
        "h1.mw-first-heading, #mw-content-text",
        ".navbox, .printfooter, .noprint, .toc, .mw-empty-elt, .sistersitebox, .vertical-navbox, .sidebar",
    ),
    "DocBook": Template("body:has(> .navheader + div ~ .navfooter)", ".navheader, .navfooter"),
}
_ANY = ", ".join(template.content for template in _TEMPLATES.values())


def templated_content(tree: LexborHTMLParser) -> tuple[list[LexborNode], list[LexborNode]]:
    """The elements that are the content, and those to leave out of them; none if the template is not known."""
    if tree.css_first(_ANY) is not None:
        for template in _TEMPLATES.values():
            if found := tree.css(template.content):
                return found, tree.css(template.controls) if template.controls else []
    return [], []
