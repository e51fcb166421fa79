"""A crawl that stops each source as soon as it has a few rows, for `dcrawl try`."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import islice

from scrapy import signals
from scrapy.crawler import Crawler

from dcrawl.crawl.browser.renderer import Renderer
from dcrawl.crawl.download.transport import Transport
from dcrawl.crawl.pool.pool import Pool
from dcrawl.crawl.run.progress import Progress
from dcrawl.crawl.run.run import Run
from dcrawl.crawl.run.source_run import Pass, SourceRun
from dcrawl.crawl.scheduling.budget import Cut, PageBudget
from dcrawl.crawl.spiders.context import SpiderContext
from dcrawl.crawl.wiring import Crawl
from dcrawl.items import Document, Item, Record
from dcrawl.job.sources.base import Source
from dcrawl.store.folder import Folder
from dcrawl.store.state.frontier import Entry
from dcrawl.store.state.hosts import HostRecords
from dcrawl.store.state.sqlite import snapshot

LEAST_REQUESTS = 10  # that a source may make in search of its rows


@dataclass
class SampledItems:
    """The items that one source has given."""

    source: Source
    wanted: int  # rows
    records: list[Record] = field(default_factory=list)
    documents: list[Document] = field(default_factory=list)
    _admitted: set[int] = field(default_factory=set)

    @property
    def most_requests(self) -> int:
        return max(LEAST_REQUESTS, 2 * self.wanted)

    @property
    def shows_records(self) -> bool:
        """Local files may turn out to be documents alone."""
        return self.source.columns is not None and (self.source.kind != "files" or bool(self.records))

    def add(self, item: Item) -> None:
        if isinstance(item, Record) and not item.deleted:
            self.records.append(item)
        elif isinstance(item, Document) and not item.deleted:
            self.documents.append(item)

    def admits(self, entry: Entry) -> bool:
        """An entry counts before its robots.txt is read, or a long list of hosts would have all theirs read."""
        if len(self.records if self.shows_records else self.documents) >= self.wanted:
            return False
        if len(self._admitted) < self.most_requests and not (entry.data.hops or entry.data.is_free):
            self._admitted.add(entry.id)
        return entry.id in self._admitted or bool(entry.data.hops) or entry.data.is_free


class SampleCrawl(Crawl):
    """Works in a folder of its own, but heeds the pauses and redactions that the job's folder knows of."""

    def __init__(
        self,
        run: Run,
        pool: Pool,
        on_progress: Callable[[Progress], None],
        samples: dict[str, SampledItems],
        home: Folder,
    ) -> None:
        with snapshot(home) as db:
            if db:
                run.store.keep_redacted(db.execute("SELECT * FROM redactions").fetchall())
                for (host,) in db.execute("SELECT name FROM hosts").fetchall():
                    HostRecords(run.store.db).save_clock(host, HostRecords(db).clock(host))
        super().__init__(run, pool, on_progress)
        self._samples = samples

    def equip(self, crawler: Crawler, source: Source) -> list[str]:
        crawler.signals.connect(self._samples[source.name].add, signals.item_scraped)
        return super().equip(crawler, source)

    def _budget(self, source: Source, this_pass: Pass) -> PageBudget:
        budget = _SampleBudget(source, this_pass, self.run.store.tally)
        budget.sample = self._samples[source.name]
        return budget

    def _spider_context(
        self, source_run: SourceRun, this_pass: Pass, web: Transport, renderer: Renderer
    ) -> SpiderContext:
        context = super()._spider_context(source_run, this_pass, web, renderer)
        most = self._samples[source_run.source.name].most_requests
        return replace(context, inputs=lambda: islice(context.inputs(), most))


class _SampleBudget(PageBudget):
    sample: SampledItems

    def limit_against(self, entry: Entry) -> Cut | None:
        cut = super().limit_against(entry)
        return cut if cut or self.sample.admits(entry) else Cut("the sample's size", spares_others=False)
