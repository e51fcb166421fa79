"""The text that a field of BibTeX stands for."""

import logging
import re
from functools import cache, lru_cache
from typing import Any

from dcrawl.literature.references.values import line_of

_ESCAPED = re.compile(r"\\([&%$#_{}])|[{}]")
_FORMULA = r"(?<!\\)\$(?!\s)[^$]+(?<![\s\\])\$(?!\d)"  # as Pandoc tells one from two prices
_COMMAND = re.compile(rf"\\[^&%$#_{{}}]|{_FORMULA}")
_UNESCAPED = re.compile(rf"({_FORMULA})|(?<!\\)[%&#$]")
_SIGNS = {
    "textbraceleft": "{",
    "textbraceright": "}",
    "textless": "<",
    "textgreater": ">",
    "textasciicircum": "^",
    "textbar": "|",
    "textunderscore": "_",
    "textquotesingle": "'",
    "TeX": "TeX",
    "LaTeX": "LaTeX",
}


def plain(value: str) -> str | None:
    """Databases leave %, & and the dollars of a price unescaped. In LaTeX, they would swallow what follows them."""
    value = " ".join(value.split())
    if _COMMAND.search(value):
        return line_of(_converted(value))
    value = re.sub(r"(?<=[\w.])~(?=[^\W\d])", " ", value).replace("---", "—").replace("--", "–")
    return line_of(_ESCAPED.sub(r"\1", value.replace("``", "“").replace("''", "”")))


@lru_cache(maxsize=4096)
def _converted(value: str) -> str:
    try:
        return str(_converter().latex_to_text(_UNESCAPED.sub(lambda found: found[1] or f"\\{found[0]}", value)))
    except Exception:  # It fails in several ways on a command that lacks its arguments.
        return _ESCAPED.sub(r"\1", value)


@cache
def _converter() -> Any:
    from pylatexenc.latex2text import LatexNodes2Text, MacroTextSpec, get_default_latex_context_db

    logging.getLogger("pylatexenc").setLevel(logging.CRITICAL)
    context = get_default_latex_context_db()
    kept = [MacroTextSpec(name, discard=False) for name in ("mbox", "texttt", "textsf", "textup", "url")]
    signs = [MacroTextSpec(name, sign) for name, sign in _SIGNS.items()]
    context.add_context_category("bibtex", macros=[*kept, *signs], prepend=True)
    return LatexNodes2Text(context)
