"""Each origin's robots.txt and TDMRep file: fetching them, and what they allow."""

import asyncio
import contextvars
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from dcrawl.crawl.run.results import Reply
from dcrawl.crawl.run.run import Run
from dcrawl.crawl.run.shutdown import HostPutOff, NotNow
from dcrawl.crawl.scheduling.address_guard import PrivateAddress
from dcrawl.crawl.scheduling.capacity import SILENT_SECONDS
from dcrawl.crawl.scheduling.politeness import Hosts
from dcrawl.enums import BlockerType, SkipReason
from dcrawl.items import Block
from dcrawl.job.secret_scopes import SecretScopes
from dcrawl.job.sources.base import Source
from dcrawl.masking import NO_SECRETS, Secrets, in_url
from dcrawl.protocols import robots
from dcrawl.protocols.optouts import TDM_PATH, TdmRules, is_tdm_file
from dcrawl.protocols.statuses import REDIRECTS, RETRYABLE
from dcrawl.protocols.urls import host_of, origin_of, resolve, without_route
from dcrawl.store.state.hosts import PolicyFiles
from dcrawl.wording import plural

_MAX_AGE = 86400.0
_REFUSAL_AGE = 600.0  # after which an unreadable robots.txt is tried again
_MOST_HOPS = 5
_MOST_PARSED = 2000


# Asks for a URL once, and follows so many redirects. Gives the last reply and its body.
FetchPolicyFile = Callable[[str, int], Awaitable[tuple[Reply, bytes]]]


@dataclass
class Policy:
    """What one origin allows."""

    expires: float  # on the monotonic clock
    rules: robots.Robots | None = None
    tdm: TdmRules | None = None
    refusal: Block | SkipReason | None = None  # of the whole origin
    secrets: Secrets = NO_SECRETS  # A URL is judged as it is sent, with these in it.

    def verdict(self, url: str) -> Block | SkipReason | None:
        if self.rules is None or self.rules.allows(self.secrets.reveal(without_route(url), in_url)):
            return self.refusal
        return Block(
            BlockerType.ROBOTS, f"{origin_of(url)}/robots.txt disallows this path for the agent {robots.AGENT}"
        )

    def opt_outs(self, url: str) -> list[str]:
        path = self.secrets.reveal(url, in_url).removeprefix(origin_of(url)).partition("?")[0].partition("#")[0]
        return [*self.rules.opt_outs(path), *self.tdm.opt_outs(path)] if self.rules and self.tdm else []


OPEN = Policy(float("inf"))


