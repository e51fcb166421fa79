"""A source's crawl as a whole: its first and last links, its time and progress, and its end."""

from dcrawl.audit.summary import WARNING
from dcrawl.crawl.run.collector import Collector
from dcrawl.crawl.run.progress import ProgressReporter
from dcrawl.crawl.run.run import Run
from dcrawl.crawl.run.seeding import Seeder
from dcrawl.crawl.run.source_run import SourceRun
from dcrawl.crawl.scheduling.coordinator import Coordinator
from dcrawl.crawl.scheduling.dispatcher import Dispatcher
from dcrawl.crawl.scheduling.politeness import Hosts
from dcrawl.crawl.scheduling.robots_cache import RobotsCache


class Supervisor:
    """Does what is not about one request. The scheduler calls it between units of work."""

    def __init__(
        self,
        run: Run,
        source_run: SourceRun,
        collector: Collector,
        *,
        coordinator: Coordinator,
        dispatcher: Dispatcher,
        hosts: Hosts,
        robots: RobotsCache,
        progress: ProgressReporter,
    ) -> None:
        self._run, self._source_run, self._frontier = run, source_run, source_run.frontier
        self._collector, self._coordinator, self._dispatcher = collector, coordinator, dispatcher
        self._hosts, self._robots, self._progress = hosts, robots, progress
        self._seeder = Seeder(source_run, collector, coordinator.seeds_queued)

    @property
    def _is_in_charge(self) -> bool:
        return self._coordinator.leads and not self._source_run.record.ended

    def begin(self) -> None:
        if warning := self._hosts.capacity.warning:
            self._source_run.log.count(WARNING + warning)
        if self._is_in_charge:
            self._seeder.begin()
            for host in self._frontier.pending_by_host():
                self._dispatcher.offer(host)
        self._coordinator.begin(self._source_run, self._dispatcher, self._hosts)

    def tend(self) -> None:
        """Called a few times a second."""
        run = self._run
        if run.shutdown.has_begun:
            self._robots.stop_reading()
        else:
            self._seeder.go_on()
        self._dispatcher.tend()
        self._coordinator.tend()
        if self._coordinator.leads:
            run.keep_time(self._frontier.pending)
            run.checkpoints.commit_if_due()
            self._progress.report(self._dispatcher.waiting_hosts, len(self._hosts.put_off))

    def has_work(self) -> bool:
        if not self._dispatcher.has_work:
            self._seeder.go_on(is_idle=True)
        if not self._coordinator.has_work():
            self._queue_last_links()
        return self._source_run.is_seeding or self._dispatcher.has_work or self._coordinator.has_work()

    def end(self, closed_by: str | None) -> None:
        """`closed_by` names what in Scrapy closed the spider, if it did not just run out of work."""
        run = self._run
        if not (run.shutdown.is_interrupted or run.shutdown.error):  # A sealed run accounts for every seed.
            self._seeder.finish()
        self._robots.stop_reading()
        self._dispatcher.close()
        self._coordinator.end()
        if self._coordinator.leads:
            run.keep_time(self._frontier.pending, sample=True)
        self._queue_last_links()
        has_more = self._frontier.pending or self._source_run.is_seeding or not self._collector.has_all_seeds
        if self._is_in_charge and not (run.shutdown.is_interrupted and has_more):
            by_time = f"limits.max_seconds ({run.job.limits.max_seconds:g})" if run.is_out_of_time else None
            silent = self._hosts.silent() if self._frontier.pending else {}
            self._source_run.end(by_time or closed_by or self._dispatcher.cut_by, self._hosts.put_off, silent)
        run.checkpoints.commit()

    def _queue_last_links(self) -> None:
        if self._is_in_charge and not (self._frontier.pending or self._source_run.is_seeding):
            self._source_run.queue_last(self._collector.last_links, self._collector.deletion_links)
