"""Downloader middlewares."""

from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from dcrawl.crawl.components import Provided
from dcrawl.crawl.download.meta import HOPS_LEFT, POLICY_FILE, REPLY, FetchFailed, exact_request, verdict_for
from dcrawl.crawl.download.transport import LocalResponse
from dcrawl.crawl.run.collector import Collector
from dcrawl.crawl.run.results import Redirect, Reply, Retry, Verdict
from dcrawl.crawl.run.run import Run
from dcrawl.crawl.scheduling.open_units import OpenUnits
from dcrawl.crawl.scheduling.retries import RetryPolicy
from dcrawl.crawl.scheduling.robots_cache import RobotsCache
from dcrawl.errors import DcrawlError
from dcrawl.protocols.statuses import RETRYABLE
from dcrawl.protocols.urls import origin_of, resolve
from dcrawl.store.state.frontier import MAX_HOPS, Entry


class ConductMiddleware(Provided):
    """Stands in for Scrapy's robots.txt, retry and redirect middlewares. It gives a unit its download's verdict."""

    def __init__(
        self, run: Run, collector: Collector, units: OpenUnits, robots: RobotsCache, retries: RetryPolicy
    ) -> None:
        self._shutdown, self._redacted = run.shutdown, run.store.state.redacted
        self._collector, self._units, self._robots, self._retries = collector, units, robots, retries

    async def process_request(self, request: Request) -> None:
        """A request that bypasses the scheduler, as a pipeline's can, still obeys robots.txt."""
        if request in self._units or POLICY_FILE in request.meta:
            return
        target = resolve(request.url, keep_noise=True)
        if target is None:
            raise IgnoreRequest(f"{request.url} is not an http or https address")
        if target.key in self._redacted:
            raise IgnoreRequest(f"{request.url} was redacted")
        policy = await self._robots.policy(origin_of(target.url))
        if policy is None or policy.verdict(target.url):
            raise IgnoreRequest(f"robots.txt does not allow {request.url}")

    def process_response(self, request: Request, response: Response) -> Request | Response:
        unit = self._units.get(request)
        reply: Reply | None = request.meta.get(REPLY)
        if unit and isinstance(response, LocalResponse):
            unit.record_download(None, None)
        elif unit and reply and reply.head is None:  # A database or a file has no status to judge.
            unit.record_download(reply, self._verdict(unit.entry, reply, may_retry=False))
        if reply is None or reply.head is None:
            return response
        is_ours = not self._collector.follows_redirects or POLICY_FILE in request.meta
        is_redirect = 300 <= response.status < 400 and response.status != 304 and not reply.block
        location = reply.secrets.mask(reply.head.headers.get("location", "")) if is_redirect and is_ours else None
        if unit is None:
            return (location and _next_hop(request, location)) or response
        may_retry = not (self._collector.reads_refusals or request.meta.get("dont_retry"))
        verdict = self._verdict(unit.entry, reply, may_retry=may_retry)
        if location:
            verdict = Redirect(self._collector.hop(unit.entry, location, response.status))
        unit.record_download(reply, verdict)
        return request if isinstance(verdict, Retry | Redirect) else response

    def process_exception(self, request: Request, exception: Exception) -> Request | None:
        if isinstance(exception, DcrawlError):
            self._shutdown.fail(exception)
        if (unit := self._units.get(request)) is None:
            return None
        if isinstance(exception, FetchFailed):
            may_retry = not request.meta.get("dont_retry")
            unit.record_download(exception.reply, self._verdict(unit.entry, exception.reply, may_retry=may_retry))
        else:
            unit.record_download(None, verdict_for(exception))
        return request if isinstance(unit.verdict, Retry) else None

    def _verdict(self, entry: Entry, reply: Reply, *, may_retry: bool) -> Verdict | None:
        entry.attempts += 1
        if may_retry and reply.block and reply.block.type in RETRYABLE and not reply.is_history:
            return self._retries.retry_or(reply.block, entry)
        return reply.block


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
