"""Keeping a source's headers and cookies to the origins that it names."""

from collections.abc import Container
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response

from dcrawl.crawl.components import require
from dcrawl.crawl.download.meta import POLICY_FILE
from dcrawl.crawl.run.pipeline_context import PipelineContext
from dcrawl.job.model import Job
from dcrawl.job.secret_scopes import default_credentials, header_origins, named_origins
from dcrawl.job.sources.base import Source
from dcrawl.job.sources.headers import SourceWithHeaders
from dcrawl.protocols.urls import origin_of

FALLBACK = "dcrawl_fallback"  # in the meta of a request to the archive that stands in for a site


class SourceHeadersMiddleware:
    """Judges each request by its own address. A redirect's next hop is a new request, so nothing is passed on."""

    def __init__(self, job: Job, source: Source) -> None:
        self._origins = header_origins(job, source)
        self._headers, cookies = (source.headers, source.cookies) if isinstance(source, SourceWithHeaders) else ({}, {})
        self._cookies = {name.encode(): value.encode() for name, value in cookies.items()}
        self._credentials = {name: job.secrets.reveal(value) for name, value in default_credentials(job).items()}
        self._job_origins = named_origins(job) if self._credentials else frozenset()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        context = require(crawler, PipelineContext)
        return cls(context.job, context.source)

    def process_request(self, request: Request) -> None:
        if self._credentials and not _goes_to(request, self._job_origins):
            for name, value in self._credentials.items():
                if request.headers.get(name) == value.encode():
                    del request.headers[name]
        if not ((self._headers or self._cookies) and _goes_to(request, self._origins)):
            return
        for name, value in self._headers.items():
            if name.lower() != "accept" or POLICY_FILE not in request.meta:  # A 406 would read as "no rules".
                request.headers[name] = value
        if self._cookies:
            others = filter(None, (request.headers.get("Cookie") or b"").split(b"; "))
            kept = [pair for pair in others if not self._is_own_cookie(pair)]
            request.headers["Cookie"] = b"; ".join([*map(b"=".join, self._cookies.items()), *kept])

    def process_response(self, request: Request, response: Response) -> Response:
        """The cookie jar goes by host or domain, and would hand an echo of one of these to other origins."""
        if self._cookies and b"Set-Cookie" in response.headers and _goes_to(request, self._origins):
            given = response.headers.getlist("Set-Cookie")
            response.headers.setlist("Set-Cookie", [each for each in given if not self._is_own_cookie(each)])
        return response

    def _is_own_cookie(self, pair: bytes) -> bool:
        return pair.partition(b"=")[0].strip() in self._cookies


def _goes_to(request: Request, origins: Container[str]) -> bool:
    return origin_of(request.url) in origins and FALLBACK not in request.meta
