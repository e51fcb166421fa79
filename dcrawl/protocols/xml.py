"""XML as servers really send it. No DTD or external entity is ever loaded, and no entity is expanded."""

import html.entities
import re
from functools import lru_cache
from typing import Any

from lxml import etree

from dcrawl.protocols.decoding import UTF_8, Decoded, decode

_AMPERSAND = re.compile(
    r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&#(\d{1,8}|x[0-9a-fA-F]{1,8});|&(?!(?:amp|lt|gt|quot|apos);)(\w+;)?", re.DOTALL
)
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_BARE_LESS_THAN = re.compile(r"<!\[CDATA\[.*?(?:\]\]>|\Z)|<(?![^\W\d]|[/!?])", re.DOTALL)
_FIRST_TAG = re.compile(r"<!--.*?(?:-->|\Z)|<!\w[^\[>]*\[.*?(?:\]\s*>|\Z)|<([^\W\d][\w:.-]*)", re.DOTALL)

Element = Any
_DECLARES_ENCODING = re.compile(rb"<\?xml[^>]*encoding")


class CutXml(Exception):
    """The XML stops before its root element is closed."""


def decode_xml(body: bytes, content_type: str = "") -> Decoded:
    """Sound UTF-8 is that, and otherwise the XML's own declaration holds: servers mislabel both ways."""
    body = body.lstrip()  # Blank lines that a server printed first would hide the declaration.
    text, is_doubtful = decode(body, UTF_8)
    if is_doubtful:
        text, is_doubtful = decode(body, "" if _DECLARES_ENCODING.match(body) else content_type)
    return Decoded(text.strip(), is_doubtful)


def root_of(text: str) -> tuple[str, int] | None:
    """The root element's name as written, and where it starts."""
    return next(((tag[1], tag.start()) for tag in _FIRST_TAG.finditer(text, 0, 65536) if tag[1]), None)


def is_closed(text: str, root: str) -> bool:
    """Whether text that starts at its root element also has that element's end."""
    return bool(re.search(rf"</{re.escape(root)}\s*>", text[-65536:])) or text[: text.find(">")].endswith("/")


def repair(text: str) -> str:
    """Mend what would make a parser stop or drop text: control characters, bare `&` and `<`, and HTML's entities."""
    text = _AMPERSAND.sub(_mend_ampersand, _CONTROL.sub(" ", text))
    return _BARE_LESS_THAN.sub(lambda match: "&lt;" if match[0] == "<" else match[0], text)


def parse_strictly(source: bytes | str) -> Element | None:
    """The root element; None unless the XML is well-formed. Text must have no declaration."""
    try:
        return etree.fromstring(source, _parser(recover=False))
    except (etree.XMLSyntaxError, ValueError):
        return None


def parse_repaired(text: str) -> Element | None:
    try:
        return etree.fromstring(repair(text), _parser(recover=True))
    except etree.XMLSyntaxError:
        return None


def parse_xml(body: bytes, content_type: str = "") -> tuple[Element | None, bool]:
    """The root element, or None if there is none, and whether it had to be repaired. Raises CutXml."""
    if (root := parse_strictly(body)) is not None:
        return root, False
    text, is_doubtful = decode_xml(body, content_type)
    if (found := root_of(text)) is None:
        return None, False
    name, start = found
    if not is_closed(text[start:], name):
        raise CutXml(f"the XML stops before </{name}>")
    root = None if is_doubtful else parse_strictly(text[start:])
    return (parse_repaired(text[start:]), True) if root is None else (root, False)


def local_name(element: Element) -> str:
    return str(element.tag).rpartition("}")[2].rpartition(":")[2]


def text_of(element: Element) -> str:
    return "".join(element.itertext()) if len(element) else element.text or ""


def as_data(element: Element, texts: dict[str, list[str]] | None = None) -> Any:
    """An element as JSON data: attributes as `@name`, repeated children as a list, and text beside them as `#text`.

    `texts` has tags. Each is given the text of every element below that has it, which spares a search.
    """
    text, attributes = element.text, element.items()
    if not attributes and not len(element):
        return text.strip() if text else ""
    data: dict[str, Any] = {f"@{name.rpartition('}')[2]}": value for name, value in attributes} if attributes else {}
    has_text = bool(text and text.strip())
    for child in element:
        if (tail := child.tail) and tail.strip():
            has_text = True
        if type(tag := child.tag) is not str:
            has_text = True
            continue
        is_plain = not (len(child) or child.keys())
        value: Any = (child.text or "").strip() if is_plain else None
        if texts and tag in texts:
            texts[tag].append(value if is_plain else text_of(child).strip())
        if not is_plain:
            value = as_data(child, texts)
        if (name := _member_name(tag, child.prefix)) not in data:
            data[name] = value
        elif type(data[name]) is list:
            data[name].append(value)
        else:
            data[name] = [data[name], value]
    if has_text:
        data["#text"] = text_of(element).strip()
    return data


@lru_cache(maxsize=1024)
def _member_name(tag: str, prefix: str | None) -> str:
    name = tag.rpartition("}")[2]
    return f"{prefix}:{name.rpartition(':')[2]}" if prefix else name


def _parser(*, recover: bool) -> Any:
    safe = {"resolve_entities": False, "load_dtd": False, "no_network": True}
    return etree.XMLParser(recover=recover, remove_comments=True, remove_pis=True, collect_ids=False, **safe)


def _mend_ampersand(match: re.Match[str]) -> str:
    if match[0].startswith("<"):
        return match[0]
    if number := match[1]:
        code = int(number[1:], 16) if number.startswith("x") else int(number)
        return match[0] if code <= 0x10FFFF and not _CONTROL.match(chr(code)) else " "
    known = html.entities.html5.get(match[2] or "")
    return html.escape(known) if known else "&amp;" + (match[2] or "")
