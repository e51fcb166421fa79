"""Office's formulas (OMML) as TeX."""

import re
from collections.abc import Callable

from dcrawl.extract.files.ooxml.parts import children
from dcrawl.extract.files.packages import attribute
from dcrawl.protocols import xml

_OPERATORS = dict(
    zip("∑∏∐∫∬∭∮⋃⋂⋁⋀", "sum prod coprod int iint iiint oint bigcup bigcap bigvee bigwedge".split(), strict=True)
)
_ACCENTS = {
    "\u0302": "hat",
    "\u0303": "tilde",
    "\u0304": "bar",
    "\u0305": "bar",
    "\u203e": "bar",
    "\u0307": "dot",
    "\u0308": "ddot",
    "\u030c": "check",
    "\u20d7": "vec",
    "⏞": "overbrace",
    "⏟": "underbrace",
}
_FENCES = {"": ".", "{": r"\{", "}": r"\}", "‖": r"\|", "⟨": r"\langle ", "⟩": r"\rangle ", "〈": r"\langle "}
_FENCES |= {"〉": r"\rangle ", "⌊": r"\lfloor ", "⌋": r"\rfloor ", "⌈": r"\lceil ", "⌉": r"\rceil "}
_FUNCTIONS = frozenset("sin cos tan cot sec csc sinh cosh tanh arcsin arccos arctan log ln exp lim min max det".split())
_ALPHABETS = {"double-struck": "mathbb", "script": "mathcal", "fraktur": "mathfrak"}
_ROWS = frozenset({"oMath", "e", "box", "borderBox", "ins", "moveTo", "sdt", "sdtContent", "smartTag", "hyperlink"})
_UNSEEN = frozenset({"del", "moveFrom", "bookmarkStart", "bookmarkEnd", "proofErr", "commentRangeStart"})
_ON = ("1", "on", "true")


def tex_of(math: xml.Element, doubt: Callable[[], None]) -> str:
    """`doubt` is called for a layout that is not known, whose content is then written in a row."""
    return " ".join(_Writer(doubt).row(math).split())


class _Writer:
    def __init__(self, doubt: Callable[[], None]) -> None:
        self._doubt = doubt

    def row(self, element: xml.Element | None) -> str:
        parts = () if element is None else children(element)
        shown = [(name, child) for name, child in parts if not (name.endswith("Pr") or name in _UNSEEN)]
        return "".join([_run(child) if name == "r" else self._layout(name, child) for name, child in shown])

    def _layout(self, name: str, element: xml.Element) -> str:
        def part(tag: str) -> str:
            return self.row(element.find(f"{{*}}{tag}")).strip()

        def setting(tag: str, default: str = "") -> str:
            found = element.find(f"{{*}}{name}Pr/{{*}}{tag}")
            return default if found is None else attribute(found, "val", "on")

        def scripts() -> str:
            written = (("_", part("sub")), ("^", part("sup")))
            return "".join(f"{sign}{{{text}}}" for sign, text in written if text)

        match name:
            case "f" if setting("type") == "noBar":
                return rf"{{{part('num')} \atop {part('den')}}}"
            case "f":
                return rf"\frac{{{part('num')}}}{{{part('den')}}}"
            case "sSup" | "sSub" | "sSubSup":
                base = part("e")
                return (base if base.isalnum() else f"{{{base}}}") + scripts()
            case "sPre":
                return f"{{}}{scripts()}{{{part('e')}}}"
            case "rad":
                degree = "" if setting("degHide") in _ON else part("deg")
                return rf"\sqrt{f'[{degree}]' if degree else ''}{{{part('e')}}}"
            case "nary":
                sign = setting("chr", "∫")
                operator = f"\\{_OPERATORS[sign]}" if sign in _OPERATORS else sign
                return f"{operator}{scripts()}{{{part('e')}}}"
            case "d":
                opening, closing = (_FENCES.get(s, s) for s in (setting("begChr", "("), setting("endChr", ")")))
                inner = _escaped(setting("sepChr", "|")).join([self.row(e) for e in element.iterchildren("{*}e")])
                return rf"\left{opening}{inner}\right{closing}"
            case "func":
                return f"{part('fName')}{{{part('e')}}}"
            case "limLow" | "limUpp":
                return rf"\{'underset' if name == 'limLow' else 'overset'}{{{part('lim')}}}{{{part('e')}}}"
            case "acc" | "groupChr":
                sign = setting("chr", "\u0302" if name == "acc" else "⏟")
                side = "overset" if name == "acc" or setting("pos") == "top" else "underset"
                return rf"\{_ACCENTS.get(sign) or f'{side}{{{sign}}}'}{{{part('e')}}}"
            case "bar":
                return rf"\{'overline' if setting('pos') == 'top' else 'underline'}{{{part('e')}}}"
            case "m":
                rows = (map(self.row, row.iterchildren("{*}e")) for row in element.iterchildren("{*}mr"))
                return r"\begin{matrix}" + r" \\ ".join(map(" & ".join, rows)) + r"\end{matrix}"
            case "eqArr":
                lines = r" \\ ".join(map(self.row, element.iterchildren("{*}e"))).replace(r"\&", "&")
                return rf"\begin{{aligned}}{lines}\end{{aligned}}"
            case "phant":
                return part("e") if setting("show", "on") in _ON else ""
        inner = self.row(element)
        if inner and (name not in _ROWS or any(map(setting, ("strikeH", "strikeV", "strikeBLTR", "strikeTLBR")))):
            self._doubt()
        return inner


def _run(run: xml.Element) -> str:
    text = re.sub("[\u200b\u2061-\u2064]", "", "".join(each.text or "" for each in run.iterchildren("{*}t")))
    if text in _FUNCTIONS:
        return f"\\{text} "
    if text.strip() and run.find("{*}rPr/{*}nor") is not None:
        return rf"\text{{{_escaped(text)}}}"
    alphabet = _ALPHABETS.get(attribute(run.find("{*}rPr/{*}scr"), "val"))
    alphabet = alphabet or ("mathbf" if attribute(run.find("{*}rPr/{*}sty"), "val") in ("b", "bi") else None)
    return rf"\{alphabet}{{{_escaped(text)}}}" if alphabet and text.isalpha() else _escaped(text)


def _escaped(text: str) -> str:
    return re.sub(r"[{}%#&$_\\]", lambda sign: r"\backslash " if sign[0] == "\\" else f"\\{sign[0]}", text)
