"""Signs of endless URL spaces.

A *fingerprint* is a hash that the crawl remembers, so that a later page can be known to repeat an earlier one.
"""

import calendar
import hashlib
import re
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from dcrawl.items import Link, Role

YEARS_AHEAD = 5
EARLIEST_YEAR = 1600
EMPTY_CALENDAR_PAGES = 24

_YEAR = re.compile(r"(?<!\d)([12]\d{3})(?:\d\d){0,2}(?!\d)")
_RELATIVE = re.compile(r"(?![/?]|[a-z][a-z0-9+.-]*:)", re.IGNORECASE)
_DATE = re.compile(r"(?<!\d)[12]\d{3}[-/_.](?:0[1-9]|1[0-2])(?!\d)")
_CALENDAR_URL = re.compile(r"[ck]alend|agenda|(?<![a-z])(?:cal|year|month|week|day|date|y)(?![a-z])", re.IGNORECASE)
_CALENDAR_TITLE = re.compile(r"[ck]alend|agenda", re.IGNORECASE)
_NAMES = "|".join(
    name for names in (calendar.month_name, calendar.month_abbr, calendar.day_name) for name in names if name
)
_DATE_WORDS = re.compile(rf"\b(?:{_NAMES}|[12]\d{{3}}|[0-2]?\d|3[01])\b|\s", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Fingerprints:
    """Hashes by which a later page is known to repeat this one."""

    here: int  # this content in this directory
    above: tuple[int, ...]  # this content in each directory above: the mark of a server that answers any path alike
    calendar: int | None  # on a dated page, its content with the dates taken out


def fingerprints(url: str, title: str, text: str, references: Collection[str]) -> Fingerprints:
    parts = urlsplit(url)
    if len(parts.path) > 1:  # A catch-all page often quotes the path that was asked for.
        text = text.replace(url, "").replace(parts.path, "").replace(unquote(parts.path), "")
    content = mark(parts.netloc, text, *references)
    directories = [parts.path[: slash.end()] for slash in re.finditer("/", parts.path)][-64:]
    *above, here = (mark(str(content), directory) for directory in directories or ["/"])
    # Only links relative to the directory make new URLs from a repeated page; without them it is a plain duplicate.
    if not any(_RELATIVE.match(reference) for reference in references):
        above = []
    dated = _is_calendar(url, title)
    return Fingerprints(here, tuple(above), mark(_template(url), _DATE_WORDS.sub("", text)) if dated else None)


def calendar_traps(url: str, links: list[Link], this_year: int, *, exhausted: bool) -> set[str]:
    """The keys of a calendar page's links to more of itself that go implausibly far, or go on after it ran dry."""
    template, own = _template(url), _years(url)
    trapped = set()
    for link in links:
        if link.role is Role.LINK and _template(link.url) == template:
            # A step of one year tells a date from an id that happens to have four digits.
            steps = [year for was, year in zip(own, _years(link.url), strict=False) if abs(year - was) == 1]
            if exhausted or any(not EARLIEST_YEAR <= year <= this_year + YEARS_AHEAD for year in steps):
                trapped.add(link.key)
    return trapped


def _is_calendar(url: str, title: str) -> bool:
    target = url.split("/", 3)[-1]
    return bool(_years(url) and (_DATE.search(target) or _CALENDAR_URL.search(target) or _CALENDAR_TITLE.search(title)))


def _years(url: str) -> list[int]:
    return [int(year) for year in _YEAR.findall(url.split("/", 3)[-1])]


def _template(url: str) -> str:
    return re.sub(r"\d+", "0", url)


def mark(*parts: str) -> int:
    digest = hashlib.blake2b("\0".join(parts).encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
