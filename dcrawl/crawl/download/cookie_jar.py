"""A source's cookies. They are only ever in memory, unless a cluster passes them on with their host."""

import os
from collections.abc import Iterable
from functools import cached_property
from http.cookiejar import Cookie
from pathlib import Path
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http import Response

from dcrawl.crawl import internals
from dcrawl.crawl.components import find
from dcrawl.protocols.urls import host_of
from dcrawl.store import files


def cookie_fields(cookie: Cookie) -> dict[str, Any]:
    """Plain data, from which `Cookie(**fields)` makes it again."""
    return {name.lstrip("_"): value for name, value in vars(cookie).items()}


def write_key(key_file: Path, key: bytes) -> None:
    """The key of cookies that must outlive a process. Only its owner can read it."""
    key_file.unlink(missing_ok=True)
    with open(key_file, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(key)
    files.sync(key_file)
    files.sync(key_file.parent)


class HostCookies:
    """Scrapy's jar, at no cost until there is a cookie."""

    crawler: Crawler | None = None  # unless its settings turn cookies off

    def __init__(self) -> None:
        self.is_used = False
        self.changed: set[str] | None = None  # the hosts that have set one, for whoever makes this a set

    @cached_property
    def middleware(self) -> Any:
        from scrapy.downloadermiddlewares.cookies import CookiesMiddleware

        assert self.crawler
        internals.use_bundled_suffix_list()
        self.is_used = True
        return CookiesMiddleware.from_crawler(self.crawler)

    def of(self, host: str) -> list[Cookie]:
        """All that a request to it may get."""
        return internals.cookies_for(self.middleware.jars[None], host) if self.is_used else []

    def replace(self, host: str, cookies: Iterable[Cookie]) -> None:
        if not self.crawler:
            return
        jar = self.middleware.jars[None]
        for cookie in self.of(host):
            if not cookie.domain_specified:  # One for a whole domain may have come from another of its hosts.
                jar.clear(cookie.domain, cookie.path, cookie.name)
        for cookie in cookies:
            jar.set_cookie(cookie)


class LazyCookiesMiddleware:
    """Stands in for Scrapy's own."""

    def __init__(self, cookies: HostCookies) -> None:
        self._cookies = cookies

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not crawler.settings.getbool("COOKIES_ENABLED"):
            raise NotConfigured
        cookies = find(crawler, HostCookies) or HostCookies()
        cookies.crawler = crawler
        return cls(cookies)

    def process_request(self, request: Request) -> None:
        if self._cookies.is_used or request.cookies:
            self._cookies.middleware.process_request(request)

    def process_response(self, request: Request, response: Response) -> Response:
        if b"Set-Cookie" in response.headers:
            self._cookies.middleware.process_response(request, response)
            if self._cookies.changed is not None:
                self._cookies.changed.add(host_of(request.url))
        return response
