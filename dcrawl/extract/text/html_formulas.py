"""A formula's TeX, from each of the ways in which pages carry it."""

import re
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from dcrawl.extract.text.mathml import UnknownMath, tex_of

_DELIMITED = re.compile(r"\\\((.*)\\\)|\\\[(.*)\\\]|\$\$(.*)\$\$|\$(.*)\$|(\\begin\{.*\})", re.DOTALL)


class Formula(NamedTuple):
    """One that is not faithful is only its symbols in a row."""

    tex: str
    is_displayed: bool = False  # on a line of its own
    is_faithful: bool = True


def formula_in(node: LexborNode) -> Formula | None:
    """None if the element is not just one formula. Its TeX is empty if another element has that."""
    given = node.attributes
    if node.tag == "script":
        kind = given.get("type") or ""
        return Formula(node.text().strip(), "display" in kind) if kind.startswith("math/tex") else None
    if node.tag == "img":
        return Formula(_bare(given.get("alt") or "")) if given.get("alt") else None
    classes = given.get("class") or ""
    if classes.startswith("MathJax") and (script := node.next) and script.tag == "script":
        return Formula("")
    forms = node.css("math")
    if len(forms) == 1 and (node.tag in ("math", "mjx-container") or classes.startswith(("katex", "mwe", "MathJax"))):
        is_displayed = forms[0].attributes.get("display") == "block"
        try:
            return Formula(tex_of(forms[0]), is_displayed)
        except UnknownMath:
            return Formula(" ".join(forms[0].text(separator=" ").split()), is_displayed, is_faithful=False)
    if node.tag == "mjx-container" or classes.startswith("katex"):  # drawn, with nothing to say what it is
        return Formula(" ".join(node.text(separator=" ").split()), is_faithful=False)
    if not forms and (written := _DELIMITED.fullmatch(node.text().strip())):
        return Formula(written[written.lastindex or 0].strip(), written.lastindex in (2, 3, 5))
    picture = node.css_first("img[alt]")
    return formula_in(picture) if picture and not node.text(strip=True) else None


def _bare(tex: str) -> str:
    written = _DELIMITED.fullmatch(tex.strip())
    return (written[written.lastindex or 0] if written else tex).strip()
