"""How plain text shows what a page shows by position: raised and lowered text, formulas, and the numbers of lists."""

import re

from dcrawl.extract.text.blocks import Verbatim

_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_ONE_TERM = re.compile(r"[-+−–]?(?:\d+(?:[.,]\d+)?|[^\W\d_]+)[-+−]?|[-+−]|[-−]?∞")
_PARENTHESISED = re.compile(r"\((?:[^()]|\([^()]*\))*\)")
_NEEDS_NO_SIGN = re.compile(r"[^\w+\-−∞]+|\[.*\]|\(.*\)", re.DOTALL)  # such as ®, † or [1]
_ORDINAL = re.compile(r"st|nd|rd|th|er|re|ère|e|ème|[oaºª]", re.IGNORECASE)
_ROMAN = tuple(
    zip((1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1), "m cm d cd c xc l xl x ix v iv i".split(), strict=True)
)


def raised(text: str, before: str = "", after: str = "") -> str:
    """`10^6` or `e^(n+1)`. `before` and `after` are the text on each side, or just its nearest character."""
    if before[-1:].isdigit() and _ORDINAL.fullmatch(text.strip()) and len(text.strip()) > 1:
        return text
    return _with_sign("^", text, after)


def lowered(text: str, after: str = "") -> str:
    """`H₂O`, `a_n` or `a_(n+1)`."""
    return text.translate(_LOWERED) if text.isascii() and text.strip().isdigit() else _with_sign("_", text, after)


def _with_sign(sign: str, text: str, after: str) -> str:
    inner = " ".join(text.split())
    if not inner or (_NEEDS_NO_SIGN.fullmatch(inner) and not inner.startswith("(")):
        return text
    space = " " * text[-1].isspace()
    is_clear = _PARENTHESISED.fullmatch(inner) or (_ONE_TERM.fullmatch(inner) and (space or not after[:1].isalnum()))
    return sign + (inner if is_clear else f"({inner})") + space


def formula(tex: str) -> Verbatim:
    """A formula within a line."""
    return Verbatim(f"${' '.join(tex.split())}$")


def list_number(number: int, kind: str = "1") -> str:
    """In digits, or by `kind` in letters (`a`, `A`) or Roman numerals (`i`, `I`)."""
    if kind not in ("a", "A", "i", "I") or not 0 < number < 4000:
        return str(number)
    written = ""
    if kind in "aA":
        while number:
            number, place = divmod(number - 1, 26)
            written = chr(ord("a") + place) + written
    else:
        for value, letters in _ROMAN:
            times, number = divmod(number, value)
            written += letters * times
    return written.upper() if kind.isupper() else written
