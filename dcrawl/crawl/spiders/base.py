"""What every kind of spider shares: how it is started, and the way that its requests and replies go."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from twisted.python.failure import Failure

from dcrawl.crawl import internals
from dcrawl.crawl.components import find
from dcrawl.crawl.download.meta import exact_request, verdict_for
from dcrawl.crawl.download.transport import LocalResponse, Transport
from dcrawl.crawl.pool.pool import ExtractionFailed
from dcrawl.crawl.run.collector import Collector
from dcrawl.crawl.run.reserving import foreseen
from dcrawl.crawl.run.results import Result, Retry
from dcrawl.crawl.run.shutdown import NotNow
from dcrawl.crawl.run.unit import Unit, current_unit
from dcrawl.crawl.spiders.carrying import add_carried
from dcrawl.crawl.spiders.context import Fetched, SpiderContext
from dcrawl.crawl.spiders.masking import masked_counts, masked_result
from dcrawl.enums import BlockerType
from dcrawl.errors import UsageError
from dcrawl.items import Block, Item, Link, canonical_json
from dcrawl.job.each import Input
from dcrawl.job.loading import load_job, require_runnable, select_sources
from dcrawl.job.model import Job
from dcrawl.job.recorded.hashing import stable_keys
from dcrawl.job.settings import scrapy_settings
from dcrawl.job.sources.base import Source
from dcrawl.protocols.scope import link_to
from dcrawl.spooling.lists import BATCH, in_batches
from dcrawl.spooling.sets import HashedSet
from dcrawl.store.state.frontier import Entry
from dcrawl.version import build_id


class Assignment(NamedTuple):
    """The source that a spider is to collect."""

    job: Job
    source: Source


class JobSpider(Spider, Collector):
    """Collects one source of a job. A subclass is named after the source's `kind`.

    Its own attributes survive no kill and reach no other worker of a cluster. What it must remember goes into a
    link's data or a result's values.
    """

    assignment: Assignment
    context: SpiderContext
    source: Source

    @classmethod
    def assignment_for(cls, config: str | None = None, source: str | None = None, **others: str) -> Assignment:
        """The one that a spider's `-a` arguments ask for."""
        others = {name: value for name, value in others.items() if not name.startswith("_")}  # Scrapyd adds `_job`.
        if others or not config:
            unknown = f'unknown argument "{next(iter(others))}"; ' if others else ""
            raise UsageError(f"{unknown}the {cls.name} spider takes -a config=JOB and, optionally, -a source=NAME")
        job = load_job(Path(config))
        require_runnable(job)
        return Assignment(job, select_sources(job, source, kind=cls.name)[0])

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        """The add-on does the rest: it takes the folder unless a caller has, and gives the spider its context."""
        spider = super().from_crawler(crawler)
        spider.assignment = find(crawler, Assignment) or cls.assignment_for(**kwargs)
        spider.source = spider.assignment.source
        crawler.settings.setdict(scrapy_settings(spider.assignment.job), "spider")
        crawler.settings["ADDONS"]["dcrawl.Addon"] = 0
        crawler.signals.connect(spider._opened, signals.spider_opened)
        return spider

    def _opened(self) -> None:
        internals.leave_bodies_unread(self.crawler.engine)

    def prepare(self) -> None:
        """Called once `context` is set."""

    def transports(self) -> Mapping[str, Transport]:
        """By URL scheme, those for its entries that ask no server."""
        return {}

    async def read(self, fetched: Fetched) -> Result:
        """What comes of a reply, even a refusal."""
        raise NotImplementedError

    async def read_local(self, entry: Entry, content: Any) -> Result:
        """What comes of an answer from one of its own transports."""
        raise NotImplementedError

    def request_options(self, entry: Entry) -> dict[str, Any]:
        """The request's URL, method, headers, body and meta, where they are not the usual ones."""
        return {}

    def hop(self, entry: Entry, location: str, status: int) -> Link:
        return link_to(location, entry.url, f"{entry.key}>", entry.role)

    def inputs_digest(self) -> str | None:
        """A `seeds_digest` for seeds that only the source's keys and inputs decide."""
        if self.source.each is None:
            return None
        keys = {name: value for name, value in stable_keys(self.source).items() if name not in self.source.limits}
        digest = hashlib.sha256(canonical_json([build_id(), keys]).encode())
        for batch in in_batches(self.context.inputs()):
            digest.update(canonical_json([given.label for given in batch]).encode())
        return digest.hexdigest()

    def has_lost_its_input(self, entry: Entry) -> bool:
        """Whether it was queued for an input that the job no longer lists."""
        each = self.source.each
        return bool(entry.input is not None and each and (each.values or each.file) and entry.input not in self._labels)

    @cached_property
    def _labels(self) -> HashedSet:
        return HashedSet(given.label for given in self.context.inputs())

    def variables(self, given: Input) -> dict[str, Any]:
        return {"now": self.context.this_pass.began, **given.variables}

    def request_for(self, entry: Entry) -> Request:
        options: dict[str, Any] = {"url": entry.url, **self.request_options(entry)}
        return exact_request(callback=self.parse, errback=self._download_failed, **options)

    async def parse(self, response: Response) -> AsyncIterator[Item]:
        unit = current_unit()
        try:
            result = await self._result_of(unit, response)
            unit.record_result(masked_result(result, unit.secrets))
            batches = self._with_carried(unit.entry, result)
            async for items in foreseen(batches, unit.changes) if unit.changes.reservation.is_shared else batches:
                unit.changes.expect(items)
                for item in items:
                    yield item
            unit.result.counts = masked_counts(result.counts, unit.secrets)  # The batches have added to them.
            unit.result.items = []  # A long text need not stay while its row is staged.
        except ExtractionFailed as error:
            unit.give_up(Block(BlockerType.PROCESSING_ERROR, unit.secrets.mask_fragments(str(error))))
        except NotNow:
            unit.give_up(Retry())
        except Exception:
            unit.give_up(None)
            raise

    async def _with_carried(self, entry: Entry, result: Result) -> AsyncIterator[Sequence[Item]]:
        async for items in _batches(result):
            add_carried(self.context, entry, items, result)
            yield items

    async def _result_of(self, unit: Unit, response: Response) -> Result:
        if isinstance(response, LocalResponse):
            return await self.read_local(unit.entry, response.content)
        if unit.reply is None:  # Another component made the response up, so nothing could prove a row of it.
            return Result()
        block = unit.verdict if isinstance(unit.verdict, Block) else None
        return await self.read(Fetched(unit.entry, response, unit.reply, block, unit.opt_outs))

    def _download_failed(self, failure: Failure) -> None:
        unit = current_unit()
        assert isinstance(failure.value, Exception)
        unit.record_result(masked_result(Result(unit.verdict or verdict_for(failure.value)), unit.secrets))


async def _batches(result: Result) -> AsyncIterator[Sequence[Item]]:
    for batch in in_batches(result.items):
        yield batch
    if result.batches:
        async for items in result.batches:
            yield items
            if len(items) >= BATCH:  # A long reply must not keep the event loop from its sockets and timers.
                await asyncio.sleep(0)
