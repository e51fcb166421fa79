"""`{{name}}` and `{{name:format}}` in a source's requests. A value is escaped for the place where it lands."""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, date, datetime
from typing import Any
from urllib.parse import quote

from dcrawl.protocols.nested import map_text
from dcrawl.protocols.urls import starts_with_host, with_scheme

PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*(?::([^{}]*?))?\s*\}\}")
ADDRESS_PLACEHOLDER = re.compile(PLACEHOLDER.pattern + r"(?=/|$)")  # at a URL's start: all of it, or its base
_IN_QUOTES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})

Variables = Mapping[str, str | int | float | date | list[str]]


def placeholders(template: Any) -> Iterator[tuple[str, str]]:
    """The name and format of each placeholder in text, or anywhere in a list or map."""
    if isinstance(template, str):
        yield from PLACEHOLDER.findall(template)
    elif isinstance(template, dict | list):
        for item in template.values() if isinstance(template, dict) else template:
            yield from placeholders(item)


def fill_text(template: str, variables: Variables) -> str:
    return _fill(template, variables, lambda value, before: value)


def fill_url(template: str, variables: Variables) -> str:
    if start := ADDRESS_PLACEHOLDER.match(template):
        value, rest = fill_text(start[0], variables), template[start.end() :]
        address = with_scheme(value) if starts_with_host(value) else value
        return (
            address.rstrip("/") + fill_url(f"http://host{rest}", variables).removeprefix("http://host")
            if rest
            else address
        )

    def escape(value: str, before: str) -> str:
        if "/" not in before.partition("://")[2]:  # It names the host, and may not name anything more.
            return quote(value, safe=":", errors="replace") if value.isascii() else re.sub(r"[/?#@\\]", "%00", value)
        escaped = quote(value, safe=",", errors="replace")
        return escaped.replace(".", "%252E") if "?" not in before and value in (".", "..") else escaped

    return _fill(template, variables, escape)


def fill_form(template: str, variables: Variables) -> str:
    return _fill(template, variables, lambda value, before: quote(value, safe="", errors="replace"))


def fill_data(template: Any, variables: Variables) -> Any:
    """Fill parameters or a body. Between double quotes, as in GraphQL or SPARQL, a value cannot end its string."""
    return map_text(lambda text: _fill_value(text, variables), template)


def _fill_value(template: str, variables: Variables) -> Any:
    if (whole := PLACEHOLDER.fullmatch(template)) and not whole[2] and isinstance(values := variables[whole[1]], list):
        return values

    def escape(value: str, before: str) -> str:
        return value.translate(_IN_QUOTES) if re.sub(r"\\.", "", before).count('"') % 2 else value

    return _fill(template, variables, escape)


def _fill(template: str, variables: Variables, escape: Callable[[str, str], str]) -> str:
    return PLACEHOLDER.sub(lambda m: escape(_written(variables[m[1]], m[2]), template[: m.start()]), template)


def _written(value: str | int | float | date | list[str], form: str | None) -> str:
    if isinstance(value, list):
        return (form or ",").join(value)
    if not isinstance(value, date):
        return str(value)
    moment = value if isinstance(value, datetime) else datetime(value.year, value.month, value.day, tzinfo=UTC)
    form = form or ("%Y-%m-%dT%H:%M:%SZ" if moment is value else "%Y-%m-%d")
    # strftime's own %s would go by the local time zone.
    return moment.strftime(form.replace("%s", str(int(moment.timestamp()))).replace("%Y", f"{moment.year:04}"))
