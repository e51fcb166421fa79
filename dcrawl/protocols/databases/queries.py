"""A job's SQL: what can be told of it without its database, and its placeholders as parameters.

No parser knows every dialect, so this refuses only what is wrong in all of them. SQLite is asked itself.
"""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import date, datetime
from typing import NamedTuple

from dcrawl.masking import NO_SECRETS, TOKEN, Secrets
from dcrawl.protocols.databases.addresses import System
from dcrawl.protocols.templates import PLACEHOLDER, Variables, fill_text

Parameter = str | int | date

_PLAIN_TEXT, _ESCAPED_TEXT = r"'(?:[^']|'')*+'", r"'(?:[^'\\]|\\.|'')*+'"
_QUOTED_NAME, _BACKTICKS = r'"(?:[^"]|"")*+"', r"`(?:[^`]|``)*+`"
_BY_SYSTEM = {  # comments, texts, quoted names, and what opens one of those
    System.SQLITE: (
        r"--[^\n]*|/\*.*?(?:\*/|\Z)",
        _PLAIN_TEXT,
        rf"{_QUOTED_NAME}|{_BACKTICKS}|\[[^\]]*\]",
        r"""['"`\[]""",
    ),
    System.POSTGRESQL: (
        r"--[^\n\r]*",
        rf"[eE]{_ESCAPED_TEXT}|{_PLAIN_TEXT}|(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)",
        _QUOTED_NAME,
        r"""['"]|/\*|\$(?:[^\W\d]\w*)?\$""",
    ),
    # What is in /*! */ is code to MySQL.
    System.MYSQL: (
        r"(?:--(?=\s|\Z)|\#)[^\n]*|/\*M?![0-9]*|/\*.*?\*/|\*/(?!\*)",
        rf'{_ESCAPED_TEXT}|"(?:[^"\\]|\\.|"")*+"',
        _BACKTICKS,
        r"""['"`]|/\*""",
    ),
}
_VALUE = re.compile(rf"{PLACEHOLDER.pattern}|{TOKEN.pattern}")
_TOKENS = {
    system: re.compile(
        rf"(?P<space>\s+|{comment})|(?P<value>{_VALUE.pattern})|(?P<text>{text})|(?P<name>{name})|(?P<open>{opening})"
        r"|(?P<number>[0-9]+\.?[0-9]*(?:[eE][-+]?[0-9]+)?)|(?P<word>@?[^\W\d][\w$]*)|(?P<sign>.)",
        re.DOTALL,
    )
    for system, (comment, text, name, opening) in _BY_SYSTEM.items()
}
_READING = ("SELECT", "WITH", "VALUES", "TABLE")
_CLAUSES = frozenset("FROM WHERE GROUP HAVING ORDER LIMIT UNION".split())
_UNFINISHED = frozenset(", = WHERE AND OR FROM JOIN ON HAVING LIMIT UNION".split())
_AFTER_A_STAR = _CLAUSES | frozenset("EXCEPT INTERSECT OFFSET FETCH FOR WINDOW".split())
_TO_A_FILE = re.compile(r"into.*?(?:outfile|dumpfile)", re.IGNORECASE | re.DOTALL)
_SQLITE_SYNTAX = re.compile(r'near "(.*)": syntax error|incomplete input|unrecognized token.*', re.DOTALL)
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")


class BadQuery(ValueError):
    """A query that is refused, and where in it."""

    def __init__(self, query: str, offset: int, problem: str) -> None:
        number = query.count("\n", 0, offset) + 1
        line = " ".join(query.split("\n")[number - 1].split())[:120]
        super().__init__(f"{problem}; line {number} of the query is: {line}")


class _Token(NamedTuple):
    kind: str
    text: str
    offset: int


class Statement(NamedTuple):
    """A query as its driver takes it."""

    sql: str
    parameters: tuple[Parameter, ...]


def check_query(query: str, system: System) -> None:
    """Raises BadQuery unless it may be one statement that only reads."""
    tokens = [token for token in _statement(query, system) if token.kind != "space"]
    first = next((token for token in tokens if token.text != "("), _Token("space", "", 0))
    if first.text.upper() not in _READING:
        raise BadQuery(query, first.offset, "must start with SELECT or WITH, as dcrawl only reads")
    # A keyword is only a name after AS or a dot.
    words = [
        "name" if token.kind == "word" and before.text.upper() in ("AS", ".") else token.text.upper()
        for before, token in zip([first, *tokens], tokens, strict=False)
    ]
    for offset, problem in (*_misuses(query, tokens, words, system), *_slips(query, tokens, words, system)):
        raise BadQuery(query, offset, problem)


def bind(query: str, system: System, variables: Variables, secrets: Secrets = NO_SECRETS) -> Statement:
    """Each placeholder becomes a parameter, as does a quoted text that has any. A secret's token counts as one."""
    mark, pieces, parameters = "?" if system is System.SQLITE else "%s", [], list[Parameter]()
    for token in _statement(query, system):
        if token.kind == "value":
            values = _values(token.text, variables, secrets, system)
        elif token.kind == "text" and _VALUE.search(token.text):
            values = [_filled(token.text[1:-1].replace(token.text[0] * 2, token.text[0]), variables, secrets)]
        else:
            pieces.append(token.text if system is System.SQLITE else token.text.replace("%", "%%"))
            continue
        pieces.append(", ".join([mark] * len(values)))
        parameters += values
    return Statement("".join(pieces), tuple(parameters))


