"""Changing some values of a job file, and nothing else in it."""

import codecs
import json
import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from dcrawl.errors import DcrawlError, UsageError
from dcrawl.job.job_file import LOADER, Location, is_json, parse_job_file, read_job_text, tidied
from dcrawl.job.loading import load_job

Edits = Mapping[Location, Any]  # each new value: text, a number, None, or a map or list of those

_MARKS = {codecs.BOM_UTF32_LE: "utf-32-le", codecs.BOM_UTF32_BE: "utf-32-be", codecs.BOM_UTF8: "utf-8"}
_MARKS |= {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be", b"": "utf-8"}
_PLAIN = re.compile(r"[A-Za-z_.(/][^#\t]*(?<![ :])")
_NOT_TEXT = re.compile(r"(?i)null|true|false|yes|no|on|off|\.inf|\.nan|\.\d.*|.*: .*")


class CannotEdit(DcrawlError):
    """A job file cannot take a change without changing in some other way too."""


def edit_job_file(path: Path, edits: Edits, *, expected: str | None = None) -> None:
    """The file is replaced at once, and only by one that loads. `expected` is the text that the edits were made for."""
    text = read_job_text(path)
    if expected not in (None, text):
        raise CannotEdit(f"{path} was changed meanwhile, so it is left as it is")
    changed = edited(text, edits, path)
    try:
        # Beside the name that was given, its relative paths mean the same.
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.") as trial:
            trial.write(changed.encode())
            trial.flush()
            load_job(Path(trial.name), needs_secrets=False)
    except OSError as error:
        raise CannotEdit(f"cannot write {path}: {error.strerror}") from None
    except UsageError as error:
        raise CannotEdit(f"{path} is left as it is, since it would not load: {str(error).partition(': ')[2]}") from None
    replace_job_text(path, changed, expected=text)


def replace_job_text(path: Path, text: str, *, expected: str) -> None:
    """At once, in the encoding that the file has, and only while it still has the `expected` text."""
    target = path.resolve()
    try:
        raw = target.read_bytes()
        mark = next(mark for mark in _MARKS if raw.startswith(mark))
        if read_job_text(path) != expected:
            raise CannotEdit(f"{path} was changed meanwhile, so it is left as it is")
        _replace(target, mark + text.encode(_MARKS[mark]))
    except OSError as error:
        raise CannotEdit(f"cannot write {path}: {error.strerror}") from None


def edited(text: str, edits: Edits, path: Path) -> str:
    """A job's text with new values. A key that is absent is added, and null takes the place of a removed value."""
    document = parse_job_file(text, path)
    wanted = document.data
    for location, value in edits.items():
        wanted = _with(wanted, location, literal(value))
    # A value with an anchor is changed there if all who share it are to change; else each gets one of its own.
    for at_anchors in (True, False):
        changed = text
        with suppress(UsageError, yaml.YAMLError):
            for location in edits:
                changed = _Text(changed).having(location, wanted, at_anchors=at_anchors)
            if parse_job_file(changed, path).data == wanted:
                return changed
    places = ", ".join(dict.fromkeys(map(document.place, edits)))
    raise CannotEdit(f"{places}: an anchor shares a value with something that must not change; edit the file by hand")


def _replace(path: Path, content: bytes) -> None:
    if not os.access(path, os.W_OK):
        raise PermissionError(0, "it is read-only")
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        shutil.copymode(path, name)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


def literal(value: Any) -> Any:
    """A page's text must not read the user's environment."""
    if isinstance(value, dict):
        return {key: literal(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(literal, value))
    return value.replace("${", "$${") if isinstance(value, str) else value


def _with(data: Any, location: Location, value: Any) -> Any:
    """A copy, since what an anchor shares is one object."""
    if not location:
        return value
    step = location[0]
    if isinstance(step, int):
        return [_with(item, location[1:], value) if at == step else item for at, item in enumerate(data)]
    holder = data if isinstance(data, dict) else {}
    return {**holder, step: _with(holder.get(step), location[1:], value)}


class _Text:
    """A job's text, with the place of each of its nodes."""

    def __init__(self, text: str) -> None:
        self._text, self._tidy = text, tidied(text)
        self._is_json = is_json(self._tidy)
        if self._is_json:  # YAML refuses JSON's tabs and its halves of an emoji, which matter nothing to a place.
            self._tidy = re.sub(r"\\.", "__", self._tidy).replace("\t", " ")
        self._root = next(node for node in yaml.compose_all(self._tidy, LOADER) if isinstance(node, yaml.MappingNode))

    def having(self, location: Location, wanted: Any, *, at_anchors: bool) -> str:
        node: Any = self._root
        key: Any = None
        in_flow = False
        for step in location:
            if isinstance(node, yaml.ScalarNode) or (self._is_alias(key, node) and not at_anchors):
                break
            wanted, in_flow = wanted[step], bool(node.flow_style)
            if isinstance(step, int):
                key, node = None, node.value[step]
            elif member := _member(node, step, merged=at_anchors):
                key, node = member
            else:
                return self._added(node, step, wanted)
        if self._is_alias(key, node) and not at_anchors:
            alias = re.compile(r"\*[^\s,\]}]+").search(self._tidy, key.end_mark.index)
            assert alias
            return self._replaced(*alias.span(), self._written(wanted, None, in_flow=in_flow))
        if key is not None and isinstance(node, yaml.CollectionNode) and not node.flow_style:
            # A block starts on a later line, and its own end lies past the comments that follow it.
            start = self._tidy.index(":", key.end_mark.index) + 1
            end = len(self._tidy[: last_leaf(node).end_mark.index].rstrip())
            return self._replaced(start, end, " " + self._written(wanted, None, in_flow=True))
        start, end = node.start_mark.index, node.end_mark.index
        written = self._tidy[start:end]
        anchor = re.match(r"(?:&\S+\s+)?", written)
        start, end = start + len(anchor[0] if anchor else ""), start + len(written.rstrip())
        space = " " * (start == end)
        return self._replaced(start, end, space + self._written(wanted, getattr(node, "style", None), in_flow=in_flow))

    @staticmethod
    def _is_alias(key: Any, node: Any) -> bool:
        return key is not None and node.start_mark.index < key.start_mark.index

    def _added(self, mapping: Any, key: str, value: Any) -> str:
        member = f"{self._written(key, None, in_flow=True)}: {self._written(value, None, in_flow=mapping.flow_style)}"
        if not mapping.value:
            return self._replaced(mapping.end_mark.index - 1, mapping.end_mark.index - 1, member)
        if mapping.flow_style:
            at = len(self._tidy[: mapping.end_mark.index - 1].rstrip())
            if "#" in self._tidy[self._tidy.rfind("\n", 0, at) + 1 : at] or self._tidy[at - 1] == ",":
                first = mapping.value[0][0].start_mark.index
                return self._replaced(first, first, f"{member}, ")
            return self._replaced(at, at, f", {member}")
        # Before the last key, there is no doubt about where a block or a comment ends.
        last = mapping.value[-1][0].start_mark
        line_end = found[0] if (found := re.search(r"\r\n?|\n", self._text)) else "\n"
        return self._replaced(last.index, last.index, member + line_end + " " * last.column)

    def _written(self, value: Any, style: str | None, *, in_flow: bool) -> str:
        """In the quotes that it had, if those can hold it."""
        if isinstance(value, dict):
            pairs = (": ".join(self._written(part, None, in_flow=True) for part in pair) for pair in value.items())
            return "{" + ", ".join(pairs) + "}"
        if self._is_json or not isinstance(value, str) or style == '"' or not value.isprintable():
            return json.dumps(value, ensure_ascii=False)
        is_plain = _PLAIN.fullmatch(value) and not _NOT_TEXT.fullmatch(value)
        if style != "'" and is_plain and not (in_flow and re.search(r"[,\[\]{}?:]", value)):
            return value
        return (
            json.dumps(value, ensure_ascii=False)
            if style != "'" and "'" in value
            else "'" + value.replace("'", "''") + "'"
        )

    def _replaced(self, start: int, end: int, new: str) -> str:
        return self._text[: self._offset(start)] + new + self._text[self._offset(end) :]

    def _offset(self, index: int) -> int:
        """In the text as it was written, whose lines may end otherwise."""
        starts = [0, *(found.end() for found in re.finditer(r"\r\n?|\n", self._text))]
        return starts[self._tidy.count("\n", 0, index)] + index - self._tidy.rfind("\n", 0, index) - 1


def last_leaf(node: Any) -> Any:
    if not isinstance(node, yaml.CollectionNode) or node.flow_style:
        return node
    return last_leaf(node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1])


def _member(mapping: Any, name: str, *, merged: bool) -> tuple[Any, Any] | None:
    """A key and its value; with `merged`, also from the maps that `<<` brings in."""
    members = {key.value.strip(): (key, value) for key, value in mapping.value}
    if name in members or not (merged and "<<" in members):
        return members.get(name)
    bases = members["<<"][1]
    found = (
        _member(base, name, merged=True) for base in (bases.value if isinstance(bases, yaml.SequenceNode) else [bases])
    )
    return next(filter(None, found), None)
