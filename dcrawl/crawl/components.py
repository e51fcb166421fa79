"""Scrapy builds each component from the crawler alone, so what a component needs is left on the crawler for it."""

from typing import TYPE_CHECKING, Self, TypeVar

if TYPE_CHECKING:
    from scrapy.crawler import Crawler

_T = TypeVar("_T")


def provide(crawler: "Crawler", *things: object) -> None:
    vars(crawler).setdefault("dcrawl", []).extend(things)


def find(crawler: "Crawler", kind: type[_T]) -> _T | None:
    return next((thing for thing in vars(crawler).get("dcrawl", ()) if isinstance(thing, kind)), None)


def require(crawler: "Crawler", kind: type[_T]) -> _T:
    if (thing := find(crawler, kind)) is None:
        raise TypeError("dcrawl's components work only under its add-on")
    return thing


class Provided:
    """A Scrapy component that was built beforehand, from what it needs."""

    @classmethod
    def from_crawler(cls, crawler: "Crawler") -> Self:
        return require(crawler, cls)
