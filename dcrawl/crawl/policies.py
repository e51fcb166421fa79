"""Each origin's robots.txt and TDMRep file: fetching them, and what they allow."""

import asyncio
import contextvars
import time
from collections import OrderedDict
from dataclasses import dataclass

from dcrawl.crawl.connection import PrivateAddress
from dcrawl.crawl.errands import Errands
from dcrawl.crawl.exchange import Reply
from dcrawl.crawl.fetching import HOPS_LEFT, POLICY_FILE, READ_TO_LIMIT
from dcrawl.crawl.halt import HostPutOff, NotNow
from dcrawl.crawl.run import Run
from dcrawl.enums import BlockerType, SkipReason
from dcrawl.items import Block
from dcrawl.job.sources.base import Source
from dcrawl.protocols import robots
from dcrawl.protocols.optouts import TDM_PATH, TdmRules
from dcrawl.protocols.urls import host_of, origin_of
from dcrawl.store.state.hosts import PolicyFiles

_MAX_AGE = 86400.0
_REFUSAL_AGE = 600.0  # after which an unreadable robots.txt is tried again
_MOST_HOPS = 5
_MOST_PARSED = 2000


@dataclass
class Policy:
    expires: float
    rules: robots.Robots | None = None
    tdm: TdmRules | None = None
    refusal: Block | SkipReason | None = None  # of the whole origin
    binds: bool = True  # False in a replay, where the recording says what was refused

    def verdict(self, url: str) -> Block | SkipReason | None:
        if self.rules is None or not self.binds or self.rules.allows(url):
            return self.refusal
        return Block(
            BlockerType.ROBOTS, f"{origin_of(url)}/robots.txt disallows this path for the agent {robots.AGENT}"
        )

    def opt_outs(self, url: str) -> list[str]:
        path = url.removeprefix(origin_of(url)).partition("?")[0].partition("#")[0]
        return [*self.rules.opt_outs(path), *self.tdm.opt_outs(path)] if self.rules and self.tdm else []


OPEN = Policy(float("inf"))


