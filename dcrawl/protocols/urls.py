"""URLs as browsers resolve them, and the identity under which two spellings are one URL."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import quote, unquote_plus, urlencode, urlsplit

import ada_url

MAX_LENGTH = 4096
MAX_REQUEST_LENGTH = 65536  # for one that a job builds, as from a batch of ids or a SPARQL query

_NOISE = (
    r"utm_\w+|gclid|gclsrc|dclid|gbraid|wbraid|fbclid|msclkid|yclid|twclid|ttclid|igshid|mc_cid|mc_eid|_ga|_gl"
    r"|_hsenc|_hsmi|mkt_tok|phpsessid|jsessionid|aspsessionid\w*|cfid|cftoken|oscsid|zenid"
)
# `sid` and `sessionid` also name stories and parliamentary sessions, so only a long random value counts as a session.
_NOISE_PARAMETER = re.compile(rf"(?:{_NOISE})(?:=|$)|(?:sid|sessid|session_?id)=[0-9a-z]{{26,}}$", re.IGNORECASE)
_PATH_SESSION = re.compile(r";(?:jsessionid|phpsessid)=[^/;]*", re.IGNORECASE)
_ESCAPE = re.compile(r"%[0-9a-fA-F]{2}")
_PARTS = re.compile(r"(https?://)(?:[^/]*@)?((\[[^\]]+\]|[^/:]+)(?::\d+)?)([^?#]*)(\?[^#]*)?")
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?!\d+(?:[/?#]|$))", re.IGNORECASE)
_HOST = re.compile(
    r"(?://)?(?:localhost|(?:[\w-]+\.)+[^\W\d][\w-]*\.?|\d+(?:\.\d+){3}|\[[\da-f:]+\])(?::\d+)?(?:[/?#]|$)",
    re.IGNORECASE,
)
_ROUTE = re.compile(r"#(?:/|!.).*", re.DOTALL)
_LOOPBACK = re.compile(r"(?:localhost|127(?:\.\d+){3}|\[::1\])(?:[:/?#]|$)", re.IGNORECASE)


class Url(NamedTuple):
    """A resolved URL, and the key under which it is fetched only once."""

    url: str  # what is requested
    key: str  # its identity
    host: str


def resolve(
    reference: str,
    base: str | None = None,
    *,
    keep_noise: bool = False,
    keep_route: bool = False,
    longest: int = MAX_LENGTH,
) -> Url | None:
    """The http(s) URL that a reference names, less its fragment and credentials. None if there is none.

    Session and tracking parameters are never part of the key; `keep_noise` leaves them in what is requested.
    `keep_route` leaves a fragment that is a hash route in both.
    """
    try:
        absolute = ada_url.join_url(base, reference) if base else ada_url.normalize_url(reference)
    except ValueError:
        return None
    found = _identify(absolute, keep_noise) if len(absolute) <= longest else None
    if found and keep_route and (route := route_in(absolute)):
        return Url(found.url + route, found.key + _normal_escapes(route), found.host)
    return found


def route_in(url: str) -> str:
    """The fragment, if it is one by which an application chooses its page: `#/install` or `#!install`."""
    route = _ROUTE.match(url, max(url.find("#"), 0))
    return route[0] if route else ""


def without_route(url: str) -> str:
    return url.removesuffix(route_in(url))


def in_page_encoding(reference: str, encoding: str) -> str:
    """A browser sends a link's query in the encoding of its page, and a character that this lacks as `&#N;`."""
    if reference.isascii() or encoding.startswith("utf"):
        return reference

    def escaped(character: re.Match[str]) -> str:
        return quote(character[0], safe="", encoding=encoding, errors="xmlcharrefreplace")

    address, sign, fragment = reference.partition("#")
    path, mark, query = address.partition("?")
    return path + mark + re.sub(r"[^\x00-\x7f]+", escaped, query) + sign + fragment


@lru_cache(maxsize=8192)
def _identify(absolute: str, keep_noise: bool) -> Url | None:
    parts = _PARTS.match(absolute)
    if not parts:
        return None
    scheme, authority, host, path, query = parts.groups("")
    origin = scheme + authority
    plain_path = _PATH_SESSION.sub("", path)
    plain_query, ordered_query = _without_noise(query) if query else ("", "")
    url = origin + (path + query if keep_noise else plain_path + plain_query)
    return Url(url, origin + _normal_escapes(plain_path) + ordered_query, host.strip("[]").rstrip("."))


def _without_noise(query: str) -> tuple[str, str]:
    """As it is requested, and as it stands in a key."""
    pairs = [pair for pair in query[1:].split("&") if not _NOISE_PARAMETER.match(pair)]
    # The sort is stable, because the order of a repeated parameter's values can matter.
    ordered = sorted((_normal_escapes(pair) for pair in pairs if pair), key=lambda pair: pair.partition("=")[0])
    return _query(pairs), _query(ordered)


def _query(pairs: list[str]) -> str:
    return "?" + "&".join(pairs) if any(pairs) else ""


def _normal_escapes(text: str) -> str:
    return _ESCAPE.sub(_normal_escape, text)


def _normal_escape(match: re.Match[str]) -> str:
    character = chr(int(match[0][1:], 16))
    return character if quote(character, safe="") == character else match[0].upper()


def with_scheme(typed: str) -> str:
    """An address as a person typed it, with the scheme that they left out."""
    typed = typed.strip()
    if _SCHEME.match(typed):
        return typed
    typed = typed.removeprefix("//")
    return ("http://" if _LOOPBACK.match(typed) else "https://") + typed


def starts_with_host(typed: str) -> bool:
    """To a browser the DOI `10.1234/5` and the handle `123456789/42` are IP addresses too, but not here."""
    return bool(_HOST.match(typed))


@lru_cache(maxsize=256)
def key_of(url: str) -> str:
    found = resolve(url, keep_route=True, longest=MAX_REQUEST_LENGTH)
    return found.key if found else url


@lru_cache(maxsize=256)
def host_of(url: str) -> str:
    try:
        return (urlsplit(url).hostname or "").rstrip(".")
    except ValueError:
        return ""


@lru_cache(maxsize=256)
def origin_of(url: str) -> str:
    """The scheme, host and port of a resolved URL."""
    return "/".join(url.split("/", 3)[:3])


def site_of(host: str) -> str:
    """What a host has in common with its `www` twin."""
    return host.removeprefix("www.")


def with_params(url: str, params: Mapping[str, Any]) -> str:
    """The URL with parameters set, each encoded once. A list repeats its name, and None leaves it out."""
    pairs = [
        (name, str(value).lower() if isinstance(value, bool) else str(value))
        for name, given in params.items()
        for value in (given if isinstance(given, list) else [given])
        if value is not None
    ]
    url = without_params(url, {name for name, _ in pairs})
    added = urlencode(pairs, quote_via=quote, safe="*", errors="replace")
    return url + ("&" if "?" in url else "?") + added if added else url


def without_params(url: str, names: Collection[str]) -> str:
    address, _, query = url.partition("#")[0].partition("?")
    return address + _query([pair for pair in query.split("&") if unquote_plus(pair.partition("=")[0]) not in names])