def _filled(text: str, variables: Variables, secrets: Secrets) -> str:
    """In one step, so that an input cannot name a secret, nor a secret an input."""
    return _VALUE.sub(lambda found: fill_text(found[0], variables) if found[1] else secrets.reveal(found[0]), text)


def _values(placeholder: str, variables: Variables, secrets: Secrets, system: System) -> list[Parameter]:
    plain = PLACEHOLDER.fullmatch(placeholder)
    value = variables[plain[1]] if plain and not plain[2] else _filled(placeholder, variables, secrets)
    if isinstance(value, date):
        value = value.replace(tzinfo=None) if isinstance(value, datetime) and system is not System.POSTGRESQL else value
        return [str(value) if system is System.SQLITE else value]
    # The servers give a text the type that its place needs. In SQLite, '7' differs from 7 unless a column has a type.
    texts = value if isinstance(value, list) else [str(value)]
    return [int(text) if system is System.SQLITE and _WHOLE_NUMBER.fullmatch(text) else text for text in texts]


def _statement(query: str, system: System) -> list[_Token]:
    """The tokens before any closing semicolon."""
    tokens = list(_tokens(query, system))
    end = next((number for number, token in enumerate(tokens) if token.text == ";"), len(tokens))
    if more := next((token for token in tokens[end:] if token.kind != "space" and token.text != ";"), None):
        raise BadQuery(query, more.offset, "has more than one statement")
    return tokens[:end]


def _tokens(query: str, system: System) -> Iterator[_Token]:
    offset = 0
    while found := _TOKENS[system].match(query, offset):
        kind, end = str(found.lastgroup), found.end()
        if system is System.POSTGRESQL and found[0] == "/*" and (closed := _end_of_comment(query, offset)):
            kind, end = "space", closed
        if kind == "open":
            raise BadQuery(query, offset, f"does not parse: a {found[0]} is never closed")
        yield _Token(kind, query[offset:end], offset)
        offset = end


def _end_of_comment(query: str, start: int) -> int | None:
    """PostgreSQL's comments nest."""
    depth = 0
    for mark in re.compile(r"/\*|\*/").finditer(query, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return None


def _misuses(query: str, tokens: list[_Token], words: list[str], system: System) -> Iterator[tuple[int, str]]:
    """What may parse, but would write, or has a placeholder where no parameter can stand."""
    for token, word, before in zip(tokens, words, ["", *words], strict=False):
        if word == "INTO":
            yield token.offset, "has INTO, but dcrawl only reads"
        if token.kind not in ("text", "name") or not _VALUE.search(token.text):
            continue
        if token.kind == "name":
            yield token.offset, "has a placeholder in a name, but a placeholder can only be a value"
        elif token.text[0] not in "'\"" or (system is System.MYSQL and "\\" in token.text):
            yield token.offset, "has a placeholder in a text with escapes; join it to that text in SQL"
        elif system is System.POSTGRESQL and before in ("DATE", "TIME", "TIMESTAMP", "INTERVAL"):
            yield token.offset, f"has a placeholder after {before}, where none can stand; write CAST(... AS {before})"
    # No transaction stops MySQL from writing a file, and where a text ends depends on its version and sql_mode.
    if system is System.MYSQL and re.search(r"\\|/\*M?!", query) and (found := _TO_A_FILE.search(query)):
        yield found.start(), "has INTO, but dcrawl only reads"


def _slips(query: str, tokens: list[_Token], words: list[str], system: System) -> Iterator[tuple[int, str]]:
    opened = []
    for token in tokens:
        if token.text == "(":
            opened.append(token.offset)
        elif token.text == ")" and not opened:
            yield token.offset, "does not parse: a ) closes nothing"
        elif token.text == ")":
            opened.pop()
    yield from ((offset, "does not parse: a ( is never closed") for offset in opened)
    if system is System.SQLITE:
        yield from _sqlite_slips(tokens)
        return
    for number, (word, following) in enumerate(zip(words, [*words[1:], ""], strict=True)):
        before, place = words[number - 1] if number else "", tokens[min(number + 1, len(tokens) - 1)]
        is_unfinished = word in _UNFINISHED or (word == "BY" and before in ("GROUP", "ORDER"))
        is_unfinished |= word == "SELECT" and system is System.MYSQL
        is_unfinished &= (word, following) != ("=", ")")  # as in OPERATOR(pg_catalog.=)
        if is_unfinished and following in ("", ")", ",", "AND", "OR", *_CLAUSES):
            yield place.offset, f'does not parse: something is missing after "{tokens[number].text}"'
        elif (before, word) == ("SELECT", "*") and place.kind == "word" and following not in _AFTER_A_STAR:
            yield place.offset, f'does not parse near "{place.text}"'


def _sqlite_slips(tokens: list[_Token]) -> Iterator[tuple[int, str]]:
    def complaint(count: int) -> str:
        """SQLite's, about so many of the tokens. It has no tables here, and runs nothing."""
        end, pieces = 0, []
        for token in tokens[:count]:
            pieces += [" " * (token.offset > end), "NULL" if token.kind == "value" else token.text]
            end = token.offset + len(token.text)
        try:
            empty.execute("EXPLAIN " + "".join(pieces))
        except (sqlite3.Error, ValueError) as error:
            return str(error)
        return ""

    with closing(sqlite3.connect(":memory:")) as empty:
        if _SQLITE_SYNTAX.fullmatch(whole := complaint(len(tokens))):
            counts = range(1, len(tokens) + 1) if whole != "incomplete input" else [len(tokens)]
            count = next(count for count in counts if complaint(count) == whole)
            yield tokens[count - 1].offset, f"does not parse: {whole}"
