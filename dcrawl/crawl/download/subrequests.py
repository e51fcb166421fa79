"""Requests that do not come from the queue: a site's policy files, access tokens, and what a rendered page needs."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from typing import Any, NamedTuple

from scrapy import Request
from scrapy.http import Response

from dcrawl.crawl.download.meta import HOPS_LEFT, POLICY_FILE, READ_TO_LIMIT, REPLY, FetchFailed, exact_request
from dcrawl.crawl.run.results import Reply
from dcrawl.crawl.run.shutdown import HostPutOff, NotNow, Shutdown
from dcrawl.crawl.scheduling.capacity import Crowded
from dcrawl.crawl.scheduling.politeness import Hosts
from dcrawl.job.model import Politeness
from dcrawl.protocols import robots
from dcrawl.protocols.statuses import RETRYABLE
from dcrawl.protocols.urls import host_of


class Subreply(NamedTuple):
    """What the last attempt at a subrequest came to."""

    reply: Reply
    body: bytes
    attempts: int
    response: Response | None  # None unless a whole reply came


class Subrequests:
    """Makes such requests through Scrapy's downloader, at their hosts' pace and with retries."""

    def __init__(
        self,
        politeness: Politeness,
        hosts: Hosts,
        shutdown: Shutdown,
        download: Callable[[Request], Awaitable[Response]],
    ) -> None:
        self._politeness = politeness
        self._hosts = hosts
        self._shutdown = shutdown
        self._download = download
        self._room = asyncio.Semaphore(politeness.concurrency)

    async def fetch_policy_file(self, url: str, hops: int) -> tuple[Reply, bytes]:
        """One attempt. Raises Crowded if it made way for others."""
        meta = {POLICY_FILE: True, HOPS_LEFT: hops, READ_TO_LIMIT: True, "download_maxsize": 2 * robots.MAX_BYTES}
        return (await self.fetch(url, 0, {"Accept": "*/*"}, meta))[:2]

    async def fetch(
        self,
        url: str,
        retries: int,
        headers: dict[str, str],
        meta: dict[str, Any] | None = None,
        form: bytes | None = None,
    ) -> Subreply:
        """A `form` is sent by POST. Raises NotNow if the host is put off or the run stops."""
        attempts, options = 0, {"headers": headers, "method": "POST" if form else "GET", "body": form}
        is_policy_file = POLICY_FILE in (meta or {})
        while True:
            # Waiting here, and not in the downloader, leaves the room to other hosts.
            await self._hosts.wait_for(host_of(url))
            try:
                async with nullcontext() if is_policy_file else self._room:  # The dispatcher paces those.
                    request = exact_request(url, {"allow_offsite": True, **(meta or {})}, **options)
                    response = await self._download(request)
                last = Subreply(response.meta[REPLY], response.body, attempts + 1, response)
            except FetchFailed as failure:
                last = Subreply(failure.reply, bytes(failure.readable), attempts + 1, None)
            except NotNow as postponement:
                if self._shutdown.has_begun or isinstance(postponement, HostPutOff | Crowded):
                    raise
                continue
            attempts, block = last.attempts, last.reply.block
            if block is None or block.type not in RETRYABLE:
                return last
            if self._hosts.is_put_off(self._hosts[host_of(url)]):
                raise HostPutOff
            if attempts > retries:
                return last
            await asyncio.sleep(self._politeness.retry_wait(attempts))
