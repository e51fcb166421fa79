"""An API's reply as a document, or what it was instead."""

import gc
import json
import math
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from dcrawl.enums import BlockerType
from dcrawl.items import Block
from dcrawl.protocols import xml
from dcrawl.protocols.decoding import UTF_8, decode
from dcrawl.protocols.delimited import BadRow
from dcrawl.protocols.path_queries import find, is_element
from dcrawl.protocols.services import csv_replies
from dcrawl.protocols.services.notices import without_notices

MAX_DEPTH = 200
_TOO_DEEP = f"the JSON is nested more than {MAX_DEPTH} levels deep"
_NESTING = {dict, list}
_HTML_STARTS = ("html", "head", "body", "title", "h1", "p", "div", "br", "b", "font", "meta", "script")
_LINES_TYPE = re.compile(r"nd-?json|json-?l|json-seq")


class NotAsPromised(Exception):
    """A reply is not the kind of data that was asked for; `block` says what it is."""

    def __init__(self, kind: BlockerType, evidence: str) -> None:
        super().__init__(evidence)
        self.block = Block(kind, evidence)


@dataclass(frozen=True)
class Parsed:
    """A reply's document, and whether it had to be mended or may be garbled."""

    document: Any  # JSON data, or an XML root element
    repaired: bool = False
    columns: list[str] | None = None  # of delimited text


def excerpt(body: bytes | str) -> str:
    text = body[:600].decode(errors="replace") if isinstance(body, bytes) else body[:600]
    return " ".join(text.split())[:300]


def parse_reply(body: bytes, content_type: str) -> Parsed:
    """JSON, XML, or JSON Lines or CSV as a list, known by content. Raises NotAsPromised for anything else."""
    data, had_notices = without_notices(body)
    parsed = _parse(data, content_type)
    if parsed.columns is not None and not body.endswith(data):  # What follows a table may be its last row.
        parsed, had_notices = _parse(body[body.index(data) :], content_type), not body.startswith(data)
    return replace(parsed, repaired=True) if had_notices else parsed


def _parse(body: bytes, content_type: str) -> Parsed:
    as_lines, as_csv = bool(_LINES_TYPE.search(content_type)), csv_replies.is_labelled(content_type)
    # Sound JSON, like sound XML, is its parser's to read, whatever the label.
    with suppress(ValueError, RecursionError):
        if not as_lines and (type(data := json.loads(body, **_LENIENT)) in _NESTING or not as_csv):
            return Parsed(_within_depth([data], body.count(b"[") + body.count(b"{"))[0])
    text, is_doubtful = decode(body, f"{content_type}; {UTF_8}")
    text = text.strip()
    if not (as_lines or text.startswith(("<", "{", "["))) and (as_csv or csv_replies.looks_delimited(text)):
        return _parse_csv(body, content_type)
    if not text and as_lines:
        return Parsed([])
    if not text:
        raise NotAsPromised(BlockerType.MALFORMED, "the reply is empty")
    if not text.startswith("<"):
        return Parsed(_parse_json(text, as_lines=as_lines), is_doubtful)
    found = xml.root_of(text)
    if found is None or found[0].lower() in _HTML_STARTS:
        raise NotAsPromised(BlockerType.MALFORMED, f"a web page came instead of data: {excerpt(text)}")
    try:
        root, repaired = xml.parse_xml(body, content_type)
    except xml.CutXml as error:
        raise NotAsPromised(BlockerType.TRUNCATED, f"{error}; it ends {text[-100:]!r}") from None
    if root is None:
        raise NotAsPromised(BlockerType.MALFORMED, f"the reply is not XML: {excerpt(text)}")
    return Parsed(root, repaired)


def find_records(path: str, document: Any) -> list[Any] | None:
    """The records at a path. None if nothing is there, which is not the same as an empty or null list."""
    if is_element(document):
        return _find_elements(path, document)
    found = find(path, document)
    if found is None:
        return [] if document is not None and find(path, _with_lists_for_nulls(document)) == [] else None
    return [record for record in found if record is not None] if isinstance(found, list) else [found]


