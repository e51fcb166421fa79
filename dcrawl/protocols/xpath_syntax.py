"""XPath expressions, taken apart to check them and to confine them."""

import re
from collections.abc import Callable

_TOKEN = re.compile(r""""[^"]*"|'[^']*'|::|//|(?:[^\W\d][\w.-]*:(?!:))?(?:[^\W\d][\w.-]*|\*)|\d[\d.]*|\S""")
_OPERATORS = frozenset("( [ , / // | + - = < > ! @ :: $".split())
_WORD_OPERATORS = frozenset(("and", "or", "div", "mod", "*"))


def check_parts(xpath: str, evaluate: Callable[[str], object]) -> None:
    """Evaluate an expression, then each predicate, call and prefixed name by itself.

    An unknown function or prefix is an error only once it is reached, which in an empty document few are.
    """
    evaluate(xpath)
    tokens = _tokens(xpath)
    for at, (token, start, is_operand) in enumerate(tokens):
        is_name = is_operand and bool(re.match(r"[^\W\d]", token))
        if token == "[":
            evaluate("self::*" + xpath[start : _end(tokens, at)])
        elif is_name and _after(tokens, at) == "(":
            evaluate(f"self::*[{xpath[start : _end(tokens, at + 1)]}]")
        elif is_name and ":" in token:
            evaluate(f"self::{token}")
        elif token == "$":
            raise ValueError("there are no variables")


def within_context(xpath: str) -> str:
    """The expression with each `//` that starts a path searching the context node and what is below it.

    One in a predicate stays: there it is the way to compare with another part of the document.
    """
    tokens, pieces, done, depth = _tokens(xpath), [], 0, 0
    for at, (token, start, is_operand) in enumerate(tokens):
        depth += (token == "[") - (token == "]")
        if token != "//" or depth or not is_operand:
            continue
        pieces.append(xpath[done:start])
        if re.match(r"[^\W\d]|\*", _after(tokens, at)) and _after(tokens, at + 1) not in ("(", "::"):
            done = tokens[at + 1][1] + len(tokens[at + 1][0])
            while xpath[done:].lstrip().startswith("["):
                done = _end(tokens, next(n for n, (_, place, _) in enumerate(tokens) if place >= done))
            step = xpath[start + 2 : done]
            pieces.append(f" (self::{step} | .//{step})")
        else:
            pieces.append(" .")
            done = start
    return "".join(pieces) + xpath[done:]


def _tokens(xpath: str) -> list[tuple[str, int, bool]]:
    """Each token, where it starts, and whether an operand is due there: `div` and `*` are names only then."""
    tokens, is_operand = [], True
    for found in _TOKEN.finditer(xpath):
        tokens.append((found[0], found.start(), is_operand))
        is_operand = found[0] in _OPERATORS or (found[0] in _WORD_OPERATORS and not is_operand)
    return tokens


def _after(tokens: list[tuple[str, int, bool]], at: int) -> str:
    return tokens[at + 1][0] if at + 1 < len(tokens) else ""


def _end(tokens: list[tuple[str, int, bool]], opening: int) -> int:
    """Where the text that a bracket opens has ended."""
    depth = 0
    for token, start, _ in tokens[opening:]:
        depth += (token in ("(", "[")) - (token in (")", "]"))
        if not depth:
            return start + 1
    raise ValueError("a bracket is not closed")
