"""Adding, replacing, renaming and removing a key in a job's text, in the layout that a person would give it."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from dcrawl.errors import UsageError
from dcrawl.job.editing import CannotEdit, edited, last_leaf, literal
from dcrawl.job.job_file import LOADER, Location, parse_job_file, tidied

_NAME = Path("the job")
_BY_HAND = "the job is laid out so that this would change something else too; make the change in its YAML"


class JobText:
    """A text whose lines end in LF. Each change leaves every other value and comment as it is, or raises CannotEdit."""

    def __init__(self, text: str) -> None:
        self.text = text

    def get(self, location: Location) -> Any:
        """Scalars are text. Raises UsageError if the YAML is not valid."""
        return _at(parse_job_file(self.text, _NAME).data, location)

    def put(self, location: Location, value: Any) -> None:
        """None removes the key. A new one goes last."""
        old, new = self.get(location), parse_job_file(_dumped({"value": value}), _NAME).data["value"]
        if old == new:
            return
        holder, key = location[:-1], str(location[-1])
        if self.get(holder) is None:
            self.put(holder, {key: value})
            return
        mapping, at = self._member(location)
        wanted = {
            name: each for name, each in (self.get(holder) | {key: new}).items() if name != key or new is not None
        }
        if value is None:
            self._become(self._without(mapping, at), holder, wanted)
        elif mapping.flow_style or (isinstance(old, str) and isinstance(value, str)):
            self.text = edited(self.text, {location: json.loads(json.dumps(value), parse_int=str)}, _NAME)
        else:
            self._become(self._with_block(mapping, at, {key: value}), holder, wanted)

    def rename(self, location: Location, name: str) -> None:
        (mapping, at), holder = self._member(location), location[:-1]
        if at is None:
            raise CannotEdit(_BY_HAND)
        key = mapping.value[at][0]
        written = json.dumps(name) if key.style or not re.fullmatch(r"\w+", name) else name
        wanted = {name if each == location[-1] else each: value for each, value in self.get(holder).items()}
        self._become(self.text[: key.start_mark.index] + written + self.text[key.end_mark.index :], holder, wanted)

    def _member(self, location: Location) -> tuple[Any, int | None]:
        """The map that holds a key, and the key's place in it."""
        with suppress(yaml.YAMLError, LookupError, StopIteration, TypeError, ValueError):
            node: Any = yaml.compose(tidied(self.text).replace("\t", " "), LOADER)
            for step in location[:-1]:
                is_item = isinstance(step, int)
                node = node.value[step] if is_item else next(value for key, value in node.value if key.value == step)
            if isinstance(node, yaml.MappingNode):
                return node, next((at for at, (key, _) in enumerate(node.value) if key.value == location[-1]), None)
        raise CannotEdit(_BY_HAND)

    def _with_block(self, mapping: Any, at: int | None, member: dict[str, Any]) -> str:
        indent: str = "\n" + " " * mapping.value[0][0].start_mark.column
        block = _dumped(member).rstrip("\n").replace("\n", indent)
        if at is None:
            end = self._line_end(mapping.value[-1])
            return self.text[:end] + indent + block + self.text[end:]
        return self.text[: mapping.value[at][0].start_mark.index] + block + self.text[self._end(mapping.value[at]) :]

    def _without(self, mapping: Any, at: int | None) -> str:
        if at is None:
            raise CannotEdit(_BY_HAND)
        members, start = mapping.value, mapping.value[at][0].start_mark.index
        line_start = self.text.rfind("\n", 0, start) + 1
        if not mapping.flow_style and not self.text[line_start:start].strip():
            return self.text[:line_start] + self.text[self._line_end(members[at]) + 1 :]
        if at + 1 < len(members):
            return self.text[:start] + self.text[members[at + 1][0].start_mark.index :]
        return self.text[: self._end(members[at - 1]) if at else start] + self.text[self._end(members[at]) :]

    def _end(self, member: tuple[Any, Any]) -> int:
        return len(self.text[: max(last_leaf(member[1]).end_mark.index, member[0].end_mark.index)].rstrip())

    def _line_end(self, member: tuple[Any, Any]) -> int:
        return (self.text + "\n").index("\n", self._end(member))

    def _become(self, text: str, holder: Location, wanted: dict[str, Any]) -> None:
        with suppress(UsageError):
            before, after = (parse_job_file(each, _NAME).data for each in (self.text, text))
            if (_at(after, holder) or {}) == wanted and _but_for(after, holder) == _but_for(before, holder):
                self.text = text
                return
        raise CannotEdit(_BY_HAND)


def _dumped(member: dict[str, Any]) -> str:
    return yaml.safe_dump(literal(member), sort_keys=False, allow_unicode=True, width=100_000)


def _at(data: Any, location: Location) -> Any:
    for step in location:
        if isinstance(step, int):
            data = data[step] if isinstance(data, list) and step < len(data) else None
        else:
            data = data.get(step) if isinstance(data, dict) else None
    return data


def _but_for(data: Any, location: Location) -> Any:
    if not location or not isinstance(data, dict | list):
        return None
    members = data.items() if isinstance(data, dict) else enumerate(data)
    return {key: _but_for(value, location[1:]) if key == location[0] else value for key, value in members}
