"""The transport of a source that has `auth`."""

from scrapy import Request
from scrapy.http import Response

from dcrawl.crawl.download.access_tokens import AccessTokens
from dcrawl.crawl.download.meta import POLICY_FILE, TOKEN_REQUEST
from dcrawl.crawl.download.transport import Transport
from dcrawl.crawl.run.results import Reply
from dcrawl.crawl.run.shutdown import NotNow
from dcrawl.crawl.scheduling.slot import Slot
from dcrawl.job.secret_scopes import ACCESS_TOKEN
from dcrawl.masking import token
from dcrawl.protocols.urls import origin_of


class OAuthTransport(Transport):
    """Puts the access token on each request to the source's own origin. A redirect's next hop is judged anew."""

    def __init__(self, web: Transport, tokens: AccessTokens) -> None:
        self._web, self._tokens = web, tokens

    async def fetch(self, request: Request, slot: Slot) -> Response:
        if origin_of(request.url) not in self._tokens.origins or {POLICY_FILE, TOKEN_REQUEST} & request.meta.keys():
            return await self._web.fetch(request, slot)
        number = await self._tokens.take(slot)
        request.headers["Authorization"] = f"Bearer {token(ACCESS_TOKEN)}"
        response = await self._web.fetch(request, slot)
        if response.status != 401:
            self._tokens.accepted()
        elif self._tokens.refused(number, hash((request.url, request.body))):
            raise NotNow
        return response

    def slow_down(self, host: str, reply: Reply) -> None:
        self._web.slow_down(host, reply)

    def close(self) -> None:
        self._web.close()
