"""Requests that do not come from the queue: a site's policy files, and what a rendered page asks for."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from scrapy import Request
from scrapy.http import Response

from dcrawl.crawl.exchange import Reply
from dcrawl.crawl.fetching import REPLY, FetchFailed, exact_request
from dcrawl.crawl.halt import HostPutOff, NotNow
from dcrawl.crawl.run import Run
from dcrawl.protocols.statuses import RETRYABLE
from dcrawl.protocols.urls import host_of


class Errand(NamedTuple):
    reply: Reply
    body: bytes
    attempts: int
    response: Response | None  # None unless a whole reply came


class Errands:
    def __init__(self, run: Run, download: Callable[[Request], Awaitable[Response]]) -> None:
        self._run = run
        self._download = download
        self._room = asyncio.Semaphore(run.job.politeness.concurrency)

    async def run(self, url: str, retries: int, headers: dict[str, str], meta: dict[str, Any] | None = None) -> Errand:
        """Raises NotNow if the host is put off or the run stops."""
        run, attempts = self._run, 0
        while True:
            # Waiting here, and not in the downloader, leaves its slots to other hosts.
            await run.hosts.wait_for(host_of(url))
            try:
                async with self._room:
                    response = await self._download(
                        exact_request(url, {"allow_offsite": True, **(meta or {})}, headers=headers)
                    )
                errand = Errand(response.meta[REPLY], response.body, attempts + 1, response)
            except FetchFailed as failure:
                errand = Errand(failure.reply, failure.readable, attempts + 1, None)
            except NotNow as postponement:
                if run.halt.called or isinstance(postponement, HostPutOff):
                    raise
                continue
            attempts, block = errand.attempts, errand.reply.block
            if block is None or block.type not in RETRYABLE:
                return errand
            if run.hosts.is_put_off(run.hosts[host_of(url)]):
                raise HostPutOff
            if attempts > retries:
                return errand
            await asyncio.sleep(run.job.politeness.retry_wait(attempts))
