"""The type of a listing's column. It stays text unless its values can be read in only one way."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from dcrawl.enums import FieldType
from dcrawl.extract.datasets.fields import FieldRule
from dcrawl.extract.datasets.values import convert, matches
from dcrawl.extract.locating.columns import ADDRESSES, IDENTIFIER, ListingColumn

_WHOLE = re.compile(r"-?(?:0|[1-9]\d{0,8}|[1-9]\d{0,2}(?:,\d{3})+)")
_AFTER_WORDS = r"^\D*(\d[\d.,]*)$"  # A second amount, or a word such as "million", does not fit.


def typed_rule(name: str, column: ListingColumn) -> FieldRule:
    assert isinstance(column.rule, FieldRule)
    rule, values = replace(column.rule, name=name), column.filled
    if column.spot.part in ADDRESSES:
        return replace(rule, type=FieldType.URL)
    if column.is_list:
        return replace(rule, type=FieldType.LIST)
    forms = [replace(rule, type=FieldType.DATE)] if are_dates(values) else _as_numbers(rule, column)
    return next((form for form in forms if all(_fits(value, form) for value in values)), rule)


def are_dates(values: list[str]) -> bool:
    return all(
        re.search(r"\d{4}", value) and not value.isdecimal() and _fits(value, FieldRule("", type=FieldType.DATE))
        for value in values
    )


def _as_numbers(rule: FieldRule, column: ListingColumn) -> Iterator[FieldRule]:
    """Only where the values show which mark is the decimal one."""
    values = column.filled
    pieces = (element.xpath(".//text()") for _, element in column.elements)
    # Cents that are only set smaller would be read as more digits.
    if IDENTIFIER.fullmatch(rule.name) or any(re.search(r"\d\0+\d", "\0".join(each)) for each in pieces):
        return
    has_comma, has_point = (any(re.search(rf"\d{mark}\d\d?(?![\d.,])", v) for v in values) for mark in (",", r"\."))
    if (has_comma and has_point) or (not has_comma and any(re.search(r"\.\d{3}", value) for value in values)):
        return
    number = replace(rule, type=FieldType.FLOAT, locale="de" if has_comma else "en")
    if column.is_money:
        yield number
        yield replace(number, regex=_AFTER_WORDS)
    elif all(map(_WHOLE.fullmatch, values)):
        yield replace(number, type=FieldType.INT, locale="en" if "," in "".join(values) else None)
    elif (has_comma or has_point) and not any(re.match(r"0\d", v) for v in values) and "version" not in rule.name:
        yield number


def _fits(value: str, rule: FieldRule) -> bool:
    with suppress(ValueError, IndexError):
        convert(matches(rule.regex, value)[0] if rule.regex else value, rule.type, rule.locale)
        return True
    return False
