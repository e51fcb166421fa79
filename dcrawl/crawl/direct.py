"""dcrawl's own pipelines, called in a plain loop.

Scrapy's way from a callback to its pipelines costs several times what these pipelines do. It is taken only when
some other component may want to see the items.
"""

from collections.abc import Sequence

from scrapy.exceptions import DropItem
from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from dcrawl.crawl.source import SourceCrawl
from dcrawl.crawl.unit import Unit, processing_error
from dcrawl.errors import DcrawlError
from dcrawl.items import Item

PIPELINES = {
    "dcrawl.pipelines.clean.CleanPipeline": 100,
    "dcrawl.pipelines.dedup.DedupPipeline": 700,
    "dcrawl.pipelines.score.ScorePipeline": 800,
    "dcrawl.pipelines.ledger.LedgerPipeline": 900,
    "dcrawl.pipelines.store.StorePipeline": 1000,
}
_SIGNS_OF_ONLOOKERS = ("FEEDS", "CLOSESPIDER_ITEMCOUNT", "CLOSESPIDER_PAGECOUNT_NO_ITEM", "CLOSESPIDER_TIMEOUT_NO_ITEM")


def has_onlookers(settings: BaseSettings) -> bool:
    return (
        settings.getdict("ITEM_PIPELINES") != PIPELINES
        or any(
            order is not None
            for name in ("SPIDER_MIDDLEWARES", "EXTENSIONS")
            for order in settings.getdict(name).values()
        )
        or len(settings.getdict("ADDONS")) > 1
        or any(settings[name] for name in _SIGNS_OF_ONLOOKERS)
    )


class DirectPipelines:
    def __init__(self, crawl: SourceCrawl) -> None:
        clean, dedup, score, ledger, store = (load_object(name)(crawl) for name in PIPELINES)
        self._steps = [clean.process_item, dedup.compare, score.process_item, ledger.claim, store.process_item]
        self._look_ahead = dedup.look_ahead

    def take(self, items: Sequence[Item], unit: Unit) -> int:
        """Returns how many were stored. Nothing here waits, so no other unit can come between and no lock is needed."""
        stored = 0
        self._look_ahead(items, unit)
        for item in items:
            try:
                for step in self._steps:
                    step(item)
                stored += 1
            except DropItem:
                pass
            except DcrawlError:
                raise
            except Exception as error:
                unit.verdict = processing_error(error)
        return stored
