"""From a field's text to a value of its declared type."""

import json
import math
import re
import unicodedata
from datetime import date
from decimal import Decimal, InvalidOperation
from functools import cache
from typing import Any

import ada_url

from dcrawl.enums import FieldType
from dcrawl.extract.dates import read_date

_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "no", "n", "off", "0"), False),
}
_CURRENCY_CODE = re.compile(r"^(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|CNY|INR|VND|US|R)\b|\b[A-Z]{3}$")
_NOT_A_CURRENCY = ("MIL", "BIL", "MIO", "MRD", "MLN")
_PLAIN_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?")


def convert(text: str, kind: FieldType, locale: str | None = None, base: str = "") -> Any:
    """The typed value. Raises ValueError if the text does not fit the type, or could mean two values."""
    match kind:
        case FieldType.INT:
            # Only as thousands can 1.000 be meant by someone who writes a whole number, and only by guessing.
            if locale is None and re.search(r"(?<![\d.,])[1-9]\d{0,2}\.\d{3}(?![\d.,])", text):
                raise ValueError("ambiguous without a locale")
            whole = {number for number in _numbers(text, locale) if number == number.to_integral_value()}
            integer = int(_only(whole))
            if not -(2**63) <= integer < 2**63:
                raise ValueError("past 64 bits")
            return integer
        case FieldType.FLOAT:
            if not math.isfinite(number := float(_only(_numbers(text, locale)))):
                raise ValueError("not finite")
            return number
        case FieldType.BOOL:
            if text.lower() not in _BOOLEANS:
                raise ValueError("neither true nor false")
            return _BOOLEANS[text.lower()]
        case FieldType.DATE | FieldType.TIMESTAMP:
            moment = read_date(text, locale)
            if moment is None or moment.time is None:
                raise ValueError("not one certain day")
            return date.fromisoformat(moment.date) if kind is FieldType.DATE else moment.time
        case FieldType.URL:
            address = ada_url.join_url(base, text) if base else ada_url.normalize_url(text)
            if address.startswith("javascript:"):
                raise ValueError("a script, not an address")
            return address
        case FieldType.JSON:
            try:
                json.dumps(json.loads(text), allow_nan=False)
            except RecursionError:
                raise ValueError("nested too deeply") from None
    return text


def _only(readings: set[Decimal]) -> Decimal:
    if len(readings) != 1:
        raise ValueError("ambiguous without a locale" if readings else "not a number of this type")
    return next(iter(readings))


def _numbers(text: str, locale: str | None) -> set[Decimal]:
    """Every number that the text could mean, currency signs aside."""
    if len(text) > 100 or text.endswith(_NOT_A_CURRENCY):
        return set()
    text = "".join(c for c in _CURRENCY_CODE.sub("", text) if unicodedata.category(c) != "Sc")
    text = re.sub(r"^([+-])\s+", r"\1", " ".join(text.replace("\u2212", "-").split()))
    if locale:
        marks = [_decimal_mark(locale)]
    elif _PLAIN_NUMBER.fullmatch(text):
        return {Decimal(text)}
    else:
        marks = [".", ","]
    return {number for mark in marks if (number := _number(text, mark)) is not None}


def _number(text: str, mark: str) -> Decimal | None:
    whole, _, fraction = text.partition(mark)
    grouped = re.fullmatch(r"[+-]?[1-9]\d{0,2}([.,'’ \u066c])(?:\d{2,3}\1)*\d{3}", whole)
    plain = (whole.replace(grouped[1], "") if grouped else whole) + (f".{fraction}" if fraction else "")
    if (not grouped and "." in whole) or not _PLAIN_NUMBER.fullmatch(plain):
        return None
    try:
        return Decimal(plain)
    except InvalidOperation:
        return None


@cache
def _decimal_mark(locale: str) -> str:
    from babel.numbers import get_decimal_symbol

    return get_decimal_symbol(locale)


def matches(regex: str, text: str) -> list[str]:
    """Each match's first group that took part, or the whole match."""
    found = (
        next(filter(None, match.groups()), "") if match.re.groups else match[0] for match in re.finditer(regex, text)
    )
    return [part.strip() for part in found if part.strip()]
