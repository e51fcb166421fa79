"""What a reply's headers ask of the client's pace."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

LONGEST_WAIT = 30 * 86400.0  # A slip such as milliseconds for seconds must not close a host for years.

_NUMBER = re.compile(r"\d{1,18}(?:\.\d+)?", re.ASCII)
_EPOCH = 1e9  # No header name tells its unit; a number this large is a time, not a duration.
_PREFIXES = ("x-ratelimit-", "x-rate-limit-", "ratelimit-")
_CREDIT = ("prepaid-remaining-usd", "onetime-remaining")
_UNITS = {"": 1.0, "ms": 0.001, "s": 1.0, "m": 60.0, "h": 3600.0}


def asked_wait(status: int, headers: Mapping[str, str], now: float) -> float | None:
    """Seconds for which the whole host is to be left alone, or None if the reply does not say."""
    # Some services send Retry-After with every reply; with a success it means something only once the quota is spent.
    spent = quota_spent(headers)
    if status >= 300 or spent:
        wait = _until(headers.get("retry-after", ""), headers, now)
        if wait is not None:
            return wait
    if not spent and status != 429:
        return None
    resets = [
        headers.get(prefix + name, "") for prefix in _PREFIXES for name in ("reset", "reset-after", "retry-after")
    ]
    resets += [policy.get("t") or policy.get("reset", "") for policy in _spent_policies(headers)]
    return max((wait for value in resets if (wait := _until(value, headers, now)) is not None), default=None)


def quota_spent(headers: Mapping[str, str]) -> bool:
    """Not while a service goes on from its allowance to credit that was bought, as OpenAlex does."""
    is_spent = any(left < 1 for left in _numbers(headers, "remaining")) or bool(_spent_policies(headers))
    return is_spent and not any(credit > 0 for name in _CREDIT for credit in _numbers(headers, name))


def _numbers(headers: Mapping[str, str], name: str) -> list[float]:
    return [float(value) for each in _PREFIXES if (value := headers.get(each + name)) and _NUMBER.fullmatch(value)]


def asked_delay(headers: Mapping[str, str]) -> float | None:
    """The gap between requests that a stated rate, such as 5 for each `1s`, implies."""
    for prefix in _PREFIXES:
        if not (limit := headers.get(prefix + "limit")):
            continue
        interval = re.fullmatch(r"(\d{1,9})\s*(ms|s|m|h|)", headers.get(prefix + "interval", ""), re.ASCII)
        if interval and _NUMBER.fullmatch(limit) and float(limit) > 0:
            return int(interval[1]) * _UNITS[interval[2]] / float(limit)
    return None


def _spent_policies(headers: Mapping[str, str]) -> list[dict[str, str]]:
    """The exhausted quotas in a `RateLimit` header: `"name";r=0;t=40`, or the older `remaining=0, reset=40`."""
    if not (value := headers.get("ratelimit")):
        return []
    items = [value] if "remaining" in value else value.split(",")
    policies = [dict(re.findall(r"(\w{1,20})\s*=\s*([\d.]+)", item)) for item in items]
    return [policy for policy in policies if policy.get("r", policy.get("remaining")) == "0"]


def _until(value: str, headers: Mapping[str, str], now: float) -> float | None:
    """Seconds until a moment that is given as a duration, an epoch, an HTTP date or an ISO time."""
    numbers = [part.strip() for part in value.split(",")]
    moment: float | None
    if all(_NUMBER.fullmatch(part) for part in numbers):
        number = max(map(float, numbers))
        if number <= _EPOCH:
            return min(number, LONGEST_WAIT)
        moment = number / 1000 if number > _EPOCH * 1000 else number
    elif (moment := _moment(value)) is None:
        return None
    # The moment is on the server's clock, which may be far from ours.
    return min(max(moment - (_moment(headers.get("date", "")) or now), 0.0), LONGEST_WAIT)


def _moment(text: str) -> float | None:
    for parse in (parsedate_to_datetime, datetime.fromisoformat):
        try:
            moment = parse(text)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        except (ValueError, OverflowError):
            continue
    return None
