"""A page's CSS, less whatever would make a request."""

import re
from collections.abc import Iterable
from typing import Any

import tinycss2
from tinycss2 import ast

_ASKING_FUNCTIONS = frozenset({"url", "src", "image", "image-set", "-webkit-image-set", "expression"})
_TAG_START = re.compile(r"<(?=[A-Za-z/!?])")
_ASKING_RULES = frozenset({"import", "font-face", "namespace", "charset"})


def inert_css(css: str) -> str:
    """Of a style sheet or a `style` attribute. The result has no tag, even where a browser takes it for HTML."""
    try:
        kept = tinycss2.serialize(_without_requests(tinycss2.parse_component_value_list(css, skip_comments=True)))
    except RecursionError:
        return ""
    return _TAG_START.sub("< ", kept)


def _without_requests(tokens: Iterable[Any]) -> list[Any]:
    kept = []
    for token in tokens:
        if token.type in ("url", "error") or (token.type == "function" and token.lower_name in _ASKING_FUNCTIONS):
            token = ast.IdentToken(0, 0, "none")
        elif token.type == "at-keyword" and token.lower_value in _ASKING_RULES:
            token = ast.AtKeywordToken(0, 0, "left-out")  # A browser passes over a rule that it does not know.
        elif token.type == "function":
            token.arguments = _without_requests(token.arguments)
        elif token.type.endswith("block"):
            token.content = _without_requests(token.content)
        kept.append(token)
    return kept
