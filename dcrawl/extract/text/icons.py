"""What a picture says where it is a value, as the ticks in a table of features are."""

import re

from selectolax.lexbor import LexborNode

_LONGEST_LABEL, _DEEPEST = 30, 4
_TICK = re.compile(r"(?<![a-z])(?:check|checkmark|tick)(?![a-z])")
_CROSS = re.compile(r"(?<![a-z])(?:times|xmark|cross|close)(?![a-z])|(?:bi|icon|lucide)-x(?![a-z])")


def icon_meaning(node: LexborNode) -> str:
    """Of an element that is all that its cell shows; else nothing."""
    given = node.attributes
    classes = given.get("class") or ""
    if node.tag == "svg":
        title = node.css_first("title")
        label = title.text() if title else ""
    elif node.first_child is None:
        label = given.get("title") or ""
    elif classes.startswith("material-") and node.text():  # The font draws the word as a picture.
        label, classes = node.text(), node.text().replace("_", " ")
    else:
        return ""
    label = (given.get("aria-label") or label).strip()
    if not 0 < len(label) < _LONGEST_LABEL:
        label = "✓" if _TICK.search(classes) else "✗" if _CROSS.search(classes) else ""
    return label if label and _cell_text(node) == node.text(strip=True) else ""


def checkbox_sign(node: LexborNode, in_cell: bool) -> str:
    """Only of a box that states something, as in a list of tasks; not of a form's."""
    given = node.attributes
    if given.get("type") != "checkbox" or not ("disabled" in given or (in_cell and "checked" in given)):
        return ""
    return "☑ " if "checked" in given else "☐ "


def is_said_beside(image: LexborNode, label: str) -> bool:
    """As a country's name is beside its flag."""
    return (_cell_text(image) or "").lower().startswith(label.lower())


def _cell_text(node: LexborNode) -> str | None:
    outer = node.parent
    for _ in range(_DEEPEST):
        if outer is None:
            break
        if outer.tag in ("td", "th") or "cell" in (outer.attributes.get("role") or ""):
            return outer.text(strip=True)
        outer = outer.parent
    return None
