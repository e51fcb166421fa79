"""The keys `headers` and `cookies`, which site and feed sources share."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from dcrawl.job.sources.base import Source
from dcrawl.job.values import HeaderName
from dcrawl.protocols.templates import PLACEHOLDER

_OF_THE_CONNECTION = ("transfer-encoding", "connection", "accept-encoding", "proxy-authorization", "range", "upgrade")


def _own_header(name: str) -> str:
    if name.lower() in _OF_THE_CONNECTION:
        raise ValueError("is a header that dcrawl sets itself")
    return name


def _header_value(value: str) -> str:
    if not value.isprintable():
        raise ValueError("must be one line of printable characters")
    if PLACEHOLDER.search(value):
        raise ValueError("has a placeholder, and none is filled here")
    return value.strip()


def _cookie_name(name: str) -> str:
    if not re.fullmatch(r"[!-~]+", name) or re.search(r'[=;,"]', name):
        raise ValueError("is not a cookie's name")
    return name


def _cookie_value(value: str) -> str:
    if ";" in value:
        raise ValueError("has a `;`, which would start another cookie; give each cookie its own entry")
    return _header_value(value)


_Headers = dict[Annotated[HeaderName, AfterValidator(_own_header)], Annotated[str, AfterValidator(_header_value)]]
_Cookies = dict[Annotated[str, AfterValidator(_cookie_name)], Annotated[str, AfterValidator(_cookie_value)]]


class SourceWithHeaders(Source):
    """A source whose requests may lead anywhere, while its headers and cookies stay with the origins that it names."""

    headers: _Headers = Field(default_factory=dict)
    """Request headers. They go only to the origins (scheme, host and port) of the source's own addresses."""
    cookies: _Cookies = Field(default_factory=dict)
    """Cookies by name, likewise. A server cannot change them."""

    @property
    def secret_holders(self) -> list[Any]:
        return [self.headers, self.cookies]
