"""The download handler."""

from collections.abc import Mapping

from scrapy import Request
from scrapy.exceptions import NotSupported
from scrapy.http import Response

from dcrawl.crawl.components import Provided
from dcrawl.crawl.download.meta import POLICY_FILE, SHARE
from dcrawl.crawl.download.responses import body_of
from dcrawl.crawl.download.transport import Transport
from dcrawl.crawl.run.shutdown import Shutdown
from dcrawl.crawl.scheduling.capacity import Crowded
from dcrawl.crawl.scheduling.open_units import OpenUnits
from dcrawl.crawl.scheduling.politeness import Hosts
from dcrawl.crawl.scheduling.slot import Slot
from dcrawl.protocols.urls import host_of

WEB_SCHEMES = ("http", "https")


class DownloadHandler(Provided):
    """Gives a request a slot on its host, and to the transport of its scheme."""

    lazy = False

    def __init__(self, transports: Mapping[str, Transport], units: OpenUnits, hosts: Hosts, shutdown: Shutdown) -> None:
        self.transports = transports
        self._units = units
        self._hosts = hosts
        self._shutdown = shutdown

    async def download_request(self, request: Request) -> Response:
        scheme, slot = request.url.partition(":")[0], self._units.slot_of(request)
        if slot is None and scheme not in WEB_SCHEMES:
            raise NotSupported(f"only a source's own spider may ask for a {scheme}: URL")
        request.meta[SHARE] = share = self._units.share_of(request)
        while True:
            try:
                response = await self._fetch(request, self.transports[scheme], slot)
            except Crowded:
                if slot or POLICY_FILE in request.meta:  # The dispatcher comes back to these.
                    raise
            else:
                if share:
                    share.grow_to(len(body_of(response)))
                return response

    async def _fetch(self, request: Request, transport: Transport, slot: Slot | None) -> Response:
        try:
            async with self._shutdown.abortable():
                slot = slot or self._hosts.slot_on(await self._hosts.wait_for(host_of(request.url)))
                async with self._hosts.turn_of(slot):
                    return await transport.fetch(request, slot)
        finally:
            if slot:
                slot.release()

    async def close(self) -> None:
        for transport in self.transports.values():
            transport.close()
