"""A crawl in which a replay index answers for the web, for robots.txt and for the browser."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

from scrapy import Request
from scrapy.http import Response
from scrapy.settings import BaseSettings

from dcrawl.crawl.browser.rendered import Rendering
from dcrawl.crawl.browser.renderer import Renderer
from dcrawl.crawl.browser.tab import Step
from dcrawl.crawl.download.capture import archive, question_in
from dcrawl.crawl.download.messages import as_asked, message_of, response_to, route_of
from dcrawl.crawl.download.subrequests import Subrequests
from dcrawl.crawl.download.transport import Transport
from dcrawl.crawl.pool.pool import Pool
from dcrawl.crawl.replay.database import RecordedDatabase
from dcrawl.crawl.replay.files import RecordedFiles
from dcrawl.crawl.replay.index import ReplayIndex
from dcrawl.crawl.run.progress import Progress
from dcrawl.crawl.run.run import Run
from dcrawl.crawl.run.source_run import Pass, SourceRun
from dcrawl.crawl.scheduling.robots_cache import Policy, RobotsCache
from dcrawl.crawl.scheduling.slot import Slot
from dcrawl.crawl.wiring import Crawl
from dcrawl.enums import SkipReason
from dcrawl.items import Block
from dcrawl.job.secret_scopes import SecretScopes
from dcrawl.job.sources.base import Source
from dcrawl.masking import NO_SECRETS
from dcrawl.protocols.optouts import TdmRules
from dcrawl.protocols.robots import Robots


class ReplayCrawl(Crawl):
    """Collects one recorded pass again. It makes no request, and is held to no limit."""

    def __init__(self, run: Run, pool: Pool, on_progress: Callable[[Progress], None], index: ReplayIndex) -> None:
        super().__init__(run, pool, on_progress)
        self._index = index

    def _pass_of(self, source_run: SourceRun) -> Pass:
        source, live = source_run.source, super()._pass_of(source_run)
        began = datetime.fromtimestamp(int(self._index.pass_began(source)), UTC)
        return replace(
            live,
            began=began,
            limits={},
            is_consistent=lambda: (source.name, live.number) not in self._index.mixed,
            later_runs=self._index.later_runs(source),
        )

    def _web_transport(self, source: Source) -> Transport:
        return ReplayTransport(self.run, source, self._index, self.secrets)

    def _authorised(self, web: Transport, source: Source, robots: RobotsCache, subrequests: Subrequests) -> Transport:
        return web

    def _database_transport(self, source: Source) -> Transport:
        return RecordedDatabase(self.run.store, source, self._index)

    def _file_transport(self, source: Source) -> Transport:
        return RecordedFiles(self.run.store, source, self._index)

    def _robots_cache(self, source_run: SourceRun, subrequests: Subrequests) -> RobotsCache:
        cache = _RecordedRobots(
            self.run, source_run.source, 0.0, self.hosts, self.secrets, subrequests.fetch_policy_file
        )
        cache.index = self._index
        return cache

    def _renderer(
        self, source: Source, robots: RobotsCache, subrequests: Subrequests, settings: BaseSettings
    ) -> Renderer:
        return _RecordedRenderer(source, self._index)


class ReplayTransport(Transport):
    """Gives each request the reply that it got when it was recorded, and archives that anew."""

    def __init__(self, run: Run, source: Source, index: ReplayIndex, secrets: SecretScopes) -> None:
        self._secrets = secrets
        self._store, self._limit = run.store, run.job.limits.max_body_bytes
        self._source, self._index = source, index

    async def fetch(self, request: Request, slot: Slot) -> Response:
        route, limit = route_of(request), request.meta.get("download_maxsize") or self._limit
        question = question_in(message_of(request, route, NO_SECRETS, NO_SECRETS))
        exchange = self._index.exchange_for(self._source, request.url, question)
        reply, body = archive(exchange, self._store, self._secrets.echoed_by(route.origin), limit)
        return response_to(request, exchange, as_asked(request, reply), body)


@dataclass(kw_only=True)
class _RecordedPolicy(Policy):
    """The rules only give opt-outs and sitemaps. What was refused at the time is refused again."""

    recorded_refusal: Callable[[str], Block | SkipReason | None]

    def verdict(self, url: str) -> Block | SkipReason | None:
        return self.recorded_refusal(url)


class _RecordedRobots(RobotsCache):
    index: ReplayIndex

    def _without_asking(self, origin: str) -> Policy:
        policy = _RecordedPolicy(float("inf"), recorded_refusal=partial(self.index.refusal, self._source))
        if not self._source.is_invited_to(origin):
            files = self.index.policy_files(origin)
            policy.rules, policy.tdm = Robots(files.robots), TdmRules(files.tdm or b"")
        return self._remember(origin, policy)


class _RecordedRenderer(Renderer):
    def __init__(self, source: Source, index: ReplayIndex) -> None:
        self._source, self._index = source, index

    @asynccontextmanager
    async def rendering(
        self, url: str, response: Response, steps: Sequence[Step] = (), rows: str | None = None
    ) -> AsyncIterator[Rendering | None]:
        yield self._index.rendering_of(self._source, url)
