"""A spider's values as plain data, never pickled, so that a later process can make them again.

Reading them calls no constructor, validator or `__setstate__`, and imports only the project's and Scrapy's modules.
"""

import base64
import importlib
import sys
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from pathlib import PosixPath, PurePosixPath
from types import FunctionType, MemberDescriptorType, MethodType
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

from itemadapter import ItemAdapter
from itemloaders import ItemLoader
from pydantic import AnyUrl
from scrapy import Spider

from dcrawl.crawl.addon.plain_loaders import put_page_back, without_page

_SEQUENCES: dict[str, Any] = {kind.__name__: kind for kind in (tuple, set, frozenset)}
_MAPS: dict[str, Any] = {kind.__name__: kind for kind in (dict, OrderedDict, Counter)}
_FACTORIES = {kind.__name__: kind for kind in (list, dict, set, int, float, str, Decimal, Counter)}
_FROM_TEXT: dict[Any, Callable[[str], Any]] = {
    **{kind: kind.fromisoformat for kind in (date, datetime, time)},
    **{kind: kind for kind in (Decimal, Fraction, complex, UUID, PosixPath, PurePosixPath)},
    bytes: base64.b64decode,
}
_TEXT_KINDS = {kind.__name__: kind for kind in _FROM_TEXT}
_CHANGEABLE = (list, dict, set, deque)
_SCRAPYS_CLASSES = ("scrapy.link:Link", "scrapy_playwright.page:PageMethod")
_SCRAPYS_PACKAGES = ("scrapy", "scrapy_playwright")

Refer = Callable[[Any], str | None]  # the name of a changeable value, if it is kept elsewhere


class NotPlain(ValueError):
    """A value that could not be made again exactly."""