class RobotsCache:
    """A process reads each origin's files once, and again after a day."""

    def __init__(
        self, run: Run, source: Source, pass_began: float, hosts: Hosts, secrets: SecretScopes, fetch: FetchPolicyFile
    ) -> None:
        self._source, self._pass_began, self._opened_at = source, pass_began, run.opened_at
        self._politeness, self._shutdown, self._checkpoints = run.job.politeness, run.shutdown, run.checkpoints
        self._records = run.store.state.hosts
        self._hosts, self._secrets, self._fetch = hosts, secrets, fetch
        self._parsed: OrderedDict[str, Policy] = OrderedDict()
        self.reading: dict[str, asyncio.Task[Policy | None]] = {}
        self.failures: dict[str, int] = {}  # of each origin whose robots.txt is to be asked for again

    def known(self, origin: str) -> Policy | None:
        policy = self._parsed.get(origin)
        if policy and time.monotonic() < policy.expires:
            self._parsed.move_to_end(origin)
            return policy
        return self._without_asking(origin)

    async def policy(self, origin: str) -> Policy | None:
        """Read now if need be. None if the host is put off or the run stops."""
        while (policy := self.known(origin) or await asyncio.shield(self.read(origin))) is None:
            if self._shutdown.has_begun or host_of(origin) in self._hosts.put_off:
                break
        return policy

    def stop_reading(self) -> None:
        for task in self.reading.values():
            task.cancel()

    def read(self, origin: str) -> asyncio.Task[Policy | None]:
        """The task that makes one attempt at an origin's files. Its result is None if that settled nothing."""
        if origin not in self.reading:
            self.reading[origin] = asyncio.create_task(self._read(origin), context=contextvars.Context())
        return self.reading[origin]

    def _without_asking(self, origin: str) -> Policy | None:
        if self._source.is_invited_to(origin):
            return OPEN
        files = None if origin in self.reading else self._records.policy_files(origin)
        if files is None or (files.tdm is None and self._source.reads_pages):
            return None
        if not 0 <= time.time() - files.read_at <= _MAX_AGE:  # A file from the future was read on a wrong clock.
            return None
        files = _with_each(files, self._secrets.echoed_by(origin).reveal_bytes)
        # With a Crawl-delay past max_wait, a run gets one request. It must not always be for robots.txt.
        if files.read_at < self._opened_at and robots.Robots(files.robots).delay <= self._politeness.max_wait:
            return None
        return self._adopt(origin, files, robots.Robots(files.robots, also=self._source.robots_agent))

    async def _read(self, origin: str) -> Policy | None:
        began, policy = time.monotonic(), None
        try:
            policy = await self._read_files(origin)
        except HostPutOff:  # If that was this host, it keeps its own reason.
            self._hosts.put_off_for(host_of(origin), "its robots.txt redirects to a host that was put off")
        except NotNow:
            pass
        except Exception as error:
            self._shutdown.fail(error)
        finally:
            del self.reading[origin]
            if policy is None and time.monotonic() - began >= SILENT_SECONDS + self._hosts[host_of(origin)].delay:
                self._hosts.led_to_silence(host_of(origin))
        return policy

    async def _read_files(self, origin: str) -> Policy | None:
        try:
            reply, body = await self._fetch(origin + "/robots.txt", _MOST_HOPS)
        except PrivateAddress as error:
            if error.host == host_of(origin):
                return self._refuse(origin, SkipReason.PRIVATE_ADDRESS)
            return self._unreadable(origin, Block(BlockerType.ROBOTS_UNREACHABLE, f"robots.txt redirects, but {error}"))
        readable, block, host = _is_readable(reply), reply.block, self._hosts[host_of(origin)]
        attempts = self.failures.pop(origin, 0) + 1
        # Timeouts count from run to run, or a run that is shorter than all the attempts would never settle anything.
        if block and block.type in RETRYABLE and max(attempts, host.timeouts) <= self._politeness.retries:
            self.failures[origin] = attempts
            host.rest(self._politeness.retry_wait(attempts))
            return None
        if block and not (readable or _is_absent(reply)):
            kind = BlockerType.TLS if block.type is BlockerType.TLS else BlockerType.ROBOTS_UNREACHABLE
            tries = plural(max(attempts, min(host.timeouts, self._politeness.retries + 1)), "attempt")
            return self._unreadable(origin, Block(kind, f"robots.txt could not be read in {tries}: {block.evidence}"))
        summary = "read" if readable else f"none (HTTP {_status(reply)})"
        files = PolicyFiles(time.time(), summary, body if readable else b"", None)
        rules = robots.Robots(files.robots, also=self._source.robots_agent)
        self._hosts.set_crawl_delay(origin, rules.delay)
        if rules.delay:
            self._checkpoints.commit()  # so that it holds even if the process dies now
        if self._source.reads_pages:
            files = files._replace(tdm=b"")
            with suppress(PrivateAddress):
                files = files._replace(tdm=await self._fetch_tdm(origin, rules))
        self._records.save_policy_files(origin, _with_each(files, self._secrets.echoed_by(origin).mask_bytes))
        return self._adopt(origin, files, rules)

    async def _fetch_tdm(self, origin: str, rules: robots.Robots) -> bytes:
        """Few sites have this file, so it gets one attempt and no wait past max_wait. Each hop obeys robots.txt."""
        url, asked = origin + TDM_PATH, set[str]()
        rules_of: dict[str, robots.Robots | None] = {origin: rules}
        while url not in asked and len(asked) <= _MOST_HOPS:
            if (origin := origin_of(url)) not in rules_of:
                rules_of[origin] = await self._rules_for_a_hop(origin)
            if (own := rules_of[origin]) is None or own.delay > self._politeness.max_wait or not own.allows(url):
                break
            asked.add(url)
            reply, body = await self._fetch(url, 0)
            if reply.head is None or reply.head.status not in REDIRECTS:
                return body if reply.block is None and is_tdm_file(body) else b""
            target = resolve(reply.secrets.mask(reply.head.headers.get("location", "")), url, keep_noise=True)
            if target is None or target.url.partition("?")[0] == origin_of(target.url) + "/":
                break  # Many sites send every unknown path home.
            url = target.url
        return b""

    async def _rules_for_a_hop(self, origin: str) -> robots.Robots | None:
        """It does not wait for that origin's policy, which may itself be waiting for this one."""
        if (policy := self.known(origin)) and policy is not OPEN:
            return policy.rules
        reply, body = await self._fetch(origin + "/robots.txt", _MOST_HOPS)
        if not (_is_readable(reply) or _is_absent(reply)):
            return None
        rules = robots.Robots(body if _is_readable(reply) else b"", also=self._source.robots_agent)
        self._hosts.set_crawl_delay(origin, rules.delay)
        return rules

    def _unreadable(self, origin: str, block: Block) -> Policy | None:
        """An outage in mid-pass leaves the queue pending; making it all blockers would end the pass."""
        earlier = self._records.policy_files(origin)
        if earlier and self._pass_began <= earlier.read_at <= time.time():
            self._hosts.put_off_for(host_of(origin), block.evidence)
            return None
        return self._refuse(origin, block)

    def _refuse(self, origin: str, refusal: Block | SkipReason) -> Policy:
        return self._remember(origin, Policy(time.monotonic() + _REFUSAL_AGE, refusal=refusal))

    def _adopt(self, origin: str, files: PolicyFiles, rules: robots.Robots) -> Policy:
        self._hosts.set_crawl_delay(origin, rules.delay)
        tdm, secrets = TdmRules(files.tdm or b""), self._secrets.sent_to(origin)
        expires = time.monotonic() + _MAX_AGE - max(time.time() - files.read_at, 0.0)
        return self._remember(origin, Policy(expires, rules, tdm, secrets=secrets))

    def _remember(self, origin: str, policy: Policy) -> Policy:
        self._parsed[origin] = policy
        if len(self._parsed) > _MOST_PARSED:
            self._parsed.popitem(last=False)
        return policy


def _status(reply: Reply) -> int:
    return reply.head.status if reply.head else 0


def _is_readable(reply: Reply) -> bool:
    return 200 <= _status(reply) < 300 and (reply.block is None or reply.block.type is BlockerType.TOO_LARGE)


def _is_absent(reply: Reply) -> bool:
    """RFC 9309 takes a 4xx, or redirects that lead nowhere, for the absence of rules."""
    return 300 <= _status(reply) < 500 and _status(reply) not in (407, 429)


def _with_each(files: PolicyFiles, change: Callable[[bytes], bytes]) -> PolicyFiles:
    return files._replace(robots=change(files.robots), tdm=files.tdm and change(files.tdm))