class Policies:
    """A process reads each origin's files once, and again after a day."""

    def __init__(self, run: Run, source: Source, errands: Errands, pass_began: float) -> None:
        self._run = run
        self._source = source
        self._errands = errands
        self._pass_began = pass_began
        self._parsed: OrderedDict[str, Policy] = OrderedDict()
        self.reading: dict[str, asyncio.Task[Policy | None]] = {}

    def known(self, origin: str) -> Policy | None:
        if self._source.is_invited_to(origin):
            return OPEN
        policy = self._parsed.get(origin)
        if policy and time.time() < policy.expires:
            self._parsed.move_to_end(origin)
            return policy
        if self._run.recording:
            recorded = self._run.recording.policy_files(origin)
            return self._remember(
                origin, Policy(float("inf"), robots.Robots(recorded.robots), TdmRules(recorded.tdm or b""), binds=False)
            )
        files = None if origin in self.reading else self._run.store.state.hosts.policy_files(origin)
        if files is None or time.time() - files.read_at > _MAX_AGE or (files.tdm is None and self._source.reads_pages):
            return None
        # With a Crawl-delay past max_wait, a run gets one request. It must not always be for robots.txt.
        if (
            files.read_at < self._run.opened_at
            and robots.Robots(files.robots).delay <= self._run.job.politeness.max_wait
        ):
            return None
        return self._adopt(origin, files)

    def read(self, origin: str) -> asyncio.Task[Policy | None]:
        """The task that reads an origin's files. Its result is None if the host is put off or the run stops."""
        if origin not in self.reading:
            self.reading[origin] = asyncio.create_task(self._read(origin), context=contextvars.Context())
        return self.reading[origin]

    async def _read(self, origin: str) -> Policy | None:
        try:
            return await self._read_files(origin)
        except HostPutOff:  # If that was this host, it keeps its own reason.
            self._run.hosts.leave(host_of(origin), "its robots.txt redirects to a host that was put off")
        except NotNow:
            pass
        except Exception as error:
            self._run.fail(error)
        finally:
            del self.reading[origin]
        return None

    async def _read_files(self, origin: str) -> Policy | None:
        try:
            reply, body, attempts = await self._fetch(origin + "/robots.txt", self._run.job.politeness.retries)
        except PrivateAddress as error:
            if error.host == host_of(origin):
                return self._refuse(origin, SkipReason.PRIVATE_ADDRESS)
            return self._unreadable(origin, Block(BlockerType.ROBOTS_UNREACHABLE, f"robots.txt redirects, but {error}"))
        status, block = reply.head.status if reply.head else 0, reply.block
        readable = 200 <= status < 300 and (block is None or block.type is BlockerType.TOO_LARGE)
        # RFC 9309 takes a 4xx, or redirects that lead nowhere, for the absence of rules.
        absent = 300 <= status < 500 and status not in (407, 429)
        if block and not (readable or absent):
            kind = BlockerType.TLS if block.type is BlockerType.TLS else BlockerType.ROBOTS_UNREACHABLE
            tries = f"{attempts} attempt{'s' * (attempts > 1)}"
            return self._unreadable(origin, Block(kind, f"robots.txt could not be read in {tries}: {block.evidence}"))
        summary = "read" if readable else f"none (HTTP {status})"
        files = PolicyFiles(time.time(), summary, body if readable else b"", None)
        rules = robots.Robots(files.robots, also=self._source.robots_agent)
        self._set_delay(origin, rules)
        if rules.delay:
            self._run.checkpoint()  # so that it holds even if the process dies now
        if self._source.reads_pages:
            files = files._replace(tdm=await self._fetch_tdm(origin, rules))
        self._run.store.state.hosts.save_policy_files(origin, files)
        return self._adopt(origin, files)

    async def _fetch_tdm(self, origin: str, rules: robots.Robots) -> bytes:
        """Few sites have this file, so it gets one attempt, no redirects, and no wait past max_wait."""
        if rules.delay > self._run.job.politeness.max_wait or not rules.allows(origin + TDM_PATH):
            return b""
        reply, body, _ = await self._fetch(origin + TDM_PATH, retries=0, hops=0)
        return body if reply.block is None and body.lstrip().startswith(b"[") else b""

    async def _fetch(self, url: str, retries: int, hops: int = _MOST_HOPS) -> tuple[Reply, bytes, int]:
        meta = {POLICY_FILE: True, HOPS_LEFT: hops, READ_TO_LIMIT: True, "download_maxsize": 2 * robots.MAX_BYTES}
        return (await self._errands.run(url, retries, {"Accept": "*/*"}, meta))[:3]

    def _unreadable(self, origin: str, block: Block) -> Policy | None:
        """An outage in mid-pass leaves the queue pending; making it all blockers would end the pass."""
        earlier = self._run.store.state.hosts.policy_files(origin)
        if earlier and earlier.read_at >= self._pass_began:
            self._run.hosts.leave(host_of(origin), block.evidence)
            return None
        return self._refuse(origin, block)

    def _refuse(self, origin: str, refusal: Block | SkipReason) -> Policy:
        return self._remember(origin, Policy(time.time() + _REFUSAL_AGE, refusal=refusal))

    def _adopt(self, origin: str, files: PolicyFiles) -> Policy:
        rules = robots.Robots(files.robots, also=self._source.robots_agent)
        self._set_delay(origin, rules)
        return self._remember(origin, Policy(files.read_at + _MAX_AGE, rules, TdmRules(files.tdm or b"")))

    def _set_delay(self, origin: str, rules: robots.Robots) -> None:
        host = self._run.hosts[host_of(origin)]
        host.set_crawl_delay(origin, rules.delay)
        if self._run.crew.holds(host.name):
            self._run.hosts.changed(host)

    def _remember(self, origin: str, policy: Policy) -> Policy:
        self._parsed[origin] = policy
        if len(self._parsed) > _MOST_PARSED:
            self._parsed.popitem(last=False)
        return policy
