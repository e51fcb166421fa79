"""How far an incremental listing has been read. Marks are kept as text, in the style of the job's `start`."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import Any

from dcrawl.extract.datasets.records import as_text
from dcrawl.extract.dates import read_date, read_stamp

WRONG_BY = timedelta(minutes=5)  # Servers behind one name may differ by less.
_AGREEMENT = timedelta(seconds=2)  # A `Date` header has no fractions.
_NEVER = datetime(9999, 1, 1, tzinfo=UTC)


def since(start: str, mark: str | None, overlap: float) -> str:
    """`{{since}}`: the mark less the overlap, but never before `start`."""
    first = read_stamp(start)
    if mark is None:
        return start
    if isinstance(first, int):
        return str(max(first, int(mark) - int(overlap * _ticks(int(mark)))))
    with suppress(OverflowError):
        moment = datetime.fromisoformat(mark) - timedelta(seconds=overlap)
        if isinstance(first, datetime):
            return max(first, moment).isoformat()
        if isinstance(first, date):
            return max(first, moment.date()).isoformat()
    return start


def newest(start: str, values: Iterable[Any], now: datetime) -> str | None:
    """The greatest of some records' values. One wrongly dated in the future must not hide all that comes before it."""
    texts = {as_text(value) for value in values if value is not None}
    if isinstance(read_stamp(start), int):
        numbers = (text.partition(".")[0] for text in texts)
        whole = [int(number) for number in numbers if number.isascii() and number.isdigit() and len(number) <= 30]
        return max(
            (str(min(number, _epoch(now, number)) if len(str(number)) in (10, 13) else number) for number in whole),
            key=int,
            default=None,
        )
    times = [moment.time for text in texts if (moment := read_date(text)) and moment.time]
    return min(max(times), now).astimezone(UTC).isoformat() if times else None


def lies_after(start: str, mark: str | None, now: datetime) -> bool:
    """Whether a mark is a time that has not come yet, which only a wrong clock brings about."""
    return newest(start, [mark], now) != newest(start, [mark], _NEVER)


def trusted_time(own: datetime, served_at: datetime | None) -> datetime:
    """The time to go by, of this machine's and the service's. A mark that is too early loses nothing."""
    return served_at if served_at and own - served_at > _AGREEMENT else own


def mark_at(start: str, now: datetime) -> str:
    return str(_epoch(now, first)) if isinstance(first := read_stamp(start), int) else now.isoformat()


def _ticks(number: int) -> int:
    """In a second. Thirteen digits are taken for milliseconds since 1970, as ten are for seconds."""
    return 1000 if len(str(number)) == 13 else 1


def _epoch(now: datetime, like: int) -> int:
    return int(now.timestamp()) * _ticks(like)
