"""A formula's TeX, from each of the ways in which pages carry it."""

import re
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from dcrawl.extract.text.mathml import UnknownMath, tex_of

MATHML_TAGS = frozenset({"math", "mml:math", "m:math"})
_DELIMITED = re.compile(r"\\\(((?:(?!\\\)).)*)\\\)|\\\[(.*)\\\]|\$\$(.*)\$\$|\$(.*)\$|(\\begin\{.*\})", re.DOTALL)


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
    is_mathjax = classes.startswith(("MathJax", "mjx-chtml"))
    if is_mathjax and (script := node.next) and script.tag == "script":
        return Formula("")
    forms = [node] if node.tag in MATHML_TAGS else node.css("math")
    is_drawn = (node.tag == "mjx-container" or is_mathjax or classes.startswith("katex")) and not node.css_first("p")
    if len(forms) == 1 and (is_drawn or node.tag in MATHML_TAGS or classes.startswith("mwe")):
        is_displayed = forms[0].attributes.get("display") == "block"
        try:
            return Formula(tex_of(forms[0]), is_displayed)
        except UnknownMath:
            return Formula(" ".join(forms[0].text(separator=" ").split()), is_displayed, is_faithful=False)
    if is_drawn:  # with nothing to say what it is
        return Formula(" ".join(node.text(separator=" ").split()), is_faithful=False)
    number = "".join(each.text(deep=False) for each in node.css(".eqno"))  # Sphinx puts it first.
    source = (
        "".join(each.text() for each in node.iter(include_text=True) if each.is_text_node) if number else node.text()
    )
    if not forms and (written := _DELIMITED.fullmatch(source.strip())):
        tag = rf" \tag{{{number.strip('()')}}}" if number else ""
        return Formula(written[written.lastindex or 0].strip() + tag, written.lastindex in (2, 3, 5))
    picture = node.css_first("img[alt]")
    return formula_in(picture) if picture and not node.text(strip=True) else None


def _bare(tex: str) -> str:
    written = _DELIMITED.fullmatch(tex.strip())
    return (written[written.lastindex or 0] if written else tex).strip()
