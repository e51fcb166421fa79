"""What an HTML element is to a reader, by its tag and its attributes."""

import re
from collections.abc import Mapping
from enum import Enum, IntEnum, auto
from functools import lru_cache

from selectolax.lexbor import LexborNode

from dcrawl.extract.text.code import LINE_NUMBERS

Attributes = Mapping[str, str | None]

BLOCK_TAGS = frozenset(
    "address article aside blockquote body caption center dd details dialog dir div dl dt fieldset figcaption figure "
    "footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu nav noscript ol p pre search section summary "
    "table tbody td tfoot th thead tr ul xmp listing plaintext".split()
)
UNREAD_TAGS = frozenset(
    "-comment -doctype -text audio canvas datalist embed head iframe input link map meta noembed noframes object "
    "optgroup option rp select source style svg template textarea title track video".split()
)
HEADING_LEVELS = {f"h{level}": level for level in range(1, 7)}
PERMALINK_SIGNS = frozenset({"¶", "#", "§", "🔗", "⚓", "⚓︎", "↩", "↩︎", "↑", "^"})

_NAMING = ("id", "role", "itemprop", "itemtype", "data-testid", "data-component", "slot")
_HIDING_STYLE = re.compile(r"(?:^|[;\s])(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.IGNORECASE)
_PANEL = re.compile(r"accordion|collaps|\btab|panel|region|faq|answer|spoiler|toggle|expand|more", re.IGNORECASE)
_UNMARKED_LIST = re.compile(
    r"list-style(?:-type)?\s*:\s*none|list-(?:none|unstyled|inline)|breadcrumb|"
    r"(?:comment|post)s?(?:[-_]*(?:[lL]ist|template|item))?(?![\w-])"
)
_DIGITS = re.compile(r"\s*([-+]?[0-9]{1,9})")
_CODE_STYLE = re.compile(r"white-space\s*:\s*pre\s*(?:;|$)")
_WRAPPED_STYLE = re.compile(r"white-space\s*:\s*(?:pre|break-spaces)")


class Visibility(IntEnum):
    """A collapsed element is one that the reader can open, such as a tab."""

    SHOWN = 0
    COLLAPSED = 1
    HIDDEN = 2


_SHOWN = Visibility.SHOWN  # Python 3.11 is slow to look it up.


class Purpose(Enum):
    """What a well-known class says of an element."""

    CONTROL = auto()  # part of the page's machinery, such as a heading's "[edit]"
    SPOKEN = auto()  # for screen readers only
    FORMULA = auto()  # has one formula, perhaps in several forms
    CODE = auto()  # code that is laid out without `pre`
    WRAPPED = auto()  # prose whose line ends a browser shows
    STRUCK = auto()
    RAISED = auto()
    LOWERED = auto()


_PURPOSES = {
    **dict.fromkeys(LINE_NUMBERS - {"ln", "gutter", "line-number"}, Purpose.CONTROL),
    **dict.fromkeys(
        "headerlink editsection mw-editsection mw-jump-link mw-cite-backlink id_link hash-link copybutton "
        "material-icons material-icons-outlined material-symbols-outlined material-symbols-rounded "
        "MathJax_Preview katex-html md-clipboard md-content__button".split(),
        Purpose.CONTROL,
    ),
    **dict.fromkeys(
        "sr-only visually-hidden visuallyhidden screen-reader-text screen-reader-only a-offscreen u-sr-only "
        "govuk-visually-hidden element-invisible".split(),
        Purpose.SPOKEN,
    ),
    **dict.fromkeys(
        "katex katex-display mwe-math-element MathJax MathJax_Display MathJax_CHTML MathJax_SVG math arithmatex "
        "MJXc-display MathJax_SVG_Display math-container latex tex ql-img-inline-formula "
        "ql-img-displayed-equation mwe-math-fallback-image-inline".split(),
        Purpose.FORMULA,
    ),
    **dict.fromkeys(
        "js-file-line-container cm-content CodeMirror-code literallayout syntaxhighlighter".split(), Purpose.CODE
    ),
    **dict.fromkeys("sup superscript align-super".split(), Purpose.RAISED),
    **dict.fromkeys("subscript align-sub".split(), Purpose.LOWERED),
    **dict.fromkeys("line-through text-decoration-line-through strikethrough".split(), Purpose.STRUCK),
}


@lru_cache(maxsize=4096)
def _purpose_of_classes(classes: str) -> Purpose | None:
    otherwise = Purpose.WRAPPED if "whitespace-pre" in classes else None
    return next(filter(None, map(_PURPOSES.get, classes.split())), otherwise)


def purpose_of(attributes: Attributes) -> Purpose | None:
    if style := attributes.get("style"):
        if "line-through" in style:
            return Purpose.STRUCK
        if "monospace" in style and _CODE_STYLE.search(style):  # as editors paste it
            return Purpose.CODE
    purpose = _purpose_of_classes(attributes.get("class") or "")
    return purpose or (Purpose.WRAPPED if style and _WRAPPED_STYLE.search(style) else None)


def has_unread_text(node: LexborNode) -> bool:
    """Of a drawing, or of a field that is filled in. One label alone is mostly a logo, and one line a prompt."""
    if is_undisplayed(node.attributes):
        return False
    return len(node.css("text, foreignObject")) > 1 if node.tag == "svg" else "\n" in node.text().strip()


def names_of(attributes: Attributes) -> str:
    """All that an element's author has called it."""
    classes = attributes.get("class") or ""
    if len(attributes) == bool(classes):
        return classes
    for name in _NAMING:
        if name in attributes:
            classes += f" {attributes[name] or ''}"
    return classes.strip()


def is_only_anchor(attributes: Attributes) -> bool:
    """Of an element that has an id. Docutils and Pandoc give each section a class that says no more."""
    return "role" not in attributes and (attributes.get("class") or "section").partition(" ")[0] == "section"


def is_undisplayed(attributes: Attributes) -> bool:
    return "hidden" in attributes or ("style" in attributes and bool(_HIDING_STYLE.search(attributes["style"] or "")))


def visibility_of(node: LexborNode, attributes: Attributes, names: str) -> Visibility:
    """Of an element that holds blocks."""
    if not (is_undisplayed(attributes) or attributes.get("aria-hidden") == "true"):
        return _SHOWN
    opens = attributes.get("hidden") == "until-found" or "aria-labelledby" in attributes or _PANEL.search(names)
    is_panel = (opens or _is_answer(node, attributes.get("id"))) and "dialog" not in names
    return Visibility.COLLAPSED if is_panel else Visibility.HIDDEN


def _is_answer(node: LexborNode, name: str | None) -> bool:
    """Whether it follows a question that opens it: a term, or a heading that has its button."""
    before = node.prev
    if before is not None and not before.is_element_node:
        before = before.prev
    if before is None or before.tag not in (*HEADING_LEVELS, "dt", "button"):
        return False
    if before.tag == "dt" or before.text().rstrip().endswith(("?", "？", "؟")):
        return True
    return before.tag != "button" and any(
        each.attributes["aria-controls"] == name for each in before.css("[aria-controls]")
    )


def has_markers(attributes: Attributes) -> bool:
    """Whether a list or an item shows its bullets or numbers, as far as can be told without the style sheets."""
    return not attributes or _has_markers(attributes.get("class"), attributes.get("style"))


@lru_cache(maxsize=4096)
def _has_markers(classes: str | None, style: str | None) -> bool:
    return not _UNMARKED_LIST.search(f"{classes} {style}")


def whole_number(written: str | None, default: int) -> int:
    """As browsers read one: by its leading digits."""
    digits = _DIGITS.match(written) if written else None
    return int(digits[1]) if digits else default


def numbering_of(attributes: Attributes) -> str:
    """A numbered list's `type`, which a style or one of Sphinx's and Asciidoctor's classes may also give."""
    named = re.search(r"(lower|upper)-?(alpha|latin|roman)", f"{attributes.get('class')} {attributes.get('style')}")
    if named is None:
        return attributes.get("type") or "1"
    kind = "i" if named[2] == "roman" else "a"
    return kind.upper() if named[1] == "upper" else kind
