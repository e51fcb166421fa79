"""Building a source's components, each from what it needs."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any, TypeVar

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.settings import BaseSettings

from dcrawl.crawl.browser.renderer import Renderer
from dcrawl.crawl.browser.rendering import BrowserRenderer
from dcrawl.crawl.components import provide
from dcrawl.crawl.databases.transport import DatabaseTransport
from dcrawl.crawl.download.access_tokens import AccessTokens
from dcrawl.crawl.download.cookie_jar import HostCookies
from dcrawl.crawl.download.handler import WEB_SCHEMES, DownloadHandler
from dcrawl.crawl.download.http import HttpTransport
from dcrawl.crawl.download.local_files import FileTransport
from dcrawl.crawl.download.middlewares import ConductMiddleware
from dcrawl.crawl.download.oauth_transport import OAuthTransport
from dcrawl.crawl.download.subrequests import Subrequests
from dcrawl.crawl.download.transport import Transport
from dcrawl.crawl.pool.pool import Pool
from dcrawl.crawl.run.collector import Collector
from dcrawl.crawl.run.commit import Committer
from dcrawl.crawl.run.large_answers import LargeAnswers
from dcrawl.crawl.run.pipeline_context import PipelineContext
from dcrawl.crawl.run.progress import Progress, ProgressReporter
from dcrawl.crawl.run.results import Place
from dcrawl.crawl.run.run import Run
from dcrawl.crawl.run.source_run import Pass, SourceRun
from dcrawl.crawl.run.unit import current_changes
from dcrawl.crawl.scheduling.address_guard import AddressGuard
from dcrawl.crawl.scheduling.admission import Admission
from dcrawl.crawl.scheduling.budget import PageBudget
from dcrawl.crawl.scheduling.coordinator import Coordinator
from dcrawl.crawl.scheduling.dispatcher import Dispatcher
from dcrawl.crawl.scheduling.open_units import OpenUnits
from dcrawl.crawl.scheduling.politeness import Hosts
from dcrawl.crawl.scheduling.retries import RetryPolicy
from dcrawl.crawl.scheduling.robots_cache import RobotsCache
from dcrawl.crawl.scheduling.scheduler import FrontierScheduler
from dcrawl.crawl.scheduling.supervisor import Supervisor
from dcrawl.crawl.spiders.base import JobSpider
from dcrawl.crawl.spiders.context import SpiderContext
from dcrawl.crawl.spiders.history import History
from dcrawl.job.secret_scopes import SecretScopes
from dcrawl.job.sources.api import ApiSource
from dcrawl.job.sources.base import Source
from dcrawl.job.sources.database import DatabaseSource
from dcrawl.job.sources.files import FilesSource
from dcrawl.store.state.interface import Compared
from dcrawl.store.warc.bodies import Bodies
from dcrawl.store.warc.writing import WarcRecord

_T = TypeVar("_T")


class Crawl:
    """What a run's sources share in one process. It gives each source's crawler its components."""

    def __init__(
        self,
        run: Run,
        pool: Pool,
        on_progress: Callable[[Progress], None],
        coordinator: Coordinator | None = None,
        cookies: HostCookies | None = None,
    ) -> None:
        self.run = run
        self.secrets = SecretScopes(run.job)
        self.pool, self._on_progress = pool, on_progress
        self._coordinator = coordinator or Coordinator()
        self._cookies = cookies
        self._large_answers = LargeAnswers()
        self._guard = AddressGuard(run.job)
        self.hosts = Hosts(run, self._coordinator)
        self._retries = RetryPolicy(run.job.politeness, self.hosts)

    def equip(self, crawler: Crawler, source: Source) -> list[str]:
        """Begin or resume a source, whose spider is the crawler's. Returns the URL schemes that have transports."""
        run, spider, units = self.run, crawler.spider, OpenUnits(self.run.job.limits.max_bytes_in_flight)
        source_run = SourceRun(run, source, leads=self._coordinator.leads)
        this_pass, pipeline_context = self._pass_of(source_run), self._pipeline_context(source_run)
        subrequests = Subrequests(
            run.job.politeness, self.hosts, run.shutdown, lambda request: crawler.engine.download_async(request)
        )
        robots = self._robots_cache(source_run, subrequests)
        web = self._authorised(self._web_transport(source), source, robots, subrequests)
        transports = dict.fromkeys(WEB_SCHEMES, web)
        collector: Collector
        if isinstance(spider, JobSpider):
            renderer = self._renderer(source, robots, subrequests, crawler.settings)
            crawler.signals.connect(renderer.close, signals.spider_closed)
            spider.context = self._spider_context(source_run, this_pass, web, renderer)
            spider.prepare()
            collector, transports = spider, {**spider.transports(), **transports}
        else:
            from dcrawl.crawl.addon.adapter import SpiderAdapter  # A job has no use for the libraries that it loads.

            browser = BrowserRenderer(run, robots, subrequests, crawler.settings)
            collector = SpiderAdapter(crawler, source_run, pipeline_context, units, self._guard, run, browser)
        provide(
            crawler,
            collector,
            pipeline_context,
            self._cookies or HostCookies(),
            DownloadHandler(transports, units, self.hosts, run.shutdown),
            ConductMiddleware(run, collector, units, robots, self._retries),
            self._scheduler(crawler, source_run, this_pass, collector, robots, units),
        )
        return list(transports)

    # These seven differ in a replay.

    def _pass_of(self, source_run: SourceRun) -> Pass:
        began = datetime.fromtimestamp(int(source_run.pass_began), UTC)
        return Pass(source_run.record.pass_number, self.run.record.id, began, source_run.source.limits)

    def _web_transport(self, source: Source) -> Transport:
        return HttpTransport(
            self.run, source.name, self.hosts, self._guard, self.secrets, self._coordinator.check_leases
        )

    def _authorised(self, web: Transport, source: Source, robots: RobotsCache, subrequests: Subrequests) -> Transport:
        if not (isinstance(source, ApiSource) and source.auth):
            return web
        return OAuthTransport(web, AccessTokens(self.run, source, self.hosts, self.secrets, robots, subrequests))

    def _database_transport(self, source: Source) -> Transport:
        assert isinstance(source, DatabaseSource)
        return DatabaseTransport(self.run, source, self.hosts, self._coordinator.check_leases)

    def _file_transport(self, source: Source) -> Transport:
        assert isinstance(source, FilesSource)
        return FileTransport(self.run.job, source, self.run.store)

    def _robots_cache(self, source_run: SourceRun, subrequests: Subrequests) -> RobotsCache:
        source, began = source_run.source, source_run.pass_began
        return RobotsCache(self.run, source, began, self.hosts, self.secrets, subrequests.fetch_policy_file)

    def _renderer(
        self, source: Source, robots: RobotsCache, subrequests: Subrequests, settings: BaseSettings
    ) -> Renderer:
        return BrowserRenderer(self.run, robots, subrequests, settings)

    def _scheduler(
        self,
        crawler: Crawler,
        source_run: SourceRun,
        this_pass: Pass,
        collector: Collector,
        robots: RobotsCache,
        units: OpenUnits,
    ) -> FrontierScheduler:
        run, store, source, hosts = self.run, self.run.store, source_run.source, self.hosts
        committer = Committer(store, source_run, collector.blocked)
        admission = Admission(source.name, source_run.frontier, collector, store.state.redacted, store.journal)
        dispatcher = Dispatcher(
            run,
            source_run,
            collector,
            committer=committer,
            hosts=hosts,
            robots=robots,
            admission=admission,
            budget=self._budget(source, this_pass),
            units=units,
        )
        source_run.on_work = dispatcher.offer
        hosts.serve(source, dispatcher.offer)
        supervisor = Supervisor(
            run,
            source_run,
            collector,
            coordinator=self._coordinator,
            dispatcher=dispatcher,
            hosts=hosts,
            robots=robots,
            progress=ProgressReporter(
                run, source_run, self._on_progress, self._coordinator.census, self._coordinator.seconds_between_reports
            ),
        )
        return FrontierScheduler(
            crawler,
            run,
            collector,
            supervisor=supervisor,
            dispatcher=dispatcher,
            committer=committer,
            admission=admission,
            hosts=hosts,
            units=units,
        )

    def _budget(self, source: Source, this_pass: Pass) -> PageBudget:
        return PageBudget(source, this_pass, self.run.store.tally)

    def _pipeline_context(self, source_run: SourceRun) -> PipelineContext:
        state = self.run.store.state
        return PipelineContext(
            job=self.run.job,
            source=source_run.source,
            run_id=self.run.record.id,
            pass_number=source_run.record.pass_number,
            records_table=source_run.records_table,
            child_tables=source_run.child_tables,
            checks=source_run.checks,
            watched_fields=source_run.watched_fields(),
            versions=state.versions,
            dedup_index=state.dedup_index,
        )

    def _spider_context(
        self, source_run: SourceRun, this_pass: Pass, web: Transport, renderer: Renderer
    ) -> SpiderContext:
        store = self.run.store
        return SpiderContext(
            job=self.run.job,
            source=source_run.source,
            this_pass=this_pass,
            inputs=partial(source_run.inputs, this_pass.began),
            is_seeding=lambda: source_run.is_seeding or self._coordinator.is_another_seeding,
            history=History(source_run, store.state, store.tally),
            bodies=Bodies(store.folder),
            records_table=source_run.records_table,
            child_tables=source_run.child_tables,
            captures=source_run.captures,
            local_queues=self._coordinator.local_queues,
            renderer=renderer,
            database=partial(self._database_transport, source_run.source),
            files=partial(self._file_transport, source_run.source),
            extract=self._extract,
            retry_or=self._retries.retry_or,
            slow_down=web.slow_down,
            put_off=self.hosts.put_off_for,
            lock_records=_lock_records,
            archive=self._archive,
            save_screenshot=store.save_screenshot,
            echoed_by=self.secrets.echoed_by,
            log=store.diagnostics.add,
        )

    async def _extract(self, function: Callable[..., _T], /, *arguments: Any, shared: object) -> _T:
        async with self.run.shutdown.abortable():
            return await self.pool.call(function, *arguments, shared=shared, room=self._large_answers.turn)

    def _archive(self, record: WarcRecord) -> Place:
        with self.run.store.writing():
            return self.run.store.warc.append(record)


async def _lock_records() -> None:
    changes = current_changes()
    await changes.reservation.add(Compared(has_all_records=True))
    await changes.lock()
