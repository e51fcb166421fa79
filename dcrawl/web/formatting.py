"""Values as the screens show them. These are the templates' filters."""

import hashlib
import json
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

from markupsafe import Markup, escape

from dcrawl.wording import duration, plural

_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def url(path: str, **query: Any) -> str:
    """One of the workspace's own addresses. What is None or empty is left out."""
    given = {name: value for name, value in query.items() if value not in (None, "", [])}
    return f"{path}?{urlencode(given, doseq=True, safe='/', errors='replace')}" if given else path


def shown(value: Any) -> Any:
    """Applied to all that a template prints, so that a server's text cannot turn its neighbours round."""
    if value is None:
        return ""
    return _CONTROLS.sub("\ufffd", value) if type(value) is str else value


def sentence(message: object) -> Markup:
    """A message of the command line's, with a capital, a full stop, and its `code` set as code."""
    text = shown(str(message or "")).strip()
    if re.match(r"[a-z]+[ ,]", text) and not text.startswith("dcrawl"):
        text = text[0].upper() + text[1:]
    text += "." * bool(re.search(r"[\w`\")%]$", text) and not re.search(r"://\S+$", text))
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(text))))


def marking(text: str, query: str) -> Markup:
    """With each word marked that starts like one of the query's."""
    wanted = [word for word in re.findall(r"\w+", query)[:50] if len(word) > 2]
    pieces = re.split(rf"(?i)\b((?:{'|'.join(wanted) or '(?!)'})\w*)", shown(text))
    return Markup().join(Markup("<mark>{}</mark>").format(each) if at % 2 else each for at, each in enumerate(pieces))


def size(count: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.1f} {unit}" if count < 9.95 and unit != "bytes" else f"{count:.0f} {unit}"
        count /= 1000
    return f"{count:,.1f} TB"


def moment(value: datetime | str) -> str:
    return f"{_as_time(value):%Y-%m-%d %H:%M} UTC"


def ago(value: datetime | str) -> Markup:
    """A time that lies ahead, or long back, is given as its day."""
    then = _as_time(value)
    minutes, text = int((datetime.now(UTC) - then).total_seconds() // 60), f"{then:%Y-%m-%d}"
    for limit, unit, length in ((14 * 1440, "day", 1440), (1440, "hour", 60), (60, "minute", 1)):
        if 0 <= minutes < limit:
            text = f"{plural(minutes // length, unit)} ago" if minutes else "just now"
    return Markup('<time datetime="{}" title="{}">{}</time>').format(then.isoformat(), moment(then), text)


def cell(value: Any) -> str:
    """A table's value as text."""
    if isinstance(value, datetime):
        return f"{_as_time(value):%Y-%m-%d %H:%M:%S}"
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return ", ".join(value)
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return "" if value is None else str(value)


def short_key(key: str) -> str:
    """A record with no key of its own has a hash, which would crowd out its fields."""
    return f"{key[:8]}…" if re.fullmatch(r"[0-9a-f]{64}", key) else key


def _as_time(value: datetime | str) -> datetime:
    return (datetime.fromisoformat(value) if isinstance(value, str) else value).astimezone(UTC)


FILTERS: dict[str, Callable[..., Any]] = {
    "number": "{:,}".format,
    "slug": lambda text: hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12],  # for an element's id
    "words": lambda name: str(name).replace("_", " "),
    **{each.__name__: each for each in (ago, cell, duration, marking, moment, plural, sentence, short_key, size)},
}
