"""Filter links that combine freely, and so give one list more addresses than could ever be fetched.

An address is taken as a set of *terms*: its path's words and its parameters' values. A link *offers* the terms that it
adds to its page's. The sign of a filter is that a page offers again what the page before it offered.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

from dcrawl.extract.traps import mark
from dcrawl.items import Link, Role

_FEWEST_OFFERS = 3
_FEWEST_MIXES = 64  # Fewer soon end, and may be real pages, as in `?id=5&lang=de&print=1`.
_MOST_PATH_OFFERS = 60  # More are a folder's contents.
_FEWEST_SWITCHES = 4  # parameters that are always there, as in `?red=1&blue=0`
_PATH = "/"
_PAGING = re.compile(r"p|pg|.*pag(?:e|ed|ina)(?:_?(?:no|nr|num|number))?|seite|start|offset|skip", re.IGNORECASE)
_PAGING_IN_PATH = re.compile(r"/page[/-]?\d+/?$|\.html?$")
_POSITION = re.compile(r"\[\d*\]$")
_SWITCH = ("0", "1", "on", "off", "true", "false", "yes", "no")

Term = tuple[str, str, int]  # a name, a value, and how often the address had that before
Seen = Callable[[Collection[int]], Mapping[int, int]]


class Offer(NamedTuple):
    """A link that adds to its page's address."""

    key: str
    terms: frozenset[Term]
    added: tuple[tuple[str, str], ...]

    @property
    def is_in_path(self) -> bool:
        return any(name == _PATH for name, _ in self.added)


def offers_in(url: str, links: Iterable[Link]) -> list[Offer]:
    origin, own = _origin(url), _terms(url)
    names = {name for name, _, _ in own}
    has_switches = len(names - {_PATH}) >= _FEWEST_SWITCHES
    words = [word for name, word, _ in own if name == _PATH]  # An offer keeps them all, which most links do not.
    in_query, in_path = {}, {}
    for link in links:
        may_offer = not link.skip and link.url.startswith(origin) and all(map(unquote(link.url).__contains__, words))
        if may_offer and link.role is Role.LINK:
            terms = _terms(link.url)
            if any(name == _PATH for name, _, _ in terms ^ own):
                if terms > own:
                    in_path[link.key] = terms
            elif terms > own or (has_switches and terms != own and {name for name, _, _ in terms} == names):
                in_query[link.key] = terms
    return _offers(own, in_query) + (_offers(own, in_path) if len(in_path) <= _MOST_PATH_OFFERS else [])


def filter_traps(url: str, found_on: str | None, offers: list[Offer], seen: Seen) -> tuple[set[str], list[int]]:
    """The keys of the links that would add a filter to a filter, and the fingerprints that later pages need."""
    origin, own = _origin(url), _terms(url)
    marks = [_offered(origin, own, offer) for offer in offers]
    before = {_terms(found_on)} if found_on and found_on.startswith(origin) else set()
    if len(filters := [term for term in own if term[0] != _PATH]) <= _FEWEST_SWITCHES:
        before |= {own - {term} for term in filters} | {own.difference(filters)}
    asked = {
        _offered(origin, earlier, offer): (offer, own - earlier)
        for earlier in before
        for offer in offers
        if offer.terms & (own - earlier)
    }
    again = dict(asked[found] for found in seen(asked)) if asked else {}
    trapped = _combining_in_query([offer for offer in again if not offer.is_in_path], own)
    in_path = {offer: _name(gained) for offer, gained in again.items() if offer.is_in_path}
    marks += [mark("combines", origin, gained, _name(offer.added)) for offer, gained in in_path.items()]
    return trapped | _combining_in_path(origin, list(in_path), seen), marks


def _combining_in_query(again: list[Offer], own: frozenset[Term]) -> set[str]:
    """Two parameters with one value each are a table, which ends: `?book=2&chapter=7`."""
    choices = Counter(tuple(name for name, _ in offer.added) for offer in again)
    repeatable = {names for names in choices if any(name in names for name, _, _ in own)}
    mixes = math.prod(2**count if names in repeatable else count + 1 for names, count in choices.items())
    is_free = len(choices) > 1 or bool(repeatable)
    return {offer.key for offer in again} if is_free and mixes >= _FEWEST_MIXES else set()


def _combining_in_path(origin: str, again: list[Offer], seen: Seen) -> set[str]:
    """Each language or version of a site also repeats its paths, so three offers must be known to offer each other."""
    names = {offer.key: _name(offer.added) for offer in again}
    pairs = {mark("combines", origin, a, b): (a, b) for a in names.values() for b in names.values() if a != b}
    known = {pairs[found] for found in seen(pairs)} if pairs else set()
    mutual = {(a, b) for a, b in known if (b, a) in known}
    trios = ((a, b, c) for a, b in mutual for c in names.values() if (a, c) in mutual and (b, c) in mutual)
    trio = next(trios, None)
    return {key for key, name in names.items() if trio and all(name == a or (a, name) in known for a in trio)}


def _offers(own: frozenset[Term], links: dict[str, frozenset[Term]]) -> list[Offer]:
    """What all the links add, such as `filtered=1`, is no part of any offer."""
    if len(links) < _FEWEST_OFFERS:
        return []
    common = own | frozenset.intersection(*links.values())
    offers = (Offer(key, terms, tuple(sorted(term[:2] for term in terms - common))) for key, terms in links.items())
    return [offer for offer in offers if offer.added]


def _offered(origin: str, page: frozenset[Term], offer: Offer) -> int:
    return mark("offers", origin, _name(page), _name(offer.added))


def _name(terms: Iterable[tuple[str, str] | Term]) -> str:
    return repr(sorted(term[:2] for term in terms))


def _origin(url: str) -> str:
    return "/".join(url.split("/", 3)[:3]) + "/"


@lru_cache(maxsize=4096)
def _terms(url: str) -> frozenset[Term]:
    """A page number is no term, so all the pages of one list have the same."""
    path, _, query = url[len(_origin(url)) - 1 :].partition("#")[0].partition("?")
    pairs = [(_PATH, word) for word in re.split(r"[/,+|;_-]", unquote(_PAGING_IN_PATH.sub("", path))) if word]
    for name, values in parse_qsl(query, errors="backslashreplace"):
        if not (values.isdigit() and _PAGING.fullmatch(name)):
            plain = _POSITION.sub("", name) if values in _SWITCH else _POSITION.sub("", name).rstrip("0123456789")
            pairs += [(plain, value) for value in re.split(r"[ ,|;]", values) if value]
    return frozenset((*pair, earlier) for pair, count in Counter(pairs).items() for earlier in range(count))
