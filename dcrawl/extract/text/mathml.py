"""MathML as TeX."""

import re

from selectolax.lexbor import LexborNode

_DEEPEST = 60
_TEX = 'annotation[encoding*="tex" i]'
_LAYOUTS = {
    "msup": "{0}^{1}",
    "msub": "{0}_{1}",
    "msubsup": "{0}_{1}^{2}",
    "munderover": "{0}_{1}^{2}",
    "munder": r"\underset{1}{0}",
    "mover": r"\overset{1}{0}",
    "mfrac": r"\frac{0}{1}",
    "mroot": r"\sqrt[{1}]{0}",
}
_ROWS = frozenset({"math", "mrow", "mstyle", "mpadded", "mtd", "semantics", "merror", "none"})
_FONTS = {"double-struck": "mathbb", "bold": "mathbf", "script": "mathcal", "fraktur": "mathfrak"}
_ONE_SYMBOL = re.compile(r"\w|[\d.]+| \w+ ")
_UNSEEN = frozenset({"annotation", "annotation-xml", "mphantom", "maligngroup", "malignmark"})


class UnknownMath(Exception):
    """A formula has a layout that would lose its meaning on one line."""


def tex_of(math: LexborNode) -> str:
    """The TeX that the formula was made from, where it has that. Raises UnknownMath."""
    source = math.css_first(_TEX)
    stated = (source.text() if source else math.attributes.get("alttext") or "").strip()
    if stated:
        wrapped = re.fullmatch(r"\{\\(?:display|text)style (.*)\}", stated, re.DOTALL)
        return (wrapped[1] if wrapped else stated).strip()
    return " ".join(_tex(math, 0).split())


def _tex(node: LexborNode, depth: int) -> str:
    tag = (node.tag or "").rpartition(":")[2]
    if tag in _UNSEEN:
        return ""
    if tag in ("mi", "mn", "mo", "mtext", "ms", "mspace"):
        return _token(node, tag)
    if depth > _DEEPEST:
        raise UnknownMath
    parts = [_tex(child, depth + 1) for child in node.iter() if child.is_element_node]
    if tag in _ROWS:
        return re.sub(r"(?<=\d)\0(?=\d)", r"\\,", "\0".join(parts)).replace("\0", "") if parts else node.text()
    if (layout := _LAYOUTS.get(tag)) and len(parts) == len(re.findall(r"\{\d\}", layout)):
        if tag == "mfrac" and re.fullmatch(r"0\D*", node.attributes.get("linethickness") or ""):
            layout = r"{{{0}\atop{1}}}"
        groups = [f"{{{part.strip()}}}" for part in parts]
        if layout.startswith("{0}") and _ONE_SYMBOL.fullmatch(parts[0]):
            groups[0] = parts[0].rstrip()
        return layout.format(*groups)
    match tag:
        case "msqrt":
            return rf"\sqrt{{{''.join(parts)}}}"
        case "mfenced":
            given = node.attributes
            signs = "".join((given.get("separators", ",") or "").split())
            inner = "".join(signs[:place][-1:] + part for place, part in enumerate(parts))
            return _escaped(given.get("open", "(") or "") + inner + _escaped(given.get("close", ")") or "")
        case "mtable":
            return r"\begin{matrix}" + r" \\ ".join(parts) + r"\end{matrix}"
        case "mtr" | "mlabeledtr":
            return " & ".join(parts)
    raise UnknownMath


def _token(node: LexborNode, tag: str) -> str:
    text = _escaped(re.sub("[\u2061-\u2064]", "", node.text()))
    if tag == "mspace" and text.strip():  # HTML does not close `<mml:mspace/>`, so it holds what follows.
        raise UnknownMath
    if tag in ("mtext", "ms"):
        return rf"\text{{{text}}}"
    text = text.strip()
    if font := _FONTS.get(node.attributes.get("mathvariant") or ""):
        return rf"\{font}{{{text}}}"
    return f" {text} " if tag != "mn" and len(text) != 1 else text


def _escaped(text: str) -> str:
    return re.sub(r"[{}%#&$_]", r"\\\g<0>", text)
