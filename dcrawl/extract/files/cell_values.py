"""A spreadsheet's values as text, by their number formats."""

import re
from datetime import datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

_LITERAL = r'"[^"]*"|\\.|\[[^\]]*\]|[_*].'
_AFFIX = rf"((?:{_LITERAL}|[^#0?E/])*+)"
_NUMBER_FORMAT = re.compile(rf"{_AFFIX}(#,##[#0]|#*0|#)(?:\.(0+))?(,*){_AFFIX}")


def as_displayed(value: Any, form: str | None) -> str:
    """With its format's decimals, thousands, percent and currency signs. A date is written the ISO way."""
    if type(value) not in (int, float):
        return as_typed(value, form).upper() if isinstance(value, bool) else as_typed(value, form)
    if not (parts := _NUMBER_FORMAT.fullmatch((form or "").partition(";")[0])) or not abs(value) < 1e15:
        return as_typed(value, form)
    before, whole, decimals, thousands, after = parts.groups("")
    is_percent = "%" in re.sub(_LITERAL, "", before + after)  # In quotes, it is only a sign.
    number = Decimal(str(value)).scaleb(2 * is_percent - 3 * len(thousands))
    number = number.quantize(Decimal(10) ** -min(len(decimals), 10), ROUND_HALF_UP)
    return f"{'-' * (number < 0)}{_shown(before)}{abs(number):{',' * (',' in whole)}f}{_shown(after)}"


def _shown(affix: str) -> str:
    """Quoted and escaped text and currency signs are shown; colours and padding are not."""
    parts = r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|\[[^\]]*\]|[_*].'
    return re.sub(parts, lambda match: "".join(match.groups("")), affix)


def as_typed(value: Any, form: str | None) -> str:
    """A cell's value, with the zeros that its format puts in front."""
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    mask = re.sub(r'[\\"]', "", form or "")
    if type(value) is int and value >= 0 and re.fullmatch(r"0[0 -]*0", mask) and len(str(value)) <= mask.count("0"):
        digits = iter(str(value).zfill(mask.count("0")))
        return re.sub("0", lambda _: next(digits), mask)
    return "" if value is None else str(value)


def serial_as_displayed(stored: str, form: str) -> str:
    """A chart's value, in which a date is a count of days."""
    try:
        number = float(stored)
        if re.search(r"[dy]", re.sub(_LITERAL, "", form), re.IGNORECASE):
            return as_typed(datetime.fromisoformat("1899-12-30") + timedelta(seconds=round(number * 86400)), None)
    except (ValueError, OverflowError):
        return stored
    return as_displayed(float(f"{number:.15g}"), form)
