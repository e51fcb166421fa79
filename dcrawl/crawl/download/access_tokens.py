"""A source's OAuth 2 access token. It is only ever in this process's memory, so each start and worker gets its own."""

import asyncio
import time
from dataclasses import dataclass

from dcrawl.crawl.download.meta import HOPS_LEFT, TOKEN_REQUEST, Unavailable
from dcrawl.crawl.download.subrequests import Subreply, Subrequests
from dcrawl.crawl.run.run import Run
from dcrawl.crawl.run.shutdown import HostPutOff, NotNow
from dcrawl.crawl.scheduling.politeness import Hosts
from dcrawl.crawl.scheduling.robots_cache import RobotsCache
from dcrawl.crawl.scheduling.slot import Slot
from dcrawl.enums import BlockerType
from dcrawl.items import Block
from dcrawl.job.secret_scopes import SecretScopes
from dcrawl.job.sources.api import ApiSource
from dcrawl.masking import TOKEN, Secrets
from dcrawl.protocols.nested import map_text
from dcrawl.protocols.services import oauth
from dcrawl.protocols.statuses import RETRYABLE
from dcrawl.protocols.urls import host_of, origin_of, resolve

_MOST_MARGIN = 60.0  # seconds before its end at which a token is renewed
_MOST_IN_VAIN = 3  # tokens in a row that the API never took
_META = {TOKEN_REQUEST: True, HOPS_LEFT: 0, "download_maxsize": 1 << 20, "dont_merge_cookies": True}


@dataclass
class _IssuedToken:
    number: int
    renew_at: float  # on the monotonic clock
    is_used: bool = False
    is_refused: bool = False

    @property
    def is_good(self) -> bool:
        """One that is due before its first use is still tried, or a slow pace would never get to send a request."""
        return not self.is_refused and (not self.is_used or time.monotonic() < self.renew_at)


class AccessTokens:
    """Gets and renews the token, one request at a time. Its value is known only to the `SecretScopes`."""

    def __init__(
        self,
        run: Run,
        source: ApiSource,
        hosts: Hosts,
        scopes: SecretScopes,
        robots: RobotsCache,
        subrequests: Subrequests,
    ) -> None:
        auth, self._secrets = source.auth, run.job.secrets
        target = auth and resolve(auth.token_url, keep_noise=True)
        assert auth and target
        self._url, self.origins = target.url, source.own_origins
        self._retries, self._diagnostics = run.job.politeness.retries, run.store.diagnostics
        self._hosts, self._scopes, self._robots, self._subrequests = hosts, scopes, robots, subrequests
        params = map_text(self._secrets.reveal, {"scope": " ".join(auth.scope or ()) or None, **auth.params})
        client_id, secret = map(self._secrets.reveal, (auth.client_id, auth.client_secret))
        self._ways = oauth.token_requests(client_id, secret, params, auth.client_auth)
        basics = {f"client_basic_{number}": way.basic for number, way in enumerate(self._ways) if way.basic}
        self._credentials = self._secrets.only(TOKEN.findall(auth.client_secret)) | Secrets(basics)
        self._asking = asyncio.Lock()
        self._token: _IssuedToken | None = None
        self._refusal: Block | None = None  # Asking again with credentials that were refused can lock the account.
        self._renewed_for: set[int] = set()  # the requests whose reply had a token renewed
        self._in_vain = 0

    async def take(self, slot: Slot) -> int:
        """The number of a good token. Without one it gets one, and raises NotNow: the request has lost its turn."""
        if self._token and self._token.is_good:
            self._token.is_used = True
            return self._token.number
        slot.release()  # The token may come from this very host.
        async with self._asking:
            if not (self._refusal or self._hosts.is_put_off(slot.host) or (self._token and self._token.is_good)):
                await self._renew(slot.host.name)
        raise Unavailable(self._refusal) if self._refusal else NotNow

    def accepted(self) -> None:
        self._in_vain = 0

    def refused(self, number: int, request: int) -> bool:
        """Note that the API refused a token for a request. Returns whether that is to be sent with another."""
        assert self._token
        if number != self._token.number or self._token.is_refused:
            return True
        if request in self._renewed_for or self._in_vain >= _MOST_IN_VAIN:
            return False
        self._renewed_for.add(request)
        self._token.is_refused, self._in_vain = True, self._in_vain + 1
        return True

    async def _renew(self, api_host: str) -> None:
        try:
            self._refusal = await self._refusal_by_robots() or await self._ask_each_way(api_host)
        except HostPutOff:
            self._hosts.put_off_for(api_host, f"its token endpoint at {host_of(self._url)} was put off")
            raise

    async def _refusal_by_robots(self) -> Block | None:
        policy = await self._robots.policy(origin_of(self._url))
        if policy is None:
            raise HostPutOff if self._hosts.is_put_off(self._hosts[host_of(self._url)]) else NotNow
        verdict = policy.verdict(self._url)
        if not isinstance(verdict, Block):
            return None
        return Block(verdict.type, f"{self._url} was not asked for an access token: {verdict.evidence}")

    async def _ask_each_way(self, api_host: str) -> Block | None:
        refusals: list[Block] = []
        for way in self._ways:
            asked_at = time.monotonic()
            answer = await self._subrequests.fetch(self._url, self._retries, way.headers, _META, way.body)
            outcome, head, block = oauth.read_grant(answer.body), answer.reply.head, answer.reply.block
            if isinstance(outcome, oauth.Grant) and not block:
                self._ways = [way]
                self._adopt(outcome, asked_at)
                return None
            refusal = outcome if isinstance(outcome, oauth.TokenRefusal) else oauth.TokenRefusal(None)
            refusals.append(self._described(answer, refusal))
            if block and block.type in RETRYABLE:  # The rest of the source's work is left for the next run.
                self._hosts.put_off_for(api_host, "its token endpoint failed")
                raise Unavailable(refusals[-1])
            is_wall = refusals[-1].type is not BlockerType.LOGIN
            if is_wall or not (refusal.may_be_about_client and head and head.status in (200, 400, 401, 403)):
                break
        return Block(refusals[-1].type, "; asked another way, ".join(dict.fromkeys(each.evidence for each in refusals)))

    def _adopt(self, grant: oauth.Grant, asked_at: float) -> None:
        renew_at = asked_at + grant.lifetime - min(_MOST_MARGIN, grant.lifetime / 4)
        self._token = _IssuedToken(self._token.number + 1 if self._token else 1, renew_at)
        self._scopes.issue(self.origins, grant.token, self._credentials)
        self._diagnostics.add("token_issued", url=self._url, number=self._token.number)

    def _described(self, answer: Subreply, refusal: oauth.TokenRefusal) -> Block:
        head, block = answer.reply.head, answer.reply.block
        kind = block.type if block and block.type not in (BlockerType.FORBIDDEN, BlockerType.NOT_FOUND) else None
        if head and 300 <= head.status < 400:
            said = f"{head.summary}, to {head.headers.get('location')}, where the credentials are not sent"
        elif head and refusal.message and answer.response:
            said = f"{head.summary}: {refusal.message}"
        elif head and (b"access_token" in answer.body or not block):  # Its start may be that of a token.
            said = f"{head.summary}, but the reply is no whole JSON object with a grant"
        else:
            said = block.evidence if block else ""
        known = self._secrets | self._credentials | answer.reply.secrets
        return Block(kind or BlockerType.LOGIN, known.mask_fragments(f"{self._url} gave no access token: {said}"))