class Codec:
    """Every map in the plain data is a tag and its content."""

    def __init__(self, spider: Spider) -> None:
        self.spider = spider
        self._package = type(spider).__module__.partition(".")[0]

    def encode(
        self, value: Any, refer: Refer = lambda value: None, stand_in: Callable[[Any], Any] | None = None
    ) -> Any:
        """Raises NotPlain, unless `stand_in` gives something else for what is not."""
        inside: set[int] = set()

        def encoded(value: Any) -> Any:
            kind = type(value)
            if value is None or kind in (str, int, float, bool):
                return value
            if id(value) in inside:
                raise NotPlain("itself")
            if (isinstance(value, _CHANGEABLE) or self._is_object(kind)) and (name := refer(value)):
                return {"shared": name}
            inside.add(id(value))
            try:
                return self._tagged(value, encoded)
            except NotPlain:
                if stand_in is None:
                    raise
                return stand_in(value)
            finally:
                inside.discard(id(value))

        try:
            return encoded(value)
        except RecursionError:
            raise NotPlain("itself") from None

    def decode(self, data: Any, resolve: Callable[[str], Any] | None = None) -> Any:
        """Raises ValueError if the spider no longer has a class or a method."""
        if isinstance(data, list):
            return [self.decode(item, resolve) for item in data]
        if not isinstance(data, dict):
            return data
        [(tag, content)] = data.items()
        if tag == "shared" and resolve:
            return resolve(content)
        return self._made(tag, self.decode(content, resolve))

    def class_named(self, name: str, is_fit: Callable[[Any], bool]) -> Any:
        if not (isinstance(found := self._named(name), type) and is_fit(found)):
            module, _, path = name.partition(":")
            raise NotPlain(f"a {path}, whose class is not found in {module}")
        return found

    def name_of(self, kind: type) -> str:
        name = f"{kind.__module__}:{kind.__qualname__}"
        self.class_named(name, lambda found: found is kind)
        return name

    def _function_named(self, name: str) -> FunctionType | None:
        """Like a callback, it must be the project's own."""
        found = self._named(name)
        found = found.__func__ if isinstance(found, staticmethod) else found
        return found if isinstance(found, FunctionType) and self._is_own(found) else None

    def _is_own(self, thing: Any) -> bool:
        return str(thing.__module__).partition(".")[0] == self._package

    def _named(self, name: str) -> Any:
        module, _, path = name.partition(":")
        found: Any = sys.modules.get(module)
        # A callback may import what it needs, and may not have run yet.
        if not found and module.partition(".")[0] in (self._package, *_SCRAPYS_PACKAGES) and "__main__" not in module:
            try:
                found = importlib.import_module(module)
            except ImportError:
                found = None
        for part in path.split("."):
            found = getattr(found, "__dict__", {}).get(part)
        return found

    def _tagged(self, value: Any, encoded: Callable[[Any], Any]) -> Any:
        kind = type(value)
        if kind is list:
            return [encoded(item) for item in value]
        if kind in _MAPS.values():
            return {kind.__name__: [[encoded(key), encoded(item)] for key, item in value.items()]}
        if kind in _SEQUENCES.values():
            return {kind.__name__: [encoded(item) for item in value]}
        if kind is datetime and isinstance(value.tzinfo, ZoneInfo) and value.tzinfo.key:
            return {"zoned": [value.isoformat(), value.tzinfo.key]}
        if kind in _FROM_TEXT:
            return {kind.__name__: base64.b64encode(value).decode() if kind is bytes else str(value)}
        if isinstance(value, str | float) and not isinstance(value, Enum):  # as lxml and numpy give them
            return str(value) if isinstance(value, str) else float(value)
        tag, *parts = self._parts_of(value)
        return {tag: [encoded(part) for part in parts]}

    def _parts_of(self, value: Any) -> tuple[Any, ...]:
        kind = type(value)
        if kind is timedelta:
            return "timedelta", value.days, value.seconds, value.microseconds
        if kind is range:
            return "range", value.start, value.stop, value.step
        if kind is deque:
            return "deque", list(value), value.maxlen
        if kind is defaultdict and value.default_factory in _FACTORIES.values():
            return "defaultdict", value.default_factory.__name__, dict(value)
        if kind is MethodType and getattr(self.spider, value.__name__, None) == value:
            return "method", value.__name__
        if kind is FunctionType and self._function_named(name := f"{value.__module__}:{value.__qualname__}") is value:
            return "function", name
        if isinstance(value, Enum):
            return "enum", self.name_of(kind), value.value
        if isinstance(value, AnyUrl):
            return "url", self.name_of(kind), str(value)
        if _is_named_tuple(kind):
            return "namedtuple", self.name_of(kind), list(value)
        if not self._is_object(kind):
            raise NotPlain(f"a {kind.__name__}, which is not plain data")
        state: Any = object.__getstate__(value)
        attributes, slots = (dict(part or {}) for part in (state if isinstance(state, tuple) else (state, None)))
        slots.pop("__dict__", None)
        page = without_page(attributes) if isinstance(value, ItemLoader) else None
        return "object", self.name_of(kind), attributes, slots, page

    def _made(self, tag: str, content: Any) -> Any:
        if tag in _MAPS:
            return _MAPS[tag](dict(content))
        if tag in _SEQUENCES:
            return _SEQUENCES[tag](content)
        if tag in _TEXT_KINDS:
            return _FROM_TEXT[_TEXT_KINDS[tag]](content)
        tagged: list[Any] = [tag, *content]
        match tagged:
            case "zoned", moment, zone:
                return datetime.fromisoformat(moment).astimezone(ZoneInfo(zone))
            case "timedelta", *parts:
                return timedelta(*parts)
            case "range", *parts:
                return range(*parts)
            case "deque", items, longest:
                return deque(items, longest)
            case "defaultdict", factory, items:
                return defaultdict(_FACTORIES[factory], items)
            case "method", name if isinstance(getattr(self.spider, name, None), MethodType):
                return getattr(self.spider, name)
            case "function", name if function := self._function_named(name):
                return function
            case "enum", name, value:
                return self.class_named(name, lambda kind: issubclass(kind, Enum))(value)
            case "url", name, text:
                return self.class_named(name, lambda kind: issubclass(kind, AnyUrl))(text)
            case "namedtuple", name, items:
                return tuple.__new__(self.class_named(name, _is_named_tuple), items)
            case "object", name, attributes, slots, page:
                return self._object(self.class_named(name, self._is_object), attributes, slots, page)
        raise NotPlain(f"a {tag} that the spider does not have")

    def _object(self, kind: Any, attributes: dict[str, Any], slots: dict[str, Any], page: Any) -> Any:
        made = object.__new__(kind)
        if attributes:
            vars(made).update(attributes)
        for name, value in slots.items():
            if isinstance(slot := getattr(kind, name, None), MemberDescriptorType):
                slot.__set__(made, value)
        if isinstance(made, ItemLoader):
            put_page_back(made, page)
        return made

    def _is_object(self, kind: Any) -> bool:
        """An item, a loader or one of the project's own, if its attributes are all that there is to it."""
        if kind.__module__ == "builtins" or issubclass(kind, Spider | Enum):
            return False
        is_scrapys = issubclass(kind, ItemLoader) or f"{kind.__module__}:{kind.__name__}" in _SCRAPYS_CLASSES
        if not (is_scrapys or self._is_own(kind) or ItemAdapter.is_item_class(kind)):
            return False
        # A base that is written in C, such as dict, has a `__new__` of its own, and content that no attribute shows.
        makers = (vars(base).get("__new__") for base in kind.__mro__[:-1])
        return all(maker is None or isinstance(maker, staticmethod) for maker in makers)


def _is_named_tuple(kind: Any) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_fields")
