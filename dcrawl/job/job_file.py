"""A YAML or JSON file as plain data, with the line of every key.

Scalars stay text, because only the key knows its type: YAML's own guesses make `no` false and `007` seven.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from dcrawl.errors import UsageError
from dcrawl.paths import read_at_most
from dcrawl.protocols.decoding import UTF_8, decode

MAX_BYTES = 20_000_000
MAX_DEPTH = 32
MAX_VALUES = 1_000_000

Location = tuple[str | int, ...]

LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_JSON_ESCAPE = re.compile(r"\\ud[89ab]..\\ud[c-f]..|\\.", re.IGNORECASE)
_HINTS = (
    (r"^\s*\t", "indent with spaces, not tabs"),
    (r'"[^"]*\\', "a backslash in double quotes is an escape; use single quotes"),
    (r"[:\-\[,{]\s*[*&!%@`]", "put quotes around a value that starts with * & ! % @ or `"),
    (r"[\[{].*[?{\[]", "put quotes around a value that holds ? [ or { inside [...] or {...}"),
    (r":\s.*:(\s|$)", 'put quotes around a value that holds ": "'),
)


class Unquoted(str):
    """A scalar that was written without quotes."""


@dataclass
class JobFile:
    """A job file's data, and the line of each key for error messages."""

    name: str
    data: Any = None
    lines: dict[Location, int] = field(default_factory=dict)

    def line_of(self, location: Location) -> int:
        """The line of a key or, if it is absent, of what should hold it."""
        while location and location not in self.lines:
            location = location[:-1]
        return self.lines.get(location, 1)

    def place(self, location: Location) -> str:
        return f"{self.name}:{self.line_of(location)}" if self.lines else self.name


def read_job_file(path: Path) -> JobFile:
    return parse_job_file(read_job_text(path), path)


def parse_job_file(written: str, path: Path) -> JobFile:
    text = _json_as_yaml(tidied(written))
    document = JobFile(str(path))
    try:
        _Builder(document, yaml.parse(text, LOADER)).build()
    except yaml.MarkedYAMLError as error:
        if "nesting" in str(error.problem):  # The parser can read ahead past its own limit before ours is met.
            raise UsageError(f"{path}: a job may be nested at most {MAX_DEPTH} levels deep") from None
        number = error.problem_mark.line if error.problem_mark else 0
        line = "".join(text.splitlines()[number : number + 1])[:500]
        hint = next((f"; {advice}" for pattern, advice in _HINTS if re.search(pattern, line)), "")
        raise UsageError(f"{path}:{number + 1}: not valid YAML or JSON: {error.problem}{hint}") from None
    except yaml.YAMLError as error:
        raise UsageError(f"{path}: not a YAML or JSON file: {str(error).splitlines()[0]}") from None
    return document


def read_job_text(path: Path) -> str:
    try:
        raw = read_at_most(path, MAX_BYTES)
    except FileNotFoundError:
        raise UsageError(f"{path}: no such job file; `dcrawl init` writes one") from None
    except OSError as error:
        raise UsageError(f"{path}: cannot read the job file: {error.strerror}") from None
    text, is_doubtful = decode(raw, UTF_8)
    if is_doubtful:
        line = text.partition("\ufffd")[0].count("\n") + 1
        raise UsageError(f"{path}:{line}: the file is not UTF-8; save it as UTF-8")
    return text


def tidied(text: str) -> str:
    """The text as YAML can read it, with each value at the line and column that it had."""
    # Text pasted from a web page is often indented with no-break spaces.
    text = re.sub(r"\r\n?", "\n", text).rstrip("\x1a")
    text = re.sub(r"(?m)^[ \xa0]*\xa0", lambda indent: " " * len(indent[0]), text)
    text = re.sub(r"(?m)^( *(?:-[ \xa0])?(?:[\w.-]+:\xa0)?)", lambda start: start[0].replace("\xa0", " "), text)
    # So is a job from a chat still in its Markdown fence. Blank lines keep the line numbers true.
    fenced = re.fullmatch(r"(\s*)```\w* *(\n.*\n)```\s*", text, re.DOTALL)
    return fenced[1] + fenced[2] if fenced else text


def is_json(text: str) -> bool:
    return bool(re.match(r'\s*\{\s*"', text))


def _json_as_yaml(text: str) -> str:
    """JSON is YAML, but for tabs and for emoji written as two escapes."""
    if not is_json(text):
        return text
    text = _JSON_ESCAPE.sub(lambda escape: json.loads(f'"{escape[0]}"') if len(escape[0]) > 2 else escape[0], text)
    return text.replace("\t", " ")


class _Builder:
    def __init__(self, document: JobFile, events: Iterator[Any]) -> None:
        self._document = document
        self._events = events
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # each one's value, size and height
        self._values = 0
        self._deepest = 0

    def build(self) -> None:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                value = self._value(event, ())
                if value is not None and self._document.data is not None:
                    raise self._error(event, "a second document starts here; a file holds one job")
                if value is not None:
                    self._document.data = value

    def _value(self, event: Any, location: Location) -> Any:
        self._document.lines.setdefault(location, event.start_mark.line + 1)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise self._error(
                    event, f"*{event.anchor} names no anchor; put quotes around a value that starts with *"
                )
            value, size, height = self._anchors[event.anchor]
            self._count(event, size, len(location) + height)
            return value
        if event.tag:
            raise self._error(event, "YAML tags are not read; put quotes around a value that starts with !")
        before, deepest, self._deepest = self._values, self._deepest, 0
        self._count(event, 1, len(location))
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, (*location, index)) for index, item in enumerate(self._children())]
        else:
            value = self._mapping(location)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._values - before, self._deepest - len(location))
        self._deepest = max(deepest, self._deepest)
        return value

    def _mapping(self, location: Location) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for event in self._children():
            if not isinstance(event, yaml.ScalarEvent):
                raise self._error(event, "a key must be text; put quotes around a value that starts with {{")
            key = event.value.strip()
            if key in own:
                first = self._document.line_of((*location, key))
                raise self._error(event, f'key "{key}" is given twice; it is also on line {first}')
            self._document.lines[(*location, key)] = (event.start_mark.line if event.start_mark else 0) + 1
            own[key] = self._value(next(self._events), (*location, key))
        merged = own.pop("<<", [])
        for base in merged if isinstance(merged, list) else [merged]:
            if not isinstance(base, dict):
                raise UsageError(f"{self._document.place((*location, '<<'))}: << merges only maps")
            own = base | own
        return own

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _count(self, event: Any, values: int, depth: int) -> None:
        self._values += values
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise self._error(event, f"a job may be nested at most {MAX_DEPTH} levels deep")
        if self._values > MAX_VALUES:
            raise self._error(event, f"a job may hold at most {MAX_VALUES:,} values")

    def _error(self, event: Any, message: str) -> UsageError:
        return UsageError(f"{self._document.name}:{event.start_mark.line + 1}: {message}")


def _scalar(event: yaml.ScalarEvent) -> str | None:
    if event.style:
        return event.value
    return None if event.value in ("", "~", "null", "Null", "NULL") else Unquoted(event.value.strip())