def describe(document: Any) -> str:
    """What a reply holds, for someone whose path found nothing in it."""
    if is_element(document):
        names = dict.fromkeys(xml.local_name(child) for child in document if isinstance(child.tag, str))
        start = excerpt(xml.text_of(document))
        held = ", ".join(list(names)[:15]) or "nothing"
        return f"XML with the root <{xml.local_name(document)}>, holding {held}: {start}"
    keys = (
        f"an object with the keys {', '.join(list(document)[:15])}: " if isinstance(document, dict) and document else ""
    )
    return keys + excerpt(json.dumps(document, ensure_ascii=False))


def _parse_csv(body: bytes, content_type: str) -> Parsed:
    text, is_doubtful = decode(body, UTF_8)
    if is_doubtful:
        text, is_doubtful = decode(body, content_type, markup=False)
    try:
        columns, rows = csv_replies.read_table(text, content_type)
    except BadRow as error:
        kind = BlockerType.TRUNCATED if isinstance(error, csv_replies.CutRow) else BlockerType.MALFORMED
        there = excerpt("".join(text.splitlines()[error.line - 1 : error.line]))
        raise NotAsPromised(kind, f"the CSV cannot be read at {error}: {there}") from None
    return Parsed(rows, is_doubtful, columns)


def _parse_json(text: str, *, as_lines: bool) -> Any:
    decoder = json.JSONDecoder(**_LENIENT)
    values, position, gap = [], 0, re.compile(r"[\s\x1e]*")
    try:
        while (position := gap.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            value, position = decoder.raw_decode(text, position)
            values.append(value)
            if text[position : position + 1] not in ("", "\r", "\n", " "):
                raise json.JSONDecodeError("Extra data", text, position)
    except json.JSONDecodeError as error:
        if text[0] not in "{[":
            raise NotAsPromised(BlockerType.MALFORMED, f"the reply is not JSON, XML or CSV: {excerpt(text)}") from None
        is_cut = error.msg.startswith("Unterminated") or len(text) - error.pos < 6 or not text.endswith(("}", "]"))
        kind, what = (BlockerType.TRUNCATED, "breaks off") if is_cut else (BlockerType.MALFORMED, "is not valid")
        there = text[max(error.pos - 60, 0) : error.pos + 200]
        raise NotAsPromised(kind, f"the JSON {what} at character {error.pos:,}: {excerpt(there)}") from None
    except ValueError as error:
        raise NotAsPromised(BlockerType.MALFORMED, f"the JSON cannot be read: {error}") from None
    except RecursionError:
        raise NotAsPromised(BlockerType.TOO_LARGE, _TOO_DEEP) from None
    values = _within_depth(values, text.count("[") + text.count("{"))
    return values if as_lines or len(values) > 1 else values[0]


def _decimal(written: str) -> float | str:
    """A number that a float cannot hold stays text, with every digit."""
    number = float(written)
    return (
        number
        if math.isfinite(number) and (len(written) < 19 or len(written.lower().partition("e")[0].strip("-0.")) <= 18)
        else written
    )


# Services put raw line breaks in strings, and NaN where they mean null.
_LENIENT: dict[str, Any] = {"strict": False, "parse_constant": lambda _: None, "parse_float": _decimal}


def _within_depth(values: list[Any], brackets: int) -> list[Any]:
    if brackets <= MAX_DEPTH:
        return values
    level = values
    for _ in range(MAX_DEPTH):
        if not (level := gc.get_referents(*level)):  # what the lists and objects hold, found without a loop in Python
            break
    if not _NESTING.isdisjoint(map(type, level)):
        raise NotAsPromised(BlockerType.TOO_LARGE, _TOO_DEEP)
    return values


def _with_lists_for_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_lists_for_nulls(item) for key, item in value.items()}
    return [] if value is None else value


def _find_elements(path: str, root: Any) -> list[Any] | None:
    if path == "@":
        return None
    found = find(path, root)
    if found or not isinstance(found, list):
        return found if isinstance(found, list) else [found]
    # XML has no empty list, only a holder with nothing in it.
    holder = re.sub(r"/*[\w:.*-]+$", "", path)
    holders = [root] if not holder else find(holder, root) if holder != path else []
    return [] if holders and all(is_element(each) and not len(each) for each in holders) else None
