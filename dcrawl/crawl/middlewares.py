"""Downloader middlewares. They turn each reply into its unit's verdict; the scheduler acts on that."""

import asyncio
from typing import Any, Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest, NotConfigured
from scrapy.http import Response

from dcrawl.crawl import internals
from dcrawl.crawl.collector import Collector
from dcrawl.crawl.exchange import Reply
from dcrawl.crawl.fetching import HOPS_LEFT, POLICY_FILE, REPLY, FetchFailed, exact_request
from dcrawl.crawl.recording import NotRecorded
from dcrawl.crawl.unit import Redirect, Retry, Unit, verdict_for
from dcrawl.enums import SkipReason
from dcrawl.errors import DcrawlError
from dcrawl.protocols.statuses import RETRYABLE
from dcrawl.protocols.urls import origin_of, resolve
from dcrawl.store.state.frontier import MAX_HOPS


class ConductMiddleware:
    """Stands in for Scrapy's robots.txt, retry and redirect middlewares."""

    def __init__(self, spider: Collector) -> None:
        self._spider = spider
        self._crawl = spider.crawl
        self._run = spider.crawl.run

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(Collector.of(crawler))

    async def process_request(self, request: Request) -> None:
        """A request that bypasses the scheduler, as a pipeline's can, still obeys robots.txt."""
        if request in self._crawl.units or POLICY_FILE in request.meta:
            return
        target = resolve(request.url, keep_noise=True)
        if target is None:
            raise IgnoreRequest(f"{request.url} is not an http or https address")
        if target.key in self._run.store.state.redacted:
            raise IgnoreRequest(f"{request.url} was redacted")
        policies, origin = self._crawl.policies, origin_of(target.url)
        policy = policies.known(origin) or await asyncio.shield(policies.read(origin))
        if policy is None or policy.verdict(target.url):
            raise IgnoreRequest(f"robots.txt does not allow {request.url}")

    def process_response(self, request: Request, response: Response) -> Request | Response:
        reply: Reply | None = request.meta.get(REPLY)
        if reply is None or reply.head is None:
            return response
        is_ours = not self._spider.follows_redirects or POLICY_FILE in request.meta
        is_redirect = 300 <= response.status < 400 and response.status != 304 and not reply.block
        location = reply.head.headers.get("location") if is_redirect and is_ours else None
        unit = self._crawl.units.get(request)
        if unit is None:
            return (location and _next_hop(request, location)) or response
        self._judge(unit, reply, may_retry=not (self._spider.reads_refusals or request.meta.get("dont_retry")))
        if location:
            unit.verdict = Redirect(self._spider.hop(unit.entry, location, response.status))
        return request if isinstance(unit.verdict, Retry | Redirect) else response

    def process_exception(self, request: Request, exception: Exception) -> Request | None:
        if isinstance(exception, DcrawlError):
            self._run.fail(exception)
        unit = self._crawl.units.get(request)
        if unit is None:
            return None
        if isinstance(exception, NotRecorded):
            unit.verdict = SkipReason.NOT_ARCHIVED
        elif isinstance(exception, FetchFailed):
            self._judge(unit, exception.reply, may_retry=not request.meta.get("dont_retry"))
        else:
            unit.verdict = verdict_for(exception)
        return request if isinstance(unit.verdict, Retry) else None

    def _judge(self, unit: Unit, reply: Reply, *, may_retry: bool) -> None:
        unit.entry.attempts += 1
        unit.reply, unit.verdict = reply, reply.block
        if may_retry and reply.block and reply.block.type in RETRYABLE and not reply.is_history:
            self._crawl.retry(unit)


def _next_hop(request: Request, location: str) -> Request | None:
    """A fresh request, so that no header meant for one origin reaches another."""
    hops_left, target = request.meta.get(HOPS_LEFT, MAX_HOPS), resolve(location, request.url, keep_noise=True)
    if not hops_left or target is None:
        return None
    kept = {
        name: value
        for name, value in request.meta.items()
        if name.startswith(("dcrawl_", "download_max", "allow_offsite"))
    }
    return exact_request(target.url, {**kept, HOPS_LEFT: hops_left - 1})


class LazyCookiesMiddleware:
    """Scrapy's cookies, at no cost until there is one."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._scrapys: Any = None

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not crawler.settings.getbool("COOKIES_ENABLED"):
            raise NotConfigured
        return cls(crawler)

    def process_request(self, request: Request) -> None:
        if self._scrapys or request.cookies:
            self._loaded().process_request(request)

    def process_response(self, request: Request, response: Response) -> Response:
        if b"Set-Cookie" in response.headers:
            self._loaded().process_response(request, response)
        return response

    def _loaded(self) -> Any:
        if self._scrapys is None:
            from scrapy.downloadermiddlewares.cookies import CookiesMiddleware

            internals.use_bundled_suffix_list()
            self._scrapys = CookiesMiddleware.from_crawler(self._crawler)
        return self._scrapys
