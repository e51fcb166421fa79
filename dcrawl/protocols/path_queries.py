"""Paths into a reply: JMESPath for JSON and XPath for XML."""

import html
import json
import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import jmespath
from jmespath import functions
from jmespath.exceptions import ArityError, JMESPathError, JMESPathTypeError, UnknownFunctionError
from lxml import etree

from dcrawl.protocols.xml import text_of
from dcrawl.protocols.xpath_syntax import check_parts

NAMESPACES = {
    "oai": "http://www.openarchives.org/OAI/2.0/",
    "oai_dc": "http://www.openarchives.org/OAI/2.0/oai_dc/",
    "dc": "http://purl.org/dc/elements/1.1/",
    "dcterms": "http://purl.org/dc/terms/",
    "atom": "http://www.w3.org/2005/Atom",
    "opensearch": "http://a9.com/-/spec/opensearch/1.1/",
    "marc": "http://www.loc.gov/MARC21/slim",
    "mods": "http://www.loc.gov/mods/v3",
    "mets": "http://www.loc.gov/METS/",
    "datacite": "http://datacite.org/schema/kernel-4",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "xlink": "http://www.w3.org/1999/xlink",
    "xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xml": "http://www.w3.org/XML/1998/namespace",
}
_ELEMENT: Any = etree._Element
_XPATH_TOKEN = re.compile(r"""\s*("[^"]*"|'[^']*'|::|(?:[^\W\d][\w.-]*:(?!:))?[^\W\d][\w.-]*|\d[\d.]*|\S)""")
_BEFORE_AN_OPERAND = frozenset("( [ , / | + - = < > ! @ :: and or div mod".split()) | {""}
_STRAY_DOT = re.compile(r"[^\W\d]\w*\.(?![\w-])")  # XML allows the names `a..b` and `a.`, but nobody has one.
_BLOCK_TAG = re.compile(r"</?(?:\w+:)?(?:p|br|div|li|tr|td|h\d|title|sec|blockquote)\b[^<>]*>", re.IGNORECASE)
_TAG = re.compile(r"<(script|style)\b.*?(?:</\1>|\Z)|</?[a-z][^<>]*>", re.IGNORECASE | re.DOTALL)


class BadPath(Exception):
    """A path cannot be applied to this reply."""


def strip_tags(markup: str) -> str:
    return " ".join(html.unescape(_TAG.sub("", _BLOCK_TAG.sub(" ", markup))).split())


class _Functions(functions.Functions):
    @functions.signature({"types": ["string", "null"]})
    def _func_strip_tags(self, markup: str | None) -> str | None:
        return markup and strip_tags(markup)

    @functions.signature({"types": ["string", "null"]})
    def _func_lower(self, text: str | None) -> str | None:
        return text and text.lower()

    @functions.signature({"types": []})
    def _func_from_json(self, value: Any) -> Any:
        """What a text of JSON holds. Any other value stays as it is."""
        try:
            return json.loads(value, parse_constant=str) if isinstance(value, str) else value
        except (ValueError, RecursionError):
            raise JMESPathError("from_json was given a text that is not JSON") from None

    @functions.signature({"types": ["object", "null"]})
    def _func_uninvert(self, index: dict[str, list[int]] | None) -> str | None:
        """Text from a map of each word to its positions."""
        placed = sorted((position, word) for word, positions in (index or {}).items() for position in positions)
        return " ".join(word for _, word in placed) or None


_FUNCTIONS = _Functions()
_OPTIONS = jmespath.Options(custom_functions=_FUNCTIONS)


def is_element(value: Any) -> bool:
    return isinstance(value, _ELEMENT)


def check_path(path: str, *, xml_only: bool = False) -> None:
    """Raises ValueError unless a path is valid in one of the two languages."""
    problem = None if xml_only else _json_problem(path)
    if problem and _STRAY_DOT.search(re.sub(r""""[^"]*"|'[^']*'""", "", path)):
        raise _refusal(path, "JMESPath", problem)
    if xml_only or problem:
        try:
            check_parts(path, partial(find, document=etree.Element("empty")))
        except (BadPath, ValueError) as error:
            raise _refusal(path, "XPath" if xml_only else "JMESPath or XPath", problem or str(error)) from None


def check_json_path(path: str) -> None:
    """Raises ValueError unless a path is JMESPath."""
    if problem := _json_problem(path):
        raise _refusal(path, "JMESPath", problem)


