"""JSON, XML and plain text as a tree of HTML, in which a record and its fields can be highlighted."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from lxml import etree

from dcrawl.extract.cleaning import clean_line
from dcrawl.extract.inert.markup import Element, Highlights
from dcrawl.protocols.path_queries import BadPath, find, is_element, plain
from dcrawl.protocols.xml import local_name

_NEIGHBOURS = 3  # shown on each side of the way to a record
_MOST_MEMBERS = 200
_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_STYLE = """html { color-scheme: light dark; background: none; color: light-dark(#1b2028, #e6e9ee) }
.code { font: 13px/1.6 ui-monospace, Menlo, Consolas, "Liberation Mono", monospace; white-space: pre-wrap }
.code div div { margin-left: 1em; padding-left: .3em } .name { color: light-dark(#0b57b8, #8ab8ff) }
.aside, h2 { color: light-dark(#565f6c, #a3acb9) } p.aside { margin-top: 0; font-size: .85em }
.text { max-width: 46em; white-space: pre-wrap; unicode-bidi: plaintext }
h2 { margin: 1.6em 0 .5em; padding-top: .6em; border-top: 1px solid #8884; font-size: .8em }"""


@dataclass(eq=False)
class _Member:
    """A member of JSON or an element of XML, with what is written before and after its content."""

    name: str
    source: Any
    opening: str
    text: str = ""
    closing: str = ""
    lines: list["_Member"] = field(default_factory=list)


def text_tree(note: str, pages: list[str]) -> Element:
    """Several `pages` are numbered."""
    root, body = _blank()
    _add(body, "p", "aside", note)
    for number, text in enumerate(pages, 1):
        if len(pages) > 1:
            _add(body, "h2", "", f"{number} of {len(pages)}")
        _add(body, "div", "text", text)
    return root


def read_exactly(text: str) -> Any:
    """JSON whose numbers keep their digits. Raises ValueError."""
    return json.loads(text, parse_float=Decimal, strict=False)


def outline_tree(
    document: Any, data: Any, paths: Mapping[str, str], values: Mapping[str, Any]
) -> tuple[Element, Highlights]:
    """`document` is JSON or an XML element, in which the record that has `data` is framed.

    Its fields are marked by their `paths`, or by their `values` if they have none, as in a feed.
    """
    way = _way_in_xml(document, data) if is_element(document) else _way_in_json(document, data) or []
    root, body = _blank()
    written: dict[_Member, tuple[Element, Element]] = {}
    top = _from_xml(document, way) if is_element(document) else _from_json("", document, way)
    _write(_add(body, "div", "code"), top, written)
    record = next((line for line in written if way and line.source is way[-1]), None)
    if record is None:
        return root, Highlights()
    marked = {written[line][1]: name for name, path in paths.items() for line in _lines_at(record, path)}
    for name, value in values.items():
        marked |= {written[line][1]: name for line in _below(record) if line.text and _is_written(value, line)}
    return root, Highlights(marked, (written[record][0],))


def _way_in_json(value: Any, data: Any, columns: Any = None) -> list[Any] | None:
    """From the top down to the record. A database's row is a list, beside the names of its `columns`."""
    if value == data or (isinstance(value, list) and columns and dict(zip(columns, value, strict=False)) == data):
        return [value]
    if (
        isinstance(value, dict)
        and value.keys() == {"columns", "rows"}
        and all(isinstance(each, str) for each in value["columns"] or ())
    ):
        columns = value["columns"]
    for member in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        if isinstance(member, dict | list) and (way := _way_in_json(member, data, columns)):
            return [value, *way]
    return None


def _way_in_xml(top: Element, data: Any) -> list[Element]:
    """To the innermost element that has as many of the record's values as the whole document has."""
    wanted = set(_texts_in(data))

    def found_in(element: Element) -> set[str]:
        return wanted & {
            clean_line(text) for each in element.iter(etree.Element) for text in (each.text, *each.values())
        }

    way, everything = [top], found_in(top)
    while (
        everything
        and (
            inner := next(
                (each for each in way[-1].iterchildren(etree.Element) if len(each) and found_in(each) == everything),
                None,
            )
        )
        is not None
    ):
        way.append(inner)
    return way if len(way) > 1 or len(everything) == len(wanted) else []


def _texts_in(data: Any) -> Iterator[str]:
    for member in data.values() if isinstance(data, dict) else data if isinstance(data, list) else ():
        yield from _texts_in(member)
    if isinstance(data, str) and (text := clean_line(data)):
        yield text


def _shortened(members: list[Any], way: list[Any]) -> tuple[range, list[_Member], list[_Member]]:
    """Which of a long list's members are shown, and a line for those before and those after them."""
    at = next((number for number, each in enumerate(members) if way[1:] and each is way[1]), None)
    is_long = len(members) > 4 * _NEIGHBOURS
    start, end = (max(at - _NEIGHBOURS, 0), at + _NEIGHBOURS + 1) if at is not None and is_long else (0, _MOST_MEMBERS)
    before, after = (
        [_Member("", Ellipsis, "", f"… {count:,} more")] * (count > 0) for count in (start, len(members) - end)
    )
    return range(start, min(end, len(members))), before, after


def _from_json(name: str, value: Any, way: list[Any], is_member: bool = False) -> _Member:
    label = f"{json.dumps(name, ensure_ascii=False)}: " if is_member else ""
    way = way if way and way[0] is value else []
    if isinstance(value, dict) and value:
        members = [_from_json(key, each, way[1:], True) for key, each in value.items()]
        return _Member(name, value, label + "{", "", "}", members)
    if isinstance(value, list) and value:
        shown, before, after = _shortened(value, way)
        return _Member(
            name,
            value,
            label + "[",
            "",
            "]",
            [*before, *(_from_json(name, value[at], way[1:]) for at in shown), *after],
        )
    return _Member(
        name, value, label, str(value) if isinstance(value, Decimal) else json.dumps(value, ensure_ascii=False)
    )


def _from_xml(element: Element, way: list[Any]) -> _Member:
    name = f"{element.prefix}:" * bool(element.prefix) + local_name(element)
    attributes = "".join(f' {key.rpartition("}")[2]}="{value}"' for key, value in element.items())
    children, way = list(element.iterchildren(etree.Element)), way if way and way[0] is element else []
    if not children or any((text or "").strip() for text in (element.text, *(each.tail for each in children))):
        return _Member(name, element, f"<{name}{attributes}>", "".join(element.itertext()).strip(), f"</{name}>")
    shown, before, after = _shortened(children, way)
    lines = [*before, *(_from_xml(children[at], way[1:]) for at in shown), *after]
    return _Member(name, element, f"<{name}{attributes}>", "", f"</{name}>", lines)


def _lines_at(record: _Member, path: str) -> list[_Member]:
    """Those that hold what a path finds. A value in JSON has no place, so it goes by its member's name too."""
    try:
        found = find(path, record.source)
    except (BadPath, ValueError, TypeError):
        return []
    items = found if isinstance(found, list) else [found]
    lines, texts = list(_below(record)), [plain(each) for each in items if not is_element(each)]
    if is_element(record.source):
        return [
            line
            for line in lines
            if any(line.source is each for each in items)
            or (line.text and line.text in texts)
            or (is_element(line.source) and any(each in texts for each in line.source.values()))
        ]
    steps = re.findall(r'"([^"]*)"|(\w+)', path)
    names = {quoted or bare for quoted, bare in steps}
    alike = [
        line
        for line in lines
        if line.name in names and any(type(each) is type(line.source) and each == line.source for each in items)
    ]
    return alike if found is not None else []


def _is_written(value: Any, line: _Member) -> bool:
    return str(value) == (clean_line(line.source) if isinstance(line.source, str) else clean_line(line.text))


def _below(line: _Member) -> Iterator[_Member]:
    for each in line.lines:
        yield each
        yield from _below(each)


def _write(parent: Element, line: _Member, written: dict[_Member, tuple[Element, Element]]) -> None:
    box = _add(parent, "div", "aside" if line.source is Ellipsis else "")
    _add(box, "span", "name", line.opening)
    written[line] = box, _add(box, "span", "", line.text) if line.text else box
    for each in line.lines:
        _write(box, each, written)
    _add(box, "span", "name", line.closing)


def _blank() -> tuple[Element, Element]:
    root = etree.Element("html", id="themed")
    _add(root, "style", "", _STYLE)
    return root, etree.SubElement(root, "body")


def _add(parent: Element, tag: str, kind: str, text: str = "") -> Element:
    element = etree.SubElement(parent, tag, {"class": kind} if kind else {})
    element.text = _NOT_IN_XML.sub("\ufffd", text)
    return element
