"""A person's filters and search words as SQL. What they typed is only ever a parameter."""

import math
from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

from dcrawl.enums import FieldType
from dcrawl.errors import UsageError
from dcrawl.store.tables.names import quoted

_COMPARISONS = {"is": "=", "is not": "IS DISTINCT FROM", "at least": ">=", "at most": "<="}
TESTS = ("contains", *_COMPARISONS, "is empty", "is not empty")
_NUMBERS, _TIMES = (FieldType.INT, FieldType.FLOAT), (FieldType.DATE, FieldType.TIMESTAMP)
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_MOST_WORDS = 12


class ColumnFilter(NamedTuple):
    """One of TESTS, on one column."""

    column: str
    test: str
    value: str = ""


class Clause(NamedTuple):
    """SQL, and the values of its parameters."""

    sql: str
    values: Sequence[Any] = ()


def joined(operator: str, clauses: Sequence[Clause]) -> Clause:
    sql = f" {operator} ".join(f"({each.sql})" for each in clauses) or ("true" if operator == "AND" else "false")
    return Clause(sql, [value for each in clauses for value in each.values])


def searching(words: str, columns: dict[str, FieldType]) -> Clause:
    """Each word is in some column, whatever its case."""
    if len(sought := words.split()) > _MOST_WORDS:
        raise UsageError(f"a search may have at most {_MOST_WORDS} words")
    return joined(
        "AND",
        [
            joined("OR", [_containing(*each, word) for each in columns.items() if _may_have(each[1], word)])
            for word in sought
        ],
    )


def filtering(wanted: ColumnFilter, kind: FieldType) -> Clause:
    name, test, typed = wanted
    column = quoted(name)
    if test not in TESTS:
        raise UsageError(f'there is no test "{test}"; choose from {", ".join(TESTS)}')
    if test == "contains":
        return _containing(name, kind, typed)
    if test not in _COMPARISONS:
        return Clause(f"coalesce({_as_text(name, kind)}, '') {'=' if test == 'is empty' else '<>'} ''")
    if kind is FieldType.LIST:
        if test not in ("is", "is not"):
            raise UsageError(f'"{name}" holds lists, which are in no order; use "is" for one of their items')
        return Clause(f"{'NOT ' * (test != 'is')}coalesce(list_contains({column}, ?), false)", [typed])
    value = _value_of(typed, name, kind)
    if kind is FieldType.TIMESTAMP:  # As it is shown, or as the whole of a day.
        column = f"{column}::DATE" if type(value) is date else f"date_trunc('second', {column})"
    return Clause(f"{column} {_COMPARISONS[test]} ?", [value])


def _may_have(kind: FieldType, word: str) -> bool:
    """Turning a million numbers into text is slow, and mostly in vain."""
    if kind is FieldType.BOOL:
        return word.lower() in ("true", "false")
    return kind not in (*_NUMBERS, *_TIMES) or not any(map(str.isalpha, word))


def _containing(name: str, kind: FieldType, text: str) -> Clause:
    """A pattern takes half the time of putting each value into lower case."""
    return Clause(f"regexp_matches({_as_text(name, kind)}, ?, 'il')", [text])


def _as_text(name: str, kind: FieldType) -> str:
    if kind is FieldType.TIMESTAMP:  # to the second, as it is shown
        return f"strftime(make_timestamp(epoch_us({quoted(name)})), '%Y-%m-%d %H:%M:%S')"
    return f"array_to_string({quoted(name)}, ', ')" if kind is FieldType.LIST else f"{quoted(name)}::VARCHAR"


def _value_of(typed: str, name: str, kind: FieldType) -> Any:
    """Read here, since DuckDB would round 2.5 to compare it with whole numbers."""
    text = typed.strip()
    try:
        if kind in _NUMBERS:
            number = int(text) if text.lstrip("+-").isdecimal() and len(text) < 30 else float(text)
            return number if math.isfinite(number) else int("nan")
        if kind in _TIMES and (kind is FieldType.DATE or len(text) <= len("2024-05-31")):
            return date.fromisoformat(text)
        if kind is FieldType.TIMESTAMP:
            moment = datetime.fromisoformat(text)
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        return _TRUTHS[text.lower()] if kind is FieldType.BOOL else typed
    except (ValueError, KeyError):
        like = (
            "a number such as 1200.5"
            if kind in _NUMBERS
            else "a day such as 2024-05-31"
            if kind in _TIMES
            else "true or false"
        )
        raise UsageError(f'"{name}" is compared with {like}, not with "{typed[:60]}"') from None