def _refusal(path: str, language: str, problem: str) -> ValueError:
    hint = "; a path starts at the reply, with no $" if path.startswith("$") else ""
    return ValueError(f"is not {language} ({problem}){hint}")


def _json_problem(path: str) -> str | None:
    try:
        find(path, {})
    except BadPath as error:
        if not isinstance(error.__cause__, JMESPathTypeError):
            return str(error)
    # A call in a filter or a projection is not reached in an empty document.
    nodes: list[Any] = [jmespath.compile(path).parsed] if "(" in path else []
    for node in nodes:
        nodes += (child for child in node["children"] if isinstance(child, dict))
        if node["type"] == "function_expression":
            try:
                _FUNCTIONS.call_function(node["value"], [None] * len(node["children"]))
            except (UnknownFunctionError, ArityError) as error:
                return str(error)
            except (JMESPathError, TypeError):
                pass
    return None


def find(path: str, document: Any) -> Any:
    """Any JSON value or, in XML, a list of elements and strings, or one string, number or boolean."""
    try:
        if not is_element(document):
            return _jmespath(path)(document)
        found = _xpath(path)(document)
        if found == [] and document.getparent() is None and re.match(r"\w[\w:.-]*(?:/|$)", path):
            return _xpath("/" + path)(document)  # People also start a path with the root's own name.
        return found
    except (JMESPathError, UnknownFunctionError, etree.XPathError, TypeError, ValueError, RecursionError) as error:
        raise BadPath(" ".join(str(error).split("\n")[0].split())[:200]) from error


def finder(path: str) -> Callable[[Any], Any]:
    """`find` with one path, for many records. Most paths only name a member of a JSON object."""
    if not re.fullmatch(r"\w+(?:\.\w+)*", path):
        return partial(find, path)
    first, *others = path.split(".")

    def find_member(record: Any) -> Any:
        if type(record) is not dict:
            return find(path, record)
        return _member(others, record.get(first)) if others else record.get(first)

    return find_member


def find_one(path: str, document: Any) -> Any:
    """As `find`, but in XML the text of the first match, or None."""
    found = find(path, document)
    return plain(found[0] if found else None) if is_element(document) and isinstance(found, list) else plain(found)


def plain(value: Any) -> Any:
    return text_of(value).strip() if is_element(value) else value


@lru_cache(maxsize=512)
def _jmespath(path: str) -> Callable[[Any], Any]:
    # To JMESPath `meta.next-cursor` is a mistake, and to everyone else it is plain.
    if re.fullmatch(r"[\w@:-]+(?:\.[\w@:-]+)*", path) and path != "@":
        return partial(_member, path.removeprefix("@.").split("."))
    return partial(jmespath.compile(path).search, options=_OPTIONS)


def _member(names: list[str], value: Any) -> Any:
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def tag_anywhere(path: str) -> str | None:
    """The tag that an XPath such as `.//dc:title` looks for."""
    name = re.fullmatch(r"\.//(\w+):(\w+)", path)
    return f"{{{NAMESPACES[name[1]]}}}{name[2]}" if name and name[1] in NAMESPACES else None


def _children(steps: list[str], element: Any) -> list[Any]:
    level = [element]
    for step in steps:
        parents, level = level, []
        for parent in parents:
            level += parent.iterchildren(step)
    return level


@lru_cache(maxsize=512)
def _xpath(path: str) -> Callable[[Any], Any]:
    """A name with no prefix matches in any namespace, and a prefix that is not a usual one matches as written."""
    if re.fullmatch(r"[A-Za-z]\w*(?:/[A-Za-z]\w*)*", path):
        return partial(_children, [f"{{*}}{name}" for name in path.split("/")])
    tokens = _XPATH_TOKEN.findall(path)
    pieces = []
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        prefix, colon, _ = token.partition(":")
        is_name = bool(re.match(r"[^\W\d]", token)) and before in _BEFORE_AN_OPERAND and after not in ("(", "::")
        if is_name and colon and prefix not in NAMESPACES:
            token = f"*[name()='{token}']"
        elif is_name and not colon:
            token = f"*[local-name()='{token}']"
        pieces.append(token if token in "/.!<>=:@" else f" {token} " if token.isalpha() and not is_name else token)
    compiled: Callable[[Any], Any] = etree.XPath("".join(pieces), namespaces=NAMESPACES, smart_strings=False)
    return compiled
