"""Dates as people and servers write them: the right one or none."""

import re
import warnings
from datetime import UTC, date, datetime
from functools import cache, lru_cache
from typing import NamedTuple

from dateutil import parser

_ZONES = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2, "JST": 9}
_OFFSETS = {name: hours * 3600 for name, hours in _ZONES.items()}
# Whatever differs between readings with these two defaults was not in the text.
_DEFAULTS = (datetime(1904, 1, 1, tzinfo=UTC), datetime(1908, 3, 3, tzinfo=UTC))
_ISO_DAY = re.compile(r"[12]\d{3}-\d\d-\d\d")
_YEAR = re.compile(r"(?<![\d:+])(?<!\d\d:\d\d-)(?<!\d\d:\d\d -)[12]\d{3}(?![\d:])|^[12]\d{7}")
_MAIL_DATE = re.compile(r"(?:[a-z]{3},? )?\d\d? [a-z]{3} \d\d \d\d?:\d\d", re.IGNORECASE)
_GMT_OFFSET = re.compile(r"\b(?:GMT|UTC)\s*(?=[+-]\d)")


class Moment(NamedTuple):
    """A date that is only as exact as its source wrote it."""

    time: datetime | None  # in UTC; None unless the day is known
    date: str  # YYYY, YYYY-MM or YYYY-MM-DD, as the source wrote it


def read_date(text: str, locale: str | None = None) -> Moment | None:
    """None if the text is no date or could be two, as 01/02/2024 can without a locale. No zone means UTC."""
    text = text.strip()
    return _read_once(text, locale) if 0 < len(text) <= 100 else None


def read_stated_date(text: str, language: str | None) -> Moment | None:
    """As `read_date`, with the month names of a page's language. That does not settle the order of day and month."""
    if (moment := read_date(text)) or not re.search(r"[^\W\d]{3}|[月월]", text):
        return moment
    code = "zh" if re.search("[月월]", text) else re.split("[-_]", (language or "").strip().lower())[0]
    is_numeric = re.search(r"\d[-/.]\d+[-/.]\d", text)
    return read_date(text, code) if not is_numeric and code != "en" and _is_locale(code) else None


@lru_cache(maxsize=256)
def _is_locale(code: str) -> bool:
    if not re.fullmatch("[a-z]{2,3}", code):
        return False
    from babel.localedata import exists

    return exists(code)


@lru_cache(maxsize=16_384)  # enough for every day of some decades
def _read_once(text: str, locale: str | None) -> Moment | None:
    try:
        return _read(text, locale)
    except (ValueError, ArithmeticError, parser.UnknownTimezoneWarning):
        return None


def read_stamp(text: str) -> date | int | None:
    """A point in a source's order of changes: a whole number, a day, or a time in UTC."""
    if re.fullmatch(r"[0-9]{1,30}", text):
        return int(text)
    moment = read_date(text)
    if moment is None or moment.time is None:
        return None
    return moment.time if ":" in text else date.fromisoformat(moment.date)


def _read(text: str, locale: str | None) -> Moment | None:
    if _ISO_DAY.match(text):
        try:
            if len(text) == 10:
                return Moment(datetime.fromisoformat(text + "T00Z"), text)
            return _whole(datetime.fromisoformat(text))
        except ValueError:
            pass
    if re.fullmatch(r"[12]\d{3}(?:-(?:0[1-9]|1[0-2]))?", text):
        return Moment(None, text)
    if re.fullmatch(r"[1-4]\d{9}(?:\d{3})?", text):
        return _whole(datetime.fromtimestamp(int(text[:10]), UTC))
    if locale:
        text = _in_english(text, locale)
    # A two-digit year is certain only in the mail format, which fixes its place.
    if not (_YEAR.search(text) or _MAIL_DATE.match(text)):
        return None
    text = _GMT_OFFSET.sub("", text)  # dateutil reads "GMT+2" the POSIX way, as two hours behind
    year_first = re.match(r"\d{4}", text)
    orders = [False] if year_first else [_day_first(locale)] if locale else [False, True]
    with warnings.catch_warnings():
        warnings.simplefilter("error", parser.UnknownTimezoneWarning)
        readings = [[parser.parse(text, default=d, dayfirst=o, tzinfos=_OFFSETS) for d in _DEFAULTS] for o in orders]
    one, other = readings[0]
    if readings[0] != readings[-1] or one.year != other.year:
        return None
    if one.month != other.month:
        return Moment(None, f"{one.year:04}")
    return _whole(one) if one.day == other.day else Moment(None, f"{one.year:04}-{one.month:02}")


def _whole(moment: datetime) -> Moment:
    return Moment(moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC), moment.date().isoformat())


@cache
def _day_first(locale: str) -> bool:
    from babel.dates import get_date_format

    pattern = get_date_format("short", locale=locale).pattern
    return pattern.index("d") < pattern.index("M")


@cache
def _calendar_words(locale: str) -> dict[str, str]:
    """The locale's month names in English, and its weekdays and filler words as nothing."""
    from babel import Locale

    own, english = Locale.parse(locale), Locale("en").months["format"]["wide"]
    fillers = re.findall(r"[^\W\d]+", " ".join(re.findall(r"'([^']+)'", own.date_formats["long"].pattern)))
    words = dict.fromkeys(fillers, "")
    for names, is_month in ((own.days, False), (own.months, True)):
        for context in ("format", "stand-alone"):
            for width in ("wide", "abbreviated"):
                for number, name in names[context][width].items():
                    words[name.lower().rstrip(".")] = english[number] if is_month else ""
    return words


def _in_english(text: str, locale: str) -> str:
    words = _calendar_words(locale)
    names = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    pattern = rf"(?<![^\W\d])({names})(?!\w)\.?"
    text = re.sub(pattern, lambda match: f" {words.get(match[1].lower(), match[1])} ", text, flags=re.IGNORECASE)
    return re.sub(r"[年月日년월일]|(?<=\d)\.(?=\s)", " ", text).strip(" ,")
