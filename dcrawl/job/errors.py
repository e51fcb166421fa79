"""Validation errors as messages that say what is wrong, where, and what to write instead."""

import difflib
import re
from collections.abc import Iterable, Iterator
from typing import Any, get_args, get_origin

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from dcrawl.errors import UsageError
from dcrawl.job.job_file import JobFile, Location
from dcrawl.job.model import Job
from dcrawl.job.sources.base import Source
from dcrawl.job.sources.kinds import KINDS

_MOST_SHOWN = 20
_WORDING = {
    "model_type": "must be a map of keys and values",
    "dict_type": "must be a map of keys and values",
    "list_type": "must be a list",
    "string_type": "must be text",
    "string_too_short": "must not be empty",
    "too_short": "must not be empty",
    "string_pattern_mismatch": "is not of the form that the manual gives",
    "bool_type": "must be true or false",
    "bool_parsing": "must be true or false",
    "int_type": "must be a whole number",
    "int_parsing": "must be a whole number, with no unit or thousands separator",
    "float_type": "must be a number",
    "float_parsing": "must be a number such as 1.5, with no unit",
}


def refuse(document: JobFile, mistakes: Iterable[tuple[Location, str]]) -> UsageError:
    ordered = sorted(mistakes, key=lambda mistake: document.line_of(mistake[0]))
    lines = [f"{document.place(location)}: {message}" for location, message in ordered[:_MOST_SHOWN]]
    if len(ordered) > _MOST_SHOWN:
        lines.append(f"and {len(ordered) - _MOST_SHOWN:,} more")
    return UsageError("\n".join(lines))


def explain(data: Any, errors: list[ErrorDetails]) -> Iterator[tuple[Location, str]]:
    for error in errors:
        location = tuple(part for part in error["loc"] if part != "[key]")
        yield location, _message(data, location, error)


def subject(data: Any, location: Location) -> str:
    """A key as a reader would name it: `"fields.price.type" in source "shop"`."""
    holder = ""
    if location[:1] == ("sources",) and len(location) > 1 and isinstance(location[1], int):
        source = data["sources"][location[1]]
        name = source.get("name") if isinstance(source, dict) else None
        holder = f'source "{name}"' if isinstance(name, str) else f"source {location[1] + 1}"
        location = location[2:]
    key = ".".join(part for part in location if isinstance(part, str))
    return " in ".join(filter(None, [key and f'"{key}"', holder])) or "the job"


def _message(data: Any, location: Location, error: ErrorDetails) -> str:
    kind, given, named = error["type"], error["input"], subject(data, location)
    if kind == "extra_forbidden":
        return f"unknown key {named}{_suggest_key(data, location)}"
    if kind == "missing":
        return f"missing key {named}"
    shown = f' "{given[:80]}"' if isinstance(given, str) and "[key]" not in error["loc"] else ""
    if kind == "value_error":
        problem = error["msg"].removeprefix("Value error, ")
        return f"{named}:{shown} {problem}" if shown and "password" not in problem else f"{named} {problem}"
    problem = _WORDING.get(kind) or re.sub(r"^\w+ should", "must", error["msg"]).replace("'", '"')
    if given is None:
        return f"{named} {problem}, but is empty (a value that starts with # needs quotes)"
    choices = re.findall(r"'([^']+)'", str(error.get("ctx", {}).get("expected", "")))
    near = _nearest(str(given), choices) if len(choices) > 1 else None
    return f"{named} {problem}" + (f", not{shown}" if shown else "") + (f'; did you mean "{near}"?' if near else "")


def _suggest_key(data: Any, location: Location) -> str:
    key, siblings = str(location[-1]), _keys(_model_at(data, location[:-1]))
    homes = [home for home, model in _sections() if key in _keys(model)]
    near = _nearest(key, siblings, cutoff=0.8 if homes else 0.6)
    if near:
        return f'; did you mean "{near}"?'
    return f"; it belongs {homes[0]}" if homes else f"; the keys here are {', '.join(siblings)}"


def _keys(model: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


def _nearest(word: str, choices: list[str], cutoff: float = 0.6) -> str | None:
    plain = re.sub(r"(?<=[a-z])(?=[A-Z])|[ -]", "_", word[:100]).lower()
    return next(iter(difflib.get_close_matches(plain, choices, 1, cutoff)), None)


def _sections() -> Iterator[tuple[str, type[BaseModel]]]:
    yield "at the top level of the job", Job
    for name, field in Job.model_fields.items():
        if name != "sources" and (model := _model_in(field.annotation)):
            yield f'under "{name}"', model
    yield "in a source", Source
    for kind, source in KINDS.items():
        yield f"in a source of kind {kind}", source


def _model_at(data: Any, location: Location) -> type[BaseModel]:
    model: type[BaseModel] = Job
    if location[:1] == ("sources",):
        model, location = KINDS[data["sources"][location[1]]["kind"].strip().lower()], location[2:]
    parts = iter(location)
    for part in parts:
        if isinstance(part, int):  # an entry of a list
            continue
        annotation = model.model_fields[part].annotation
        if get_origin(annotation) is dict:
            next(parts, None)  # a name of the user's
        model = _model_in(annotation) or model
    return model


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
