"""A stored value as another type, for a row whose bytes cannot be read for it again."""

import json
from contextlib import suppress
from datetime import date
from typing import Any

from dcrawl.enums import FieldType
from dcrawl.extract.datasets.records import PathRule, typed_value
from dcrawl.job.sources.base import BaseField


def converted(value: Any, was: FieldType, kind: FieldType, field: BaseField | None, text: Any, base: str) -> Any:
    """`text` is what the value was read from, if that is known. None if neither fits the type."""
    regex, locale = (field.regex, field.locale) if field else (None, None)
    if was is FieldType.JSON and value is not None:
        value = json.loads(value)
    # A number or a date is past its expression and its locale already.
    attempts = [(value, regex, locale), (text, regex, locale)] * isinstance(value, str | list | None)
    attempts += [(text, regex, locale)] * (kind is FieldType.STRING)  # as a pass would have it, such as with its unit
    attempts += [(value.isoformat(), None, None) if isinstance(value, date) else (value, None, locale)]
    for given, expression, style in attempts:
        with suppress(ValueError, OverflowError):
            if (typed := typed_value(given, PathRule("", "@", kind, expression, style), base)) is not None:
                return typed
    return None
